"""Notice an application whose `-wal` does not lie beside our path, by the locks that it holds.

That is so when a container has the file mounted alone. A reader would miss the commits in that
`-wal`. A writer would start a second one, and the two would overwrite each other's pages.
"""

import os
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .database import CommandError
from .sqlite_lock import (
    LAST_SHARED_BYTE,
    PATIENCE,
    PENDING_BYTE,
    answer_of_a_helper,
    is_in_wal_mode,
    lock_patiently,
)

if sys.platform != "win32":
    import fcntl

# A connection locks byte 128 of its -shm. One that reads a crashed application's -wal, as the audit
# does, locks only one of the eight bytes before it.
_FIRST_SHM_LOCK, _SHM_LOCKS = 120, 9
_Open = Callable[[Path], BinaryIO]


def _lock_of_another_process(file: BinaryIO, start: int, length: int) -> int:
    """F_RDLCK, F_WRLCK or F_UNLCK. The fields of `struct flock` have another order on BSD."""
    if sys.platform == "linux":
        question = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, start, length, 0)
        return int(struct.unpack_from("h", fcntl.fcntl(file, fcntl.F_GETLK, question))[0])
    question = struct.pack("qqihh8x", start, length, 0, fcntl.F_WRLCK, os.SEEK_SET)
    return int(struct.unpack_from("qqih", fcntl.fcntl(file, fcntl.F_GETLK, question))[3])


def _seems_hidden(path: Path, opened: _Open) -> bool:
    with opened(path) as file:
        lock = _lock_of_another_process(file, LAST_SHARED_BYTE, 1)
        if lock == fcntl.F_UNLCK or not is_in_wal_mode(file.fileno()):
            return False
    if not Path(f"{path}-wal").exists():
        return True
    if lock == fcntl.F_WRLCK:  # with locking_mode=EXCLUSIVE, there is no -shm
        return False
    try:
        with opened(Path(f"{path}-shm")) as file:
            return _lock_of_another_process(file, _FIRST_SHM_LOCK, _SHM_LOCKS) == fcntl.F_UNLCK
    except FileNotFoundError:
        return True


def _is_hidden(path: Path, opened: _Open) -> bool:
    """Whether it seems hidden for longer than an application takes to open or close the file."""
    deadline = time.monotonic() + PATIENCE
    with suppress(OSError):  # a file system without locks, or a -shm that is not ours to read
        while _seems_hidden(path, opened):
            if time.monotonic() > deadline:
                return True
            time.sleep(0.002)
    return False


def _refusal(path: Path) -> CommandError:
    return CommandError(
        f"a program has {path} open, and keeps its newest commits in a -wal file that is not "
        "beside it, as when a container has the file mounted alone. Run this command inside the "
        "container. On Linux without Docker Desktop, you can mount the folder instead"
    )


def check_before_opening(path: Path) -> None:
    with answer_of_a_helper(lambda: _is_hidden(path, lambda one: one.open("rb"))) as is_hidden:
        if is_hidden:
            raise _refusal(path)


def _as_sqlite_opened_it(path: Path) -> BinaryIO:
    """The file, by the descriptor that SQLite writes to. To close another would drop its locks."""
    wanted = path.stat()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):  # the listing's own descriptor is closed by now
            is_writable = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_RDWR
            if is_writable and os.path.samestat(os.fstat(descriptor), wanted):
                return open(descriptor, "rb", closefd=False)
    raise FileNotFoundError(path)


def _without_dropping_a_lock(path: Path) -> BinaryIO:
    """SQLite has not opened a -shm that appeared after its last read, so we hold no lock there."""
    try:
        return _as_sqlite_opened_it(path)
    except FileNotFoundError:
        return path.open("rb")


def check_while_open(path: Path) -> None:
    """Refuse a hidden -wal, without a helper process: that would see our own locks too."""
    if sys.platform != "win32" and _is_hidden(path, _without_dropping_a_lock):
        raise _refusal(path)


@contextmanager
def new_connections_kept_waiting(path: Path) -> Iterator[bool]:
    """Yield whether we have a WAL file to ourselves. If so, it stays so until the block ends."""
    if sys.platform == "win32":
        yield False
        return
    with _as_sqlite_opened_it(path) as file:
        if not is_in_wal_mode(file.fileno()):  # SQLite then needs the pending byte itself
            yield False
            return
        try:
            if not lock_patiently(file.fileno(), fcntl.LOCK_EX, PENDING_BYTE):
                raise CommandError(
                    f"another program keeps a lock on {path}. Stop it, and run again"
                )
            check_while_open(path)
            yield _lock_of_another_process(file, LAST_SHARED_BYTE, 1) == fcntl.F_UNLCK
        finally:
            fcntl.lockf(file, fcntl.LOCK_UN, 1, PENDING_BYTE)
