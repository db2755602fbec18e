"""What the migration does to each kind of stored value, and how the threads behave afterwards."""

import operator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from functools import reduce
from typing import Annotated, Any, NamedTuple, TypedDict
from zoneinfo import ZoneInfo

import ormsgpack
import pandas
import pendulum
import pytest
from audit_helpers import MORNING, every_field, execute, rows, sqlite_only, store
from Crypto.Cipher import AES
from helpers import MORNING as ZONED
from helpers import NEW_YORK, REPEATED, commands_in, degraded, facets, labelled, table_in, thread
from langchain_core.messages import HumanMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Overwrite, Send, interrupt
from pydantic import BaseModel

from fixed.containment import pack
from fixed.serializer import ZoneSerializer
from matrix.probes.support.paths import State, ask_then_look, chain

LONDON = ZoneInfo("Europe/London")
IN_NEW_YORK, IN_LONDON = ("--zone", NEW_YORK.key), ("--zone", LONDON.key)
FIELD = ("--field", "value")
KEEP_WALL, KEEP_INSTANT = ((*FIELD, "--drifted", one) for one in ("keep_wall", "keep_instant"))
WINTER, JULY = (datetime(2026, month, 5, 9, tzinfo=UTC) for month in (1, 7))
DRIFTED = MORNING + timedelta(days=1)
FAR = WINTER.astimezone(timezone(timedelta(hours=9)))
GAP = datetime(2026, 3, 8, 2, 30, tzinfo=NEW_YORK)


def reloaded(db, serde=None, name="1"):
    db.saver.serde = serde or ZoneSerializer()
    return db.saver.get_tuple(thread(name)).checkpoint["channel_values"]["value"]


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (MORNING, IN_NEW_YORK, ZONED),
        (degraded(REPEATED), IN_NEW_YORK, REPEATED),
        (degraded(REPEATED.replace(fold=0)), IN_NEW_YORK, REPEATED.replace(fold=0)),
        (degraded(GAP), (*IN_NEW_YORK, *KEEP_INSTANT), GAP),
        (WINTER, (*IN_LONDON, *FIELD), WINTER.replace(tzinfo=LONDON)),
        (DRIFTED, (*IN_NEW_YORK, *KEEP_WALL), datetime(2026, 3, 8, 9, tzinfo=NEW_YORK)),
        (DRIFTED, (*IN_NEW_YORK, *KEEP_INSTANT), datetime(2026, 3, 8, 10, tzinfo=NEW_YORK)),
        (JULY, (*IN_LONDON, *FIELD, "--drifted-utc=keep_instant"), JULY.astimezone(LONDON)),
    ],
)
def test_a_value_gets_its_zone_once_it_is_asked_to(db, migrate, audit, stored, options, expected):
    store(db, stored)
    options = options if "--field" in options else (*options, *every_field(db))
    before = rows(db)
    status, preview, _ = migrate(db.address, *options, "--json")
    assert status == 1
    assert rows(db) == before
    status, changes, _ = migrate(db.address, *options, "--json", "--write")
    assert status == 0
    assert [one | {"outcome": "would change"} for one in changes] == preview
    assert {(c["outcome"], c["value"], c["new_value"], c["zone"], c["fold"]) for c in changes} == {
        ("changed", stored.isoformat(), *facets(expected))
    }
    assert facets(reloaded(db)) == facets(expected)
    assert facets(reloaded(db, JsonPlusSerializer())) == facets(degraded(expected))
    after = rows(db)
    assert migrate(db.address, *options, "--json", "--write")[:2] == (0, [])
    assert rows(db) == after
    assert audit(db.address, "--history", *options[:2])[0] == 0


@pytest.mark.parametrize(
    ("stored", "options", "status", "says"),
    [
        (WINTER, IN_LONDON, 1, "perhaps on purpose"),
        (JULY, IN_LONDON, 1, "perhaps on purpose"),
        (JULY, (*IN_LONDON, *FIELD), 1, "arrived in UTC"),
        (WINTER, (*IN_NEW_YORK, *KEEP_WALL), 0, "No suspect remains in those fields."),
        (WINTER.replace(tzinfo=None), IN_LONDON, 0, "No suspect remains in those fields."),
        (pack(ZONED), IN_NEW_YORK, 0, "No suspect remains in those fields."),
        (DRIFTED, IN_NEW_YORK, 1, "arrived with this offset"),
        (MORNING, (*IN_LONDON, *KEEP_WALL), 1, "does not use that offset"),
        (
            datetime.max.replace(tzinfo=timezone(-timedelta(hours=4))),
            (*IN_NEW_YORK, *KEEP_INSTANT),
            1,
            "drifted",
        ),
        (pendulum.instance(MORNING), IN_NEW_YORK, 1, "no plain datetime"),
        (pandas.Timestamp(MORNING), IN_NEW_YORK, 1, "no plain datetime"),
        ([MORNING, 2**70], IN_NEW_YORK, 2, "pickled"),
        ({"due": None, "at": MORNING}, (*IN_NEW_YORK, "--field", "value.due"), 0, "\nvalue.at  "),
        ({"due": MORNING}, (*IN_NEW_YORK, "--field", "value.dew"), 2, "nothing is stored at"),
        (MORNING, (*IN_NEW_YORK, "--thread", "2"), 2, "no thread '2'"),
    ],
)
def test_every_other_value_is_left_with_a_reason(db, migrate, stored, options, status, says):
    db.saver.serde = JsonPlusSerializer(pickle_fallback=True)
    store(db, stored)
    options = options if "--field" in options else (*options, *every_field(db))
    before = rows(db)
    found, out, err = migrate(db.address, *options, "--write")
    assert says in out + err
    assert found == status
    assert out.startswith("INCOMPLETE") or status != 2 or not out
    assert rows(db) == before


def test_a_stored_zone_is_never_replaced(db, migrate):
    db.saver.serde = ZoneSerializer()
    store(db, ZONED.replace(tzinfo=labelled(NEW_YORK.key, "America/Of_Next_Year")), "unknown here")
    store(db, ZONED.astimezone(ZoneInfo("America/Lima")), "another zone")
    before = rows(db)
    status, left, _ = migrate(db.address, *IN_NEW_YORK, *KEEP_WALL, "--write", "--json")
    assert status == 1
    assert {(one["thread_id"], one["outcome"]) for one in left} == {("unknown here", "left")}
    assert rows(db) == before


def test_each_thread_gets_its_own_zone_and_one_without_is_left(db, migrate, tmp_path):
    for name in ("lima", "new york", "not asked for", "unlisted"):
        store(db, MORNING, name)
    table = (
        "thread_id,zone\nlima,America/Lima\nnew york,America/New_York\nnot asked for,America/Lima"
    )
    (tmp_path / "zones.csv").write_text(table)
    threads = ("--thread", "new york", "--thread", "unlisted", "--thread", "lima")
    status, text, _ = migrate(
        db.address, "--zones", tmp_path / "zones.csv", *threads, *FIELD, "--write"
    )
    assert status == 1
    copies = 3 if "://" in db.address else 4  # PostgreSQL stores a version once
    assert text.startswith(
        f"Changed {2 * copies} values in 9 checkpoints of 3 threads. Left {copies}."
    )
    assert "Left: its thread has no zone. In thread unlisted." in text
    keys = [facets(reloaded(db, name=name))[1] for name in sorted(rows(db))]
    assert keys == ["America/Lima", NEW_YORK.key, None, None]


def test_the_summary_tells_by_field_what_it_does_and_what_comes_next(db, migrate):
    assert migrate(db.address, *IN_NEW_YORK)[0] == 0  # no thread yet
    for name in "abcd":
        store(db, {"due": MORNING, "next": DRIFTED, "far": FAR}, name)
    preview = migrate(db.address, *IN_NEW_YORK, *KEEP_WALL)[1]
    written = migrate(db.address, *IN_NEW_YORK, *KEEP_WALL, "--write")[1]
    for text, change in ((preview, "Would change"), (written, "Changed")):
        table = table_in(text)
        for name, column in {"due": "fits", "next": "mended", "far": "other offset"}.items():
            assert table[f"value.{name}"].keys() - {"example"} == {"threads", column}
            assert table[f"value.{name}"]["threads"] == 4
        assert f"{change}: given its zone" in text
        assert f"{change}: given its zone by keep_wall" in text
        assert f"2026-03-08T09:00-05:00 -> 2026-03-08T09:00-04:00  {NEW_YORK}  a" in text
    assert commands_in(preview)[0].endswith("--write --log changes.jsonl")
    assert "--json lists every value" in written
    assert "--write" not in migrate(db.address, *IN_NEW_YORK)[1]  # it has nothing more to change


def test_json_tells_where_each_change_is_and_a_write_needs_only_the_last_name(db, migrate):
    graph = store(db, {"due": None})
    db.saver.put_writes(graph.get_state(thread()).config, [("value", [{"due": MORNING}])], "task")
    (change,) = migrate(db.address, *IN_NEW_YORK, "--field", "value.due", "--json", "--write")[1]
    assert change.items() >= graph.get_state(thread()).config["configurable"].items()
    assert (change["source"], change["path"]) == ("write", "value[0].due")


def test_a_heavy_value_is_migrated_whole(db, migrate):
    store(db, ["x" * 100_000, MORNING])
    assert migrate(db.address, *IN_NEW_YORK, *every_field(db), "--write")[0] == 0
    data, at = reloaded(db)
    assert (data, facets(at)) == ("x" * 100_000, facets(ZONED))


@pytest.mark.parametrize("options", [(), (*IN_NEW_YORK, "--drifted", "keep_wall")])
def test_it_needs_a_zone_and_drifted_needs_a_field(migrate, options):
    with pytest.raises(SystemExit, match="2"):
        migrate("checkpoints.sqlite", *options)


@dataclass
class Data:
    at: Any


class Model(BaseModel):
    at: Any


class Pair(NamedTuple):
    at: Any
    other: Any


def everything(at):
    others = [1.5, -(2**63), b"fromisoformat", "é", None, {1: 2, (3, 4): 5}, WINTER, timedelta(1)]
    message = HumanMessage("fromisoformat", id="1", additional_kwargs={"at": at})
    return [Data([Model(at=at), *others]), Pair(at, Data(0)), {at}, message, Overwrite([at]), at]


def stored_values(db):
    """The bytes of each write of `value`."""
    query = "SELECT type, value FROM writes WHERE channel = 'value'"
    if "://" in db.address:
        query = "SELECT type, blob FROM checkpoint_writes WHERE channel = 'value'"
    found = db.saver.conn.execute(query).fetchall()
    return [tuple(row.values()) if isinstance(row, dict) else row for row in found]


def test_it_writes_the_very_bytes_that_zone_serializer_would_have(db, migrate):
    store(db, everything(degraded(REPEATED)))
    before = reloaded(db, JsonPlusSerializer())
    assert migrate(db.address, *IN_NEW_YORK, *FIELD, "--write")[0] == 2  # for its raw bytes
    assert stored_values(db) == [ZoneSerializer().dumps_typed(everything(REPEATED))]
    assert repr(reloaded(db, JsonPlusSerializer())) == repr(before)


@pytest.mark.parametrize("mode", [AES.MODE_EAX, AES.MODE_GCM])
def test_an_encrypted_row_stays_encrypted_in_its_mode(db, migrate, monkeypatch, mode):
    db.saver.serde = EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16, mode=mode)
    store(db, MORNING)
    write = (*IN_NEW_YORK, *every_field(db), "--write")
    before = rows(db)
    assert migrate(db.address, *write)[0] == 2
    assert rows(db) == before
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 16)
    assert migrate(db.address, *write)[0] == 0
    assert "fromisoformat" not in repr(rows(db))
    serde = EncryptedSerializer.from_pycryptodome_aes(ZoneSerializer(), mode=mode)
    assert facets(reloaded(db, serde)) == facets(ZONED)


STORED = JsonPlusSerializer().dumps_typed(MORNING)[1]
WITH_A_FIFTH_ITEM = ormsgpack.packb(
    ["datetime", "datetime", MORNING.isoformat(), "fromisoformat", 5]
)


@pytest.mark.parametrize(
    "data",
    [
        b"\x92\xcd\x00\x01" + STORED,  # the number 1 in three bytes
        b"\x92\xca\x3d\xcc\xcc\xcd" + STORED,  # a 32-bit float
        b"\x82\xa1a\x01\xa1a" + STORED,  # one key twice
        b"\x92" + b"\x91" * 300 + b"\xc0" + STORED,
        ormsgpack.packb(ormsgpack.Ext(3, WITH_A_FIFTH_ITEM)),
    ],
    ids=["long number", "short float", "twice", "too deep", "fifth item"],
)
@sqlite_only
def test_a_row_that_does_not_pack_back_to_its_own_bytes_is_left(db, migrate, data):
    store(db, "placeholder")
    execute(db, f"UPDATE writes SET value = x'{data.hex()}' WHERE channel = 'value'")
    before = rows(db)
    for options in ([], ["--write"]):
        status, text, _ = migrate(db.address, *IN_NEW_YORK, *options)
        assert status != 0
        assert "does not pack back" in text
    assert rows(db) == before


# Each of these pauses a thread with a value somewhere, and returns what goes on with it.


def beside_a_sibling(saver, at):
    builder = StateGraph(State).add_node("write", lambda _: {"value": at}).add_edge(START, "write")
    builder.add_node("ask", lambda _: interrupt("?") and {}).add_edge(START, "ask")
    return paused(builder.compile(saver), {}, "value")


def in_a_send_to_a_subgraph(saver, at):
    builder = StateGraph(State).add_node("sub", chain(ask_then_look).compile())
    builder.add_conditional_edges(START, lambda _: [Send("sub", {"value": at})])
    return paused(builder.compile(saver), {}, "seen")


def in_a_send_to_a_node(saver, at):
    builder = StateGraph(State).add_node("work", lambda item: interrupt("?") and {"seen": item.at})
    builder.add_conditional_edges(START, lambda _: [Send("work", Data(at))])
    return paused(builder.compile(saver), {}, "seen")


def in_a_tasks_result(saver, at):
    @entrypoint(checkpointer=saver)
    def main(_):
        result = task(lambda: at)().result()
        return interrupt("?") and {"seen": result}

    return paused(main, {}, "seen")


def in_a_delta_channel(saver, at, frequency=100):
    delta = DeltaChannel(lambda a, b: reduce(operator.add, b, a), snapshot_frequency=frequency)

    class Log(TypedDict):
        items: Annotated[list, delta]
        seen: Any

    graph = chain(lambda state: interrupt("?") and {"seen": state["items"][0]}, schema=Log)
    return paused(graph.compile(saver), {"items": [at]}, "seen")


def in_a_delta_snapshot(saver, at):
    return in_a_delta_channel(saver, at, frequency=1)


def in_history(saver, at):
    graph = chain(lambda state: {"seen": state["value"], "value": None}).compile(saver)
    graph.invoke({"value": at}, thread())
    earlier = next(
        one.config for one in graph.get_state_history(thread()) if one.next == ("node0",)
    )
    return lambda: graph.invoke(None, earlier)["seen"]


def paused(graph, given, key):
    (pending,) = graph.invoke(given, thread())["__interrupt__"]
    return lambda: graph.invoke(Command(resume={pending.id: "yes"}), thread())[key]


@pytest.mark.parametrize(
    "pause",
    [
        beside_a_sibling,
        in_a_send_to_a_subgraph,
        in_a_send_to_a_node,
        in_a_tasks_result,
        in_a_delta_channel,
        in_a_delta_snapshot,
        in_history,
    ],
)
@pytest.mark.parametrize("allowed", [True, [Data]], ids=["default", "strict"])
def test_a_paused_thread_goes_on_as_if_it_had_always_had_zone_serializer(
    db, migrate, pause, allowed
):
    go_on = pause(db.saver, degraded(REPEATED))
    assert migrate(db.address, *IN_NEW_YORK, *every_field(db), "--write")[0] == 0
    db.saver.serde = ZoneSerializer(allowed_msgpack_modules=allowed)
    assert facets(go_on()) == facets(REPEATED)
