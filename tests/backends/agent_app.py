"""What `langgraph dev` serves. Values cross its API pickled, unless that crossing is the test."""

import base64
import os
import pickle
import sys
from contextlib import asynccontextmanager
from typing import Any, TypedDict

import aiosqlite
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph

sys.path.append(os.environ["FIXED"])
from serializer import ZoneSerializer


class State(TypedDict, total=False):
    action: str
    pickled: str
    value: Any


async def step(state, store):
    if state["action"] in ("keep", "put"):
        value = pickle.loads(base64.b64decode(state["pickled"]))
        if state["action"] == "keep":
            return {"value": value}
        await store.aput(("a",), "b", {"at": value})
        return {}
    value = (
        (await store.aget(("a",), "b")).value["at"] if state["action"] == "get" else state["value"]
    )
    return {"pickled": base64.b64encode(pickle.dumps(value)).decode()}


graph = StateGraph(State).add_node(step).add_edge(START, "step").compile()


@asynccontextmanager
async def own_saver():
    serde = ZoneSerializer() if os.environ["SAVER"] == "ZoneSerializer" else None
    async with aiosqlite.connect("checkpoints.sqlite") as connection:
        yield AsyncSqliteSaver(connection, serde=serde)
