"""Read the checkpoints of a PostgreSQL database."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import psycopg

from .._shared.layout import OLD_SENDS, SENDS
from .._shared.storage.database import Blob, text
from .._shared.storage.postgres import PostgreSQLSession, inline_sends
from . import database
from .database import Checkpoint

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
_SENDS = f"""checkpoint_writes b WHERE (b.thread_id, b.checkpoint_ns, b.checkpoint_id, b.channel)
    = (c.thread_id, c.checkpoint_ns, c.parent_checkpoint_id, '{SENDS}')"""
_IF_LIGHT = f"""(SELECT CASE WHEN coalesce(sum(octet_length(b.blob)), 0) <= {_LIGHT_BYTES} THEN
    coalesce(array_agg(ARRAY[convert_to(b.channel, 'UTF8'), convert_to(b.type, 'UTF8'),
      CASE WHEN octet_length(b.blob) <= {_LIGHT_BYTES} THEN b.blob END] {{order}}), '{{{{}}}}') END
  FROM {{rows}})"""
_MAY_BE_ISO_TEXT = """jsonb_typeof(value) = 'string' AND value #>> '{}' ~ '^[0-9]{4}[ -z]{8,60}$'"""
_SELECT = """
SELECT convert_to(c.thread_id::text, '{encoding}'), convert_to(c.checkpoint_ns::text, '{encoding}'),
  c.checkpoint_id::text, c.parent_checkpoint_id::text,
  jsonb_build_object('counters_since_delta_snapshot', c.metadata -> 'counters_since_delta_snapshot',
    'parents', c.metadata -> 'parents',
    'channel_versions', c.checkpoint -> 'channel_versions')::text,
  jsonb_typeof(c.checkpoint) = 'object'
    AND coalesce(jsonb_typeof(c.checkpoint -> 'channel_versions'), 'object') = 'object',
  CASE WHEN jsonb_typeof(c.checkpoint -> 'channel_values') = 'object'
    THEN ARRAY(SELECT ARRAY[key, CASE WHEN {may_be_iso_text} THEN value::text END]
      FROM jsonb_each(c.checkpoint -> 'channel_values')) END,
  nullif(c.checkpoint ->> 'pending_sends', '[]'),
  {state}, {writes}, CASE WHEN c.checkpoint ->> 'v' IN ('1', '2', '3') THEN {sends} ELSE '{{}}' END
FROM checkpoints c
"""


def _blobs(rows: Sequence[Sequence[Any]]) -> list[Blob]:
    return [
        (channel and channel.decode(), kind and kind.decode(), data) for channel, kind, data in rows
    ]


class PostgreSQL(PostgreSQLSession):
    def __init__(self, connection: psycopg.Connection[Any], *, schema_named: bool) -> None:
        super().__init__(connection, schema_named=schema_named)
        self._order = f"ORDER BY {database.write_order(self.columns('checkpoint_writes'))}"
        self._select, self._select_in_order = (
            _SELECT.format(
                encoding=self.encoding,
                may_be_iso_text=_MAY_BE_ISO_TEXT,
                state=_IF_LIGHT.format(rows=_STATE, order=""),
                writes=_IF_LIGHT.format(rows=_WRITES, order=order),
                sends=_IF_LIGHT.format(rows=_SENDS, order=""),
            )
            for order in ("", self._order)
        )
        self._cursors = count()
        self._ancestors: dict[tuple[str, str, str | None], Sequence[Any]] = {}

    def _heavy(self, rows: str, key: Sequence[str], order: str = "") -> Iterator[Blob]:
        query = (
            f"SELECT b.channel, b.type, b.blob FROM (SELECT * FROM checkpoints "
            f"{database.by_key('%s')}) c, {rows} {order}"
        )
        with self.connection.cursor(f"heavy_{next(self._cursors)}", binary=True) as cursor:
            cursor.itersize = 8
            yield from cursor.execute(query, key)

    def _checkpoint(self, row: Sequence[Any]) -> Checkpoint:
        thread, namespace, id_, parent, metadata, sound = row[:6]
        inline, old_sends, blobs, writes, sends = row[6:]  # the last three are None if heavy
        key = text(thread), text(namespace), id_
        state = list(self._heavy(_STATE, key)) if blobs is None else _blobs(blobs)
        if not sound:
            state.append((None, "json", b""))  # which reads as a corrupt checkpoint
        for channel, iso_text in inline or ():  # any primitive can be a DeltaChannel's snapshot
            state.append(
                (channel, "json", iso_text.encode()) if iso_text else (channel, "null", None)
            )
        if sends != []:
            pending = self._heavy(_SENDS, key) if sends is None else _blobs(sends)
            state += [(OLD_SENDS, kind, data) for _, kind, data in pending]
        if old_sends:  # which may differ from the parent's, as after update_state
            state.append(inline_sends(old_sends))
        its_writes = self._heavy(_WRITES, key, self._order) if writes is None else _blobs(writes)
        return Checkpoint(*key, parent, metadata, state, its_writes)

    def count(self, thread: str | None, history: bool) -> int:
        where, values = database.selection(thread, history, "%s")
        query = f"SELECT count(*) FROM checkpoints c {where}"
        return int(self.connection.execute(query, values).fetchall()[0][0])

    def checkpoints(self, thread: str | None, history: bool) -> Iterator[Checkpoint]:
        where, values = database.selection(thread, history, "%s")
        with self.connection.cursor("audit", binary=True) as cursor:  # named, so server-side
            cursor.execute(f"{self._select} {where} {database.PRIMARY_KEY_ORDER}", values)
            while rows := cursor.fetchmany(_BATCH):
                yield from map(self._checkpoint, rows)

    def parent(self, child: Checkpoint) -> Checkpoint | None:
        """Read its parent, and keep the checkpoints before that, which will be asked for next."""
        key = child.thread, child.namespace, child.parent
        if key not in self._ancestors:
            same_chain = (*key[:2], child.id) in self._ancestors
            size = min(2 * len(self._ancestors), _BATCH) if same_chain else 8
            rows = self.connection.execute(
                f"{self._select_in_order} WHERE (thread_id, checkpoint_ns) = (%s, %s) "
                f"AND checkpoint_id <= %s ORDER BY c.checkpoint_id DESC LIMIT {size}",
                key,
                binary=True,
            )
            self._ancestors = {(*key[:2], row[2]): row for row in rows}
        return self._checkpoint(self._ancestors[key]) if key in self._ancestors else None
