"""Read the checkpoints of a SQLite file."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from .._shared.storage.database import Blob, text
from .._shared.storage.sqlite import SQLiteSession
from . import database
from .database import Checkpoint

_SELECT = (
    "SELECT thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, "
    "CAST(metadata AS BLOB), type, CAST(checkpoint AS BLOB) FROM checkpoints c"
)
_BY_KEY = database.by_key("?")
_HEAVY_BYTES = 8_000_000


def _light_or_lazy(rows: Iterator[Blob]) -> Iterable[Blob]:
    first, weight = [], 0
    for row in rows:
        first.append(row)
        weight += len(row[2] or b"")
        if weight > _HEAVY_BYTES:
            return chain(first, rows)
    return first


class SQLite(SQLiteSession):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection)
        self._write_order = f"ORDER BY {database.write_order(self.columns('writes'))}"

    def _read(
        self, clauses: str, values: Sequence[str | None], order: str = ""
    ) -> Iterator[Checkpoint]:
        its_writes = f"SELECT channel, type, CAST(value AS BLOB) FROM writes {_BY_KEY} {order}"
        for row in self.query(f"{_SELECT} {clauses}", values):
            thread, namespace, id_, parent, metadata, kind, data = row
            writes = _light_or_lazy(self.query(its_writes, row[:3]))
            if not type(thread) is type(namespace) is type(id_) is str:
                thread, namespace, id_ = map(text, row[:3])
            yield Checkpoint(thread, namespace, id_, parent, metadata, [(None, kind, data)], writes)

    def count(self, thread: str | None, history: bool) -> int:
        where, values = database.selection(thread, history, "?")
        return int(self.query(f"SELECT count(*) FROM checkpoints c {where}", values).fetchone()[0])

    def checkpoints(self, thread: str | None, history: bool) -> Iterator[Checkpoint]:
        where, values = database.selection(thread, history, "?")
        return self._read(f"{where} {database.PRIMARY_KEY_ORDER}", values)

    def parent(self, child: Checkpoint) -> Checkpoint | None:
        key = [child.thread, child.namespace, child.parent]
        return next(self._read(_BY_KEY, key, self._write_order), None)
