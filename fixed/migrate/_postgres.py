"""Read and replace the rows of a PostgreSQL checkpoint database."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager

import psycopg

from ..audit.database import AuditError, Database, text
from ..audit.postgres import PostgreSQL, _inline_sends
from ._rows import CHANGED_MEANWHILE, Conflict, Row, Threads

_TABLES = ("checkpoint_blobs", "checkpoint_writes")
_AT_ONCE, _LIGHT_BYTES = 400, 64_000  # a heavier value is fetched apart, so a fetch stays small
# Any change of a row gives it another place (ctid) and another writing transaction (xmin).
_VERSION = "concat(tableoid, ' ', xmin)"
# A checkpoint itself holds only primitives, whose names --field may give, and the oldest Sends.
_ALL_ROWS = f"""(
SELECT 'checkpoint_blobs' AS source, ctid AS place, {_VERSION} AS version, thread_id, checkpoint_ns,
  NULL::text AS id, channel, type, blob, NULL::text AS sends FROM checkpoint_blobs
UNION ALL SELECT 'checkpoint_writes', ctid, {_VERSION}, thread_id, checkpoint_ns,
  checkpoint_id::text, channel, type, blob, NULL FROM checkpoint_writes
UNION ALL SELECT 'checkpoints', ctid, {_VERSION}, thread_id, checkpoint_ns, checkpoint_id::text,
  NULL, 'json',
  convert_to((checkpoint - ARRAY['channel_versions', 'versions_seen', 'pending_sends'])::text,
    'UTF8'),
  nullif(checkpoint ->> 'pending_sends', '[]') FROM checkpoints) r"""
_SELECT = f"""
SELECT source, place::text, version, convert_to(thread_id::text, '{{encoding}}'),
  convert_to(checkpoint_ns::text, '{{encoding}}'), id, channel, type,
  coalesce(substring(blob FOR {_LIGHT_BYTES}), ''), sends
FROM {_ALL_ROWS} {{where}} ORDER BY thread_id
"""
_HEAVY = f"SELECT blob FROM {_ALL_ROWS} WHERE source = %s AND place = %s::tid AND version = %s"
_UPDATE = f"""
UPDATE {{table}} SET blob = new_blob
FROM unnest(%b::text[]::tid[], %b::text[], %b::bytea[]) n(place, old_version, new_blob)
WHERE ctid = place AND {_VERSION} = old_version
"""
# They end with the transaction, so a pooler may be in between. A query that row-level security
# would filter is an error. Without a sort or a scan, each page costs only what it reads. We give
# way to a lock before PostgreSQL would look for a deadlock, and perhaps end the application's side.
_SETTINGS = """
SET LOCAL row_security = off; SET LOCAL jit = off; SET LOCAL enable_sort = off;
SET LOCAL enable_seqscan = off; SET LOCAL lock_timeout = '{lock_timeout}'
"""
_IN_THE_WAY = (
    psycopg.errors.SerializationFailure,
    psycopg.errors.LockNotAvailable,
    psycopg.errors.DeadlockDetected,
)


class PostgreSQLRows:
    """It takes over the audit's connection, which stays read-only unless `write` is set."""

    def __init__(self, database: Database, write: bool) -> None:
        assert isinstance(database, PostgreSQL)
        self._connection, self._encoding = database._connection, database._encoding
        self._search_path = database.rows("SHOW search_path", [])[0]
        if write:
            self._connection.rollback()
            self._connection.read_only = None  # as the role's own settings say
            with self._writing():  # a role that cannot update learns so before any work
                for table in _TABLES:
                    self._connection.execute(f"UPDATE {table} SET blob = blob WHERE false")

    def _begin(self, lock_timeout: str = "0") -> None:
        """End the last transaction, so that no snapshot or lock is held for long."""
        self._connection.rollback()
        self._connection.execute(_SETTINGS.format(lock_timeout=lock_timeout))
        self._connection.execute("SELECT set_config('search_path', %s, true)", self._search_path)

    @contextmanager
    def _writing(self, lock_timeout: str = "0") -> Iterator[None]:
        try:
            self._begin(lock_timeout)
            yield
            self._connection.commit()
        except _IN_THE_WAY:
            raise Conflict(CHANGED_MEANWHILE) from None
        except psycopg.Error as error:
            raise AuditError(f"cannot write PostgreSQL: {str(error).splitlines()[0]}") from None
        finally:
            if not self._connection.closed:
                self._begin()

    def read(self, threads: Threads) -> Generator[Row]:
        self._begin()
        where, values = "", []
        if threads and self._encoding == "SQL_ASCII":  # where an id need not be valid text
            where = f"WHERE thread_id::text {threads[0]} convert_from(%s, 'SQL_ASCII')"
            values = [threads[1].encode(errors="surrogateescape")]
        elif threads:
            where, values = f"WHERE thread_id {threads[0]} %s", [threads[1]]
        with self._connection.cursor("migrate", binary=True) as cursor:  # named, so server-side
            cursor.execute(_SELECT.format(encoding=self._encoding, where=where), values)
            while rows := cursor.fetchmany(_AT_ONCE):
                for table, place, version, thread, namespace, id_, *value, data, sends in rows:
                    if len(data) == _LIGHT_BYTES:
                        whole = self._connection.execute(
                            _HEAVY, [table, place, version], binary=True
                        )
                        data = whole.fetchall()[0][0]
                    owner = text(thread), text(thread), text(namespace), id_
                    channel, kind = value
                    yield Row(table, (place, version), *owner, channel, kind, data)
                    if sends:
                        yield from (Row(table, None, *owner, *one) for one in _inline_sends(sends))

    def replace(self, changes: Iterable[list[tuple[Row, bytes]]]) -> None:
        with self._writing(lock_timeout="200ms"):
            for some in changes:
                for table in _TABLES:
                    values = [(*row.address, new) for row, new in some if row.table == table]
                    if not values:
                        continue
                    columns = [list(column) for column in zip(*values, strict=True)]
                    updated = self._connection.execute(_UPDATE.format(table=table), columns)
                    if updated.rowcount != len(values):
                        raise Conflict(CHANGED_MEANWHILE)
