"""The table in docs/backends.md is what each back end does. Of Redis, only the serializer runs."""

import base64
import inspect
import pickle
import re
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timezone
from functools import partial
from typing import NamedTuple

import pytest
from helpers import (
    HAS_THE_BUG,
    NEW_YORK,
    REPEATED,
    ROOT,
    degraded,
    facets,
    how_to_open,
    reload,
    thread,
)
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.mongodb import MongoDBSaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.redis import RedisSaver
from langgraph.checkpoint.redis.jsonplus_redis import JsonPlusRedisSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.memory import InMemoryStore
from langgraph.store.mongodb import MongoDBStore
from langgraph.store.postgres import PostgresStore
from langgraph.store.redis import RedisStore
from langgraph.store.sqlite import SqliteStore
from langgraph_sdk import get_sync_client
from servers import agent_server, mongodb

from fixed.containment import pack, recover, unpack
from fixed.serializer import ZoneSerializer
from matrix.probes.support.paths import chain, look

LINES = re.findall(r"(?m)^\| (.*) \|$", (ROOT / "docs/backends.md").read_text())[1:]
TABLE = {name.strip("`"): cells for name, *cells in (line.split(" | ") for line in LINES)}


class BackEnd(NamedTuple):
    carry: Callable
    carry_with_zone_serializer: Callable | None = None
    address: str = ""  # what someone might give the audit


def second_invoke(saver, value):
    graph, name = chain(look).compile(saver), uuid.uuid4().hex
    graph.invoke({"value": value}, thread(name))
    return graph.invoke({}, thread(name))["seen"]


def put_then_get(store, value):
    store.put(("a",), "b", {"at": value})
    return store.get(("a",), "b").value["at"]


def takes_serde(kind):
    return "serde" in inspect.signature(kind.__init__).parameters


@pytest.fixture(scope="module")
def mongo(tmp_path_factory):
    with mongodb(tmp_path_factory.mktemp("mongo")) as address:
        yield address


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    with agent_server(tmp_path_factory.mktemp("agent"), "agent_app.py") as address:
        yield address


def address_of(name, request):
    if name.startswith("Mongo"):
        return request.getfixturevalue("mongo")
    if name.startswith("Postgres"):
        return request.getfixturevalue("schema")
    return str(request.getfixturevalue("tmp_path") / "db") if name.startswith("Sqlite") else ""


def open_saver(kind, request, stack):
    address = address_of(kind.__name__, request)
    if kind is InMemorySaver:
        stock, ours = kind(), kind(serde=ZoneSerializer())
    else:
        stock = stack.enter_context(kind.from_conn_string(address))
        getattr(stock, "setup", list)()
        opening, then = how_to_open(kind)
        names = {"from_conn_string": kind.from_conn_string, "address": address}
        ours = stack.enter_context(eval(opening, names))
        exec(then, {"saver": ours, "ZoneSerializer": ZoneSerializer})
    return BackEnd(partial(second_invoke, stock), partial(second_invoke, ours), address)


def open_store(kind, request, stack):
    assert not takes_serde(kind)
    address = address_of(kind.__name__, request)
    store = stack.enter_context(kind.from_conn_string(address)) if address else kind()
    getattr(store, "setup", list)()
    return BackEnd(partial(put_then_get, store), address=address)


def open_redis(kind, request, stack):
    """No connection is made. The audit refuses such an address by its scheme."""
    assert not takes_serde(kind)
    return BackEnd(lambda v: reload({"at": v}, JsonPlusRedisSerializer())["at"], address="redis://")


def through_agent(address, actions, value):
    client = get_sync_client(url=address, api_key=None)
    name = client.threads.create()["thread_id"]
    pickled = base64.b64encode(pickle.dumps(value)).decode()
    for action in actions:
        given = {"value": value} if actions == ["show"] else {"pickled": pickled}
        state = client.runs.wait(name, "app", input={"action": action, **given})
    return pickle.loads(base64.b64decode(state["pickled"]))


def open_agent(actions, request, stack):
    address = request.getfixturevalue("agent")
    return BackEnd(partial(through_agent, address, actions), address=address)


def open_agents_store(request, stack):
    address = request.getfixturevalue("agent")

    def carry(value):
        store = get_sync_client(url=address, api_key=None).store
        store.put_item(["a"], "b", {"at": value})
        return store.get_item(["a"], "b")["value"]["at"]

    return BackEnd(carry, address=address)


def open_agent_with_own_saver(request, stack):
    folders, carriers = request.getfixturevalue("tmp_path"), []
    for saver in ("stock", "with_zone_serializer"):
        (folders / saver).mkdir()
        address = stack.enter_context(agent_server(folders / saver, "agent_app.py", saver))
        carriers.append(partial(through_agent, address, ["keep", "show"]))
    return BackEnd(*carriers, str(folders / "stock/checkpoints.sqlite"))


OPENERS = {
    **{
        k.__name__: partial(open_saver, k)
        for k in (InMemorySaver, SqliteSaver, PostgresSaver, MongoDBSaver)
    },
    **{
        k.__name__: partial(open_store, k)
        for k in (InMemoryStore, SqliteStore, PostgresStore, MongoDBStore)
    },
    **{k.__name__: partial(open_redis, k) for k in (RedisSaver, RedisStore)},
    "Agent Server: state": partial(open_agent, ["keep", "show"]),
    "Agent Server: SDK input": partial(open_agent, ["show"]),
    "Agent Server: Store, through the SDK": open_agents_store,
    "Agent Server: Store, inside a node": partial(open_agent, ["put", "get"]),
    "Agent Server: a saver of your own": open_agent_with_own_saver,
}


def fate(carry, sent):
    try:
        got = carry(sent)
    except TypeError:
        return "`TypeError` on put"
    if isinstance(got, str):
        return "text"
    if facets(got) == facets(sent):
        return "as sent"
    if facets(got) == facets(degraded(sent)):
        return "a fixed offset"
    return "naive UTC" if got == sent.astimezone(UTC).replace(tzinfo=None) else repr(got)


@pytest.mark.parametrize("name", sorted(TABLE.keys() | OPENERS.keys()))
def test_row(name, request, audit):
    raw, utc, drop_in, packed, recipe, audited = TABLE[name]
    with ExitStack() as stack:
        carry, with_zone_serializer, address = OPENERS[name](request, stack)
        if HAS_THE_BUG or raw != "a fixed offset":
            assert fate(carry, REPEATED) == raw
        assert fate(carry, REPEATED.astimezone(UTC)) == utc
        assert (packed, facets(unpack(carry(pack(REPEATED))))) == ("holds", facets(REPEATED))
        if with_zone_serializer:
            assert fate(with_zone_serializer, REPEATED) == "as sent"
        assert drop_in == ("yes" if with_zone_serializer else "no")
        assert (recipe == "–") == (raw in ("as sent", "`TypeError` on put"))
        if recipe != "–":
            names = {"recover": recover, "timezone": timezone, "zone": NEW_YORK}
            recovered = eval(recipe.strip("`"), names | {"value": carry(degraded(REPEATED))})
            assert (type(recovered), facets(recovered)) == (datetime, facets(REPEATED))
        assert audit(address or ":memory:")[0] == {"yes": 1, "no": 2}[audited]


def test_a_redis_write_that_also_holds_bytes_comes_back_with_a_fixed_offset():
    def carry(value):
        return reload({"at": value, "file": b"%PDF"}, JsonPlusRedisSerializer())["at"]

    assert fate(carry, REPEATED) == ("a fixed offset" if HAS_THE_BUG else "as sent")
