"""A graph that pauses, and resumes from a SQLite file over a new connection.

It uses only what langgraph 0.2.0 has, so that it runs unchanged on every release.
"""

import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from ..protocol import Facts, Request
from .support.values import MORNING, REPEATED, packed, raw


class State(TypedDict):
    value: Any


@contextmanager
def _threads_switch_only_when_they_wait() -> Iterator[None]:
    """As a run ends, langgraph 0.2.19 iterates over a dict that its saving thread changes."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(60)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


def pause_and_resume(value: Any, serde: Any = None, schema: Any = State) -> Any:
    seen = []

    def remind(state: State) -> State:
        seen.append(state["value"])
        return state

    def invoke(file: str, state: State | None) -> None:
        builder = StateGraph(schema)
        builder.add_node("remind", remind)
        builder.add_edge(START, "remind")
        builder.add_edge("remind", END)
        with closing(sqlite3.connect(file, check_same_thread=False)) as connection:
            connection.execute("PRAGMA synchronous=OFF")
            saver = SqliteSaver(connection, serde=serde)
            graph = builder.compile(saver, interrupt_before=["remind"])
            graph.invoke(state, {"configurable": {"thread_id": "1"}})

    with tempfile.TemporaryDirectory() as folder, _threads_switch_only_when_they_wait():
        invoke(f"{folder}/checkpoints.sqlite", {"value": value})
        if seen:
            raise RuntimeError("the graph did not pause")
        invoke(f"{folder}/checkpoints.sqlite", None)
    return seen[0]


def observe(request: Request) -> Iterator[Facts]:
    values = (MORNING, REPEATED)
    yield {"graph": [raw(pause_and_resume, value) for value in values]}
    yield {"graph_packed": [packed(pause_and_resume, value) for value in values]}
