import asyncio
import operator
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from enum import Enum
from typing import Annotated, Any, NamedTuple, TypedDict
from zoneinfo import ZoneInfo

import dateutil.tz
import numpy
import pandas
import pendulum
import pydantic
import pydantic.v1
import pytest
import pytz
from helpers import (
    HAS_THE_BUG,
    MORNING,
    NEW_YORK,
    REPEATED,
    ROOT,
    HomeMade,
    NeedsADate,
    facets,
    labelled,
    python,
    thread,
)
from langchain_core.messages import HumanMessage
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import CachePolicy, Command, Send, interrupt

from fixed import guard as guard_module
from fixed.containment import pack
from fixed.guard import ZoneGuard, ZoneLossError
from fixed.serializer import ZoneSerializer

needs_the_bug = pytest.mark.skipif(not HAS_THE_BUG, reason="this release keeps a ZoneInfo")
WINTER = datetime(2026, 1, 5, 9, tzinfo=ZoneInfo("Europe/London"))
# No candidate fix keeps a pytz zone, so these tests outlive the bug.
PYTZ = pytz.timezone("Europe/London").localize(datetime(2026, 1, 5, 9))


class State(TypedDict, total=False):
    draft: Any
    log: Annotated[list, operator.add]


class Draft(pydantic.BaseModel):
    snooze_until: datetime


class AsText(Draft):
    @pydantic.field_serializer("snooze_until")
    def _text(self, value):
        return value.isoformat()


class AsUTC(Draft):
    @pydantic.field_serializer("snooze_until")
    def _utc(self, value):
        return value.astimezone(timezone.utc)


class Packs(Draft):
    other: Any = None

    @pydantic.field_serializer("snooze_until")
    def _pack(self, value):
        return pack(value)


class Reshaped(Draft):
    @pydantic.model_serializer
    def _all(self):
        return {"when": str(self.snooze_until)}


class OldModel(pydantic.v1.BaseModel):
    at: Any


class Excluded(pydantic.BaseModel):
    at: Any = pydantic.Field(None, exclude=True)


@dataclass
class Data:
    at: Any


class Row(NamedTuple):
    at: Any


class Dumps:
    """No pydantic model, yet the stock serializer stores what it dumps."""

    def model_dump(self):
        return {"at": PYTZ}


class Guard(ZoneGuard, ZoneSerializer):
    pass


def builder_of(*nodes, **options):
    builder, before = StateGraph(State), START
    for number, node in enumerate(nodes):
        builder.add_node(f"step{number}", node, **options).add_edge(before, f"step{number}")
        before = f"step{number}"
    return builder


def graph_of(guard, *nodes):
    return builder_of(*nodes).compile(InMemorySaver(serde=guard))


def write(value, kind=ZoneGuard, **options):
    with kind() as guard:
        return graph_of(guard, lambda _: {"draft": value}).invoke({}, thread(), **options)


def lost_places(error):
    return re.findall(r"(?:of|\),) (\S+) \(", str(error.value))


@needs_the_bug
@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_it_names_the_path_the_zone_and_the_ways_out(durability):
    says = r"of draft\.snooze_until \(Europe/London\)\..*ZoneSerializer.*pack.*UTC"
    with pytest.raises(ZoneLossError, match=says):
        write(Draft(snooze_until=WINTER), durability=durability)


@needs_the_bug
@pytest.mark.parametrize(
    ("value", "says"),
    [
        (REPEATED.replace(tzinfo=None), r"draft \(naive, fold=1\)"),
        (MORNING.replace(tzinfo=ZoneInfo("Etc/GMT+5")), r"Etc/GMT\+5"),
        (MORNING.replace(tzinfo=ZoneInfo("Africa/Abidjan")), "Abidjan"),
    ],
)
def test_a_loss_that_changes_no_offset_raises(value, says):
    with pytest.raises(ZoneLossError, match=says):
        write(value)


@pytest.mark.parametrize(
    ("value", "path"),
    [
        (PYTZ, "draft"),
        ([1, 1, [PYTZ]], "draft[2][0]"),
        (datetime(2026, 1, 5, tzinfo=HomeMade()), "draft"),
        (datetime(2026, 1, 5, tzinfo=NeedsADate()), "draft"),
        (MORNING.replace(tzinfo=labelled(NEW_YORK.key, "local")), "draft"),
        (numpy.array([None, WINTER], dtype=object), "draft[1]"),
        (numpy.array([datetime(2026, 1, 5)], dtype=object), "draft[0]"),
        (Enum("Slot", {"NINE": PYTZ}).NINE, "draft.value"),
        (OldModel(at=PYTZ), "draft.at"),
        (Dumps(), "draft.at"),
        (MORNING.replace(tzinfo=dateutil.tz.gettz(NEW_YORK.key)), "draft"),
        (pendulum.instance(MORNING), "draft"),
        (pandas.Timestamp(MORNING), "draft"),
        (AsText(snooze_until=WINTER), "draft.snooze_until"),
        ([Data(AsText(snooze_until=WINTER))], "draft[0].at.snooze_until"),
        (AsUTC(snooze_until=WINTER), "draft.snooze_until"),
        (Reshaped(snooze_until=WINTER), "draft.snooze_until"),
        (Packs(snooze_until=PYTZ, other=PYTZ), "draft.other"),
        ({"two words": Row({PYTZ})}, "draft['two words'].at[0]"),
        ({WINTER: 1}, "draft.keys()[0]"),
        (HumanMessage("", additional_kwargs={"at": PYTZ}), "draft.additional_kwargs.at"),
        (HumanMessage("", extra=PYTZ), "draft.extra"),
        (Send("node", {"at": PYTZ}), "draft.arg.at"),
        (pydantic.Secret(PYTZ), "draft._secret_value"),
        ({"instant": PYTZ, "zone": "Asia/Tokyo", "fold": 0}, "draft.instant"),
        (pack(WINTER) | {"also": PYTZ}, "draft.also"),
    ],
    ids=lambda case: case if isinstance(case, str) else type(case).__name__,
)
def test_a_write_that_would_lose_a_zone_raises(value, path):
    with pytest.raises(ZoneLossError) as error:
        write(value)
    assert f"fold of {path} (" in str(error.value)


@pytest.mark.parametrize(
    "value",
    [
        pack(REPEATED),
        {"instant": REPEATED, "zone": NEW_YORK.key, "fold": 1},
        MORNING.astimezone(timezone.utc),
        MORNING.astimezone(ZoneInfo("UTC")),
        MORNING.astimezone(pytz.utc),
        REPEATED.replace(tzinfo=timezone(timedelta(hours=-5))),
        datetime(2026, 3, 7, 9),
        Draft(snooze_until="2026-03-07T09:00:00-05:00"),
        Packs(snooze_until=REPEATED),
        Excluded(at=MORNING),
        pandas.NaT,
        datetime(2026, 1, 5, tzinfo=HomeMade(0)),
        datetime.max.replace(tzinfo=timezone.utc),
        [datetime.max.replace(tzinfo=HomeMade(0))],
        numpy.array([1, 2]),
        [ValueError(PYTZ), NEW_YORK],
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_that_loses_nothing_passes(value):
    assert write(value)["draft"] is value


def test_it_sees_input_an_interrupt_an_async_run_and_another_saver():
    with pytest.raises(ZoneLossError, match=r"of draft \("), ZoneGuard() as guard:
        graph_of(guard, lambda _: {}).invoke({"draft": PYTZ}, thread())
    with pytest.raises(ZoneLossError, match=r"__interrupt__\[0\].value \("), ZoneGuard() as guard:
        graph_of(guard, lambda _: interrupt(PYTZ)).invoke({}, thread())
    with pytest.raises(ZoneLossError, match=r"of log\[0\] \("), ZoneGuard() as guard:
        asyncio.run(graph_of(guard, lambda _: {"log": [PYTZ]}).ainvoke({}, thread()))
    with SqliteSaver.from_conn_string(":memory:") as saver:
        with pytest.raises(ZoneLossError) as error, ZoneGuard() as saver.serde:
            builder_of(lambda _: {"draft": PYTZ}).compile(saver).invoke({}, thread())
        assert lost_places(error) == ["draft"]


def write_a_zone(_):
    return {"draft": PYTZ}


def ask(_):
    interrupt("go on?")


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_a_subgraph_that_writes_and_then_interrupts_runs_as_in_production(durability):
    seen = []
    subgraph = builder_of(write_a_zone, lambda state: ask(state) or seen.append(state["draft"]))
    with pytest.raises(ZoneLossError) as error, ZoneGuard() as guard:
        graph = graph_of(guard, subgraph.compile())
        for given in ({}, Command(resume="yes")):
            graph.invoke(given, thread(), durability=durability)
    assert lost_places(error) == ["draft"]
    assert [*map(facets, seen)] == [("2026-01-05T09:00:00+00:00", None, 0)]


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
@pytest.mark.parametrize("encrypted", [False, True])
def test_a_stream_that_is_left_at_the_interrupt_is_finished(durability, encrypted):
    other = graph_of(None, write_a_zone, ask).stream({}, thread())
    next(other)
    with pytest.raises(ZoneLossError, match=r"of draft \("), ZoneGuard() as guard:
        serde = EncryptedSerializer.from_pycryptodome_aes(guard, key=b"k" * 16)
        graph = graph_of(serde if encrypted else guard, write_a_zone, ask)
        stream = graph.stream({}, thread(), durability=durability)
        while "__interrupt__" not in next(stream):
            pass
    assert "__interrupt__" in next(other)  # another saver's stream is left alone


@pytest.mark.parametrize(("closed", "says"), [(True, r"of draft \("), (False, "still to come")])
def test_an_async_stream_that_is_left_open_is_no_pass(closed, says):
    async def leave_early():
        with ZoneGuard() as guard:
            stream = graph_of(guard, write_a_zone, ask).astream({}, thread(), durability="exit")
            await anext(stream)
            if closed:
                async with aclosing(stream):
                    pass

    with pytest.raises(ZoneLossError, match=says):
        asyncio.run(leave_early())


def test_an_applications_own_put_or_set_is_not_taken_for_a_savers():
    def put(checkpoint):
        return ZoneGuard().dumps_typed(checkpoint)

    def aset():
        return put([PYTZ])

    with pytest.raises(ZoneLossError, match=r"of \[0\] \("):
        aset()


def test_it_names_the_field_in_a_node_cache():
    with pytest.raises(ZoneLossError) as error, ZoneGuard() as guard:
        builder = builder_of(lambda _: {"log": [], "draft": [PYTZ]}, cache_policy=CachePolicy())
        builder.compile(cache=InMemoryCache(serde=guard)).invoke({})
    assert lost_places(error) == ["draft[0]"]


def test_it_names_each_place_once_and_a_long_list_hides_no_other_field():
    shared = [PYTZ] * 12
    with pytest.raises(ZoneLossError) as error, ZoneGuard() as guard:
        graph = graph_of(guard, lambda _: {"log": shared, "draft": shared}, lambda state: {})
        graph.invoke({}, thread())
    expected = [f"{field}[{n}]" for field in ("draft", "log") for n in range(10)]
    assert sorted(lost_places(error)) == expected
    assert " and 4 more." in str(error.value)


def test_the_copy_that_strict_mode_makes_reports_from_another_thread():
    guard = ZoneGuard(allowed_msgpack_modules=None)
    copy = guard.with_msgpack_allowlist([Data])
    assert copy is not guard
    with pytest.raises(ZoneLossError, match=r"of at \("), guard, ThreadPoolExecutor() as pool:
        pool.submit(copy.dumps_typed, Data(PYTZ)).result()
    with guard:  # a later block starts clean
        copy.dumps_typed("fine")


def test_a_block_that_saw_no_write_is_an_error():
    with pytest.raises(ZoneLossError, match=r"saw no write.*serde=guard"), ZoneGuard():
        graph_of(None, write_a_zone).invoke({}, thread())


@pytest.mark.parametrize(
    ("written", "error", "expected"),
    [([], KeyError, KeyError), ([PYTZ], KeyError, ZoneLossError), ([PYTZ], SystemExit, SystemExit)],
)
def test_the_blocks_own_error_gets_out_unless_it_would_hide_a_loss(written, error, expected):
    with pytest.raises(expected), ZoneGuard() as guard:
        for value in written:
            guard.dumps_typed(value)
        raise error


def test_a_write_that_cannot_be_checked_goes_on_and_is_no_pass():
    class Unreadable(ZoneGuard):
        def loads_typed(self, data):
            raise KeyError("no reader")

    with pytest.raises(ZoneLossError, match=r"cannot tell.*no reader"), Unreadable() as guard:
        written = guard.dumps_typed([PYTZ])
    assert written[0] == "msgpack"


def test_without_a_block_the_write_raises_and_is_logged(caplog):
    with pytest.raises(ZoneLossError, match=r"of the value \(Europe/London, from pytz\)") as error:
        ZoneGuard().dumps_typed(PYTZ)
    assert [(one.levelname, one.message) for one in caplog.records] == [("ERROR", str(error.value))]


@pytest.mark.parametrize(
    ("value", "says", "offers"),
    [
        (PYTZ, "Europe/London, from pytz", "store pack(value);"),
        (
            MORNING.replace(tzinfo=dateutil.tz.gettz(NEW_YORK.key)),
            "from dateutil",
            "store pack(value",
        ),
        (pendulum.instance(MORNING), "New_York, from pendulum", "store pack(value);"),
        (datetime(2026, 1, 5, tzinfo=HomeMade()), "HomeMade", "pack(value.astimezone(ZoneInfo("),
        ({MORNING: "a dict key"}, "New_York)", "not as a dict key"),
    ],
)
def test_it_names_the_library_and_offers_only_what_helps(value, says, offers):
    with pytest.raises(ZoneLossError) as error:
        ZoneGuard().dumps_typed(value)
    assert says in str(error.value)
    assert offers in str(error.value)
    assert "ZoneSerializer" not in str(error.value)


@needs_the_bug
def test_a_naive_value_is_not_offered_pack_which_refuses_it():
    with pytest.raises(ZoneLossError, match="ZoneSerializer") as error:
        ZoneGuard().dumps_typed(REPEATED.replace(tzinfo=None))
    assert "pack" not in str(error.value)


def test_a_zone_without_a_key_is_named_as_it_names_itself():
    with pytest.raises(ZoneLossError, match="HomeMade"):
        ZoneGuard().dumps_typed(datetime(2026, 1, 5, tzinfo=HomeMade()))


def test_a_pickle_keeps_even_a_zone_without_a_key():
    array = numpy.array([WINTER, datetime(2026, 1, 5)], dtype=object)
    value = [datetime(2026, 1, 5, tzinfo=HomeMade()), array, 1j]
    assert ZoneGuard(pickle_fallback=True).dumps_typed(value)[0] == "pickle"


def test_over_zone_serializer_it_guards_what_that_leaves_and_does_not_advise_it():
    write([Draft(snooze_until=REPEATED), {REPEATED, MORNING}, REPEATED.replace(tzinfo=None)], Guard)
    local = MORNING.replace(tzinfo=labelled(NEW_YORK.key, "local"))
    for value in (PYTZ, AsText(snooze_until=WINTER), local, [MORNING, {MORNING: 1}]):
        with pytest.raises(ZoneLossError, match="Ways out: store a plain datetime") as error:
            write(value, Guard)
        assert "ZoneSerializer" not in str(error.value)


@pytest.mark.parametrize(
    ("sent", "got"),
    [
        (MORNING, MORNING.replace(tzinfo=ZoneInfo("America/Toronto"))),
        (MORNING, MORNING.replace(minute=1)),
        (REPEATED, REPEATED.replace(fold=0)),
        (REPEATED.replace(tzinfo=None), REPEATED.replace(tzinfo=None, fold=0)),
        (MORNING, pack(MORNING) | {"zone": "America/Toronto"}),
        (MORNING, pack(MORNING.replace(minute=1))),
        (MORNING, {"instant": MORNING.isoformat(), "zone": NEW_YORK.key}),
        (MORNING.replace(tzinfo=labelled(NEW_YORK.key, None)), pack(MORNING) | {"zone": None}),
    ],
)
def test_another_zone_key_wall_clock_or_fold_is_a_loss(sent, got):
    class Altering(ZoneGuard):
        def loads_typed(self, data):
            return [got, sent]  # the right value in another place is no excuse

    with pytest.raises(ZoneLossError) as error:
        Altering().dumps_typed([sent, sent])
    assert lost_places(error) == ["[0]"]


class Wraps(pydantic.BaseModel, extra="allow"):
    inner: Any
    keep: bool

    @pydantic.model_serializer
    def _all(self):
        return {"when": pack(self.inner.at) if self.keep else "soon"}


def test_an_object_that_is_kept_in_one_place_is_still_lost_in_another():
    shared = Data(MORNING)
    with pytest.raises(ZoneLossError) as error:
        write([Wraps(inner=shared, keep=True), Wraps(inner=shared, keep=False)])
    assert lost_places(error) == ["draft[1].inner.at"]


class Peer(pydantic.BaseModel):
    at: datetime
    peers: list = []

    @pydantic.field_serializer("peers")
    def _count(self, peers):
        return len(peers)


@pytest.mark.parametrize("shape", ["a set", "objects that refer to each other"])
def test_its_work_is_linear(shape, monkeypatch):
    def work(size):
        value = {MORNING + timedelta(hours=n) for n in range(size)}
        if shape != "a set":
            value = [Peer(at=at) for at in value]
            for one in value:
                one.peers = value
        calls.clear()
        with suppress(ZoneLossError):
            Guard().dumps_typed(value)
        return len(calls)

    calls, children = [], guard_module._children
    monkeypatch.setattr(guard_module, "_children", lambda v: calls.append(1) or children(v))
    assert 0 < work(200) <= 11 * work(20)


def test_a_cycle_that_comes_back_as_a_cycle_ends():
    class Relinking(Guard):
        def loads_typed(self, data):
            return value

    value = Peer(at=MORNING)
    value.peers = [value]
    assert Relinking().dumps_typed(value)[0] == "msgpack"


def test_the_file_works_copied_alone(tmp_path):
    shutil.copy(ROOT / "fixed/guard.py", tmp_path)
    code = "from guard import ZoneGuard; print(ZoneGuard().dumps_typed([1])[0])"
    assert python("-c", code, cwd=tmp_path).stdout == "msgpack\n"


def test_it_names_the_field_of_a_postgresql_blob():
    """The manual's tests do this on a server. Here is only the step that AsyncPostgresSaver runs
    in another thread."""
    with pytest.raises(ZoneLossError, match=r"of draft\[0\] \("), ZoneGuard() as guard:
        PostgresSaver(None, serde=guard)._dump_blobs("1", "", {"draft": [PYTZ]}, {"draft": "1"})


def test_an_object_that_comes_back_in_one_place_is_still_reported_in_another():
    class Holder(pydantic.BaseModel):
        at: Any

        @pydantic.model_serializer
        def _all(self):
            return {"renamed": pack(self.at[0])}

    class Dropper(Holder):
        @pydantic.model_serializer
        def _all(self):
            return {}

    shared = [MORNING]
    with pytest.raises(ZoneLossError, match=r"of \[1\].at\[0\] \(\S+\. Ways"), ZoneGuard() as guard:
        guard.dumps_typed([Holder(at=shared), Dropper(at=shared)])


def test_a_graph_that_is_still_running_in_another_thread_is_a_doubt():
    started, go_on = threading.Event(), threading.Event()
    builder = builder_of(lambda _: started.set() or (go_on.wait() and {"draft": PYTZ}))
    with ThreadPoolExecutor() as pool:
        try:
            with pytest.raises(ZoneLossError, match="still to come"), ZoneGuard() as guard:
                pool.submit(builder.compile(InMemorySaver(serde=guard)).invoke, {}, thread())
                started.wait()
        finally:
            go_on.set()
