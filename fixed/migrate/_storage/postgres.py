"""Read and replace the rows of a PostgreSQL checkpoint database."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import sql

from ..._shared.storage import postgres
from ..._shared.storage.database import CommandError, Session, text
from .rows import CHANGED_MEANWHILE, Conflict, Row, Threads, identity_of

_KEYS = {
    "checkpoints": ("thread_id", "checkpoint_ns", "checkpoint_id"),
    "checkpoint_blobs": ("thread_id", "checkpoint_ns", "channel", "version"),
    "checkpoint_writes": ("thread_id", "checkpoint_ns", "checkpoint_id", "task_id", "idx"),
}
_WRITABLE = ("checkpoint_blobs", "checkpoint_writes")
_GIVE_WAY_AFTER = "200ms"
_AT_ONCE, _LIGHT_BYTES = 400, 64_000  # a heavier value is fetched apart, so a fetch stays small
# A checkpoint itself holds only primitives, whose names --field may give, and the oldest Sends.
_PRIMITIVES = """convert_to(
  (checkpoint - ARRAY['channel_versions', 'versions_seen', 'pending_sends'])::text, 'UTF8')"""
_SELECT = f"""
SELECT source, convert_to(thread_id::text, '{{encoding}}'),
  convert_to(checkpoint_ns::text, '{{encoding}}'), id, version_or_task, idx, channel, type,
  coalesce(substring(blob FOR {_LIGHT_BYTES}), ''), sends
FROM (
  SELECT 'checkpoint_blobs' AS source, thread_id, checkpoint_ns, NULL::text AS id,
    version::text AS version_or_task, NULL::integer AS idx, channel, type, blob, NULL::text AS sends
  FROM checkpoint_blobs
  UNION ALL SELECT 'checkpoint_writes', thread_id, checkpoint_ns, checkpoint_id::text,
    task_id::text, idx, channel, type, blob, NULL FROM checkpoint_writes
  UNION ALL SELECT 'checkpoints', thread_id, checkpoint_ns, checkpoint_id::text,
    NULL, NULL, NULL, 'json', {_PRIMITIVES}, nullif(checkpoint ->> 'pending_sends', '[]')
  FROM checkpoints
) r {{where}} ORDER BY thread_id
"""
_SHARED_KEYS = """
SELECT convert_to(thread_id::text, '{encoding}'), 'checkpoint_blobs',
  convert_to(checkpoint_ns::text, '{encoding}'), channel, version::text
FROM (
  SELECT thread_id, checkpoint_ns, channel, version,
    count(*) OVER (PARTITION BY checkpoint_ns, channel, version) AS threads
  FROM checkpoint_blobs WHERE blob IS NOT NULL
) blobs WHERE threads > 1 ORDER BY thread_id
"""
# They end with the transaction, so a pooler may be in between. A query that row-level security
# would filter is an error. With nothing but index lookups, each page costs only what it reads. We
# give way to a lock before PostgreSQL would look for a deadlock, and perhaps end the application's
# side.
_SETTINGS = sql.SQL("""
SET LOCAL search_path = {schemas}; SET LOCAL row_security = off; SET LOCAL jit = off;
SET LOCAL enable_sort = off; SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off; SET LOCAL lock_timeout = {lock_timeout}
""")
_TYPES = "SELECT attname, format_type(atttypid, -1) FROM pg_attribute WHERE attrelid = %s::regclass"
_IN_THE_WAY = (
    psycopg.errors.SerializationFailure,
    psycopg.errors.LockNotAvailable,
    psycopg.errors.DeadlockDetected,
)


def _arrays(rows: Iterable[Sequence[Any]]) -> list[list[bytes]]:
    """One parameter for each column."""
    return [
        [one if type(one) is bytes else str(one).encode() for one in column]
        for column in zip(*rows, strict=True)
    ]


class PostgreSQLRows:
    """It takes over the session's connection, which stays read-only unless `write` is set."""

    def __init__(self, database: Session, write: bool) -> None:
        assert isinstance(database, postgres.PostgreSQLSession)
        self._connection, self._encoding = database.connection, database.encoding
        schemas = database.rows("SELECT unnest(current_schemas(false))::text", [])
        self._schemas = sql.SQL(", ").join(sql.Identifier(name) for (name,) in schemas)
        self._types = {
            one: dict(self._connection.execute(_TYPES, [one]).fetchall()) for one in _KEYS
        }
        [(table_oid,)] = database.rows("SELECT 'checkpoints'::regclass::oid", [])
        server = self._connection.info
        self.identity = identity_of(server.host, server.port, server.dbname, table_oid)
        self._last_attempt_failed = self.may_have_committed = False
        if write:
            self._connection.rollback()
            self._connection.read_only = None  # as the role's own settings say
            self._wait_until_writable()  # a role that cannot update learns so before any work

    def _wait_until_writable(self) -> None:
        """Wait until both tables take an update. We hold no lock, so nobody waits for us."""
        for table in _WRITABLE:
            no_change = f"UPDATE {table} SET blob = blob WHERE false"
            try:
                with self._writing(_GIVE_WAY_AFTER):
                    self._connection.execute(no_change)
            except Conflict:
                postgres.say_that_we_wait(table)
                with self._writing():
                    self._connection.execute(no_change)

    def _begin(self, lock_timeout: str = "0") -> None:
        """End the last transaction, so that no snapshot or lock is held for long."""
        self._connection.rollback()
        self._connection.execute(_SETTINGS.format(schemas=self._schemas, lock_timeout=lock_timeout))

    @contextmanager
    def _transaction(self, lock_timeout: str = "0") -> Iterator[None]:
        try:
            self._begin(lock_timeout)
            yield
        finally:
            if not self._connection.closed:
                self._begin()

    @contextmanager
    def _writing(self, lock_timeout: str = "0") -> Iterator[None]:
        try:
            with self._transaction(lock_timeout):
                yield
                self._connection.commit()
        except _IN_THE_WAY:
            raise Conflict(CHANGED_MEANWHILE) from None
        except psycopg.Error as error:
            raise CommandError(f"cannot write PostgreSQL: {str(error).splitlines()[0]}") from None

    def _given(self, table: str, *more: str) -> tuple[str, str]:
        """SQL for rows of a key and `more` bytes, and for their match with the `stored` ones.

        A key comes as bytes too, because in a SQL_ASCII database it need not be valid text. It gets
        its columns' own types and collations, so that the index is used.
        """
        key = _KEYS[table]
        typed = [
            f"""(convert_from({name}, '{self._encoding}') COLLATE "default")"""
            f"::{self._types[table][name]} AS {name}"
            for name in key
        ]
        arrays = ", ".join("%b::bytea[]" for _ in (*key, *more))
        rows = f"unnest({arrays}) arrays({', '.join([*key, *more])})"
        same_key = " AND ".join(f"stored.{name} = given.{name}" for name in key)
        return f"(SELECT {', '.join([*typed, *more])} FROM {rows}) given", same_key

    def _heavy(self, table: str, key: Sequence[Any]) -> bytes:
        """Fetch a large value, in the snapshot in which its row was read."""
        value = "blob" if table in _WRITABLE else _PRIMITIVES
        given, same_key = self._given(table)
        query = f"SELECT {value} FROM {table} stored, {given} WHERE {same_key}"
        [(data,)] = self._connection.execute(query, _arrays([key]), binary=True)
        return bytes(data)

    def read(self, threads: Threads) -> Generator[Row]:
        where, values = "", []
        if threads and self._encoding == "SQL_ASCII":
            where = f"WHERE thread_id::text {threads[0]} convert_from(%s, 'SQL_ASCII')"
            values = [threads[1].encode(errors="surrogateescape")]
        elif threads:
            where, values = f"WHERE thread_id {threads[0]} %s", [threads[1]]
        # A named cursor is server-side.
        with self._transaction(), self._connection.cursor("migrate", binary=True) as cursor:
            postgres.lock_tables(self._connection)
            cursor.execute(_SELECT.format(encoding=self._encoding, where=where), values)
            while records := cursor.fetchmany(_AT_ONCE):
                for record in records:
                    yield from self._rows_in(record)

    def _rows_in(self, record: Sequence[Any]) -> Iterator[Row]:
        table, thread, namespace, id_, version_or_task, idx, channel, kind, data, sends = record
        key: tuple[Any, ...] = thread, namespace, id_
        if table == "checkpoint_blobs":
            key = thread, namespace, channel, version_or_task
        elif table == "checkpoint_writes":
            key = *key, version_or_task, idx
        if len(data) == _LIGHT_BYTES:
            data = self._heavy(table, key)
        thread = text(thread)
        place = table, key if table in _WRITABLE else (), thread, thread, text(namespace), id_
        yield Row(*place, channel, kind, data)
        if sends:
            yield Row(*place, *postgres.inline_sends(sends))

    def shared_keys(self) -> Iterator[tuple[str, ...]]:
        with self._connection.cursor("shared_keys") as cursor:
            cursor.itersize = _AT_ONCE
            for record in cursor.execute(_SHARED_KEYS.format(encoding=self._encoding)):
                yield tuple(map(text, record))

    def _update(self, table: str, changes: list[tuple[Row, bytes]]) -> None:
        """Replace rows by their primary key and old bytes. A row's place and xmin can change."""
        given, same_key = self._given(table, "its_channel", "its_type", "old_blob", "new_blob")
        query = (
            f"UPDATE {table} stored SET blob = new_blob FROM {given} WHERE {same_key} "
            "AND convert_to(stored.channel, 'UTF8') = its_channel "
            "AND convert_to(stored.type, 'UTF8') = its_type AND blob = old_blob"
        )
        values = [(*row.key, row.channel, row.kind, row.data, new) for row, new in changes]
        if values and self._connection.execute(query, _arrays(values)).rowcount != len(values):
            raise Conflict(CHANGED_MEANWHILE)

    def replace(self, changes: Iterable[list[tuple[Row, bytes]]]) -> None:
        if self._last_attempt_failed:  # a lock on a whole table would defeat every further one
            self._wait_until_writable()
        self._last_attempt_failed = True
        with self._writing(_GIVE_WAY_AFTER):
            for some in changes:
                for table in _WRITABLE:
                    self._update(table, [one for one in some if one[0].table == table])
            self.may_have_committed = True
        self._last_attempt_failed = False
