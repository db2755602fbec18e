"""Find and alter the text inside msgpack bytes, however deeply extensions nest it."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import ormsgpack

_Edit = Callable[[str], str]


def _edit_bytes(data: bytes, edit: _Edit) -> bytes:
    """Bytes that are not msgpack are taken for text."""
    option = ormsgpack.OPT_NON_STR_KEYS

    def extension(code: int, inner: bytes) -> ormsgpack.Ext:
        return ormsgpack.Ext(code, _edit_bytes(inner, edit))

    try:
        whole = ormsgpack.unpackb(data, ext_hook=ormsgpack.Ext, option=option)
        is_msgpack = ormsgpack.packb(whole, option=option) == data  # unpackb ignores a remainder
    except (ValueError, TypeError):
        is_msgpack = False
    if not is_msgpack:
        return edit(data.decode("latin-1")).encode("latin-1")
    value = ormsgpack.unpackb(data, ext_hook=extension, option=option)
    return ormsgpack.packb(_edit_value(value, edit), option=option)


def _edit_value(value: Any, edit: _Edit) -> Any:
    if isinstance(value, str):
        return edit(value)
    if isinstance(value, bytes):
        return _edit_bytes(value, edit)
    if isinstance(value, list):
        return [_edit_value(item, edit) for item in value]
    if isinstance(value, dict):
        return {_edit_value(key, edit): _edit_value(item, edit) for key, item in value.items()}
    return value


def texts(data: bytes) -> list[str]:
    found = []

    def note(text: str) -> str:
        found.append(text)
        return text

    _edit_bytes(data, note)
    return found


def replacing(data: bytes, old: str, new: str) -> Iterator[bytes]:
    """The bytes with `new` in place of `old`: once for each place where it stands."""
    pattern = re.compile(re.escape(old))

    def only(wanted: int) -> _Edit:
        places = iter(range(len(data)))
        return lambda text: pattern.sub(lambda _: new if next(places) == wanted else old, text)

    for place in range(sum(text.count(old) for text in texts(data))):
        yield _edit_bytes(data, only(place))
