"""Where the bug bites: paths × savers, shapes, serializers and Stores, in each form."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, time
from functools import partial
from itertools import product
from typing import Any
from uuid import uuid4

import pandas
import pendulum
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ..protocol import Facts, Form, GridRow, NoServer, Request
from .support import new_process
from .support.kinds import Data, Row
from .support.models import Holder
from .support.paths import PATHS, Route, chain, second_invoke
from .support.savers import BACKENDS, DATABASE, open_saver, open_store
from .support.values import (
    NEW_YORK,
    REPEATED,
    Carrier,
    in_each_form,
    packed,
    raw,
    serializers_for,
    through,
)

Serializers = dict[Form, Any]  # the class that each form is sent through
Cells = Iterator[GridRow]

# Each puts the value into a container, sends that, and takes the value out again.
SHAPES: dict[str, Callable[[Carrier, Any], Any]] = {
    "list": lambda send, v: send([v])[0],
    "dict": lambda send, v: send({"at": v})["at"],
    "dataclass": lambda send, v: send(Data(v)).at,
    "NamedTuple": lambda send, v: send(Row(v)).at,
    "pydantic model": lambda send, v: send(Holder(at=v)).at,
    "message": lambda send, v: send(
        HumanMessage("", additional_kwargs={"at": v})
    ).additional_kwargs["at"],
    "dict key": lambda send, v: next(iter(send({v: "value"}))),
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
WITHOUT_POSTGRESQL: NoServer = {"no server": True}


def _one_saver(serializers: Serializers, backend: str, asynchronous: bool, column: str) -> Cells:
    with ExitStack() as stack:
        threads = {
            kind: stack.enter_context(open_saver(backend, asynchronous, kind()))
            for kind in dict.fromkeys(serializers.values())
        }

        def along(route: Route, kind: Any, value: Any) -> Any:
            return route(replace(threads[kind], id=uuid4().hex), value)

        for name, route in PATHS.items():
            yield "paths", name, column, in_each_form(serializers, partial(along, route))
        carry = partial(along, second_invoke, JsonPlusSerializer)
        for name, value in CONTROLS.items():
            yield "controls", name, column, {"raw": raw(carry, value)}


def _savers(serializers: Serializers) -> Cells:
    for backend, asynchronous in product(BACKENDS, (False, True)):
        column = f"{backend} {'async' if asynchronous else 'sync'}"
        if backend != "PostgreSQL" or DATABASE:
            yield from _one_saver(serializers, backend, asynchronous, column)
            continue
        for name in PATHS:
            yield "paths", name, column, dict.fromkeys(serializers, WITHOUT_POSTGRESQL)
        for name in CONTROLS:
            yield "controls", name, column, {"raw": WITHOUT_POSTGRESQL}


def _shapes(serializers: Serializers) -> Cells:
    def inside(shape: Callable[[Carrier, Any], Any], kind: Any, value: Any) -> Any:
        return shape(through(kind()), value)

    for name, shape in SHAPES.items():
        trips = in_each_form(serializers, partial(inside, shape))
        if name == "dict key":
            trips["packed"] = {"not run": "a dict cannot be a key"}
        yield "shapes", name, "", trips
    for name, value in (
        ("pendulum value", pendulum.datetime(2026, 11, 1, 1, 30, tz=NEW_YORK.key, fold=1)),
        ("pandas `Timestamp`", pandas.Timestamp(REPEATED)),
    ):
        yield "shapes", name, "", in_each_form(serializers, lambda k, v: through(k())(v), value)


def _serializers(serializers: Serializers) -> Cells:
    def with_setting(set_up: Callable[[Any], Any], kind: Any, value: Any) -> Any:
        with open_saver("SQLite", False, set_up(kind)) as thread:
            return second_invoke(thread, value)

    for name, set_up in SERIALIZERS.items():
        yield "serializers", name, "", in_each_form(serializers, partial(with_setting, set_up))


def _through_store(store: Any, value: Any) -> Any:
    def run(node: Any) -> Any:
        return chain(node).compile(store=store).invoke({})

    key = uuid4().hex
    run(lambda _, store: store.put(("reminders",), key, {"at": value}))
    return run(lambda _, store: {"seen": store.get(("reminders",), key).value["at"]})["seen"]


def _stores() -> Cells:
    """A Store takes no serializer, so ZoneSerializer has no column here."""
    for backend in BACKENDS:
        if backend == "PostgreSQL" and not DATABASE:
            yield "stores", backend, "", {"raw": WITHOUT_POSTGRESQL, "packed": WITHOUT_POSTGRESQL}
            continue
        with open_store(backend) as store:
            carry = partial(_through_store, store)
            yield "stores", backend, "", {"raw": raw(carry), "packed": packed(carry)}


def observe(request: Request) -> Iterator[Facts]:
    serializers = serializers_for(request)
    only_raw: Serializers = {"raw": JsonPlusSerializer}  # which is all that a fix can change
    with new_process.started():
        rows = list(_savers(serializers if request.get("every_form") else only_raw))
    yield {"grid": [*rows, *_shapes(serializers), *_serializers(serializers), *_stores()]}
