import asyncio
import operator
import shutil
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Annotated, Any, NamedTuple, TypedDict
from zoneinfo import ZoneInfo

import dateutil.tz
import pandas
import pendulum
import pydantic
import pytest
import pytz
from helpers import HAS_THE_BUG, MORNING, NEW_YORK, REPEATED, ROOT, python, thread
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt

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


class Excluded(pydantic.BaseModel):
    at: Any = pydantic.Field(None, exclude=True)


@dataclass
class Data:
    at: Any


class Row(NamedTuple):
    at: Any


def graph_of(node, saver=None):
    builder = StateGraph(State).add_node("step", node).add_edge(START, "step")
    return builder.compile(saver or InMemorySaver(serde=ZoneGuard()))


def write(value, **options):
    return graph_of(lambda _: {"draft": value}).invoke({}, thread(), **options)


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
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_that_loses_nothing_passes(value):
    assert write(value)["draft"] is value


def test_it_sees_input_an_interrupt_an_async_run_and_another_saver():
    with pytest.raises(ZoneLossError, match=r"of draft \("):
        graph_of(lambda _: {}).invoke({"draft": PYTZ}, thread())
    with pytest.raises(ZoneLossError, match=r"__interrupt__\[0\].value \("):
        graph_of(lambda _: interrupt(PYTZ)).invoke({}, thread())
    with pytest.raises(ZoneLossError, match=r"of log\[0\] \("):
        asyncio.run(graph_of(lambda _: {"log": [PYTZ]}).ainvoke({}, thread()))
    with SqliteSaver.from_conn_string(":memory:") as plain:
        graph = graph_of(lambda _: {"draft": PYTZ}, SqliteSaver(plain.conn, serde=ZoneGuard()))
        with pytest.raises(ZoneLossError, match=r"of draft \("):
            graph.invoke({}, thread(), durability="exit")


def test_over_zone_serializer_it_guards_what_that_leaves():
    class Guard(ZoneGuard, ZoneSerializer):
        pass

    assert Guard().dumps_typed(Draft(snooze_until=REPEATED))[0] == "msgpack"
    for value in (PYTZ, AsText(snooze_until=WINTER)):
        with pytest.raises(ZoneLossError):
            Guard().dumps_typed(value)


def test_the_file_works_copied_alone(tmp_path):
    shutil.copy(ROOT / "fixed/guard.py", tmp_path)
    code = "from guard import ZoneGuard; print(ZoneGuard().dumps_typed([1])[0])"
    assert python("-c", code, cwd=tmp_path).stdout == "msgpack\n"
