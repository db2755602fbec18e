import logging
import re
import shutil
from collections import OrderedDict, deque
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo, available_timezones

import dateutil.tz
import ormsgpack
import pandas
import pendulum
import pydantic
import pydantic.v1
import pytest
import pytz
from helpers import MORNING, NEW_YORK, REPEATED, ROOT, facets, python, reload
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage, ToolMessage
from langgraph.checkpoint.serde import jsonplus, types
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import Item
from langgraph.types import Command, Interrupt, Send

from fixed import serializer
from fixed.serializer import ZoneSerializer

STOCK, OURS = JsonPlusSerializer(), ZoneSerializer()
IN_UTC = MORNING.astimezone(timezone.utc)


@dataclass
class Data:
    at: Any


class Row(NamedTuple):
    at: Any


class Model(pydantic.BaseModel):
    at: Any


class Typed(pydantic.BaseModel):
    at: datetime


class OldModel(pydantic.v1.BaseModel):
    at: Any


class Colour(Enum):
    RED = 1


# How to put a value in, and how to get it out.
CONTAINERS = {
    "list": (lambda v: [1, v], lambda c: c[1]),
    "dict with other keys": (lambda v: {1: {(2, 3): v}}, lambda c: c[1][2, 3]),
    "OrderedDict": (lambda v: OrderedDict(a=v), lambda c: c["a"]),
    "beside a lone surrogate": (lambda v: ["\ud800", v], lambda c: c[1]),
    "set": (lambda v: {v}, set.pop),
    "frozenset": (lambda v: frozenset([v]), min),
    "deque": (lambda v: deque([v]), deque.pop),
    "dataclass": (Data, lambda c: c.at),
    "NamedTuple": (Row, lambda c: c.at),
    "model": (lambda v: Typed(at=v), lambda c: c.at),
    "pydantic 1": (lambda v: OldModel(at=v), lambda c: c.at),
    "secret": (pydantic.Secret, lambda c: c.get_secret_value()),
    "message": (
        lambda v: ToolMessage("", id="1", tool_call_id="1", artifact=v),
        lambda c: c.artifact,
    ),
    "Send": (lambda v: Send("node", {"at": v}), lambda c: c.arg["at"]),
    "Command": (lambda v: Command(resume=v), lambda c: c.resume),
    "Interrupt": (Interrupt, lambda c: c.value),
    "delta snapshot": (lambda v: types._DeltaSnapshot([v]), lambda c: c.value[0]),
    "a Store's item": (
        lambda v: Item(
            value={"at": v}, key="k", namespace=("a",), created_at=IN_UTC, updated_at=IN_UTC
        ),
        lambda c: c.value["at"],
    ),
    "deep": (lambda v: Data([Row(Send("n", deque([{v}])))]), lambda c: c.at[0].at.arg[0].pop()),
}


@pytest.fixture
def warnings(caplog):
    serializer._warn_once.cache_clear()
    caplog.set_level(logging.WARNING)
    return lambda: [one.getMessage() for one in caplog.records if one.name == serializer.__name__]


@pytest.mark.parametrize("name", CONTAINERS)
def test_it_finds_a_datetime_in_every_container_and_changes_no_other_byte(name, warnings):
    put, get = CONTAINERS[name]
    for value in (MORNING, REPEATED, REPEATED.replace(tzinfo=None)):
        assert facets(get(reload(put(value), OURS))) == facets(value)
        taken_out_again = get(STOCK.loads_typed(OURS.dumps_typed(put(value))))
        assert facets(taken_out_again) == facets(get(reload(put(value))))
    assert OURS.dumps_typed(put(IN_UTC)) == STOCK.dumps_typed(put(IN_UTC))
    assert warnings() == []


leaves = st.one_of(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.binary(),
    st.text(st.characters()) | st.uuids() | st.dates() | st.timedeltas(),
    st.datetimes(timezones=st.sampled_from([None, timezone.utc])).map(lambda v: v.replace(fold=0)),
    st.sampled_from(
        [
            Decimal(1),
            Path("a/b"),
            Colour.RED,
            re.compile("a"),
            ValueError("x"),
            NEW_YORK,
            UUID(int=1),
        ]
    ),
    st.sampled_from([time(1, tzinfo=NEW_YORK, fold=1), "fromisoformat", bytearray(b"a")]),
)
keys = st.text() | st.integers(0, 9) | st.just(date(2026, 1, 1))
values = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.lists(inner) | st.tuples(inner) | st.dictionaries(keys, inner),
        inner.map(Data) | inner.map(Row) | inner.map(lambda v: Send("node", v)),
        inner.map(lambda v: Model(at=v)),
    ),
    max_leaves=6,
)
seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)


def outcome(serde, value):
    try:
        return serde.dumps_typed(value)
    except Exception as error:
        return type(error), str(error)


@seeded
@given(values)
def test_a_value_without_a_zone_gets_the_stock_bytes_or_the_stock_error(value):
    assert outcome(OURS, value) == outcome(STOCK, value)


@seeded
@given(st.datetimes(), st.sampled_from(sorted(available_timezones())), values)
def test_any_zoned_datetime_is_kept_and_what_stands_beside_it_is_unchanged(wall, key, beside):
    value = wall.replace(tzinfo=ZoneInfo(key))
    if outcome(STOCK, [beside])[0] == "msgpack":
        got, got_beside = reload([value, beside], OURS)
        assert (facets(got), got.tzinfo) == (facets(value), value.tzinfo)
        assert repr(got_beside) == repr(reload([beside])[0])


def test_equal_text_in_two_zones_is_not_confused():
    zones = [NEW_YORK, ZoneInfo("America/Lima"), timezone(timedelta(hours=-5))]
    sent = [MORNING.replace(tzinfo=zone) for zone in zones]
    got = reload([sent, [Typed(at=value) for value in sent]], OURS)
    assert [*map(facets, got[0])] == [facets(one.at) for one in got[1]] == [*map(facets, sent)]


def stored(*items):
    extension = ormsgpack.Ext(3, ormsgpack.packb(("datetime", "datetime", *items)))
    return "msgpack", ormsgpack.packb([extension, extension])


@pytest.mark.parametrize(
    ("key", "fold"),
    [("Asia/Tokyo", 0), ("Mars/Base", 0), ("../../x", 0), (None, 1), (7, 0), (NEW_YORK.key, 2)],
)
def test_a_zone_that_does_not_fit_leaves_the_fixed_offset_with_one_warning(key, fold, warnings):
    got, _ = OURS.loads_typed(stored(MORNING.isoformat(), "fromisoformat", key, fold))
    assert (facets(got), len(warnings())) == ((MORNING.isoformat(), None, 0), 1)


def test_damaged_bytes_get_the_stock_answer():
    damaged = stored("not a time", "fromisoformat", NEW_YORK.key, 0)
    assert OURS.loads_typed(damaged) == STOCK.loads_typed(damaged)
    with pytest.raises(ValueError):
        OURS.loads_typed(("msgpack", OURS.dumps_typed([MORNING, "text"])[1][:-2]))


class Unknown:
    """Like a container that a later release stores in a way of its own: no guess fits twice."""

    calls = 0

    def model_dump(self):
        self.calls += 1
        return {"at": IN_UTC, "calls": self.calls}


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (pytz.timezone(NEW_YORK.key).localize(datetime(2026, 3, 7)), "pytz"),
        (MORNING.replace(tzinfo=dateutil.tz.gettz(NEW_YORK.key)), "dateutil"),
        (pendulum.instance(MORNING), "pendulum"),
        (pandas.Timestamp(MORNING), "pandas"),
        ({MORNING: 1}, "dict key"),
    ],
)
def test_what_it_cannot_keep_is_stored_as_today_with_one_warning(value, kind, warnings):
    for _ in range(2):
        assert OURS.dumps_typed(Data([value])) == STOCK.dumps_typed(Data([value]))
    (warning,) = warnings()
    assert kind in warning and "pack(" in warning


def test_a_container_that_it_does_not_know_gets_a_warning_and_costs_no_other_its_zone(warnings):
    assert facets(reload([Unknown(), MORNING], OURS)[1]) == facets(MORNING)
    (warning,) = warnings()
    assert "inside a test_serializer.Unknown" in warning


def test_strict_mode_still_blocks_and_a_derived_allowlist_applies():
    strict = ZoneSerializer(allowed_msgpack_modules=None)
    blocked = reload(Data(REPEATED), strict)
    assert (type(blocked), facets(blocked["at"])) == (dict, facets(REPEATED))
    assert facets(reload(Data(REPEATED), strict.with_msgpack_allowlist([Data])).at) == facets(
        REPEATED
    )
    assert type(reload(Data(REPEATED), strict)) is dict


def test_it_works_inside_encryption_and_with_pickles():
    encrypted = EncryptedSerializer.from_pycryptodome_aes(ZoneSerializer(), key=b"k" * 16)
    assert facets(reload(Data(REPEATED), encrypted).at) == facets(REPEATED)
    pickling = ZoneSerializer(pickle_fallback=True)
    assert pickling.dumps_typed([REPEATED, 1j])[0] == "pickle"
    assert facets(reload([REPEATED, 1j], pickling)[0]) == facets(REPEATED)
    with pytest.raises(TypeError, match="complex"):
        OURS.dumps_typed([REPEATED, 1j])


def test_a_reader_that_builds_no_objects_still_gets_iso_text():
    viewer = ZoneSerializer(__unpack_ext_hook__=jsonplus._msgpack_ext_hook_to_json)
    assert reload(HumanMessage("", at=MORNING), viewer)["at"] == MORNING.isoformat()


COMPILED = """
from datetime import datetime
from zoneinfo import ZoneInfo
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from pydantic import BaseModel
from serializer import ZoneSerializer

class Reminder(BaseModel):
    due: datetime

class State(BaseModel):
    reminder: Reminder

builder = StateGraph(State).add_node("wait", lambda _: {}).add_edge(START, "wait")
graph = builder.compile(InMemorySaver(serde=ZoneSerializer()))
thread = {"configurable": {"thread_id": 1}}
due = datetime(2026, 3, 7, tzinfo=ZoneInfo("Asia/Tokyo"))
graph.invoke({"reminder": Reminder(due=due)}, thread)
print(graph.get_state(thread).values["reminder"].due.tzinfo)
"""


def test_the_file_works_copied_alone_with_the_allowlist_that_compile_derives(tmp_path):
    shutil.copy(ROOT / "fixed/serializer.py", tmp_path)
    done = python("-c", COMPILED, cwd=tmp_path, LANGGRAPH_STRICT_MSGPACK="true")
    assert (done.stdout, done.stderr) == ("Asia/Tokyo\n", "")
