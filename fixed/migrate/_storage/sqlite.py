"""Read and replace the rows of a SQLite checkpoint file."""

import os
import sqlite3
import stat
import sys
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..._shared.storage import hidden_wal
from ..._shared.storage.database import CommandError, text
from ..._shared.storage.sqlite import SQLiteSession, readable_file
from .rows import CHANGED_MEANWHILE, Conflict, Row, Threads, identity_of

_SELECT = """
SELECT 'checkpoints', thread_id, checkpoint_ns, checkpoint_id, NULL, NULL, NULL, type,
  CAST(checkpoint AS BLOB) FROM checkpoints {where}
UNION ALL SELECT 'writes', thread_id, checkpoint_ns, checkpoint_id, task_id, idx, channel, type,
  CAST(value AS BLOB) FROM writes {where}
ORDER BY 2
"""
_SHARED_KEYS = """
SELECT thread_id, 'checkpoints', checkpoint_ns, checkpoint_id FROM checkpoints
WHERE checkpoint_id IN (SELECT checkpoint_id FROM checkpoints GROUP BY 1 HAVING count(*) > 1)
ORDER BY thread_id
"""
# A row is its primary key, and what was read there. VACUUM can give it another rowid.
_SAME = "thread_id IS ? AND checkpoint_ns IS ? AND checkpoint_id IS ?"
_UPDATE_CHECKPOINT = (
    f"UPDATE checkpoints SET checkpoint = ? WHERE {_SAME} "
    "AND type = ? AND CAST(checkpoint AS BLOB) = ?"
)
_UPDATE_WRITE = (
    f"UPDATE writes SET value = ? WHERE {_SAME} AND task_id IS ? AND idx IS ? "
    "AND type = ? AND CAST(value AS BLOB) = ? AND channel = ?"
)
LONGEST_LOCK = 2.0  # seconds. SqliteSaver waits 5 for the lock, and the commit takes time too
LONGEST_WAIT = 30  # seconds, for another program's lock


class Writable(SQLiteSession):
    def __init__(self, connection: sqlite3.Connection, path: Path, in_use: bool) -> None:
        self._path, self._file, self.in_use = path, path.stat(), in_use
        self.may_have_committed = False
        self._failed_checkpoint: sqlite3.Error | None = None
        super().__init__(connection)

    def check_file(self) -> None:
        """Stop if the file has lost its name, has gained a second -wal, or could not take ours."""
        if not (self._path.exists() and os.path.samestat(self._path.stat(), self._file)):
            raise CommandError(f"{self._path} was replaced or removed meanwhile. Run again")
        hidden_wal.check_while_open(self._path)
        if self._failed_checkpoint:
            raise CommandError(
                f"cannot write {self._path}: {self._failed_checkpoint}. Its newest commits are "
                "in the -wal beside it, so open it only in its folder until a run has succeeded"
            )

    def begin(self) -> None:
        """Wait for the write lock in short turns, since no signal gets through SQLite's wait."""
        deadline = time.monotonic() + LONGEST_WAIT
        self.connection.execute("PRAGMA busy_timeout = 100")
        while not self.connection.in_transaction:
            try:
                self.connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                is_busy = error.sqlite_errorname.startswith("SQLITE_BUSY")
                if not is_busy or time.monotonic() > deadline:
                    raise
        self.connection.execute(f"PRAGMA busy_timeout = {LONGEST_WAIT * 1000}")

    def commit(self) -> None:
        """Commit, and leave nothing in the -wal unless an application shares that with us.

        One that starts with the file mounted alone goes on without our -wal. Any commit in there
        would later be applied to a file that has changed since, and destroy it.
        """
        with hidden_wal.new_connections_kept_waiting(self._path) as is_ours_alone:
            self.may_have_committed = True
            if is_ours_alone:
                self.connection.commit()
                self._empty_the_wal()
                return
        self.connection.commit()

    def _empty_the_wal(self) -> None:
        try:
            self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.Error as error:  # the run stops, once this commit has been reported
            self._failed_checkpoint = error


class SQLiteRows:
    def __init__(self, database: SQLiteSession, file: str) -> None:
        self._database, self._connection = database, database.connection
        path = Path(file).expanduser().resolve()
        self.identity = identity_of(str(path), path.stat().st_ino)

    @property
    def may_have_committed(self) -> bool:
        return isinstance(self._database, Writable) and self._database.may_have_committed

    def read(self, threads: Threads) -> Generator[Row]:
        where = f"WHERE thread_id {threads[0]} ?" if threads else ""
        query, values = _SELECT.format(where=where), [threads[1]] * 2 if threads else []
        with closing(self._database.query(query, values)) as records:
            for record in records:
                table, thread, namespace, id_, _, _, channel, kind, data = record
                key = record[1:4] if table == "checkpoints" else record[1:6]
                place = text(thread), text(namespace), text(id_)
                yield Row(table, key, thread, *place, channel, kind, data)

    def shared_keys(self) -> Iterator[tuple[str, ...]]:
        return (tuple(map(text, record)) for record in self._database.query(_SHARED_KEYS, []))

    def _update(self, row: Row, new: bytes) -> int:
        values = [new, *row.key, row.kind, row.data]
        if row.table == "checkpoints":
            return self._database.query(_UPDATE_CHECKPOINT, values).rowcount
        return self._database.query(_UPDATE_WRITE, [*values, row.channel]).rowcount

    def replace(self, changes: Iterable[list[tuple[Row, bytes]]]) -> None:
        assert isinstance(self._database, Writable)
        self._database.check_file()
        with self._connection:  # which rolls back after an error
            self._database.begin()
            deadline = time.monotonic() + LONGEST_LOCK
            for some in changes:
                if self._database.in_use and time.monotonic() > deadline:
                    raise Conflict(
                        "it is so large that the application's writes could time out. "
                        "Stop the application, and run again"
                    )
                if any(self._update(row, new) != 1 for row, new in some):
                    raise Conflict(CHANGED_MEANWHILE)
            self._database.commit()


def _check_owner(path: Path) -> None:
    """Refuse another user's file, whose owner could not write the -wal and -shm that we make.

    Those get the file's mode, and belong to whoever makes them. Only root hands them to the owner.
    """
    status = path.stat()
    if sys.platform != "win32" and os.geteuid() not in (0, status.st_uid):
        raise CommandError(
            f"{path} belongs to user {status.st_uid}, who could not write the files that SQLite "
            "makes beside it for you. Run --write as that user"
        )
    if not status.st_mode & stat.S_IWUSR:
        raise CommandError(f"{path} is read-only")


@contextmanager
def connect_to_write(given: str) -> Iterator[Writable]:
    path = readable_file(given)
    _check_owner(path)
    in_use = Path(f"{path}-wal").exists()
    try:
        uri = f"{path.as_uri()}?mode=rw"
        opened = sqlite3.connect(uri, LONGEST_WAIT, uri=True, isolation_level=None)
        with closing(opened) as connection:
            database = Writable(connection, path, in_use)
            connection.rollback()  # one long snapshot would make the log grow without limit
            yield database
            database.check_file()
    except sqlite3.Error as error:
        raise CommandError(f"cannot write {given}: {error}") from None
