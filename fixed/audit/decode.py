"""Find the datetimes in stored bytes. Nothing that the bytes name is imported or constructed."""

import functools
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import ormsgpack

MAX_DEPTH = 200
_REMEMBERED, _REMEMBERED_BYTES = 2000, 10_000

Path = tuple[object, ...]

# The msgpack extension codes of jsonplus.py. 0 to 5 hold (module, class, payload, ...).
POSITIONAL, METHOD, LAST_OBJECT, NUMPY, DELTA_SNAPSHOT = 1, 3, 5, 6, 7


class Unreadable(Exception):
    """The message names the kind of problem, and never quotes stored data."""


@dataclass(slots=True)
class Found:
    path: Path
    text: str
    value: datetime
    type: str
    zone_stored: bool  # packed as in XBSTACK's workaround, or written by a fixed serializer
    json_wire: bool


class Ext:
    """An extension, left unopened so that only `Search` recurses, and only to its limit."""

    __slots__ = ("code", "data")

    def __init__(self, code: int, data: bytes) -> None:
        self.code, self.data = code, data


_BRANCHES = frozenset({dict, list, tuple, Ext})


def _unpack(data: bytes) -> Any:
    try:
        return ormsgpack.unpackb(data, ext_hook=Ext, option=ormsgpack.OPT_NON_STR_KEYS)
    except ValueError as error:
        deep = "recursion" in str(error).lower()
        raise Unreadable(f"nested deeper than {MAX_DEPTH} levels" if deep else "corrupt") from None


def _decrypt(cipher: str, data: bytes) -> bytes:
    """Undo `EncryptedSerializer.from_pycryptodome_aes`: a nonce, a tag, then the encrypted text."""
    key = os.fsencode(os.environ.get("LANGGRAPH_AES_KEY", ""))
    if cipher != "aes":
        raise Unreadable("encrypted with an unknown cipher")
    if not key:
        raise Unreadable("encrypted, and LANGGRAPH_AES_KEY is not set")
    if len(key) not in (16, 24, 32):
        raise Unreadable("encrypted, and LANGGRAPH_AES_KEY is not 16, 24 or 32 bytes long")
    try:
        from Crypto.Cipher import AES
    except ImportError:
        raise Unreadable("encrypted, and pycryptodome is not installed") from None
    nonce, tag, secret = data[:16], data[16:32], data[32:]
    for mode in (AES.MODE_EAX, AES.MODE_GCM):  # the only ones that upstream can read back
        with suppress(ValueError):
            return bytes(AES.new(key, mode, nonce=nonce).decrypt_and_verify(secret, tag))
    raise Unreadable(
        "encrypted with another key than LANGGRAPH_AES_KEY or another AES mode than EAX and GCM, "
        "or corrupt"
    )


def load(kind: str | None, data: bytes | None) -> Any:
    """Plain containers, with `Ext` in place of objects."""
    if kind == "msgpack":
        return _unpack(data or b"")
    kind, _, cipher = str(kind).partition("+")
    if kind in ("null", "empty", "bytes", "bytearray"):
        return None
    if kind == "pickle":
        raise Unreadable("pickled, and the audit never unpickles")
    if kind not in ("msgpack", "json"):
        raise Unreadable(f"unknown wire type {kind[:20]!r}")
    if cipher:
        return load(kind, _decrypt(cipher, data or b""))
    try:
        return json.loads(data or b"")
    except ValueError:
        raise Unreadable("corrupt") from None
    except RecursionError:
        raise Unreadable(f"nested deeper than {MAX_DEPTH} levels") from None


def overwrites(value: Any) -> bool:
    """Whether a write replaces a channel's value in place of adding to it."""
    if type(value) is Ext:
        return b"\xaflanggraph.types\xa9Overwrite" in value.data[:32]
    return type(value) is dict and (
        list(value) == ["__overwrite__"]
        or (value.get("type") == "__overwrite__" and "value" in value)
    )


def _has_zone(items: list[Any]) -> bool:
    return len(items) > 5 and type(items[4]) is str


@functools.lru_cache(maxsize=256)  # one value recurs in each checkpoint of its thread
def _stored_datetime(data: bytes) -> tuple[str, datetime, str, bool] | None:
    """The usual case: text, value, class and whether it has its zone. None for anything else."""
    with suppress(Unreadable, ValueError, TypeError):
        module, name, text, method, *_ = items = _unpack(data)
        if method == "fromisoformat":
            return text, datetime.fromisoformat(text), ".".join((module, name)), _has_zone(items)
    return None


class Search:
    """Collects datetimes, and the places it could not read. One bad place hides no other."""

    __slots__ = ("empty", "found", "json_wire", "problems")
    meets_every_path = False  # True to be shown empty channels too

    def __init__(self, empty: set[bytes] | None = None) -> None:
        # Objects in lists that held nothing. A thread's messages recur in each of its checkpoints.
        self.empty = set() if empty is None else empty
        self.json_wire = False  # the wire type of the value that is being visited
        self.found: list[Found] = []
        self.problems: list[tuple[Path, str]] = []

    def visit(self, value: Any, path: Path, depth: int = 0, packed: bool = False) -> None:
        kind = type(value)
        if kind not in _BRANCHES:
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

    def _items(self, items: Sequence[Any], path: Path, depth: int) -> None:
        empty = self.empty
        for index, item in enumerate(items):
            if type(item) is not Ext:
                if type(item) in _BRANCHES:
                    self.visit(item, (*path, index), depth)
            elif item.data not in empty:
                before = len(self.found), len(self.problems)
                self.visit(item, (*path, index), depth)
                fits = len(empty) < _REMEMBERED and len(item.data) < _REMEMBERED_BYTES
                if fits and before == (len(self.found), len(self.problems)):
                    empty.add(item.data)

    def _fields(self, fields: dict[Any, Any], path: Path, depth: int) -> None:
        for key, item in fields.items():
            # An empty container holds nothing, and a message has several.
            if type(item) in _BRANCHES and item:
                packed = key == "instant" and type(fields.get("zone")) is str and "fold" in fields
                self.visit(item, (*path, key), depth, packed)

    def _extension(self, ext: Ext, path: Path, depth: int, packed: bool) -> None:
        if ext.code == METHOD and len(ext.data) < 200 and (stored := _stored_datetime(ext.data)):
            text, value, name, has_zone = stored
            return self.found.append(
                Found(path, text, value, name, packed or has_zone, self.json_wire)
            )
        if ext.code == NUMPY:
            return
        if ext.code == DELTA_SNAPSHOT:
            return self.visit(_unpack(ext.data), path, depth)
        if not 0 <= ext.code <= LAST_OBJECT:
            raise Unreadable(f"unknown msgpack extension {ext.code}")
        items = _unpack(ext.data)
        if type(items) is not list or len(items) < 3:
            raise Unreadable("corrupt")
        payload = items[2]
        if ext.code == METHOD and items[3:4] == ["fromisoformat"]:
            self._datetime(payload, items[:2], path, packed or _has_zone(items))
        elif type(payload) is dict:
            self._fields(payload, path, depth)
        elif ext.code == POSITIONAL and items[1] == "Send" and type(payload) is list:
            self.visit(dict(zip(("node", "arg", "timeout"), payload, strict=False)), path, depth)
        else:
            self.visit(payload, path, depth)

    def _envelope(self, envelope: dict[Any, Any], path: Path, depth: int, packed: bool) -> None:
        """An object in the `json` wire type."""
        args, names = envelope.get("args"), envelope.get("id")
        if envelope.get("method") == "fromisoformat" and type(args) is list and args:
            self._datetime(args[0], names if type(names) is list else [], path, packed)
        else:
            self.visit(args[0] if type(args) is list and len(args) == 1 else args, path, depth)
            self.visit(envelope.get("kwargs"), path, depth)
        rest = {key: item for key, item in envelope.items() if key not in ("args", "kwargs")}
        self._fields(rest, path, depth)

    def _datetime(self, text: Any, names: list[Any], path: Path, zone_stored: bool) -> None:
        try:
            value, name = datetime.fromisoformat(text), ".".join(names)
        except (ValueError, TypeError):
            if text == "NaT":  # pandas' missing value
                return
            raise Unreadable("corrupt") from None
        self.found.append(Found(path, text, value, name, zone_stored, self.json_wire))
