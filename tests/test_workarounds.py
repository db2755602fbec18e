"""Each row of the manual's "Other workarounds, and their limits"."""

from datetime import datetime
from typing import Annotated, Any, TypedDict
from zoneinfo import ZoneInfo

import pydantic
import pytest
from helpers import HAS_THE_BUG, MORNING, NEW_YORK, facets, python, reload, thread
from langgraph.channels import LastValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.store.sqlite import SqliteStore
from langgraph.types import Command, interrupt

from fixed.containment import pack, unpack
from matrix.probes.support.paths import ask_then_look, chain
from matrix.probes.sweep import xbstacks_workaround

pytestmark = pytest.mark.skipif(not HAS_THE_BUG, reason="this release keeps a ZoneInfo")
LOST = (MORNING.isoformat(), None, 0)


def demand_a_zone(value):
    if not isinstance(value.tzinfo, ZoneInfo):
        raise ValueError("no zone")
    return value


class Packing(pydantic.BaseModel):
    due: Annotated[
        datetime,
        pydantic.BeforeValidator(lambda v: unpack(v) if isinstance(v, dict) else v),
        pydantic.PlainSerializer(pack),
    ]


class Demanding(pydantic.BaseModel):
    due: Annotated[datetime, pydantic.AfterValidator(demand_a_zone)]


def due_on_a_second_invoke(schema):
    seen = []
    graph = chain(lambda state: seen.append(state.due), schema=schema).compile(InMemorySaver())
    for given in (schema(due=MORNING), {}):
        graph.invoke(given, thread())
    return seen[-1]


def test_a_serializer_works_in_a_nested_model_and_is_bypassed_on_the_state():
    assert facets(reload(Packing(due=MORNING)).due) == facets(MORNING)
    assert facets(due_on_a_second_invoke(Packing)) == LOST


def test_a_validator_lets_a_nested_value_through_and_raises_on_the_state():
    assert facets(reload(Demanding(due=MORNING)).due) == LOST
    with pytest.raises(pydantic.ValidationError, match="no zone"):
        due_on_a_second_invoke(Demanding)


class PackingChannel(LastValue):
    def checkpoint(self):
        return (
            pack(self.value)
            if self.is_available() and self.value.tzinfo is NEW_YORK
            else self.value
        )

    def from_checkpoint(self, stored):
        return super().from_checkpoint(unpack(stored) if isinstance(stored, dict) else stored)


@pytest.mark.parametrize(("sibling", "expected"), [(str, facets(MORNING)), (interrupt, LOST)])
def test_a_custom_channel_holds_until_a_parallel_node_interrupts(sibling, expected):
    class State(TypedDict):
        due: Annotated[Any, PackingChannel(Any)]

    builder = (
        StateGraph(State).add_node("write", lambda _: {"due": MORNING}).add_edge(START, "write")
    )
    builder.add_node("sibling", lambda _: sibling("?") and {}).add_edge(START, "sibling")
    graph = builder.compile(InMemorySaver())
    graph.invoke({}, thread())
    graph.invoke(Command(resume="yes"), thread())
    assert facets(graph.get_state(thread()).values["due"]) == expected


WRAPPED = """
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from pydantic import BaseModel
from matrix.probes.support.paths import chain

class Wrapper:
    inner = JsonPlusSerializer()
    dumps_typed, loads_typed = inner.dumps_typed, inner.loads_typed

class Reminder(BaseModel): pass
class State(BaseModel): reminder: Reminder

for serde in (JsonPlusSerializer(), Wrapper()):
    graph = chain(lambda _: {}, schema=State).compile(InMemorySaver(serde=serde))
    graph.invoke({"reminder": Reminder()}, thread := {"configurable": {"thread_id": "1"}})
    print(type(graph.get_state(thread).values["reminder"]).__name__)
"""


def test_a_wrapper_does_not_get_the_derived_allowlist():
    assert python("-c", WRAPPED, LANGGRAPH_STRICT_MSGPACK="true").stdout == "Reminder\ndict\n"


def test_update_state_drops_a_pending_interrupt():
    graph = chain(ask_then_look).compile(InMemorySaver())
    graph.invoke({"value": MORNING}, thread())
    assert graph.get_state(thread()).interrupts
    graph.update_state(thread(), {"value": pack(MORNING)})
    assert not graph.get_state(thread()).interrupts


def test_xbstacks_workaround_moves_values_and_breaks_in_a_store():
    in_a_gap = datetime(2026, 3, 8, 2, 30, tzinfo=NEW_YORK)
    assert xbstacks_workaround(reload, in_a_gap).hour == 3
    old_rules = {
        "instant": datetime.fromisoformat("2023-04-15T09:00-05:00"),
        "zone": "America/Mexico_City",
    }
    assert xbstacks_workaround(lambda sent: reload(sent | old_rules), MORNING).hour == 8

    def through_a_store(payload):
        with SqliteStore.from_conn_string(":memory:") as store:
            store.put(("a",), "b", payload)
            return store.get(("a",), "b").value

    with pytest.raises(AttributeError):
        xbstacks_workaround(through_a_store, MORNING)
