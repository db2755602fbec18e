"""What `langgraph dev` serves to test a first call. Importing it loads and lists no zone."""

import zoneinfo
from datetime import datetime
from typing import Any, TypedDict
from zoneinfo import ZoneInfo

from containment import pack, recover, unpack
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from pydantic import BaseModel
from self_packing import SelfPacking


class Appointment(BaseModel):
    at: SelfPacking


class State(TypedDict, total=False):
    node: str
    given: Any
    kept: Any
    answer: Any


def repeated(key):
    return datetime(2026, 11, 1, 1, 30, tzinfo=ZoneInfo(key), fold=1)


def facets(value):
    return value.isoformat(), getattr(value.tzinfo, "key", None), value.fold


async def list_zones(state):
    return {"answer": len(zoneinfo.available_timezones())}


async def call_pack(state):
    return {"answer": pack(repeated(state["given"]))}


async def call_unpack(state):
    return {"answer": facets(unpack(state["given"]))}


async def call_recover(state):
    return {"answer": facets(recover(*state["given"]))}


async def import_and_unpack(state):
    from late_copy import unpack

    return {"answer": facets(unpack(state["given"]))}


async def import_and_guard(state):
    from combined_guard import Guard

    value = repeated(state["given"])
    inner = StateGraph(State).add_node("keep", lambda _: {"kept": [value, {value: "a dict key"}]})
    with Guard() as guard:
        graph = inner.add_edge(START, "keep").compile(InMemorySaver(serde=guard))
        await graph.ainvoke({}, {"configurable": {"thread_id": "inner"}})


def keep_model(state):
    return {"kept": Appointment(at=repeated(state["given"]))}


def show_model(state):
    return {"answer": facets(state["kept"].at)}


async def keep_datetime(state):
    return {"kept": repeated(state["given"])}


async def show_datetime(state):
    return {"answer": facets(state["kept"])}


builder = StateGraph(State).add_conditional_edges(START, lambda state: state["node"])
for node in (
    *(list_zones, call_pack, call_unpack, call_recover, import_and_unpack, import_and_guard),
    *(keep_model, show_model, keep_datetime, show_datetime),
):
    builder.add_node(node)
graph = builder.compile()
