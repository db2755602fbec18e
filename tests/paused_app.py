"""An application that pauses with values in each kind of place, and tells what it gets back."""

import re
import shlex
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from typing import Annotated, Any, TypedDict

from helpers import facets, thread
from langgraph.channels.delta import DeltaChannel
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt

from fixed.serializer import ZoneSerializer


def add(items, write):
    """It takes a list, one item, or one item in an envelope."""
    if isinstance(write, list):
        return items + write
    return [*items, write["item"] if isinstance(write, dict) and "item" in write else write]


def channels():
    plain = ("appointment", "invoice", "due", "when", "legs", "team:due")
    return dict.fromkeys(plain, Any) | {
        "trips": Annotated[list, add],
        "times": Annotated[list, add],
        "bookings": Annotated[dict, lambda old, new: old | new],
        "days": Annotated[list, DeltaChannel(lambda items, writes: reduce(add, writes, items))],
    }


def datetimes_in(value, path=""):
    if isinstance(value, datetime):
        yield path.lstrip("."), value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from datetimes_in(item, f"{path}.{key}")


@dataclass
class App:
    state: dict
    write: dict | None = None  # pending, beside the paused nodes
    sent: dict = field(default_factory=dict)  # by node
    asked: Any = None  # in an interrupt
    answered: Any = None  # the answer to the first of two interrupts
    passed: dict | None = None  # to a subgraph that the node `sub` calls
    passed_on: dict | None = None  # to one that this subgraph's node `inner` calls

    def _graph(self, saver, got):
        def subgraph(name, then=lambda: interrupt("?")):
            def node(state):
                then()
                got[name] = state

            builder = StateGraph(TypedDict("Sub", channels()))
            return builder.add_node("inner", node).add_edge(START, "inner").compile()

        def sub(_):
            inner = subgraph("inner")
            if self.passed_on:
                subgraph("sub", lambda: inner.invoke(self.passed_on)).invoke(self.passed)
            else:
                subgraph("sub").invoke(self.passed)

        def ask(_):
            if self.answered is not None:
                got["answered"] = interrupt("first")
            interrupt(self.asked)

        def receiver(name):
            return lambda given: got.update({name: interrupt("?") and given})

        builder = StateGraph(TypedDict("State", channels()))
        nodes = {"ask": ask, "write": lambda _: self.write} | ({"sub": sub} if self.passed else {})
        for name, node in nodes.items():
            builder.add_node(name, node).add_edge(START, name)
        for name in self.sent:
            builder.add_node(name, receiver(name))
        builder.add_conditional_edges(START, lambda _: [Send(*one) for one in self.sent.items()])
        builder.add_node("after", lambda state: got.update(state)).add_edge("ask", "after")
        return builder.compile(saver)

    def pause(self, saver, name="1"):
        graph = self._graph(saver, {})
        pending = graph.invoke(self.state, thread(name))["__interrupt__"]
        if self.answered is not None:
            answer = {one.id: self.answered for one in pending if one.value == "first"}
            graph.invoke(Command(resume=answer), thread(name))

    def resume(self, saver, name="1"):
        """Each datetime that a node, or the user who is asked, receives."""
        saver.serde, got = ZoneSerializer(), {}
        graph = self._graph(saver, got)
        pending = graph.get_state(thread(name)).interrupts
        got["asked"] = [one.value for one in pending if one.value not in ("?", None)]
        graph.invoke(Command(resume={one.id: "yes" for one in pending}), thread(name))
        return dict(datetimes_in(got))


def all_facets(values):
    return {path: facets(value) for path, value in values.items()}


def offered(summary, option):
    """The options that a summary offers, as a shell would take them."""
    lines = re.findall(rf"them: +({option} .*)", summary)
    return [word for line in lines for word in shlex.split(line)]
