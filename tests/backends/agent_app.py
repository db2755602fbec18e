"""What `langgraph dev` serves. Values cross its API pickled, unless that crossing is the test."""

import base64
import pickle
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph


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
