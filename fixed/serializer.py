"""A drop-in `serde=` that keeps a datetime's ZoneInfo and fold through a LangGraph checkpoint.

    SqliteSaver(connection, serde=ZoneSerializer())

The stock serializer loses both (https://github.com/langchain-ai/langgraph/issues/8826). This is a
workaround, not an upstream fix. It stores the zone key and the fold after the ISO text, where the
stock serializer ignores them, so it can be added to a running system and taken out again. Every
other value gets the stock bytes, with whatever the application has patched in.

Copy this file as it is (Python 3.10+, langgraph-checkpoint 2.0.22+). MIT licence.
"""

import functools
import importlib.util
import logging
import pickle
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from types import FunctionType
from typing import Any
from zoneinfo import ZoneInfo

from langgraph.checkpoint.serde import jsonplus
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

__all__ = ["UnsupportedReleaseError", "ZoneSerializer"]
__version__ = "0.9.0"  # of langgraph-dst, whose CHANGELOG.md says when to replace a copy


class UnsupportedReleaseError(ImportError):
    """The installed langgraph-checkpoint does not write the format that this file extends."""


if not hasattr(jsonplus, "ormsgpack"):
    raise UnsupportedReleaseError(
        "ZoneSerializer needs langgraph-checkpoint 2.0.22 or later. "
        "Upgrade, or use pack() from containment.py."
    )

import ormsgpack  # noqa: E402  (the releases that the lines above refuse do not install it)

logger = logging.getLogger(__name__)

# The stock serializer's msgpack extension codes. Each holds (module, class, content, ...).
_ONE_ARGUMENT, _POSITIONS, _METHOD = 0, 1, 3
_MODULE_AND_CLASS = b"\xa8datetime\xa8datetime"  # \xa8 starts a text of eight bytes
_LIST_OF_SIX_OR_MORE = b"[\x96-\x9f]"
# The text comes first, and the start of its list is checked afterwards, which is faster to find.
_WITH_TRAILING_ITEMS = re.compile(
    b"%s(?<=%s%s)" % (_MODULE_AND_CLASS, _LIST_OF_SIX_OR_MORE, _MODULE_AND_CLASS)
)
# freezegun puts a subclass in place of every module's `datetime`, but not inside a list.
_PLAIN_DATETIME = [kind for kind in datetime.__mro__ if kind.__module__ == "datetime"][:1]
# The fixed offsets of the standard library, pydantic, pytz, dateutil and pendulum.
_FIXED_OFFSETS = {"timezone", "TzInfo", "UTC", "_FixedOffset", "tzutc", "tzoffset", "FixedTimezone"}
_Hook = Callable[[int, bytes], Any]


class ZoneSerializer(JsonPlusSerializer):
    """It takes the arguments of JsonPlusSerializer."""

    # Nothing here may hold on to the instance: compile() copies it to extend the allowlist.

    def __init__(self, **options: Any) -> None:
        self._builds_objects = options.get("__unpack_ext_hook__") is None
        super().__init__(**options)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for later in cls.__mro__[cls.__mro__.index(ZoneSerializer) + 1 :]:
            if later not in JsonPlusSerializer.__mro__ and "dumps_typed" in vars(later):
                raise TypeError(
                    f"{later.__name__}.dumps_typed would never run after ZoneSerializer's. "
                    f"Put ZoneSerializer last: class {cls.__name__}({later.__name__}, "
                    "ZoneSerializer)"
                )

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        if _writer_is_patched():
            return _with_zones_if_safe(obj, theirs=super().dumps_typed(obj))
        kind, data = _writer.JsonPlusSerializer.dumps_typed(self, obj)
        if kind == "json" and b"fromisoformat" in data:  # a fallback of releases up to 2.1.2
            _warn_lost("a datetime in a value that only the stock json writer takes")
        return kind, data

    @property
    def _unpack_ext_hook(self) -> _Hook:
        """The stock `loads_typed` builds each object with this, and plain data passes us by."""
        stock = self._stock_hook

        def build(code: int, data: bytes) -> Any:
            if data.find(_MODULE_AND_CLASS) != -1:  # faster than `in`
                code, data = _respell(code, data)
            return stock(code, data)

        return build if self._builds_objects else stock

    @_unpack_ext_hook.setter
    def _unpack_ext_hook(self, stock: _Hook) -> None:
        self._stock_hook = stock


@functools.lru_cache(maxsize=1000)
def _warn_once(message: str) -> None:
    logger.warning("%s", message)


def _warn_lost(kind: str) -> None:
    _warn_once(
        f"ZoneSerializer cannot keep the zone or fold of {kind}, and stores it as the stock "
        "serializer does. Store pack(value) from containment.py instead."
    )


def _edit_extensions(data: bytes, edit: Callable[[int, bytes], tuple[int, bytes]]) -> bytes:
    """The same msgpack value, with each outermost extension's code and bytes edited."""
    any_key = ormsgpack.OPT_NON_STR_KEYS

    def edited(code: int, inner: bytes) -> ormsgpack.Ext:
        code, inner = edit(code, inner)
        return ormsgpack.Ext(code, inner)

    return ormsgpack.packb(ormsgpack.unpackb(data, ext_hook=edited, option=any_key), option=any_key)


# Writing


def _encode(obj: Any) -> Any:
    """What to store for an object that msgpack has no type for."""
    if _is_stock(jsonplus._msgpack_default):
        return _encode_with_zone(obj)
    return _encode_as_patched(obj)


def _encode_with_zone(obj: Any) -> Any:
    if isinstance(obj, datetime):
        zone = obj.tzinfo
        if type(obj) in _PLAIN_DATETIME and isinstance(zone, ZoneInfo) and zone.key:
            return _with_trailing_items(obj, _checked(str(zone.key)))
        if type(obj) in _PLAIN_DATETIME and zone is None and obj.fold:
            return _with_trailing_items(obj, None)
        if _has_zone_or_fold(obj):
            _warn_lost(f"a {_name(obj)} whose tzinfo is a {_name(zone)}")
    return _stock_encode(obj)


def _with_trailing_items(value: datetime, key: str | None) -> ormsgpack.Ext:
    items = ("datetime", "datetime", value.isoformat(), "fromisoformat", key, value.fold)
    return ormsgpack.Ext(_METHOD, ormsgpack.packb(items))


@functools.lru_cache(maxsize=1000)
def _checked(key: str) -> str:
    try:
        ZoneInfo(key)
    except Exception:
        _warn_once(
            f"Time zone {key!r:.100} cannot be loaded by that key, so its datetimes will come back "
            "with a fixed offset. Use a ZoneInfo with an IANA key, such as 'America/New_York'."
        )
    return key.encode(errors="replace").decode()  # a file's name need not be valid text


def _name(obj: object) -> str:
    return f"{type(obj).__module__}.{type(obj).__name__}"


def _has_zone_or_fold(value: datetime) -> bool:
    zone = value.tzinfo
    if zone is None:
        return bool(value.fold)
    if type(zone).__name__ in _FIXED_OFFSETS:
        return False
    try:  # Some zones answer without a date too, so ask about each month of the next year.
        offset, month = zone.utcoffset(None), timedelta(days=28)
        return offset is None or any((value + n * month).utcoffset() != offset for n in range(14))
    except Exception:
        return True


# Writing beside an application's patches, which decide what is stored


def _is_stock(function: Any) -> bool:
    """A proxy, as tracing libraries make, has its function's attributes, but not its type."""
    return type(function) is FunctionType and function.__code__.co_filename == _STOCK_FILE


def _writer_is_patched() -> bool:
    """At every write, because a patch can come at any time."""
    theirs: Any = jsonplus
    return not (
        _is_stock(JsonPlusSerializer.dumps_typed)
        and _is_stock(theirs._msgpack_enc)
        and theirs._option == _writer._option
        and theirs.ormsgpack is ormsgpack
        and getattr(theirs, "pickle", pickle) is pickle
    )


def _warn_patched() -> None:
    _warn_once(
        "A patch of LangGraph's serializer changes what is stored, so ZoneSerializer stores the "
        "patch's bytes, and zones are lost. To get both, move the patch into a subclass of "
        "ZoneSerializer, whose dumps_typed and loads_typed call super()."
    )


def _with_zones_if_safe(obj: Any, theirs: tuple[str, bytes]) -> tuple[str, bytes]:
    """Our bytes replace a patched writer's only if the zones are all that sets them apart."""
    if theirs[0] == "pickle" or obj is None or isinstance(obj, bytes | bytearray):
        return theirs  # a pickle keeps any zone, and the others have none
    try:
        ours = _writer._msgpack_enc(obj)
        if not _WITH_TRAILING_ITEMS.search(ours):
            return theirs
        if theirs == ("msgpack", _edit_datetimes(ours, _without_trailing_items)):
            return "msgpack", ours
    except Exception:  # only the patch can store it
        if theirs[0] == "msgpack" and _is_msgpack_without_a_datetime(theirs[1]):
            return theirs
    _warn_patched()
    return theirs


def _is_msgpack_without_a_datetime(data: bytes) -> bool:
    with suppress(ValueError):
        return _edit_extensions(data, lambda *same: same) == data and _MODULE_AND_CLASS not in data
    return False


def _without_trailing_items(data: bytes) -> bytes:
    return ormsgpack.packb(ormsgpack.unpackb(data)[:4])


def _encode_as_patched(obj: Any) -> Any:
    """An application that has replaced `_msgpack_default` decides what is stored.

    Its function hands nested values to the stock module, where we cannot see them. So if it stored
    datetimes, encode the object again, and take nothing from that but their zones.
    """
    theirs = jsonplus._msgpack_default(obj)
    stored = ormsgpack.packb(theirs) if isinstance(theirs, ormsgpack.Ext) else b""
    if _MODULE_AND_CLASS not in stored:
        if isinstance(obj, datetime) and _has_zone_or_fold(obj):
            _warn_patched()
        return theirs
    with suppress(Exception):
        ours: deque[bytes] = deque()

        def note(data: bytes) -> bytes:
            ours.append(data)
            return data

        def with_its_zone(data: bytes) -> bytes:
            if not ours[0].startswith(data[1:], 1):  # the first byte counts the items
                raise ValueError("another datetime")
            return ours.popleft()

        _edit_datetimes(ormsgpack.packb(_encode_with_zone(obj)), note)
        return ormsgpack.unpackb(_edit_datetimes(stored, with_its_zone), ext_hook=ormsgpack.Ext)
    _warn_lost(f"a datetime inside a {_name(obj)}")
    return theirs


def _edit_datetimes(data: bytes, edit: Callable[[bytes], bytes]) -> bytes:
    def visit(code: int, inner: bytes) -> tuple[int, bytes]:
        if inner.startswith(_MODULE_AND_CLASS, 1):
            return code, edit(inner)
        return code, _edit_datetimes(inner, edit) if _MODULE_AND_CLASS in inner else inner

    return _edit_extensions(data, visit)


# Reading


def _respell(code: int, data: bytes) -> tuple[int, bytes]:
    """Spell each datetime with trailing items as a constructor call.

    The stock reader then builds every object itself, so its allowlist applies to them all.
    """
    try:
        if code == _METHOD and _WITH_TRAILING_ITEMS.match(data, 1):
            _, _, text, method, key, fold, *_ = ormsgpack.unpackb(data)
            if method == "fromisoformat":
                return _as_constructor_call(text, key, fold) or (code, data)
        elif _WITH_TRAILING_ITEMS.search(data):
            return code, _edit_extensions(data, _respell)
    except (ValueError, TypeError):  # damaged bytes get the stock reader's answer
        pass
    return code, data


@functools.lru_cache(maxsize=1000)
def _stored_zone(key: str) -> ormsgpack.Ext:
    return ormsgpack.Ext(_ONE_ARGUMENT, ormsgpack.packb(("zoneinfo", "ZoneInfo", key)))


def _as_constructor_call(text: str, key: str | None, fold: int) -> tuple[int, bytes] | None:
    """None if the zone and fold would move the instant: the fixed offset then stays."""
    fixed = datetime.fromisoformat(text)
    try:
        # Five times as fast as replace(), which only a fold needs.
        restored = datetime.combine(fixed, fixed.time(), None if key is None else ZoneInfo(key))
        restored = restored if fold == 0 else restored.replace(fold=fold)
    except Exception:
        problem = "cannot be loaded"
    else:
        if restored.utcoffset() == fixed.utcoffset():
            # As when it is unpickled, a datetime takes its clock and fold as ten bytes.
            arguments = (restored.__reduce_ex__(4)[1][0], key and _stored_zone(key))
            return _POSITIONS, ormsgpack.packb(("datetime", "datetime", arguments))
        problem = "no longer has the stored UTC offset"
    _warn_once(f"Time zone {key!r:.100} from a checkpoint {problem}; keeping the fixed offset.")
    return None


# A second, private copy of the stock module does the writing, so that every container, fallback
# and error is the release's own. The module that the application imported stays as it is.
try:
    _spec: Any = jsonplus.__spec__
    _writer: Any = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(_writer)
    _stock_encode, _writer._msgpack_default = _writer._msgpack_default, _encode
    _STOCK_FILE: str = _stock_encode.__code__.co_filename
    # That leans on private names, so prove that a nested datetime keeps its fold. Beside a patch
    # it need not, and each write is compared.
    if not _writer_is_patched() and _is_stock(jsonplus._msgpack_default):
        _nested = {_PLAIN_DATETIME[0](2026, 11, 1, 1, 30, fold=1)}
        if not ZoneSerializer().loads_typed(ZoneSerializer().dumps_typed(_nested)).pop().fold:
            raise ValueError("a round trip lost the fold")
except Exception as error:
    raise UnsupportedReleaseError(
        f"ZoneSerializer does not work with this langgraph-checkpoint ({error}). "
        "Get a newer serializer.py, or use pack() from containment.py."
    ) from error
