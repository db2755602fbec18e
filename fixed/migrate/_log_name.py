"""Which file may be a log, and which one it is if the user names none."""

import os
from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path


def _default_names() -> Iterator[str]:
    return ("changes.jsonl" if n == 1 else f"changes-{n}.jsonl" for n in count(1))


def new_log() -> str:
    return next(name for name in _default_names() if not os.path.lexists(name))


def has_lines(log: str) -> bool:
    path = os.path.expanduser(log)
    return os.path.isfile(path) and os.path.getsize(path) > 0


def logs_passed_over(log: str) -> list[str]:
    """If the log has a default name, the earlier ones that were taken, the latest first."""
    taken = list(takewhile(os.path.lexists, _default_names()))
    earlier = taken[: taken.index(log)] if log in taken else []
    return list(filter(has_lines, reversed(earlier)))


def belongs_to_sqlite(log: str, database: str) -> bool:
    """Whether the log is the database, or a file that SQLite makes and deletes beside it."""
    log, database = (os.path.realpath(os.path.expanduser(one)) for one in (log, database))
    own_files = [database + end for end in ("", "-wal", "-shm", "-journal")]
    if log.lower() in map(str.lower, own_files):  # many file systems ignore letter case
        return True
    existing = filter(os.path.exists, own_files)
    return os.path.exists(log) and any(map(Path(log).samefile, existing))
