"""A drop-in `serde=` that keeps a datetime's ZoneInfo and fold through a LangGraph checkpoint.

    SqliteSaver(connection, serde=ZoneSerializer())

The stock serializer loses both (https://github.com/langchain-ai/langgraph/issues/8826). This is an
application-level measure, not an upstream fix. It stores the zone key and the fold after the ISO
text, where the stock serializer ignores them, so it can be added to a running system and taken out
again. Every other value gets the stock bytes.

Copy this file as it is (Python 3.10+, langgraph-checkpoint 2.0.22+). MIT licence.
"""

import dataclasses
import functools
import logging
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from enum import Enum
from typing import Any
from weakref import WeakKeyDictionary
from zoneinfo import ZoneInfo

from langgraph.checkpoint.serde import jsonplus
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

__all__ = ["UnsupportedReleaseError", "ZoneSerializer"]


class UnsupportedReleaseError(ImportError):
    """The installed langgraph-checkpoint does not write the format that this file extends."""


if not hasattr(jsonplus, "ormsgpack"):
    raise UnsupportedReleaseError(
        "ZoneSerializer needs langgraph-checkpoint 2.0.22 or later. "
        "Upgrade, or use pack() from containment.py."
    )

import ormsgpack  # noqa: E402  (the releases that the lines above refuse do not install it)

logger = logging.getLogger(__name__)
_STOCK = JsonPlusSerializer()

# The stock serializer's msgpack extension codes. Each holds (module, class, content, ...).
_ONE_ARGUMENT, _POSITIONS, _KEYWORDS, _METHOD = 0, 1, 2, 3
_PARAMETERS = ("year", "month", "day", "hour", "minute", "second", "microsecond", "tzinfo")
_ANY_DATETIME = b"\xadfromisoformat"
# ("datetime", "datetime", ...) in a list of six items or more: a datetime with trailing items.
_WITH_TRAILING_ITEMS = re.compile(rb"\xa8datetime\xa8datetime(?<=[\x96-\x9f].{18})", re.DOTALL)


class ZoneSerializer(JsonPlusSerializer):
    """It takes the arguments of JsonPlusSerializer."""

    # Nothing here may hold on to the instance: compile() copies it to extend the allowlist.

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._builds_objects = options.get("__unpack_ext_hook__") is None

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        if obj is None or isinstance(obj, bytes | bytearray):
            return super().dumps_typed(obj)
        for other_keys in (False, True):
            with suppress(ormsgpack.MsgpackEncodeError):
                return "msgpack", _Writer(other_keys).pack(obj)
        kind, data = super().dumps_typed(obj)  # its error, or its fallback
        if kind != "pickle" and b"fromisoformat" in data:  # a pickle keeps zone and fold
            _warn_lost(f"a datetime in a value that only the stock {kind} writer takes")
        return kind, data

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        kind, stored = data
        if kind == "msgpack" and self._builds_objects and _WITH_TRAILING_ITEMS.search(stored):
            with suppress(ValueError, TypeError):  # damaged bytes get the stock reader's answer
                data = kind, _rewrite(stored)
        return super().loads_typed(data)


@functools.lru_cache(maxsize=1000)
def _warn_once(message: str) -> None:
    logger.warning("%s", message)


def _warn_lost(kind: str) -> None:
    _warn_once(
        f"ZoneSerializer cannot keep the zone or fold of {kind}, and stores it as the stock "
        "serializer does. Store pack(value) from containment.py instead."
    )


# Writing


def _stock_options() -> int:
    options: int = (
        ormsgpack.OPT_PASSTHROUGH_DATACLASS
        | ormsgpack.OPT_PASSTHROUGH_DATETIME
        | ormsgpack.OPT_PASSTHROUGH_ENUM
        | ormsgpack.OPT_PASSTHROUGH_UUID
    )
    with suppress(TypeError, ValueError):  # releases before 3.0.1 refuse it, or fall back to json
        if _STOCK.dumps_typed("\ud800")[0] == "msgpack":
            options |= ormsgpack.OPT_REPLACE_SURROGATES
    return options


_OPTIONS = _stock_options()
# For each class seen, its extension code and how to get the items that the stock serializer stores.
_Layout = tuple[int, Callable[[Any], Any]]
_LAYOUTS: WeakKeyDictionary[type, _Layout] = WeakKeyDictionary()


class _Writer:
    """Encodes one value. Text keys come first, so that only other keys cost a search."""

    def __init__(self, other_keys: bool) -> None:
        self.other_keys = other_keys
        self.options = _OPTIONS | (ormsgpack.OPT_NON_STR_KEYS if other_keys else 0)

    def pack(self, value: Any) -> bytes:
        data: bytes = ormsgpack.packb(value, default=self.encode, option=self.options)
        if self.other_keys and _has_zoned_key(value):
            _warn_lost("a datetime that is a dict key")
        return data

    def encode(self, obj: Any) -> Any:
        if isinstance(obj, datetime):
            return _encode_datetime(obj)
        layout = _LAYOUTS.get(obj.__class__) or _learn_layout(obj)
        if layout:
            code, items_of = layout
            return ormsgpack.Ext(code, self.pack(items_of(obj)))
        data = _STOCK.dumps_typed(obj)[1]
        if _ANY_DATETIME in data:
            _warn_lost(f"a datetime inside a {_name(obj)}")
        return _embed(data)


def _embed(data: bytes) -> Any:
    """What ormsgpack writes as these very bytes."""
    return ormsgpack.unpackb(data, ext_hook=ormsgpack.Ext, option=ormsgpack.OPT_NON_STR_KEYS)


def _name(obj: object) -> str:
    return f"{type(obj).__module__}.{type(obj).__name__}"


def _has_zone_or_fold(value: datetime) -> bool:
    if value.tzinfo is None:
        return bool(value.fold)
    try:
        return value.tzinfo.utcoffset(None) is None  # only a fixed offset needs no date
    except Exception:
        return True


def _has_zoned_key(value: Any) -> bool:
    if isinstance(value, dict):
        keys = [part for key in value for part in (key if type(key) is tuple else [key])]
        if any(isinstance(key, datetime) and _has_zone_or_fold(key) for key in keys):
            return True
        value = list(value.values())
    return isinstance(value, list | tuple) and any(map(_has_zoned_key, value))


def _encode_datetime(value: datetime) -> Any:
    zone = value.tzinfo
    if type(value) is datetime:
        key = str(zone.key) if isinstance(zone, ZoneInfo) and zone.key else None
        if key or (zone is None and value.fold):
            items = ("datetime", "datetime", value.isoformat(), "fromisoformat", key, value.fold)
            return ormsgpack.Ext(_METHOD, ormsgpack.packb(items, option=_OPTIONS))
        if _has_zone_or_fold(value):
            _warn_lost(f"a datetime whose tzinfo is a {_name(zone)} and no ZoneInfo with a key")
    elif _has_zone_or_fold(value):
        _warn_lost(f"a {_name(value)}")
    return _embed(_STOCK.dumps_typed(value)[1])


def _send_arguments(send: Any) -> tuple[Any, ...]:
    timeout = getattr(send, "timeout", None)
    return (send.node, send.arg) if timeout is None else (send.node, send.arg, timeout)


def _content_getter(obj: Any) -> Callable[[Any], Any] | None:
    """How the stock serializer gets at what a container holds, in the order in which it tries."""
    for method in ("model_dump", "get_secret_value", "dict", "_asdict"):
        if callable(getattr(obj, method, None)):
            return lambda one: getattr(one, method)()
    if isinstance(obj, set | frozenset | deque):
        return tuple
    if isinstance(obj, Enum):
        return lambda member: member.value
    if hasattr(obj, "node") and hasattr(obj, "arg") and not dataclasses.is_dataclass(obj):
        return _send_arguments
    if dataclasses.is_dataclass(obj):
        names = [field.name for field in dataclasses.fields(obj)]
    elif hasattr(obj, "namespace") and hasattr(obj, "__slots__"):  # a Store's Item
        names = list(obj.__slots__)
    else:
        return None
    return lambda one: {name: getattr(one, name) for name in names}


def _learn_layout(obj: Any) -> _Layout | None:
    """Find out how this release stores the object's class. A guess must give the stock bytes."""
    content_of = _content_getter(obj)
    if content_of is None:
        return None
    extension = ormsgpack.unpackb(_STOCK.dumps_typed(obj)[1], ext_hook=lambda *parts: parts)
    if type(extension) is not tuple:
        return None
    code, data = extension
    guesses: list[Callable[[Any], Any]] = [lambda one: one.value]  # a DeltaChannel's snapshot
    stored = _embed(data)
    if isinstance(stored, list):
        head, tail = stored[:2], stored[3:]
        guesses.insert(0, lambda one: (*head, content_of(one), *tail))
    for items_of in guesses:
        with suppress(AttributeError):
            if _STOCK.dumps_typed(items_of(obj))[1] == data:
                _LAYOUTS[obj.__class__] = code, items_of
                return code, items_of
    return None


# Reading


def _rewrite(data: bytes) -> bytes:
    """Spell each datetime with trailing items as a constructor call, as a `time` is stored.

    The stock reader then builds every object itself, so its allowlist applies to them all.
    """
    value = ormsgpack.unpackb(data, ext_hook=_rewrite_extension, option=ormsgpack.OPT_NON_STR_KEYS)
    rewritten: bytes = ormsgpack.packb(value, option=ormsgpack.OPT_NON_STR_KEYS)
    return rewritten


def _rewrite_extension(code: int, data: bytes) -> ormsgpack.Ext:
    try:
        if code == _METHOD and _WITH_TRAILING_ITEMS.match(data, 1):
            _, _, text, method, key, fold, *_ = ormsgpack.unpackb(data)
            if method == "fromisoformat":
                return _as_constructor_call(text, key, fold) or ormsgpack.Ext(code, data)
        elif _WITH_TRAILING_ITEMS.search(data):
            return ormsgpack.Ext(code, _rewrite(data))
    except (ValueError, TypeError):  # one damaged object must not cost the others their zones
        pass
    return ormsgpack.Ext(code, data)


@functools.lru_cache(maxsize=1000)
def _stored_zone(key: str) -> ormsgpack.Ext:
    return ormsgpack.Ext(_ONE_ARGUMENT, ormsgpack.packb(("zoneinfo", "ZoneInfo", key)))


def _as_constructor_call(text: str, key: str | None, fold: int) -> ormsgpack.Ext | None:
    """None if the zone and fold would move the instant: the fixed offset then stays."""
    v = datetime.fromisoformat(text)
    clock = (v.year, v.month, v.day, v.hour, v.minute, v.second, v.microsecond)
    try:
        restored = datetime(*clock, None if key is None else ZoneInfo(key), fold=fold)
    except Exception:
        problem = "cannot be loaded"
    else:
        if restored.utcoffset() == v.utcoffset():
            arguments = (*clock, key and _stored_zone(key))
            if not fold:  # positions are faster to read, but fold has none
                return _call(_POSITIONS, arguments)
            return _call(_KEYWORDS, dict(zip(_PARAMETERS, arguments, strict=True), fold=fold))
        problem = "no longer has the stored UTC offset"
    _warn_once(f"Time zone {key!r:.100} from a checkpoint {problem}; keeping the fixed offset.")
    return None


def _call(code: int, arguments: object) -> ormsgpack.Ext:
    return ormsgpack.Ext(code, ormsgpack.packb(("datetime", "datetime", arguments)))
