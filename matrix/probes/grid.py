"""Where the bug bites: paths × savers, shapes, serializers and Stores, in each form."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, time
from functools import partial
from itertools import product
from typing import Any
from uuid import uuid4

import pandas
import pendulum
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from pydantic import BaseModel

from ..protocol import Facts, Form, GridRow, NoServer, Request, Trip
from .support import new_process
from .support.kinds import Data, Row
from .support.paths import PATHS, Path, chain, second_invoke
from .support.savers import BACKENDS, DATABASE, Thread, open_saver, open_store
from .support.values import NEW_YORK, REPEATED, Carrier, packed, raw, through

Trips = dict[Form, Trip]
Serializers = dict[Form, Any]  # the class that each form is sent through
Cells = Iterator[GridRow]


class Model(BaseModel):
    at: Any


# Each puts the value into a container, sends that, and takes the value out again.
SHAPES: dict[str, Callable[[Carrier, Any], Any]] = {
    "list": lambda send, v: send([v])[0],
    "dict": lambda send, v: send({"at": v})["at"],
    "dataclass": lambda send, v: send(Data(v)).at,
    "NamedTuple": lambda send, v: send(Row(v)).at,
    "pydantic model": lambda send, v: send(Model(at=v)).at,
    "message": lambda send, v: send(
        HumanMessage("", additional_kwargs={"at": v})
    ).additional_kwargs["at"],
}
CONTROLS = {
    "a bare `ZoneInfo`": NEW_YORK,
    "a `time` with zone and fold": time(1, 30, tzinfo=NEW_YORK, fold=1),
    "a UTC datetime": REPEATED.astimezone(UTC),
}
# Each sets up the stock serializer's class, or ZoneSerializer.
SERIALIZERS: dict[str, Callable[[Any], Any]] = {
    "default": lambda kind: kind(),
    "strict msgpack": lambda kind: kind(allowed_msgpack_modules=None),
    "`EncryptedSerializer`": lambda kind: EncryptedSerializer.from_pycryptodome_aes(
        kind(), key=b"k" * 16
    ),
    "`pickle_fallback=True`": lambda kind: kind(pickle_fallback=True),
}
NO_SERVER: NoServer = {"no server": True}


def _trips(
    serializers: Serializers, carrier: Callable[[Any], Carrier], value: datetime = REPEATED
) -> Trips:
    """One round trip in each form. `carrier` makes the way to travel from a serializer's class."""
    return {
        form: (packed if form == "packed" else raw)(carrier(kind), value)
        for form, kind in serializers.items()
    }


def _on_new_thread(function: Path, thread: Thread) -> Carrier:
    return lambda value: function(replace(thread, id=uuid4().hex), value)


def _one_saver(serializers: Serializers, backend: str, asynchronous: bool, column: str) -> Cells:
    with ExitStack() as stack:
        threads = {
            kind: stack.enter_context(open_saver(backend, asynchronous, kind()))
            for kind in dict.fromkeys(serializers.values())
        }

        def along(function: Path, kind: Any) -> Carrier:
            return _on_new_thread(function, threads[kind])

        for name, function in PATHS.items():
            yield "paths", name, column, _trips(serializers, partial(along, function))
        carry = along(second_invoke, JsonPlusSerializer)
        for name, value in CONTROLS.items():
            yield "controls", name, column, {"raw": raw(carry, value)}


def _savers(serializers: Serializers) -> Cells:
    for backend, asynchronous in product(BACKENDS, (False, True)):
        column = f"{backend} {'async' if asynchronous else 'sync'}"
        if backend != "PostgreSQL" or DATABASE:
            yield from _one_saver(serializers, backend, asynchronous, column)
            continue
        for name in PATHS:
            yield "paths", name, column, dict.fromkeys(serializers, NO_SERVER)
        for name in CONTROLS:
            yield "controls", name, column, {"raw": NO_SERVER}


def _shapes(serializers: Serializers) -> Cells:
    def alone(kind: Any) -> Carrier:
        return through(kind())

    def inside(shape: Callable[[Carrier, Any], Any], kind: Any) -> Carrier:
        return partial(shape, alone(kind))

    for name, shape in SHAPES.items():
        yield "shapes", name, "", _trips(serializers, partial(inside, shape))
    as_key = _trips(serializers, partial(inside, lambda send, v: next(iter(send({v: "value"})))))
    as_key["packed"] = {"not run": "a dict cannot be a key"}
    yield "shapes", "dict key", "", as_key
    for name, value in (
        ("pendulum value", pendulum.datetime(2026, 11, 1, 1, 30, tz=NEW_YORK.key, fold=1)),
        ("pandas `Timestamp`", pandas.Timestamp(REPEATED)),
    ):
        yield "shapes", name, "", _trips(serializers, alone, value)


def _serializers(serializers: Serializers) -> Cells:
    def with_setting(set_up: Callable[[Any], Any], kind: Any) -> Carrier:
        def carry(value: Any) -> Any:
            with open_saver("SQLite", False, set_up(kind)) as thread:
                return second_invoke(thread, value)

        return carry

    for name, set_up in SERIALIZERS.items():
        yield "serializers", name, "", _trips(serializers, partial(with_setting, set_up))


def _through_store(store: Any, kind: Any) -> Carrier:
    """A Store takes no serializer, so only the graph's saver gets this one."""

    def run(node: Any) -> Any:
        graph = chain(node).compile(InMemorySaver(serde=kind()), store=store)
        return graph.invoke({}, {"configurable": {"thread_id": "1"}})

    def carry(value: Any) -> Any:
        key = uuid4().hex
        run(lambda _, store: store.put(("reminders",), key, {"at": value}))
        return run(lambda _, store: {"seen": store.get(("reminders",), key).value["at"]})["seen"]

    return carry


def _stores(serializers: Serializers) -> Cells:
    for backend in BACKENDS:
        if backend == "PostgreSQL" and not DATABASE:
            yield "stores", backend, "", dict.fromkeys(serializers, NO_SERVER)
            continue
        with open_store(backend) as store:
            yield "stores", backend, "", _trips(serializers, partial(_through_store, store))


def observe(request: Request) -> Iterator[Facts]:
    serializers: Serializers = {"raw": JsonPlusSerializer, "packed": JsonPlusSerializer}
    along_paths: Serializers = {"raw": JsonPlusSerializer}  # which is all that a fix can change
    if request.get("every_form"):
        from fixed.serializer import ZoneSerializer

        serializers["ZoneSerializer"] = ZoneSerializer
        along_paths = serializers
    with new_process.started():
        rows = list(_savers(along_paths))
    yield {
        "grid": [*rows, *_shapes(serializers), *_serializers(serializers), *_stores(serializers)]
    }
