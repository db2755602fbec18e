"""Read a PostgreSQL checkpoint database in one read-only transaction."""

import base64
import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import count
from typing import Any
from urllib.parse import quote

import psycopg
from psycopg import sql

from . import database, postgres_address
from .database import AuditError, Blob, Checkpoint, text

# Checkpoints come in batches, each with its blobs if those are light. Heavy ones are fetched
# apart, so a batch stays under 30 MB whatever the rows before it weighed.
_BATCH, _LIGHT_BYTES = 200, 64_000
# A value is inline in the checkpoint if it is a primitive, and else a blob, found by its version.
_STATE = """jsonb_each_text(CASE WHEN jsonb_typeof(c.checkpoint -> 'channel_versions') = 'object'
    THEN c.checkpoint -> 'channel_versions' END) v, checkpoint_blobs b
  WHERE (b.thread_id, b.checkpoint_ns, b.channel, b.version)
    = (c.thread_id, c.checkpoint_ns, v.key, v.value) AND b.type <> 'empty'"""
_WRITES = """checkpoint_writes b WHERE (b.thread_id, b.checkpoint_ns, b.checkpoint_id)
    = (c.thread_id, c.checkpoint_ns, c.checkpoint_id)"""
# Before checkpoint format 4, pending Sends are no channel, but writes of the parent.
_SENDS = """checkpoint_writes b WHERE (b.thread_id, b.checkpoint_ns, b.checkpoint_id, b.channel)
    = (c.thread_id, c.checkpoint_ns, c.parent_checkpoint_id, '__pregel_tasks')"""
_IF_LIGHT = f"""(SELECT CASE WHEN coalesce(sum(octet_length(b.blob)), 0) <= {_LIGHT_BYTES} THEN
    coalesce(array_agg(ARRAY[convert_to(b.channel, 'UTF8'), convert_to(b.type, 'UTF8'),
      CASE WHEN octet_length(b.blob) <= {_LIGHT_BYTES} THEN b.blob END] {{order}}), '{{{{}}}}') END
  FROM {{rows}})"""
_SELECT = """
SELECT convert_to(c.thread_id::text, '{encoding}'), convert_to(c.checkpoint_ns::text, '{encoding}'),
  c.checkpoint_id::text, c.parent_checkpoint_id::text,
  jsonb_build_object('counters_since_delta_snapshot', c.metadata -> 'counters_since_delta_snapshot',
    'parents', c.metadata -> 'parents',
    'channel_versions', c.checkpoint -> 'channel_versions')::text,
  jsonb_typeof(c.checkpoint) = 'object'
    AND coalesce(jsonb_typeof(c.checkpoint -> 'channel_versions'), 'object') = 'object',
  CASE WHEN jsonb_typeof(c.checkpoint -> 'channel_values') = 'object'
    THEN ARRAY(SELECT jsonb_object_keys(c.checkpoint -> 'channel_values')) END,
  nullif(c.checkpoint ->> 'pending_sends', '[]'),
  {state}, {writes}, CASE WHEN c.checkpoint ->> 'v' IN ('1', '2', '3') THEN {sends} ELSE '{{}}' END
FROM checkpoints c
"""
# A table that is rewritten, as by TRUNCATE or ALTER TABLE, looks empty to an older snapshot. So
# this comes before a transaction's first query, which takes the snapshot. It blocks no write.
LOCK_TABLES = "LOCK TABLE checkpoints, checkpoint_blobs, checkpoint_writes IN ACCESS SHARE MODE"
_OTHER_SCHEMAS = """
SELECT n.nspname FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
  JOIN pg_attribute a ON a.attrelid = t.oid AND a.attname = 'checkpoint_ns'
WHERE t.relname = 'checkpoints' AND t.relpersistence <> 't'
  AND t.oid IS DISTINCT FROM to_regclass('checkpoints') ORDER BY 1
"""


def _blobs(rows: Sequence[Sequence[Any]]) -> list[Blob]:
    return [
        (channel and channel.decode(), kind and kind.decode(), data) for channel, kind, data in rows
    ]


def _inline_sends(stored: str) -> list[Blob]:
    """The oldest savers keep pending Sends in the checkpoint, as type and base64."""
    try:
        return [
            ("pending_sends", kind, base64.b64decode(data)) for kind, data in json.loads(stored)
        ]
    except (ValueError, TypeError):
        return [("pending_sends", "json", stored.encode())]


class PostgreSQL:
    def __init__(self, connection: psycopg.Connection[Any], *, schema_named: bool = False) -> None:
        self._connection = connection
        # Settings end with the transaction. Compiling a query takes longer than running it.
        # As in pg_dump, a query that a row-level policy would filter is an error.
        connection.execute("SET LOCAL jit = off; SET LOCAL row_security = off")
        named_below = psycopg.errors.UndefinedTable, psycopg.errors.InsufficientPrivilege
        with suppress(*named_below), connection.transaction():
            connection.execute(LOCK_TABLES)
        others = self._check_schemas(schema_named)
        self.not_read: Sequence[str] = [f"the schema {name}" for name in others]
        database.check_layout(self._columns("checkpoints"))
        self._order = f"ORDER BY {database.write_order(self._columns('checkpoint_writes'))}"
        unchecked = connection.info.parameter_status("server_encoding") == "SQL_ASCII"
        self._encoding = "SQL_ASCII" if unchecked else "UTF8"
        self._select, self._select_in_order = (
            _SELECT.format(
                encoding=self._encoding,
                state=_IF_LIGHT.format(rows=_STATE, order=""),
                writes=_IF_LIGHT.format(rows=_WRITES, order=order),
                sends=_IF_LIGHT.format(rows=_SENDS, order=""),
            )
            for order in ("", self._order)
        )
        self._cursors = count()
        self._ancestors: dict[tuple[str, str, str | None], Sequence[Any]] = {}

    def _columns(self, table: str) -> set[str]:
        query = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(%s)"
        return {name for (name,) in self._connection.execute(query, [table])}

    def _has_rows(self, *table: str) -> bool:
        query = sql.SQL("SELECT FROM {} LIMIT 1").format(sql.Identifier(*table))
        return self._connection.execute(query).fetchone() is not None

    def _may_have_rows(self, schema: str) -> bool:
        try:
            with self._connection.transaction(force_rollback=True):  # which frees its lock
                return self._has_rows(schema, "checkpoints")
        except psycopg.errors.InsufficientPrivilege:
            return True

    def _check_schemas(self, schema_named: bool) -> list[str]:
        """The other schemas with checkpoints. If ours has none, the audit is in the wrong one."""
        found = self._connection.execute(_OTHER_SCHEMAS).fetchall()
        others = [name for (name,) in found if self._may_have_rows(name)]
        has_table = bool(self._columns("checkpoints"))
        if others and not (has_table and (schema_named or self._has_rows("checkpoints"))):
            raise AuditError(
                "there is no checkpoint on this role's search path, but there are some in the "
                f"schema {', '.join(others[:10])}. Select it by adding schema={quote(others[0])} "
                "to the URI's options, with a role that may use that schema"
            )
        return others

    def _heavy(self, rows: str, key: Sequence[str], order: str = "") -> Iterator[Blob]:
        query = (
            f"SELECT b.channel, b.type, b.blob FROM (SELECT * FROM checkpoints "
            f"{database.by_key('%s')}) c, {rows} {order}"
        )
        with self._connection.cursor(f"heavy_{next(self._cursors)}", binary=True) as cursor:
            cursor.itersize = 8
            yield from cursor.execute(query, key)

    def _checkpoint(self, row: Sequence[Any]) -> Checkpoint:
        thread, namespace, id_, parent, metadata, sound = row[:6]
        inline, old_sends, blobs, writes, sends = row[6:]  # the last three are None if heavy
        key = text(thread), text(namespace), id_
        state = list(self._heavy(_STATE, key)) if blobs is None else _blobs(blobs)
        if not sound:
            state.append((None, "json", b""))  # which reads as a corrupt checkpoint
        if inline:  # primitives hold no datetime, but one can be a DeltaChannel's snapshot
            state += [(channel, "null", None) for channel in inline]
        if sends != []:
            pending = self._heavy(_SENDS, key) if sends is None else _blobs(sends)
            state += [("pending_sends", kind, data) for _, kind, data in pending]
        elif old_sends:
            state += _inline_sends(old_sends)
        its_writes = self._heavy(_WRITES, key, self._order) if writes is None else _blobs(writes)
        return Checkpoint(*key, parent, metadata, state, its_writes)

    def count(self, thread: str | None, history: bool) -> int:
        where, values = database.selection(thread, history, "%s")
        query = f"SELECT count(*) FROM checkpoints c {where}"
        return int(self._connection.execute(query, values).fetchall()[0][0])

    def checkpoints(self, thread: str | None, history: bool) -> Iterator[Checkpoint]:
        where, values = database.selection(thread, history, "%s")
        with self._connection.cursor("audit", binary=True) as cursor:  # named, so server-side
            cursor.execute(f"{self._select} {where} {database.PRIMARY_KEY_ORDER}", values)
            while rows := cursor.fetchmany(_BATCH):
                yield from map(self._checkpoint, rows)

    def parent(self, child: Checkpoint) -> Checkpoint | None:
        """A chain is walked backwards, so the checkpoints before the parent come with it."""
        key = child.thread, child.namespace, child.parent
        if key not in self._ancestors:
            same_chain = (*key[:2], child.id) in self._ancestors
            size = min(2 * len(self._ancestors), _BATCH) if same_chain else 8
            rows = self._connection.execute(
                f"{self._select_in_order} WHERE (thread_id, checkpoint_ns) = (%s, %s) "
                f"AND checkpoint_id <= %s ORDER BY c.checkpoint_id DESC LIMIT {size}",
                key,
                binary=True,
            )
            self._ancestors = {(*key[:2], row[2]): row for row in rows}
        return self._checkpoint(self._ancestors[key]) if key in self._ancestors else None

    def rows(self, query: str, values: Sequence[str]) -> list[tuple[str, ...]]:
        filled = query.format(writes="checkpoint_writes", mark="%s")
        return [tuple(map(text, row)) for row in self._connection.execute(filled, values)]


@contextmanager
def connect(address: str) -> Iterator[PostgreSQL]:
    conninfo, schema = postgres_address.parse(address)
    try:
        # No prepared statements, which a pooler may not keep.
        opened = psycopg.connect(conninfo, client_encoding="utf8", prepare_threshold=None)
        with closing(opened) as connection:
            connection.read_only = True
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            if schema:
                names = sql.SQL(", ").join(map(sql.Identifier, schema.split(",")))
                connection.execute(sql.SQL("SET LOCAL search_path = {}").format(names))
            yield PostgreSQL(connection, schema_named=bool(schema) or "search_path" in conninfo)
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0]
        raise AuditError(f"cannot read PostgreSQL: {cause}") from None
