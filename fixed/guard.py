"""Fail a test on the write that would lose a datetime's zone or fold in a LangGraph checkpoint.

    graph = builder.compile(InMemorySaver(serde=ZoneGuard()))

The loss is https://github.com/langchain-ai/langgraph/issues/8826. The guard reads each value back
as it is written, and compares. It is for tests: it makes every write slower.

Copy this file as it is (Python 3.10+). MIT licence.
"""

import dataclasses
import inspect
from collections import deque
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta, tzinfo
from enum import Enum
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

__all__ = ["ZoneGuard", "ZoneLossError"]

Path = tuple[object, ...]
_KEY = object()  # the step from a dict to its keys


class ZoneLossError(Exception):
    """A checkpoint would return a datetime without its zone or its fold."""


class ZoneGuard(JsonPlusSerializer):
    """To guard what ZoneSerializer leaves, use `class Guard(ZoneGuard, ZoneSerializer)`."""

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        stored = super().dumps_typed(obj)
        if stored[0] == "pickle":  # which keeps any zone
            return stored
        at_risk = [(path, v) for path, v in _walk(obj) if isinstance(v, datetime) and _at_risk(v)]
        if at_risk:
            restored = self.loads_typed(stored)
            lost = [(path, v) for path, v in at_risk if not _holds(_follow(restored, path), v)]
            if lost:
                raise ZoneLossError(_message(_field_being_written(obj), lost))
        return stored


# What a value holds


def _children(value: Any) -> dict[object, Any]:
    """By field name, key or position, so that a model and the dict left of it look alike."""
    if isinstance(value, Mapping):
        return {**value, _KEY: [key for key in value if not isinstance(key, str)]}
    if isinstance(value, str | bytes | datetime | tzinfo | type | BaseException):
        return {}
    if isinstance(value, Enum):
        return {"value": value.value}
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    if isinstance(value, list | tuple | set | frozenset | deque):
        return dict(enumerate(value))
    fields = getattr(type(value), "model_fields", None)
    if fields is not None:  # pydantic. An excluded field is not stored, by the application's choice
        names = [name for name, field in fields.items() if not field.exclude]
        own = {name: vars(value)[name] for name in names if name in vars(value)}
        return own | (value.model_extra or {})
    for method in ("model_dump", "dict"):
        if callable(getattr(value, method, None)):
            return _children(getattr(value, method)())
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        slots = [name for kind in type(value).__mro__ for name in getattr(kind, "__slots__", ())]
        names = [name for name in (*slots, *getattr(value, "__dict__", ())) if name[:2] != "__"]
    return {name: getattr(value, name, None) for name in names}


def _walk(root: Any) -> Iterator[tuple[Path, Any]]:
    """The value and all inside it. An object that holds itself ends there."""
    waiting: deque[tuple[Path, Any, tuple[Any, ...]]] = deque([((), root, ())])
    while waiting:
        path, value, above = waiting.popleft()
        yield path, value
        if not any(value is outer for outer in above):
            for step, child in _children(value).items():
                waiting.append(((*path, step), child, (*above, value)))


def _follow(value: Any, path: Path) -> Any:
    """Go as far as the path leads: a model's own serializer may have given it another shape."""
    for step in path:
        children = _children(value)
        if isinstance(value, set | frozenset) or step not in children:
            break
        if step == "instant" and _is_packed(value):
            break
        value = children[step]
    return value


# Whether a datetime comes back


def _key(zone: tzinfo | None) -> str | None:
    """ZoneInfo, pendulum and dateutil 4 call the IANA key `key`, and pytz calls it `zone`."""
    key = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return key if isinstance(key, str) else None


def _at_risk(value: datetime) -> bool:
    """False for UTC, a mere fixed offset and a naive value with fold 0."""
    if value.tzinfo is None:
        return bool(value.fold)
    try:
        fixed_offset = value.tzinfo.utcoffset(None)
    except Exception:  # a home-made zone may need a date
        return True
    return fixed_offset is None or (fixed_offset != timedelta(0) and bool(_key(value.tzinfo)))


def _is_packed(value: Any) -> bool:
    return isinstance(value, Mapping) and all(name in value for name in ("instant", "zone", "fold"))


def _is_same(got: Any, sent: datetime) -> bool:
    text, key = datetime.isoformat(sent), _key(sent.tzinfo)
    if _is_packed(got):  # the offset in the text tells the two folds apart
        instant = got["instant"]
        stored = datetime.isoformat(instant) if isinstance(instant, datetime) else instant
        return key is not None and (stored, got["zone"]) == (text, key)
    if not isinstance(got, datetime) or datetime.isoformat(got) != text:
        return False
    if sent.tzinfo is None:
        return got.fold == sent.fold
    return _key(got.tzinfo) == key and _at_risk(got)


def _holds(restored: Any, sent: datetime) -> bool:
    return any(_is_same(part, sent) for _, part in _walk(restored))


# The message


def _field_being_written(obj: Any) -> Path:
    """A serializer is not told which field it writes, so look at the saver's arguments."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        method, arguments = frame.f_code.co_name, frame.f_locals
        if method in ("put_writes", "aput_writes"):
            fields = arguments.get("writes", ())
        elif method in ("put", "aput") and isinstance(arguments.get("checkpoint"), Mapping):
            fields = arguments["checkpoint"].get("channel_values", {}).items()
        else:
            continue
        return next(((name,) for name, value in fields if value is obj), ())
    return ()


def _spell(path: Path) -> str:
    for wrapper in ("channel_values", "__start__"):  # a whole checkpoint, and a graph's input
        if path[:1] == (wrapper,):
            path = path[1:]
    text = ""
    for step in path:
        if step is _KEY:
            text += ".keys()"
        else:
            text += f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{step!r}]"
    return text.removeprefix(".") or "the value"


def _message(field: Path, lost: list[tuple[Path, datetime]]) -> str:
    places = []
    for path, value in lost[:10]:
        zone = "naive, fold=1" if value.tzinfo is None else (_key(value.tzinfo) or value.tzinfo)
        places.append(f"{_spell((*field, *path))} ({zone})")
    more = f" and {len(lost) - 10:,} more" if len(lost) > 10 else ""
    return (
        f"A checkpoint would lose the zone or fold of {', '.join(places)}{more}. Ways out: give "
        "the saver serde=ZoneSerializer(), which keeps a plain datetime with a ZoneInfo; store "
        "pack(value); or, for a mere instant, convert the value to UTC."
    )
