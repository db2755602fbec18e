"""Which file may be a log, and which one it is if the user names none."""

import os
from itertools import count
from pathlib import Path


def new_log() -> str:
    names = ("changes.jsonl" if n == 1 else f"changes-{n}.jsonl" for n in count(1))
    return next(name for name in names if not os.path.lexists(name))


def belongs_to_sqlite(log: str, database: str) -> bool:
    """Whether the log is the database, or a file that SQLite makes and deletes beside it."""
    log, database = (os.path.realpath(os.path.expanduser(one)) for one in (log, database))
    own_files = [database + end for end in ("", "-wal", "-shm", "-journal")]
    if log.lower() in map(str.lower, own_files):  # many file systems ignore letter case
        return True
    existing = filter(os.path.exists, own_files)
    return os.path.exists(log) and any(map(Path(log).samefile, existing))
