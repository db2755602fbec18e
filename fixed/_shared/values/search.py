"""Find the datetimes and the raw bytes in an unpacked value, each with its path."""

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from ..layout import INPUT, OVERWRITE_CLASS, SEND_CLASS, SEND_FIELDS, is_overwrite_as_a_dict
from ..storage.database import Unreadable
from .wire import DELTA_SNAPSHOT, LAST_OBJECT, MAX_DEPTH, METHOD, NUMPY, POSITIONAL, Ext, unpack

_REMEMBERED, _REMEMBERED_BYTES = 2000, 10_000
_LONGEST_DATETIME = 5000  # bytes, with room for a zone key that is a file's path

ValuePath = tuple[object, ...]  # a channel, and then the keys and positions that lead to a value
Callers = tuple[str, ...]  # the nodes that called a subgraph, outermost first
Channel = tuple[Callers, object]  # with its name
# A datetime as stored: its ISO text, and then the zone key and the fold if it has them.
Stored = tuple[str] | tuple[str, str, int]


class Setting(NamedTuple):
    """What a path alone does not tell about a value's place."""

    callers: Callers = ()
    sent_to: str | None = None  # the node whose Send holds it
    overwritten: bool = False  # its write is an Overwrite
    by_id: bool = False  # its write looks like a dict of items, and not like one item

    def of_write(self, content: Any) -> "Setting":
        return shared_setting(self.callers, None, overwrites(content), _is_by_id(content))


PLAIN = Setting()
shared_setting = functools.lru_cache(maxsize=256)(Setting)  # quicker than making an equal one


@dataclass(slots=True)
class Found:
    path: ValuePath
    text: str
    value: datetime
    type: str
    zone_stored: bool  # packed as in XBSTACK's workaround, or written by a fixed serializer
    json_wire: bool
    zone_unusable: bool = False  # it has a zone key that cannot be loaded, or that no longer fits
    stored_as: Ext | None = None
    stored: Stored = ("",)
    packed: bool = False  # the zone stands beside it
    setting: Setting = PLAIN

    @property
    def key(self) -> str | None:
        return self.stored[1] if len(self.stored) == 3 else None


class RawBytes(NamedTuple):
    """An image, say, or what a serializer has compressed or encrypted."""

    path: ValuePath
    setting: Setting


_BRANCHES = frozenset({dict, list, tuple, Ext})
_VISITED = _BRANCHES | {bytes}
_VISITED_FOR_TEXT = _VISITED | {str}
TEXT = "builtins.str"  # the `type` of a datetime that is stored as text
_LONGEST_TEXT = 64


def overwrites(value: Any) -> bool:
    """Whether a write replaces a channel's value in place of adding to it."""
    if type(value) is Ext:
        return value.data.startswith(OVERWRITE_CLASS, 1)  # the first byte counts the items
    return type(value) is dict and is_overwrite_as_a_dict(value)


def _is_by_id(content: Any) -> bool:
    """Whether it is a dict of only datetimes, only text, or only containers and objects."""
    if type(content) is not dict:
        return False
    kinds = set(map(type, content.values()))
    if not kinds <= _BRANCHES:
        return kinds == {str}
    return len({type(one) is Ext and one.code == METHOD for one in content.values()}) == 1


def _zone_or_none(key: str) -> ZoneInfo | None:
    try:
        return ZoneInfo(key)
    except Exception:  # a path, a folder and a file that is no zone each raise another error
        return None


def _is_packed(fields: dict[Any, Any]) -> bool:
    """Whether this is the dict of XBSTACK's workaround, with a zone that can be loaded."""
    key = fields.get("zone")
    return type(key) is str and "fold" in fields and _zone_or_none(key) is not None


def _datetime_in(text: str) -> datetime | None:
    """The value of a text that is wholly an ISO datetime with an offset."""
    if len(text) > _LONGEST_TEXT or not text[:4].isdigit():
        return None
    try:
        value = datetime.fromisoformat(text.upper())
    except ValueError:
        return None
    return value if value.tzinfo else None


def _comes_back(value: datetime, key: str, fold: Any) -> bool:
    """Whether ZoneSerializer attaches this stored zone when it reads the value."""
    zone = _zone_or_none(key)
    if zone is None or type(fold) is not int or fold not in (0, 1):
        return False
    return value.replace(tzinfo=zone, fold=fold).utcoffset() == value.utcoffset()


@functools.lru_cache(maxsize=256)  # one value recurs in each checkpoint of its thread
def _stored_datetime(data: bytes) -> tuple[Stored, datetime, str, bool] | None:
    """Decode a datetime: its stored form, its value, its class, and whether its key is unusable."""
    with suppress(Unreadable, ValueError, TypeError):
        module, name, text, method, *trailing = unpack(data)
        if method == "fromisoformat":
            value = datetime.fromisoformat(text)
            has_key = len(trailing) >= 2 and type(trailing[0]) is str
            unusable = has_key and not _comes_back(value, *trailing[:2])
            stored = (text, *trailing[:2]) if has_key and type(trailing[1]) is int else (text,)
            return stored, value, ".".join((module, name)), unusable
    return None


class Search:
    """Collects datetimes, and the places it could not read. One bad place hides no other."""

    meets_every_path = False  # True to be shown empty channels, and repeated objects, too

    def __init__(
        self, empty: set[bytes] | None = None, reads_text_in: Callable[[object], bool] | None = None
    ) -> None:
        self._reads_text_in = reads_text_in  # given a channel
        self._visited = _VISITED
        # Objects in lists that held nothing. A thread's messages recur in each of its checkpoints.
        self.empty = set() if empty is None else empty
        self.json_wire = False  # the wire type of the value that is being visited
        self.source = "state"  # or "write", or "delta" for a DeltaChannel's earlier part
        self.setting = PLAIN
        self.found: list[Found] = []
        self.dicts: list[Channel] = []  # whose state is a dict
        self.problems: list[tuple[ValuePath, str]] = []
        self.texts: list[Found] = []  # datetimes that are stored as text
        self.raw_bytes: list[RawBytes] = []
        self.raw_channels: list[str] = []  # whose whole value is raw bytes

    def enter_channel(self, channel: object) -> None:
        if self._reads_text_in:
            self._visited = _VISITED_FOR_TEXT if self._reads_text_in(channel) else _VISITED

    def visit(self, value: Any, path: ValuePath, depth: int = 0, packed: bool = False) -> None:
        kind = type(value)
        if kind not in _BRANCHES:
            if kind is bytes and value:
                self.raw_bytes.append(RawBytes(path, self.setting))
            elif kind is str and str in self._visited and not packed:
                self._text(value, path)
            return
        try:
            if depth > MAX_DEPTH:
                raise Unreadable(f"nested deeper than {MAX_DEPTH} levels")
            if kind is Ext:
                self._extension(value, path, depth + 1, packed)
            elif kind is not dict:
                self._items(value, path, depth + 1)
            elif "lc" in value and value.get("type") == "constructor":
                self._envelope(value, path, depth + 1, packed)
            else:
                self._fields(value, path, depth + 1)
        except Unreadable as problem:
            self.problems.append((path, str(problem)))

    def _text(self, text: str, path: ValuePath) -> None:
        if value := _datetime_in(text):
            found = Found(path, text.upper(), value, TEXT, zone_stored=False, json_wire=False)
            found.stored, found.setting = (found.text,), self.setting
            self.texts.append(found)

    def _met(self) -> int:
        return len(self.found) + len(self.problems) + len(self.raw_bytes) + len(self.texts)

    def _items(self, items: Sequence[Any], path: ValuePath, depth: int) -> None:
        visited = self._visited
        empty = self.empty if visited is _VISITED else set()  # an "empty" object may hold text
        for index, item in enumerate(items):
            if type(item) is not Ext:
                if type(item) in visited:
                    self.visit(item, (*path, index), depth)
            elif item.data not in empty:
                before = self._met()
                self.visit(item, (*path, index), depth)
                fits = len(empty) < _REMEMBERED and len(item.data) < _REMEMBERED_BYTES
                if fits and before == self._met() and not self.meets_every_path:
                    empty.add(item.data)

    def _fields(self, fields: dict[Any, Any], path: ValuePath, depth: int) -> None:
        is_input = path == (INPUT,)
        visited = _VISITED_FOR_TEXT if is_input else self._visited
        for key, item in fields.items():
            # An empty container holds nothing, and a message has several.
            if type(item) in visited and item:
                if is_input:
                    self.enter_channel(key)
                    self.setting = self.setting.of_write(item)
                packed = key == "instant" and _is_packed(fields)
                self.visit(item, (*path, key), depth, packed)

    def _extension(self, ext: Ext, path: ValuePath, depth: int, packed: bool) -> None:
        is_short_call = ext.code == METHOD and len(ext.data) < _LONGEST_DATETIME
        if is_short_call and (decoded := _stored_datetime(ext.data)):
            stored, value, name, unusable = decoded
            has_zone = packed or (len(stored) > 1 and not unusable)
            found = Found(path, stored[0], value, name, has_zone, self.json_wire, unusable, ext)
            return self._add(found, stored, packed)
        if ext.code == NUMPY:
            return
        if ext.code == DELTA_SNAPSHOT:
            ext.content = unpack(ext.data)
            return self.visit(ext.content, path, depth)
        if not 0 <= ext.code <= LAST_OBJECT:
            raise Unreadable(f"unknown msgpack extension {ext.code}")
        items = ext.content = unpack(ext.data)
        if type(items) is not list or len(items) < 3:
            raise Unreadable("corrupt")
        payload = items[2]
        if ext.code == METHOD and items[3:4] == ["fromisoformat"]:
            self._datetime(payload, items[:2], path, packed)
        elif type(payload) is dict:
            self._fields(payload, path, depth)
        elif ext.code == POSITIONAL and items[1] == SEND_CLASS and type(payload) is list:
            self._send(dict(zip(SEND_FIELDS, payload, strict=False)), path, depth)
        else:
            self.visit(payload, path, depth)

    def _send(self, send: dict[str, Any], path: ValuePath, depth: int) -> None:
        outside = self.setting
        self.setting = outside._replace(sent_to=outside.sent_to or str(send.get("node")))
        self.visit(send, path, depth)
        self.setting = outside

    def _envelope(
        self, envelope: dict[Any, Any], path: ValuePath, depth: int, packed: bool
    ) -> None:
        """Search an object in the `json` wire type."""
        args, kwargs = envelope.get("args"), envelope.get("kwargs")
        names = envelope["id"] if type(envelope.get("id")) is list else []
        if envelope.get("method") == "fromisoformat" and type(args) is list and args:
            self._datetime(args[0], names, path, packed)
        else:
            self.visit(args[0] if type(args) is list and len(args) == 1 else args, path, depth)
            if names[-1:] == [SEND_CLASS] and type(kwargs) is dict:
                self._send(kwargs, path, depth)
            else:
                self.visit(kwargs, path, depth)
        rest = {key: item for key, item in envelope.items() if key not in ("args", "kwargs")}
        self._fields(rest, path, depth)

    def _datetime(self, text: Any, names: list[Any], path: ValuePath, packed: bool) -> None:
        try:
            value, name = datetime.fromisoformat(text), ".".join(names)
        except (ValueError, TypeError):
            if text == "NaT":  # pandas' missing value
                return
            raise Unreadable("corrupt") from None
        self._add(Found(path, text, value, name, packed, self.json_wire), (text,), packed)

    def _add(self, found: Found, stored: Stored, packed: bool) -> None:
        found.stored, found.packed, found.setting = stored, packed, self.setting
        self.found.append(found)
