"""Read and replace the rows of a SQLite checkpoint file."""

import os
import sqlite3
import stat
import sys
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..audit.database import AuditError, text
from ..audit.sqlite import SQLite, _readable_file
from ._rows import CHANGED_MEANWHILE, Conflict, Row, Threads

_SELECT = """
SELECT 'checkpoints', rowid, hex(thread_id), thread_id, checkpoint_ns, checkpoint_id, NULL, type,
  CAST(checkpoint AS BLOB) FROM checkpoints {where}
UNION ALL SELECT 'writes', rowid, hex(thread_id), thread_id, checkpoint_ns, checkpoint_id, channel,
  type, CAST(value AS BLOB) FROM writes {where}
ORDER BY 4
"""
_UPDATE = (
    "UPDATE {table} SET {column} = ? "
    "WHERE rowid = ? AND hex(thread_id) = ? AND type = ? AND CAST({column} AS BLOB) = ?"
)
_COLUMNS = {"checkpoints": "checkpoint", "writes": "value"}
LONGEST_LOCK = 2.0  # seconds. SqliteSaver waits 5 for the lock, and the commit takes time too


class Writable(SQLite):
    in_use = False


class SQLiteRows:
    def __init__(self, database: SQLite) -> None:
        self._database, self._connection = database, database._connection

    def read(self, threads: Threads) -> Generator[Row]:
        where = f"WHERE thread_id {threads[0]} ?" if threads else ""
        query, values = _SELECT.format(where=where), [threads[1]] * 2 if threads else []
        with closing(self._database._query(query, values)) as rows:
            for table, rowid, in_hex, thread, namespace, id_, channel, kind, data in rows:
                place = text(thread), text(namespace), text(id_)
                yield Row(table, (rowid, in_hex), thread, *place, channel, kind, data)

    def replace(self, changes: Iterable[list[tuple[Row, bytes]]]) -> None:
        in_use = isinstance(self._database, Writable) and self._database.in_use
        with self._connection:  # which commits, or rolls back
            self._connection.execute("BEGIN IMMEDIATE")
            deadline = time.monotonic() + LONGEST_LOCK
            for some in changes:
                if in_use and time.monotonic() > deadline:
                    raise Conflict(
                        "it is so large that the application's writes could time out. "
                        "Stop the application, and run again"
                    )
                for table, column in _COLUMNS.items():
                    values = [
                        (new, *row.address, row.kind, row.data)
                        for row, new in some
                        if row.table == table
                    ]
                    update = _UPDATE.format(table=table, column=column)
                    if self._connection.executemany(update, values).rowcount != len(values):
                        raise Conflict(CHANGED_MEANWHILE)


def _check_owner(path: Path) -> None:
    """SQLite's -wal and -shm get the file's mode, and belong to whoever makes them.

    Only root hands them to the file's owner, who cannot write without them.
    """
    status = path.stat()
    if sys.platform != "win32" and os.geteuid() not in (0, status.st_uid):
        raise AuditError(
            f"{path} belongs to user {status.st_uid}, who could not write the files that SQLite "
            "makes beside it for you. Run --write as that user"
        )
    if not status.st_mode & stat.S_IWUSR:
        raise AuditError(f"{path} is read-only")


@contextmanager
def connect_to_write(given: str) -> Iterator[Writable]:
    path = _readable_file(given)
    _check_owner(path)
    in_use = Path(f"{path}-wal").exists()
    try:
        opened = sqlite3.connect(f"{path.as_uri()}?mode=rw", 30, uri=True, isolation_level=None)
        with closing(opened) as connection:
            database = Writable(connection)
            database.in_use = in_use
            connection.rollback()  # one long snapshot would make the log grow without limit
            yield database
    except sqlite3.Error as error:
        raise AuditError(f"cannot write {given}: {error}") from None
