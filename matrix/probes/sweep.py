"""Every zone key and every change of offset from 1970 to 2037, through the real serializer."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib import import_module
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from fixed.containment import pack, unpack

from ..protocol import Facts, Request, SweepForm, Tally, kept
from .support.values import Carrier, attempt, describe, through

START, END = datetime(1970, 1, 1, tzinfo=UTC), datetime(2038, 1, 1, tzinfo=UTC)
SECOND = timedelta(seconds=1)


def published_form(send: Carrier, value: Any) -> Any:
    """XBSTACK's workaround, rebuilt from its description, for comparison."""
    stored = send({"instant": value, "zone": value.tzinfo.key, "fold": value.fold})
    return stored["instant"].astimezone(ZoneInfo(stored["zone"])).replace(fold=stored["fold"])


FORMS: dict[SweepForm, Callable[[Carrier, Any], Any]] = {
    "raw datetime": lambda send, value: send(value),
    "published form": published_form,
    "pack and unpack": lambda send, value: unpack(send(pack(value))),
}


def transitions(key: str) -> Iterator[tuple[datetime, datetime]]:
    """The wall clock just as each change of offset begins, and what it jumps to."""
    # zoneinfo has no public list of transitions, but its pure-Python twin keeps one. That only
    # says where to look: the offsets come from the real ZoneInfo.
    zone, twin = ZoneInfo(key), import_module("zoneinfo._zoneinfo").ZoneInfo(key)
    stamps, rule = set(twin._trans_utc), twin._tz_after
    if hasattr(rule, "transitions"):
        for year in range(START.year - 1, END.year + 1):
            begins, ends = rule.transitions(year)
            stamps.add(begins - rule.std.utcoff.total_seconds())
            stamps.add(ends - rule.dst.utcoff.total_seconds())
    for stamp in sorted(s for s in stamps if START.timestamp() <= s < END.timestamp()):
        before, after = (datetime.fromtimestamp(s, zone) for s in (stamp - 1, stamp))
        if before.utcoffset() != after.utcoffset():
            yield before.replace(tzinfo=None) + SECOND, after.replace(tzinfo=None)


def cases(key: str) -> Iterator[datetime]:
    """Just before, at both ends and in the middle of, and just after each gap or repeat."""
    zone = ZoneInfo(key)
    for ends in transitions(key):
        low, high = sorted(ends)
        for wall in (low - SECOND, low, low + (high - low) / 2, high - SECOND, high):
            for fold in (0, 1):
                yield wall.replace(tzinfo=zone, fold=fold)


def observe(request: Request) -> Iterator[Facts]:
    send = through(JsonPlusSerializer())
    keys = sorted(available_timezones(), key=lambda key: (len(key), key))  # smallest input first
    forms: dict[SweepForm, Tally] = {name: {"failures": 0} for name in request.get("forms", FORMS)}
    count = 0
    for value in (case for key in keys for case in cases(key)):
        count += 1
        sent = describe(value)
        for name, tally in forms.items():
            trip = attempt(sent, partial(FORMS[name], send, value))
            if "got" in trip and kept(sent, trip["got"]):
                continue
            tally["failures"] += 1
            if "input" not in tally:
                tally["input"] = repr(value).replace("datetime.", "").replace("zoneinfo.", "")
                tally["trip"] = trip
    yield {"sweep": {"zones": len(keys), "cases": count, "forms": forms}}
