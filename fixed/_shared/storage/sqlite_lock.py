"""Keep an application from deleting its `-wal` and `-shm` files while the audit looks at them.

The last connection to close deletes both, and needs SQLite's exclusive lock for that. If that
happened between our look and our first query, SQLite would make a new `-wal` that belongs to the
auditor, and that the application could never write. Holding the shared lock rules this out.
"""

import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

if sys.platform != "win32":
    import fcntl

# SQLite locks all of these bytes. One is enough for us, so another audit can tell us from SQLite.
_FIRST_SHARED_BYTE = 0x40000002
PENDING_BYTE = 0x40000000  # a new connection waits while another process has this one locked
LAST_SHARED_BYTE = _FIRST_SHARED_BYTE + 509
PATIENCE = 2.0  # seconds, for a connection that is just opening or closing


def is_in_wal_mode(descriptor: int) -> bool:
    return os.pread(descriptor, 1, 19) == b"\x02"


def lock_patiently(descriptor: int, kind: int, byte: int) -> bool:
    """Lock one byte, and return whether that worked in time."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        try:
            fcntl.lockf(descriptor, kind | fcntl.LOCK_NB, 1, byte)
            return True
        except (BlockingIOError, PermissionError):
            time.sleep(0.002)
    return False


def _lock(path: Path) -> bool:
    file = os.open(path, os.O_RDONLY)
    if not is_in_wal_mode(file):
        return False  # with a rollback journal, our lock would make every commit wait
    return lock_patiently(file, fcntl.LOCK_SH, _FIRST_SHARED_BYTE)


def shared_lock(path: Path) -> AbstractContextManager[bool]:
    """Yield whether the lock is held."""
    return answer_of_a_helper(partial(_lock, path))


@contextmanager
def answer_of_a_helper(ask: Callable[[], bool]) -> Iterator[bool]:
    """Ask in a child process. After a yes, that keeps its locks until the block ends.

    A process loses all its locks on a file when it closes any descriptor of that file. This way,
    SQLite cannot drop ours, and we cannot drop a calling program's.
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
            if ask():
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
