"""The values that probes send, and how they describe what came back."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, time, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from fixed.containment import pack, unpack

Request = Mapping[str, Any]
Facts = Iterator[tuple[str, object]]
Carrier = Callable[[Any], Any]  # takes a value on some trip and returns what arrived

NEW_YORK = ZoneInfo("America/New_York")
MORNING = datetime(2026, 3, 7, 9, 0, tzinfo=NEW_YORK)
REPEATED = datetime(2026, 11, 1, 1, 30, tzinfo=NEW_YORK, fold=1)  # needs both zone and fold


class NotRun(Exception):
    """This trip makes no sense, for the reason given."""


def _zone(tz: tzinfo | None) -> str:
    if tz is None:
        return "naive"
    key = getattr(tz, "key", None) or getattr(tz, "zone", None)
    return key or ("keyless" if tz.utcoffset(None) is None else "fixed offset")


def describe(value: object) -> dict[str, object]:
    """All that `==` overlooks. ISO text is described by the time that it still names."""
    facts: dict[str, object] = {"type": type(value).__name__}
    if isinstance(value, datetime | time):
        facts |= {"clock object": True, "zone": _zone(value.tzinfo), "fold": value.fold}
    elif isinstance(value, str):
        with suppress(ValueError):
            value = datetime.fromisoformat(value)
    if isinstance(value, datetime):
        wall, offset = datetime.combine(value.date(), value.time()), value.utcoffset()
        since_epoch = wall - datetime(1970, 1, 1) - (offset or timedelta())
        return facts | {
            "text": datetime.isoformat(value),
            "wall": wall.isoformat(),
            "offset": None if offset is None else offset.total_seconds(),
            "instant": [since_epoch // timedelta(microseconds=1), offset is not None],
        }
    return facts | {"text": str(value)[:200]}


def attempt(action: Callable[[], object]) -> dict[str, object]:
    try:
        return {"got": describe(action())}
    except NotRun as why:
        return {"not run": str(why)}
    except Exception as error:
        return {"raised": f"{type(error).__name__}: {error}"}


def raw(carry: Carrier, value: object = REPEATED) -> dict[str, object]:
    return {"sent": describe(value), **attempt(lambda: carry(value))}


def packed(carry: Carrier, value: datetime = REPEATED) -> dict[str, object]:
    sent = describe(value) | {"type": "datetime"}  # what unpack promises for any subclass
    return {"sent": sent, **attempt(lambda: unpack(carry(pack(value))))}


def through(serde: Any) -> Carrier:
    return lambda value: serde.loads_typed(serde.dumps_typed(value))
