"""Open a SQLite checkpoint file without changing it or leaving anything beside it."""

import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from operator import methodcaller
from pathlib import Path
from typing import Any, TypeVar

from . import hidden_wal
from .database import CommandError, FileChanged, check_layout, text
from .sqlite_lock import shared_lock

S = TypeVar("S", bound="SQLiteSession")
_WAL_HEADER_BYTES = 32


def _is_broken_text(value: object) -> bool:
    return type(value) is str and not value.isascii() and bool(re.search("[\udc80-\udcff]", value))


class SQLiteSession:
    not_read: Sequence[str] = ()

    def __init__(self, connection: sqlite3.Connection) -> None:
        connection.text_factory = methodcaller("decode", "utf-8", "surrogateescape")
        self.connection, self._execute = connection, connection.execute
        if "thread_ts" in self.columns("checkpoints"):
            self._view_old_layout_as_new()
        self._execute("BEGIN")  # one snapshot for all that is read
        check_layout(self.columns("checkpoints"))
        if self.columns("checkpoint_blobs") or "version" in self.columns("blobs"):
            raise CommandError("it keeps values in a table of blobs, which SqliteSaver does not")

    def _view_old_layout_as_new(self) -> None:
        """Show langgraph 0.1's tables as today's. They lack namespaces, types and maybe writes."""
        key = "thread_id, '' AS checkpoint_ns, thread_ts AS checkpoint_id"
        kind = "CASE substr({}, 1, 1) WHEN x'80' THEN 'pickle' ELSE 'json' END AS type"
        writes = "main.writes"
        if not self.columns("writes"):
            columns = ("thread_id", "thread_ts", "task_id", "idx", "channel", "value")
            writes = f"(SELECT {', '.join(f'NULL AS {name}' for name in columns)} WHERE 0)"
        self._execute("PRAGMA temp_store=MEMORY")
        self._execute(
            f"CREATE TEMP VIEW checkpoints AS SELECT {key}, parent_ts AS parent_checkpoint_id, "
            f"NULL AS metadata, {kind.format('checkpoint')}, checkpoint FROM main.checkpoints"
        )
        self._execute(
            f"CREATE TEMP VIEW writes AS SELECT {key}, task_id, idx, channel, "
            f"{kind.format('value')}, value FROM {writes}"
        )

    def query(self, query: str, values: Sequence[Any]) -> sqlite3.Cursor:
        try:
            return self._execute(query, values)
        except (UnicodeEncodeError, sqlite3.Error):
            if not any(map(_is_broken_text, values)):
                raise
        # A text that is not UTF-8 goes back as the bytes that it was.
        marks = ["CAST(? AS TEXT)" if _is_broken_text(one) else "?" for one in values]
        raw = [
            one.encode(errors="surrogateescape") if _is_broken_text(one) else one for one in values
        ]
        return self._execute(query.replace("?", "{}").format(*marks), raw)

    def columns(self, table: str) -> set[str]:
        return {name for (name,) in self._execute("SELECT name FROM pragma_table_info(?)", [table])}

    def rows(self, query: str, values: Sequence[str]) -> list[tuple[str, ...]]:
        found = self.query(query.format(writes="writes", mark="?"), values)
        return [tuple(map(text, row)) for row in found]


def _stat(path: Path, ends: Iterable[str]) -> dict[str, tuple[int, int, int]]:
    """Size, inode and time of each of these files that exists, in this order."""
    found = {}
    for end in ends:
        try:
            stat = os.stat(f"{path}{end}")
        except FileNotFoundError:
            continue
        found[end] = stat.st_size, stat.st_ino, stat.st_mtime_ns
    return found


def _check_unchanged(path: Path, before: dict[str, Any], ends: Sequence[str]) -> None:
    if _stat(path, ends) != {end: before[end] for end in ends if end in before}:
        raise FileChanged("the file changed while it was read. Run again, or audit a backup")


def _copy(path: Path, before: dict[str, Any], folder: str) -> str:
    copy, ends = Path(folder, "copy"), ("", "-wal", "-journal")
    try:
        for end in before.keys() & ends:
            shutil.copyfile(f"{path}{end}", f"{copy}{end}")
    finally:
        _check_unchanged(path, before, ends)
    return copy.as_uri()


def _open(uri: str, kind: type[S], stack: ExitStack) -> S:
    connection = sqlite3.connect(uri, uri=True, isolation_level=None)
    return kind(stack.enter_context(closing(connection)))


def _open_safely(path: Path, kind: type[S], stack: ExitStack, copy: bool) -> S:
    """Open it as the files beside it require, since no one way is safe for a WAL database."""
    locked = stack.enter_context(shared_lock(path))
    before = _stat(path, ("", "-wal", "-shm", "-journal"))
    sizes = {end: stat[0] for end, stat in before.items()}
    has_commits_in_log = sizes.get("-wal", 0) > _WAL_HEADER_BYTES
    if has_commits_in_log and "-shm" in before and locked:
        try:  # An application is running, or crashed. Join it, to see its newest commits.
            return _open(f"{path.as_uri()}?mode=ro&readonly_shm=1", kind, stack)
        except sqlite3.OperationalError:  # it is just starting, or its -shm is not ours to read
            pass
    if copy or has_commits_in_log or sizes.get("-journal"):
        # SQLite must write to recover these, so it gets a copy.
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        return _open(_copy(path, before, folder), kind, stack)
    # mode=ro alone would create -wal and -shm. A log that begins meanwhile does no harm, but a
    # change of the file itself does, and that can only be noticed afterwards.
    stack.callback(_check_unchanged, path, before, [""])
    return _open(f"{path.as_uri()}?mode=ro&immutable=1", kind, stack)


def readable_file(given: str) -> Path:
    """Refuse a file that we cannot read, or whose newest commits we would not see."""
    path = Path(os.path.expanduser(given)).resolve()  # -wal lies beside a link's target
    if not path.is_file():
        raise CommandError(f"{'not a file' if path.exists() else 'no such file'}: {given}")
    if not os.access(path, os.R_OK):
        raise CommandError(f"no permission to read {given}")
    hidden_wal.check_before_opening(path)
    return path


@contextmanager
def open_read_only(given: str, kind: type[S], copy: bool) -> Iterator[S]:
    """Open the file to read it. With `copy`, a temporary copy replaces a read without a lock."""
    try:
        with ExitStack() as stack:
            yield _open_safely(readable_file(given), kind, stack, copy)
    except BrokenPipeError:
        raise
    except (sqlite3.Error, OSError, RuntimeError) as error:  # RuntimeError: a loop of links
        raise CommandError(f"cannot read {given}: {error}") from None
