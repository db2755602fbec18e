"""The datetimes in a row, and the rows of a thread that hold any."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._shared.fields.names import FieldNames
from .._shared.spill import OVERHEAD, Spool
from .._shared.storage.database import Unreadable
from .._shared.values import cipher
from .._shared.values.channels import search_values, values_in
from .._shared.values.search import Channel, Found, RawBytes, Search, Setting, ValuePath
from .._shared.values.wire import load
from ._storage.rows import Row


class Opened(NamedTuple):
    """What it takes to pack a row again."""

    plain: bytes
    content: Any
    aes_mode: int | None


@dataclass(slots=True)
class Decoded:
    row: Row
    found: list[Found]
    texts: list[Found]  # apart, because the log numbers a row's datetimes
    raw_bytes: list[RawBytes]
    problems: list[tuple[ValuePath, str]]
    raw_channels: list[str]
    setting: Setting
    opened: Opened | None = None

    @property
    def weight(self) -> int:
        return self.row.weight + OVERHEAD * (
            len(self.found) + len(self.texts) + len(self.raw_bytes)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it without `opened`, which may be decrypted, or nested too deeply for pickle."""
        values = self.found, self.texts, self.raw_bytes
        return Decoded, (self.row, *values, self.problems, self.raw_channels, self.setting)


def decode(row: Row, search: Search) -> Decoded:
    kind, data, aes_mode, opened = row.kind, row.data or b"", None, None
    try:
        if kind == "msgpack+aes":
            kind, (data, aes_mode) = "msgpack", cipher.decrypt(data)
        content = load(kind, data)
        values, opened = values_in(row.channel, kind, content), Opened(data, content, aes_mode)
    except Unreadable as problem:
        values = [(row.channel, kind, problem)]
    search_values(values, row.source, row.namespace, search)
    met = search.found, search.texts, search.raw_bytes
    return Decoded(row, *met, search.problems, search.raw_channels, search.setting, opened)


class Thread:
    def __init__(self, id_: str) -> None:
        self.id = id_
        self.checkpoints = self.weight = 0
        self.rows: Spool[Decoded] = Spool()
        self.dicts: set[Channel] = set()  # whose state is a dict
        self.field_names = FieldNames(self.dicts)

    def add(self, row: Row, search: Search | None) -> None:
        self.checkpoints += row.table == "checkpoints" and row.channel is None
        self.weight += row.weight
        if search is None or (row.kind == "null" and row.channel and not search.meets_every_path):
            return
        decoded = decode(row, search)
        self.dicts.update(search.dicts)
        values: list[Found | RawBytes] = [*decoded.found, *decoded.texts, *decoded.raw_bytes]
        for value in values:
            self.field_names.note(value, search.source)
        if values or decoded.problems or decoded.raw_channels:
            self.rows.add(decoded, decoded.weight)
            self.weight += OVERHEAD * len(values)

    def values(self) -> Iterator[tuple[Row, Found]]:
        return ((decoded.row, found) for decoded in self.rows for found in decoded.found)
