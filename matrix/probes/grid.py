"""Where the bug bites: paths × savers, shapes, serializers and Stores, raw and packed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, time
from functools import partial
from itertools import product
from typing import Any, NamedTuple
from uuid import uuid4

import pandas
import pendulum
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from pydantic import BaseModel

from ..protocol import Facts, Form, GridRow, NoServer, Request, Trip
from .support import new_process
from .support.paths import PATHS, Path, chain, second_invoke
from .support.savers import BACKENDS, DATABASE, Thread, open_saver, open_store
from .support.values import NEW_YORK, REPEATED, Carrier, packed, raw, through

Trips = dict[Form, Trip]
Cells = Iterator[GridRow]


@dataclass
class Data:
    at: Any


class Row(NamedTuple):
    at: Any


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
SERIALIZERS: dict[str, Callable[[], Any]] = {
    "default": JsonPlusSerializer,
    "strict msgpack": lambda: JsonPlusSerializer(allowed_msgpack_modules=None),
    "`EncryptedSerializer`": lambda: EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16),
    "`pickle_fallback=True`": lambda: JsonPlusSerializer(pickle_fallback=True),
}
NO_SERVER: NoServer = {"no server": True}


def _both(carry: Carrier) -> Trips:
    return {"raw": raw(carry), "packed": packed(carry)}


def _on_new_thread(function: Path, thread: Thread) -> Carrier:
    return lambda value: function(replace(thread, id=uuid4().hex), value)


def _savers() -> Cells:
    for backend, asynchronous in product(BACKENDS, (False, True)):
        column = f"{backend} {'async' if asynchronous else 'sync'}"
        if backend == "PostgreSQL" and not DATABASE:
            for name in PATHS:
                yield "paths", name, column, {"raw": NO_SERVER, "packed": NO_SERVER}
            for name in CONTROLS:
                yield "controls", name, column, {"raw": NO_SERVER}
            continue
        with open_saver(backend, asynchronous) as thread:
            for name, function in PATHS.items():
                yield "paths", name, column, _both(_on_new_thread(function, thread))
            carry = _on_new_thread(second_invoke, thread)
            for name, value in CONTROLS.items():
                yield "controls", name, column, {"raw": raw(carry, value)}


def _shapes() -> Cells:
    send = through(JsonPlusSerializer())
    for name, shape in SHAPES.items():
        yield "shapes", name, "", _both(partial(shape, send))
    as_key = raw(lambda v: next(iter(send({v: "value"}))))
    yield "shapes", "dict key", "", {"raw": as_key, "packed": {"not run": "a dict cannot be a key"}}
    for name, value in (
        ("pendulum value", pendulum.datetime(2026, 11, 1, 1, 30, tz=NEW_YORK.key, fold=1)),
        ("pandas `Timestamp`", pandas.Timestamp(REPEATED)),
    ):
        yield "shapes", name, "", {"raw": raw(send, value), "packed": packed(send, value)}


def _serializers() -> Cells:
    with open_saver("SQLite", False) as thread:
        for name, make in SERIALIZERS.items():
            custom = replace(thread, saver=SqliteSaver(thread.saver.conn, serde=make()))
            yield "serializers", name, "", _both(_on_new_thread(second_invoke, custom))


def _put_then_get(store: Any, value: Any) -> Any:
    key = uuid4().hex
    put = chain(lambda _, store: store.put(("reminders",), key, {"at": value}))
    get = chain(lambda _, store: {"seen": store.get(("reminders",), key).value["at"]})
    put.compile(store=store).invoke({})
    return get.compile(store=store).invoke({})["seen"]


def _stores() -> Cells:
    for backend in BACKENDS:
        if backend == "PostgreSQL" and not DATABASE:
            yield "stores", backend, "", {"raw": NO_SERVER, "packed": NO_SERVER}
            continue
        with open_store(backend) as store:
            yield "stores", backend, "", _both(partial(_put_then_get, store))


def observe(request: Request) -> Iterator[Facts]:
    try:
        yield {"grid": [*_savers(), *_shapes(), *_serializers(), *_stores()]}
    finally:
        new_process.close()
