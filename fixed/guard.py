"""Fail a test in which a LangGraph checkpoint would lose a datetime's zone or fold.

    with ZoneGuard() as guard:
        builder.compile(InMemorySaver(serde=guard)).invoke(...)

The loss is https://github.com/langchain-ai/langgraph/issues/8826. The guard reads each value back
as it is written, and compares. It is for tests: it makes every write slower.

Copy this file as it is (Python 3.10+). MIT licence.
"""

import dataclasses
import gc
import inspect
import logging
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta, tzinfo
from enum import Enum
from types import AsyncGeneratorType, GeneratorType
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

__all__ = ["ZoneGuard", "ZoneLossError"]
__version__ = "0.9.0"  # of langgraph-dst, whose CHANGELOG.md says when to replace a copy

_logger = logging.getLogger(__name__)
_Self = TypeVar("_Self", bound="ZoneGuard")  # typing.Self needs Python 3.11
_Steps = tuple[object, ...]  # the field names, keys and positions that lead to a value
_KEYS = object()  # the step from a dict to its keys
_ARRAY = object()  # the step into a numpy array of objects, which comes back as None
_STANDARD_PACKAGES = ("builtins", "datetime", "zoneinfo")
_MOST_PLACES = 10  # that the message names in one field


class ZoneLossError(Exception):
    """A checkpoint would return a datetime without its zone or its fold, or that is in doubt."""


@dataclasses.dataclass
class _Block:
    """What the guard saw inside one `with` block."""

    saw_a_write: bool = False
    lost: dict[_Steps, datetime] = dataclasses.field(default_factory=dict)
    doubt: str = ""


class ZoneGuard(JsonPlusSerializer):
    """To guard what ZoneSerializer leaves, use `class Guard(ZoneGuard, ZoneSerializer)`.

    Outside a `with` block the write itself raises, and LangGraph may swallow that.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._blocks: list[_Block] = []  # the copy that strict mode makes shares this list

    def __enter__(self: _Self) -> _Self:
        self._blocks.append(_Block())
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        try:
            self._finish_streams()
        finally:
            block = self._blocks.pop()
        if error is not None and not isinstance(error, Exception):  # such as Ctrl-C
            return
        if block.lost:
            raise ZoneLossError(self._message(block.lost.copy()))
        if block.doubt and error is None:
            raise ZoneLossError(f"ZoneGuard cannot tell whether a zone is lost: {block.doubt}")
        if not block.saw_a_write and error is None:
            raise ZoneLossError("ZoneGuard saw no write. Give the graph's saver serde=guard.")

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        blocks = self._blocks.copy()
        stored = super().dumps_typed(obj)
        if not blocks and (lost := self._lost(obj, stored)):
            _logger.error("%s", self._message(lost))
            raise ZoneLossError(self._message(lost))
        for block in blocks:
            block.saw_a_write = True
            try:
                block.lost.update(self._lost(obj, stored))
            except Exception as error:  # the graph goes on as it would in production
                block.doubt = f"checking a write raised {error!r}."
        return stored

    def _lost(self, obj: Any, stored: tuple[str, bytes]) -> dict[_Steps, datetime]:
        if not _at_risk_in(obj, (), {}):
            return {}
        lost = _compare(obj, self.loads_typed(stored))
        return {place: value for steps, value in lost for place in _places(obj, steps)}

    def _finish_streams(self) -> None:
        """A stream that the test left early has writes still to come."""
        for stream in gc.get_objects():
            is_sync = type(stream) is GeneratorType and self._guards(stream.gi_frame)
            if is_sync and not stream.gi_running:
                stream.close()
            elif is_sync or (type(stream) is AsyncGeneratorType and self._guards(stream.ag_frame)):
                self._blocks[-1].doubt = (
                    "a stream has writes still to come. Read it to its end, or open it with "
                    "`async with contextlib.aclosing(graph.astream(...))`."
                )

    def _guards(self, frame: Any) -> bool:
        """Whether this is the frame of a graph's stream, and its saver writes through us."""
        if frame is None or frame.f_code.co_name not in ("stream", "astream"):
            return False
        serde = getattr(frame.f_locals.get("checkpointer"), "serde", None)
        serde = getattr(serde, "serde", serde)  # inside an EncryptedSerializer
        return getattr(serde, "_blocks", None) is self._blocks

    def _message(self, lost: dict[_Steps, datetime]) -> str:
        named, per_field = [], Counter[_Steps]()
        for steps, value in lost.items():
            per_field[steps[:1]] += 1
            if per_field[steps[:1]] <= _MOST_PLACES:
                named.append(f"{_spell(steps)} ({_describe(steps, value)})")
        more = f" and {len(lost) - len(named):,} more" if len(lost) > len(named) else ""
        has_serializer = any(kind.__name__ == "ZoneSerializer" for kind in type(self).__mro__)
        return (
            f"A checkpoint would lose the zone or fold of {', '.join(named)}{more}. "
            f"Ways out: {'; '.join(_ways_out(lost, has_serializer))}."
        )


# What a value holds


def _children(value: Any) -> dict[object, Any]:
    """By field name, key or position, so that a model and the dict left of it look alike."""
    if isinstance(value, Mapping):
        items = {**value}  # in one step, because the next node may be adding to it
        return items | {_KEYS: [key for key in items if not isinstance(key, str)]}
    if isinstance(value, str | bytes | datetime | tzinfo | type | BaseException):
        return {}
    if isinstance(value, Enum):
        return {"value": value.value}
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    if isinstance(value, list | tuple | set | frozenset | deque):
        return dict(enumerate(tuple(value)))
    if getattr(getattr(value, "dtype", None), "hasobject", False):
        return {_ARRAY: value.tolist()}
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


def _walk(root: Any, start: _Steps, seen: dict[int, Any]) -> Iterator[tuple[_Steps, Any]]:
    """The value and all inside it. `seen` gains each container, so that none is opened twice."""
    waiting = deque([(start, root)])
    while waiting:
        steps, value = waiting.popleft()
        if id(value) not in seen:
            yield steps, value
            if children := _children(value):
                seen[id(value)] = value  # held, so that no other object gets its id
                waiting += (((*steps, step), child) for step, child in children.items())


def _at_risk_in(root: Any, start: _Steps, seen: dict[int, Any]) -> list[tuple[_Steps, datetime]]:
    return [
        (steps, value)
        for steps, value in _walk(root, start, seen)
        if isinstance(value, datetime) and (_ARRAY in steps or _has_zone_or_fold(value))
    ]


# Whether a datetime comes back


def _key(zone: tzinfo | None) -> str | None:
    """ZoneInfo, pendulum and dateutil 4 call the IANA key `key`, and pytz calls it `zone`."""
    key = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return key if isinstance(key, str) else None


def _has_zone_or_fold(value: datetime) -> bool:
    """False for UTC, a mere fixed offset and a naive value with fold 0."""
    if value.tzinfo is None:
        return bool(value.fold)
    try:  # Some zones answer without a date too, so ask about each month of the next year.
        offset, month = value.tzinfo.utcoffset(None), timedelta(days=28)
        if offset is None or (offset and _key(value.tzinfo)):
            return True
        return any((value + n * month).utcoffset() != offset for n in range(14))
    except OverflowError:  # the year after datetime.max
        return False
    except Exception:  # a home-made zone may need a date
        return True


def _is_packed(value: Any) -> bool:
    return isinstance(value, Mapping) and all(name in value for name in ("instant", "zone", "fold"))


def _identity(value: datetime) -> tuple[str, object]:
    """What must come back. With a zone, the offset in the text tells the two folds apart."""
    return datetime.isoformat(value), _key(value.tzinfo) or _has_zone_or_fold(value)


def _identities_in(restored: Any) -> set[tuple[str, object]]:
    found: set[tuple[str, object]] = set()
    for _, part in _walk(restored, (), {}):
        if isinstance(part, datetime):
            found.add(_identity(part))
        elif _is_packed(part) and isinstance(part["zone"], str):
            found.add((str(part["instant"]).replace(" ", "T"), part["zone"]))
    return found


def _compare(sent: Any, restored: Any) -> Iterator[tuple[_Steps, datetime]]:
    """Walk both side by side, and yield each datetime that did not come back."""
    waiting: deque[tuple[_Steps, Any, Any]] = deque([((), {"": sent}, {"": restored})])
    settled: dict[int, Any] = {}  # objects that hold nothing at risk, or have been reported
    compared: dict[tuple[int, int], object] = {}  # held, so that no other pair gets their ids
    while waiting:
        steps, ours, theirs = pair = waiting.popleft()
        if compared.setdefault((id(ours), id(theirs)), pair) is not pair:
            continue
        counterparts = {} if isinstance(theirs, set | frozenset) else _children(theirs)
        if _is_packed(theirs):
            del counterparts["instant"]
        came_back = None
        for step, child in _children(ours).items():
            if step in counterparts and not isinstance(child, datetime):
                waiting.append(((*steps, step), child, counterparts[step]))
                continue
            # Where a model's own serializer gave it another shape, it may be anywhere nearby.
            before = len(settled)
            if not (at_risk := _at_risk_in(child, (*steps, step), settled)):
                continue
            if step in counterparts:
                nearby = _identities_in(counterparts[step])
            else:
                nearby = came_back = _identities_in(theirs) if came_back is None else came_back
            lost = [(place[1:], v) for place, v in at_risk if _identity(v) not in nearby]
            yield from lost
            while not lost and len(settled) > before:  # the same object may fare worse elsewhere
                settled.popitem()


# Naming the place


def _places(obj: Any, steps: tuple[Any, ...]) -> list[_Steps]:
    """A serializer is not told which field it writes, so look at its callers' arguments."""
    fields: Any = ()  # pairs of a name and a value
    frame = inspect.currentframe()
    while not fields and (frame := frame and frame.f_back):
        method = frame.f_code.co_name.removeprefix("a")  # the async twins too
        if method in ("put_writes", "_dump_writes"):
            fields = frame.f_locals.get("writes", ())
        elif method == "_dump_blobs":
            fields = frame.f_locals.get("values", {}).items()
        elif method == "put" and isinstance(frame.f_locals.get("checkpoint"), Mapping):
            fields = frame.f_locals["checkpoint"].get("channel_values", {}).items()
        elif method == "set" and isinstance(obj, deque):  # a node cache gets (field, value) pairs
            position, _, *inside = steps
            return [(obj[position][0], *inside)]
    places = [(name, *steps) for name, value in fields if value is obj] or [steps]
    for wrapper in ("channel_values", "__start__"):  # a whole checkpoint, and a graph's input
        places = [place[1:] if place[:1] == (wrapper,) else place for place in places]
    return places


def _spell(steps: _Steps) -> str:
    text = ""
    for step in steps:
        if step is _KEYS:
            text += ".keys()"
        elif step is not _ARRAY:
            text += f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{step!r}]"
    return text.removeprefix(".") or "the value"


def _describe(steps: _Steps, value: datetime) -> object:
    if _ARRAY in steps:
        return "a numpy array of objects comes back as None, so use a list"
    zone = "naive, fold=1" if value.tzinfo is None else (_key(value.tzinfo) or value.tzinfo)
    packages = (kind.__module__.partition(".")[0] for kind in (type(value), type(value.tzinfo)))
    library = next((one for one in packages if one not in _STANDARD_PACKAGES), None)
    return f"{zone}, from {library}" if library else zone


# What to do about it


def _suits_zone_serializer(steps: _Steps, value: datetime) -> bool:
    if type(value) is not datetime or _KEYS in steps or _ARRAY in steps:
        return False
    return value.tzinfo is None or (type(value.tzinfo) is ZoneInfo and bool(value.tzinfo.key))


def _ways_out(lost: dict[_Steps, datetime], has_serializer: bool) -> Iterator[str]:
    """Only those that help at least one of the lost values."""
    if has_serializer:
        yield "store a plain datetime with a ZoneInfo(key), and not as text or as a dict key"
    elif any(_suits_zone_serializer(steps, value) for steps, value in lost.items()):
        yield "give the saver serde=ZoneSerializer(), which keeps a plain datetime with a ZoneInfo"
    if zones := [value.tzinfo for value in lost.values() if value.tzinfo]:
        packed = "value" if all(map(_key, zones)) else "value.astimezone(ZoneInfo(key))"
        has_dict_keys = any(_KEYS in steps for steps in lost)
        yield f"store pack({packed}){', but not as a dict key' if has_dict_keys else ''}"
    yield "for a mere instant, convert the value to UTC"
