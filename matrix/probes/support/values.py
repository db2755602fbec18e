"""The values that probes send, and how they describe what came back."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time, tzinfo
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from fixed.containment import pack, unpack

from ...protocol import Attempted, Form, Request, Trip, Value

Carrier = Callable[[Any], Any]  # takes a value on some round trip and returns what arrived

NEW_YORK = ZoneInfo("America/New_York")
MORNING = datetime(2026, 3, 7, 9, 0, tzinfo=NEW_YORK)
REPEATED = datetime(2026, 11, 1, 1, 30, tzinfo=NEW_YORK, fold=1)  # needs both zone and fold
_EPOCH_DAY = datetime(1970, 1, 1).toordinal()


class NotRun(BaseException):
    """This round trip makes no sense, for the reason given. It is no error of the code tested."""


def _zone(tz: tzinfo | None) -> str:
    if tz is None:
        return "naive"
    key = getattr(tz, "key", None) or getattr(tz, "zone", None)
    return key or ("keyless" if tz.utcoffset(None) is None else "fixed offset")


def _describe_datetime(value: datetime) -> Value:
    """The sweep calls this twice for each case, so it builds no further datetime."""
    text, offset = datetime.isoformat(value), value.utcoffset()
    ahead = None if offset is None else offset.total_seconds()
    hours = (value.toordinal() - _EPOCH_DAY) * 24 + value.hour
    wall_microseconds = (hours * 3600 + value.minute * 60 + value.second) * 10**6
    instant = wall_microseconds + value.microsecond - round((ahead or 0) * 10**6)
    return {
        "type": type(value).__name__,
        "text": text,
        "clock object": True,
        "zone": _zone(value.tzinfo),
        "fold": value.fold,
        "wall": text[: 26 if value.microsecond else 19],
        "offset": ahead,
        "instant": [instant, int(offset is not None)],
    }


def describe(value: object) -> Value:
    """All that `==` overlooks. ISO text is described by the time that it still names."""
    if isinstance(value, datetime):
        return _describe_datetime(value)
    facts: Value = {"type": type(value).__name__, "text": str(value)[:200]}
    if isinstance(value, time):
        facts |= {"clock object": True, "zone": _zone(value.tzinfo), "fold": value.fold}
    elif isinstance(value, str):
        with suppress(ValueError):
            named = _describe_datetime(datetime.fromisoformat(value))
            del named["clock object"], named["zone"], named["fold"]
            return named | {"type": facts["type"]}
    return facts


def as_source(value: datetime) -> str:
    return repr(value).replace("datetime.", "").replace("zoneinfo.", "")


def attempt(sent: Value, action: Callable[[], object]) -> Attempted:
    try:
        return {"sent": sent, "got": describe(action())}
    except Exception as error:
        return {"sent": sent, "raised": f"{type(error).__name__}: {error}"}


def _unless_skipped(sent: Value, action: Callable[[], object]) -> Trip:
    try:
        return attempt(sent, action)
    except NotRun as why:
        return {"not run": str(why)}


def raw(carry: Carrier, value: object = REPEATED) -> Trip:
    return _unless_skipped(describe(value), lambda: carry(value))


def packed(carry: Carrier, value: datetime = REPEATED) -> Trip:
    sent = describe(value) | {"type": "datetime"}  # what unpack promises for any subclass
    return _unless_skipped(sent, lambda: unpack(carry(pack(value))))


def serializers_for(request: Request) -> dict[Form, Any]:
    """The class of the serializer that each form is sent through."""
    classes: dict[Form, Any] = {"raw": JsonPlusSerializer, "packed": JsonPlusSerializer}
    if request.get("every_form"):
        from fixed.serializer import ZoneSerializer  # only here: old releases refuse it

        classes["ZoneSerializer"] = ZoneSerializer
    return classes


def in_each_form(
    serializers: dict[Form, Any], send: Callable[[Any, Any], Any], value: datetime = REPEATED
) -> dict[Form, Trip]:
    """`send` takes a serializer's class and a value, and returns what arrived."""
    return {
        form: (packed if form == "packed" else raw)(partial(send, serializer), value)
        for form, serializer in serializers.items()
    }


def through(serde: Any) -> Carrier:
    return lambda value: serde.loads_typed(serde.dumps_typed(value))
