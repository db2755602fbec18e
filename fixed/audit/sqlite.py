"""Read a SQLite checkpoint file without changing it or leaving anything beside it."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from . import database
from .database import AuditError, Checkpoint

_SELECT = (
    "SELECT thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, "
    "CAST(metadata AS BLOB), type, CAST(checkpoint AS BLOB) FROM checkpoints c"
)
_BY_KEY = database.by_key("?")


class SQLite:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._query = connection.execute
        self._query("BEGIN")  # one snapshot for the whole audit
        database.check_layout(self._columns("checkpoints"))
        self._write_order = f"ORDER BY {database.write_order(self._columns('writes'))}"

    def _columns(self, table: str) -> set[str]:
        return {name for (name,) in self._query("SELECT name FROM pragma_table_info(?)", [table])}

    def _read(
        self, clauses: str, values: Sequence[str | None], order: str = ""
    ) -> Iterator[Checkpoint]:
        its_writes = f"SELECT channel, type, CAST(value AS BLOB) FROM writes {_BY_KEY} {order}"
        for row in self._query(f"{_SELECT} {clauses}", values):
            thread, namespace, id_, parent, metadata, kind, data = row
            writes = self._query(its_writes, row[:3]).fetchall()
            yield Checkpoint(thread, namespace, id_, parent, metadata, [(None, kind, data)], writes)

    def count(self, thread: str | None, history: bool) -> int:
        where, values = database.selection(thread, history, "?")
        return int(self._query(f"SELECT count(*) FROM checkpoints c {where}", values).fetchone()[0])

    def checkpoints(self, thread: str | None, history: bool) -> Iterator[Checkpoint]:
        where, values = database.selection(thread, history, "?")
        return self._read(f"{where} {database.PRIMARY_KEY_ORDER}", values)

    def parent(self, child: Checkpoint) -> Checkpoint | None:
        key = [child.thread, child.namespace, child.parent]
        return next(self._read(_BY_KEY, key, self._write_order), None)


def _fingerprint(path: Path) -> dict[str, tuple[int, int, int]]:
    files = {end: Path(f"{path}{end}") for end in ("", "-wal", "-shm", "-journal")}
    stats = {end: file.stat() for end, file in files.items() if file.exists()}
    return {end: (stat.st_ino, stat.st_size, stat.st_mtime_ns) for end, stat in stats.items()}


def _check_unchanged(path: Path, before: object) -> None:
    if _fingerprint(path) != before:
        raise AuditError("the file changed while it was read. Run again, or audit a backup")


@contextmanager
def connect(given: str) -> Iterator[SQLite]:
    """No one way of opening a WAL database is safe, so the files beside it decide."""
    try:
        path = Path(os.path.expanduser(given)).resolve()  # -wal lies beside a link's target
        if not path.is_file():
            raise AuditError(f"{'not a file' if path.exists() else 'no such file'}: {given}")
        if not os.access(path, os.R_OK):
            raise AuditError(f"no permission to read {given}")
        before = _fingerprint(path)
        with ExitStack() as stack:
            if "-wal" in before and "-shm" in before:
                # An application is running, or crashed. Join it, to see its newest commits.
                uri = f"{path.as_uri()}?mode=ro&readonly_shm=1"
            elif "-wal" in before or before.get("-journal", (0, 0))[1]:
                # SQLite must write to recover these, so it gets a copy.
                copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "copy")
                for end in before.keys() - {"-shm"}:
                    shutil.copyfile(f"{path}{end}", f"{copy}{end}")
                _check_unchanged(path, before)
                uri = copy.as_uri()
            else:
                # mode=ro alone would create -wal and -shm. Immutable takes no lock, so a writer
                # that arrives meanwhile can only be noticed afterwards.
                uri = f"{path.as_uri()}?mode=ro&immutable=1"
                stack.callback(_check_unchanged, path, before)
            connection = sqlite3.connect(uri, uri=True, isolation_level=None)
            yield SQLite(stack.enter_context(closing(connection)))
    except BrokenPipeError:
        raise
    except (sqlite3.Error, OSError, RuntimeError) as error:  # RuntimeError: a loop of links
        raise AuditError(f"cannot read {given}: {error}") from None
