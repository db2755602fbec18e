"""Keep an application from deleting its `-wal` and `-shm` files while the audit looks at them.

The last connection to close deletes both, and needs SQLite's exclusive lock for that. If that
happened between our look and our first query, SQLite would make a new `-wal` that belongs to the
auditor, and that the application could never write. Holding the shared lock rules this out.
"""

import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_SHARED_BYTES, _FIRST_SHARED_BYTE = 510, 0x40000002
_WAL_IN_HEADER = b"\x02"  # at byte 19
_PATIENCE = 2.0  # seconds. A closing connection holds the exclusive lock for a moment


def _lock(path: Path) -> bool:
    file = os.open(path, os.O_RDONLY)
    if os.pread(file, 1, 19) != _WAL_IN_HEADER:
        return False  # with a rollback journal, our lock would make every commit wait
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, _SHARED_BYTES, _FIRST_SHARED_BYTE)
            return True
        except (BlockingIOError, PermissionError):
            time.sleep(0.002)
    return False


@contextmanager
def shared_lock(path: Path) -> Iterator[bool]:
    """Yield whether the lock is held.

    A child process holds it, because a process loses all its locks on a file when it closes any
    descriptor of that file. So SQLite cannot drop ours, and we cannot drop a calling program's.
    """
    if sys.platform == "win32":
        yield False
        return

    ours, theirs = socket.socketpair()
    child = os.fork()
    if child == 0:
        try:
            # Keep none of the parent's files or pipes open.
            os.closerange(0, theirs.fileno())
            os.closerange(theirs.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
            if _lock(path):
                theirs.send(b"!")
                theirs.recv(1)  # returns when the parent is done, or dead
        finally:
            os._exit(0)
    theirs.close()
    try:
        yield ours.recv(1) == b"!"
    finally:
        ours.close()
        os.waitpid(child, 0)
