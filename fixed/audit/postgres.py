"""Read a PostgreSQL checkpoint database in one read-only transaction."""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from . import database
from .database import AuditError, Blob, Checkpoint

# A value is inline in the checkpoint if it is a primitive, and else a blob, found by its version.
_SELECT = """
SELECT c.thread_id, c.checkpoint_ns, c.checkpoint_id, c.parent_checkpoint_id,
  c.metadata ->> 'counters_since_delta_snapshot',
  CASE WHEN c.metadata ? 'counters_since_delta_snapshot' OR {ancestor}
    THEN c.checkpoint ->> 'channel_values' END,
  nullif(c.checkpoint ->> 'pending_sends', '[]'),
  (SELECT array_agg(ARRAY[convert_to(b.channel, 'UTF8'), convert_to(b.type, 'UTF8'), b.blob])
    FROM jsonb_each_text(c.checkpoint -> 'channel_versions') v JOIN checkpoint_blobs b
      ON (b.thread_id, b.checkpoint_ns, b.channel, b.version)
       = (c.thread_id, c.checkpoint_ns, v.key, v.value)
    WHERE b.type <> 'empty'),
  (SELECT array_agg(ARRAY[convert_to(w.channel, 'UTF8'), convert_to(w.type, 'UTF8'), w.blob]
      ORDER BY {order})
    FROM checkpoint_writes w
    WHERE w.thread_id = c.thread_id AND w.checkpoint_ns = c.checkpoint_ns
      AND w.checkpoint_id = c.checkpoint_id),
  CASE WHEN c.checkpoint ->> 'v' IN ('1', '2', '3') THEN
    (SELECT array_agg(ARRAY['pending_sends'::bytea, convert_to(w.type, 'UTF8'), w.blob])
      FROM checkpoint_writes w
      WHERE w.thread_id = c.thread_id AND w.checkpoint_ns = c.checkpoint_ns
        AND w.checkpoint_id = c.parent_checkpoint_id AND w.channel = '__pregel_tasks') END
FROM checkpoints c
"""


def _blobs(rows: Sequence[Sequence[Any]] | None) -> list[Blob]:
    return [(channel.decode(), kind and kind.decode(), data) for channel, kind, data in rows or ()]


def _inline_sends(text: str) -> list[Blob]:
    """The oldest savers keep pending Sends in the checkpoint, as type and base64."""
    try:
        return [("pending_sends", kind, base64.b64decode(data)) for kind, data in json.loads(text)]
    except (ValueError, TypeError):
        return [("pending_sends", "json", text.encode())]


def _checkpoint(row: Sequence[Any]) -> Checkpoint:
    thread, namespace, id_, parent, counters, inline, sends, blobs, writes, parents_sends = row
    state = _blobs(blobs)
    if inline:  # primitives hold no datetime, but one can be a DeltaChannel's snapshot
        state += [(channel, "null", None) for channel in json.loads(inline)]
    if sends or parents_sends:  # before checkpoint format 4, they are not a channel
        state += _blobs(parents_sends) or _inline_sends(sends)
    metadata = counters and f'{{"counters_since_delta_snapshot": {counters}}}'
    return Checkpoint(thread, namespace, id_, parent, metadata, state, _blobs(writes))


class PostgreSQL:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        database.check_layout(self._columns("checkpoints"))
        order = database.write_order(self._columns("checkpoint_writes"))
        self._select, self._select_parent = (
            _SELECT.format(order=order, ancestor=flag) for flag in ("false", "true")
        )
        # Compiling the query takes longer than running it. Settings end with the transaction.
        connection.execute("SELECT set_config('jit', 'off', true)")

    def _columns(self, table: str) -> set[str]:
        query = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(%s)"
        return {name for (name,) in self._connection.execute(query, [table])}

    def count(self, thread: str | None, history: bool) -> int:
        where, values = database.selection(thread, history, "%s")
        query = f"SELECT count(*) FROM checkpoints c {where}"
        return int(self._connection.execute(query, values).fetchall()[0][0])

    def checkpoints(self, thread: str | None, history: bool) -> Iterator[Checkpoint]:
        where, values = database.selection(thread, history, "%s")
        with self._connection.cursor("audit", binary=True) as cursor:  # named, so server-side
            cursor.execute(f"{self._select} {where} {database.PRIMARY_KEY_ORDER}", values)
            size = 1
            while rows := cursor.fetchmany(size):
                batch = [_checkpoint(row) for row in rows]
                yield from batch
                # Aim at 4 MB a batch: one long conversation's checkpoint can be megabytes.
                weight = sum(len(blob[2] or b"") for one in batch for blob in one.state)
                size = max(1, min(2 * size, 200, 4_000_000 * len(batch) // (weight + 1)))

    def parent(self, child: Checkpoint) -> Checkpoint | None:
        query = f"{self._select_parent} {database.by_key('%s')}"
        key = [child.thread, child.namespace, child.parent]
        row = self._connection.execute(query, key, binary=True).fetchone()
        return _checkpoint(row) if row else None


def _conninfo(address: str) -> str:
    """libpq's complaint about a malformed address may quote the password, so it is not shown."""
    plain = re.sub(r"(?i)^postgres(ql)?(\+\w+)?://", "postgresql://", address)
    try:
        parts = conninfo_to_dict(plain)
    except (psycopg.Error, UnicodeError):
        parts = None
    # With a bare @ or / in the password, part of it is taken for the host or the database.
    if parts is None or "@" in f"{parts.get('host')}{parts.get('port')}{parts.get('dbname')}":
        raise AuditError(
            "not a valid PostgreSQL URI. Percent-encode any @, / or % in its password, "
            "and check its options"
        )
    return make_conninfo(plain, connect_timeout=parts.get("connect_timeout", 10))


@contextmanager
def connect(address: str) -> Iterator[PostgreSQL]:
    try:
        with closing(psycopg.connect(_conninfo(address), client_encoding="utf8")) as connection:
            connection.read_only = True
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            yield PostgreSQL(connection)
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0]
        raise AuditError(f"cannot read PostgreSQL: {cause}") from None
