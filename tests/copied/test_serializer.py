import itertools
import logging
import re
import runpy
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
import freezegun
import ormsgpack
import pandas
import pendulum
import pydantic
import pydantic.v1
import pytest
import pytz
from helpers import (
    MORNING,
    NEW_YORK,
    REPEATED,
    ROOT,
    HomeMade,
    NeedsADate,
    facets,
    labelled,
    python,
    reload,
)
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


class Marker(bytes, Enum):
    PDF = b"%PDF"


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
    serializer._checked.cache_clear()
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
    st.sampled_from([Marker.PDF, memoryview(b"a"), pydantic.SecretStr("a"), 1j, "\ud800"]),
)
keys = st.text() | st.integers(0, 9) | st.just(date(2026, 1, 1))
values = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.lists(inner) | st.tuples(inner) | st.dictionaries(keys, inner),
        inner.map(Data) | inner.map(Row) | inner.map(lambda v: Send("node", v)),
        inner.map(lambda v: Model(at=v)) | inner.map(lambda v: deque([v])),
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
        got, got_beside, inside = reload([value, beside, Data([value, beside])], OURS)
        for one in (got, inside.at[0]):
            assert (facets(one), one.tzinfo) == (facets(value), value.tzinfo)
        assert repr(got_beside) == repr(inside.at[1]) == repr(reload([beside])[0])
    else:
        assert outcome(OURS, [value, beside]) == outcome(STOCK, [beside])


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
    other_method = stored(MORNING.isoformat(), "strptime", NEW_YORK.key, 0)
    assert OURS.loads_typed(other_method) == STOCK.loads_typed(other_method)
    with pytest.raises(ValueError):
        OURS.loads_typed(("msgpack", OURS.dumps_typed([MORNING, "text"])[1][:-2]))


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (pytz.timezone(NEW_YORK.key).localize(datetime(2026, 3, 7)), "pytz"),
        (MORNING.replace(tzinfo=dateutil.tz.gettz(NEW_YORK.key)), "dateutil"),
        (pendulum.instance(MORNING), "pendulum"),
        (pandas.Timestamp(MORNING), "pandas"),
        (datetime(2026, 1, 5, tzinfo=HomeMade()), "HomeMade"),
        (datetime(2026, 1, 5, tzinfo=NeedsADate()), "NeedsADate"),
        (datetime(2026, 1, 5, tzinfo=labelled(NEW_YORK.key, None)), "ZoneInfo"),
        (pandas.Timestamp(year=2026, month=11, day=1, hour=1, fold=1), "pandas"),
    ],
)
def test_what_it_cannot_keep_is_stored_as_today_with_one_warning(value, kind, warnings):
    for _ in range(2):
        assert OURS.dumps_typed(Data([value])) == STOCK.dumps_typed(Data([value]))
    (warning,) = warnings()
    assert kind in warning
    assert "pack(" in warning


@pytest.mark.parametrize(
    "zone",
    [None, timezone.utc, pytz.utc, pytz.FixedOffset(60), dateutil.tz.tzoffset("", 60), HomeMade(0)],
)
def test_a_fixed_offset_gets_no_warning(zone, warnings):
    values = [datetime(2026, 1, 5, tzinfo=zone), pandas.Timestamp(2026, 1, 5, tzinfo=timezone.utc)]
    assert OURS.dumps_typed(values) == STOCK.dumps_typed(values)
    assert warnings() == []


@pytest.mark.parametrize("key", ["local", "/etc/localtime", "bad\udcff"])
def test_a_key_that_cannot_be_loaded_gets_one_warning_on_write(key, warnings):
    value = MORNING.replace(tzinfo=labelled(NEW_YORK.key, key))
    written = OURS.dumps_typed([value, value])
    (warning,) = warnings()
    assert f"{key!r} cannot be loaded" in warning
    assert facets(OURS.loads_typed(written)[0]) == (MORNING.isoformat(), None, 0)


class Draining(pydantic.BaseModel):
    rows: Any
    at: Any = None

    @pydantic.field_serializer("rows")
    def _drain(self, rows):
        return list(rows)


class Countdown(Typed):
    @pydantic.computed_field
    def left(self) -> int:
        return next(TICKS)


TICKS = itertools.count()


def test_a_model_is_dumped_once():
    got = reload(Draining(rows=iter([1, 2]), at=REPEATED), OURS)
    assert (got.rows, facets(got.at)) == ([1, 2], facets(REPEATED))
    before = next(TICKS)
    assert facets(reload(Countdown(at=REPEATED), OURS).at) == facets(REPEATED)
    assert next(TICKS) == before + 2


def test_a_dict_that_grows_during_the_write_is_not_walked_again():
    class Growing(dict):
        def __iter__(self):
            raise RuntimeError("dictionary changed size during iteration")

        items = values = keys = __iter__

    state = {1: Growing(a=1), "due": REPEATED}
    assert facets(reload(state, OURS)["due"]) == facets(REPEATED)


def test_a_member_of_a_bytes_enum_costs_its_neighbour_nothing():
    marker, value = reload([Marker.PDF, REPEATED], OURS)
    assert marker is Marker.PDF
    assert facets(value) == facets(REPEATED)


@pytest.mark.parametrize("imported", ["before", "while frozen"])
def test_a_plain_datetime_is_kept_under_freezegun(imported):
    sent = [Data(REPEATED)]  # in a list, where freezegun leaves it plain
    with freezegun.freeze_time("2026-01-01"):
        serde = OURS if imported == "before" else load_again()["ZoneSerializer"]()
        assert facets(reload(sent, serde)[0].at) == facets(REPEATED)


def load_again():
    return runpy.run_path(serializer.__file__)


def test_a_release_whose_private_names_do_something_else_is_refused(monkeypatch):
    monkeypatch.setattr(JsonPlusSerializer, "loads_typed", lambda *_: {IN_UTC})
    with pytest.raises(ImportError, match="does not work with this langgraph-checkpoint"):
        load_again()
    monkeypatch.delattr(jsonplus, "ormsgpack")
    with pytest.raises(ImportError, match=r"needs langgraph-checkpoint 2\.0\.22"):
        load_again()


class Reversing(JsonPlusSerializer):
    def dumps_typed(self, obj):
        kind, data = super().dumps_typed(obj)
        return kind, data[::-1]

    def loads_typed(self, data):
        return super().loads_typed((data[0], data[1][::-1]))


def test_another_subclass_works_in_front_and_is_refused_behind():
    class Right(Reversing, ZoneSerializer):
        pass

    assert Right().dumps_typed([REPEATED])[1] == OURS.dumps_typed([REPEATED])[1][::-1]
    assert facets(reload([REPEATED], Right())[0]) == facets(REPEATED)
    with pytest.raises(TypeError, match=r"class Wrong\(Reversing, ZoneSerializer\)"):

        class Wrong(ZoneSerializer, Reversing):
            pass


@pytest.fixture
def patched_default(monkeypatch):
    """An application's patch that adds a type, and stores three known ones in its own way."""
    original = jsonplus._msgpack_default

    def default(obj):
        if isinstance(obj, complex | pandas.Timestamp):
            return str(obj)
        if isinstance(obj, Row):
            return original(Data(obj.at + timedelta(days=1)))
        return "hidden" if isinstance(obj, pydantic.SecretStr) else original(obj)

    monkeypatch.setattr(jsonplus, "_msgpack_default", default)


def test_an_applications_patch_decides_what_is_stored_and_zones_are_kept(patched_default, warnings):
    theirs = [1j, Data([1j, IN_UTC]), pandas.Timestamp(IN_UTC), pydantic.SecretStr("x"), IN_UTC]
    assert OURS.dumps_typed(theirs) == STOCK.dumps_typed(theirs)
    lima = MORNING.replace(tzinfo=ZoneInfo("America/Lima"))
    sent = Data([1j, {MORNING}, Countdown(at=lima), Draining(rows=iter([1]), at=REPEATED), {7}])
    number, in_set, countdown, drained, _ = reload(sent, OURS).at
    assert (number, drained.rows) == ("1j", [1])
    got = (in_set.pop(), countdown.at, drained.at)
    assert [*map(facets, got)] == [*map(facets, (MORNING, lima, REPEATED))]
    assert warnings() == []


def test_a_datetime_that_a_patch_stores_in_its_own_way_gets_a_warning(patched_default, warnings):
    assert OURS.dumps_typed(Row(MORNING)) == STOCK.dumps_typed(Row(MORNING))
    (warning,) = warnings()
    assert "inside a test_serializer.Row" in warning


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


def test_the_json_fallback_of_old_releases_gets_a_warning(monkeypatch, warnings):
    """`test_on_other_releases.py` has a real one. This reaches the branch on the newest."""
    for data in (b'"fine"', b'{"method": "fromisoformat"}'):
        assert warnings() == []
        writer = serializer._writer.JsonPlusSerializer
        monkeypatch.setattr(writer, "dumps_typed", lambda *_, data=data: ("json", data))
        assert OURS.dumps_typed(None) == ("json", data)
    assert "json writer" in warnings()[0]
