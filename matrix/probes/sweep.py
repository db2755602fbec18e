"""Every zone key and every change of offset from 1970 to 2037, through the real serializer."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib import import_module
from itertools import chain
from typing import Any, get_args
from zoneinfo import ZoneInfo, available_timezones

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from fixed.containment import pack, unpack

from ..protocol import Facts, Request, SweepForm, Tally, kept
from .support.described import attempt, describe
from .support.generated import in_every_year
from .support.values import Carrier, as_source, through

START, END = datetime(1970, 1, 1, tzinfo=UTC), datetime(2038, 1, 1, tzinfo=UTC)
SECOND = timedelta(seconds=1)
ORDINARY = (  # for every key, also one whose offset never changes
    datetime(2026, 1, 15, 9, 0, 0, 1),
    datetime(2026, 7, 15, 21, 30, 45, 999_999),
    datetime(1880, 1, 15, 12, 0, 0, 120_000),
    datetime(2100, 7, 15, 12, 0, 0, 500),
)


def xbstacks_workaround(send: Carrier, value: Any) -> Any:
    """XBSTACK's workaround, rebuilt from its description, for comparison."""
    stored = send({"instant": value, "zone": value.tzinfo.key, "fold": value.fold})
    return stored["instant"].astimezone(ZoneInfo(stored["zone"])).replace(fold=stored["fold"])


def carrier(form: SweepForm) -> Carrier:
    if form == "ZoneSerializer":
        from fixed.serializer import ZoneSerializer  # only here: old releases refuse it

        return through(ZoneSerializer())
    send = through(JsonPlusSerializer())
    if form == "pack and unpack":
        return lambda value: unpack(send(pack(value)))
    return partial(xbstacks_workaround, send) if form == "XBSTACK's workaround" else send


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
    """Ordinary times, and five wall times around each gap or repeat with both folds."""
    zone = ZoneInfo(key)
    yield from (wall.replace(tzinfo=zone) for wall in ORDINARY)
    for ends in transitions(key):
        low, high = sorted(ends)
        for wall in (low - SECOND, low, low + (high - low) / 2, high - SECOND, high):
            first = datetime.combine(wall, wall.time(), zone)
            yield from (first, first.replace(fold=1))


def _is_in_a_gap(value: datetime) -> bool:
    """Whether no clock shows it. Fold 0 then has the offset from before the change (PEP 495)."""
    before, after = (value.replace(fold=fold).utcoffset() or timedelta() for fold in (0, 1))
    return before < after


def _count(tally: Tally, value: datetime, carry: Carrier) -> None:
    with suppress(Exception):
        got = carry(value)
        # Describing two values takes as long as the round trip. An exact copy, with the same class,
        # bytes and zone object, can only have the same description.
        if got.__reduce_ex__(4) == value.__reduce_ex__(4):
            return
        sent, arrived = describe(value), describe(got)
        if kept(sent, arrived):
            return
        if value.fold and kept(sent | {"fold": 0}, arrived):  # and the offset is the same
            tally["idle_folds"] += 1
            return
        if _is_in_a_gap(value) and arrived.get("instant") == sent["instant"]:
            tally["in_gaps"] += 1
    tally["failures"] += 1
    if "input" not in tally:
        tally["input"] = as_source(value)
        tally["trip"] = attempt(describe(value), partial(carry, value))


def observe(request: Request) -> Iterator[Facts]:
    keys = sorted(available_timezones(), key=lambda key: (len(key), key))  # smallest input first
    carriers = {form: carrier(form) for form in request.get("forms", get_args(SweepForm))}
    tallies = {form: Tally(failures=0, in_gaps=0, idle_folds=0) for form in carriers}
    count = 0
    generated = [list(in_every_year(keys))] if request.get("every_year") else []
    for values in chain((list(cases(key)) for key in keys), generated):
        count += len(values)
        for form, carry in carriers.items():
            for value in values:
                _count(tallies[form], value, carry)
    yield {"sweep": {"zones": len(keys), "cases": count, "forms": tallies}}
