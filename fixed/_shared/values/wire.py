"""Unpack stored bytes into plain containers. Nothing that they name is imported or constructed."""

import json
from typing import Any

import ormsgpack

from .. import signals
from ..storage.database import Unreadable
from .cipher import decrypt

MAX_DEPTH = 200
# The msgpack extension codes of jsonplus.py. 0 to 5 hold (module, class, payload, ...).
POSITIONAL, METHOD, LAST_OBJECT, NUMPY, DELTA_SNAPSHOT = 1, 3, 5, 6, 7
_WIRE_TYPES = ("msgpack", "json", "null", "empty", "bytes", "bytearray")
_END = 0x7A0E5F1C9B3D2468  # which no row ends in by chance
_PACKED_END = ormsgpack.packb(_END)
OR_WRAPPED = "or the application's serializer has compressed or encrypted it"
CORRUPT = f"corrupt, {OR_WRAPPED}"


class Ext:
    """An extension, left unopened so that only `Search` recurses, and only to its limit."""

    __slots__ = ("code", "content", "data")

    def __init__(self, code: int, data: bytes) -> None:
        self.code, self.data = code, data
        self.content: Any = None  # once `Search` has opened it


def unpack(data: bytes, problem: str = "corrupt") -> Any:
    try:
        return ormsgpack.unpackb(data, ext_hook=Ext, option=ormsgpack.OPT_NON_STR_KEYS)
    except ValueError as error:
        signals.stop_if_one_arrived()  # inside `Ext`, which is not the row's fault
        deep = "recursion" in str(error).lower()
        raise Unreadable(f"nested deeper than {MAX_DEPTH} levels" if deep else problem) from None


def _unpack_row(data: bytes) -> Any:
    """Unpack a row that is exactly one value. ormsgpack alone would ignore whatever follows it."""
    content, after_it = unpack(b"".join((b"\x92", data, _PACKED_END)), CORRUPT)
    if after_it != _END:
        raise Unreadable(CORRUPT)
    return content


def load(kind: str | None, data: bytes | None) -> Any:
    """Unpack a row of this wire type into plain containers, with `Ext` in place of objects."""
    if kind == "msgpack":
        return _unpack_row(data or b"")
    if kind == "null":  # as is each write that starts a node
        return None
    whole_name = str(kind)
    kind, _, wrapping = whole_name.partition("+")
    if kind == "pickle":
        raise Unreadable("pickled, and the audit never unpickles")
    if kind not in _WIRE_TYPES or wrapping not in ("", "aes"):
        cause = "as from a serializer that compresses or encrypts"
        raise Unreadable(f"unknown wire type {whole_name[:40]!r}, {cause}")
    if kind in ("null", "empty"):
        return None
    if kind in ("bytes", "bytearray"):
        return data or b""
    if wrapping:
        return load(kind, decrypt(data or b"")[0])
    try:
        return json.loads(data or b"")
    except ValueError:
        raise Unreadable(CORRUPT) from None
    except RecursionError:
        raise Unreadable(f"nested deeper than {MAX_DEPTH} levels") from None
