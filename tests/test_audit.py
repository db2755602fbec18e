"""What the audit finds, in databases that real graphs wrote."""

import json
import operator
import sqlite3
import sys
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from functools import reduce
from typing import Annotated, Any, TypedDict
from zoneinfo import ZoneInfo

import ormsgpack
import pandas
import pendulum
import pytest
from audit_helpers import (
    MORNING,
    REPEATED,
    as_role,
    execute,
    postgres_only,
    run_on_old_release,
    sqlite_only,
    store,
)
from helpers import MORNING as ZONED
from helpers import NEW_YORK, ROOT, degraded, facets, python, table_in, thread
from langchain_core.messages import HumanMessage
from langgraph.channels import EphemeralValue
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Overwrite, Send, interrupt
from pydantic import BaseModel

from fixed.containment import pack, recover
from fixed.serializer import ZoneSerializer
from matrix.probes.support.paths import State, ask_then_look, chain


def by_path(suspects):
    return {one["path"]: one["value"] for one in suspects}


@dataclass
class Data:
    at: Any


class Model(BaseModel):
    at: Any


def test_it_agrees_with_get_state_inside_every_kind_of_value(db, audit):
    at = [MORNING + timedelta(minutes=n) for n in range(7)]
    value = {
        "list": [1, at[0]],
        "data": Data(at[1]),
        "model": Model(at={"two words": at[2]}),
        "message": HumanMessage("private", additional_kwargs={"at": at[3]}),
        "set": {at[4]},
        "pendulum": pendulum.instance(at[5]),
        "pandas": pandas.Timestamp(at[6]),
        "innocent": [
            MORNING.astimezone(UTC),
            datetime(2026, 1, 1),
            MORNING.isoformat(),
            pandas.NaT,
        ],
        "packed": [pack(ZONED), {"instant": MORNING, "zone": NEW_YORK.key, "fold": 0}],
    }
    state = store(db, value).get_state(thread())
    got = state.values["value"]
    status, suspects, _ = audit(db.address, "--json")
    assert by_path(suspects) == {
        "value.list[1]": got["list"][1].isoformat(),
        "value.data.at": got["data"].at.isoformat(),
        'value.model.at["two words"]': got["model"].at["two words"].isoformat(),
        "value.message.additional_kwargs.at": got["message"].additional_kwargs["at"].isoformat(),
        "value.set[0]": got["set"].pop().isoformat(),
        "value.pendulum": got["pendulum"],
        "value.pandas": got["pandas"],
    }
    for key, expected in state.config["configurable"].items():
        assert {one[key] for one in suspects} == {expected}
    status, text, _ = audit(db.address)
    assert status == 1
    assert "not proof" in text
    assert "docs/migration.md" in text
    assert "private" not in text
    assert "America" not in text


def test_only_history_shows_a_value_that_was_replaced(db, audit):
    store(db, MORNING)
    graph = store(db, pack(ZONED))
    assert audit(db.address)[:2] == (0, audit(db.address, "--thread", "1")[1])
    holding = {
        state.config["configurable"]["checkpoint_id"]
        for state in graph.get_state_history(thread())
        if isinstance(state.values.get("value"), datetime)
    }
    suspects = audit(db.address, "--history", "--json")[1]
    found = {s["checkpoint_id"] for s in suspects if (s["source"], s["path"]) == ("state", "value")}
    assert found == holding != set()


def test_thread_chooses_one_and_an_unknown_one_is_an_error(db, audit):
    store(db, MORNING, "it's; --")
    store(db, "fine", "other")
    assert audit(db.address, "--thread", "it's; --")[0] == 1
    assert audit(db.address, "--thread", "other")[0] == 0
    assert audit(db.address, "--thread", "x") == (2, "", "error: this database has no thread 'x'\n")


def test_a_paused_thread_is_searched_and_still_resumes(db, audit):
    builder = StateGraph(State).add_node("sub", chain(ask_then_look).compile())
    builder.add_node("ask", lambda _: interrupt({"when": REPEATED}) and {})
    builder.add_conditional_edges(START, lambda _: [Send("sub", {"value": MORNING}), "ask"])
    graph = builder.compile(db.saver)
    pending = graph.invoke({}, thread())["__interrupt__"]
    suspects = audit(db.address, "--json")[1]
    assert {(s["checkpoint_ns"].partition(":")[0], s["path"], s["value"]) for s in suspects} == {
        ("", "__pregel_tasks[0].arg.value", MORNING.isoformat()),
        ("", "__interrupt__[0].value.when", REPEATED.isoformat()),
        ("sub", "value", MORNING.isoformat()),
    }
    resumed = graph.invoke(Command(resume={one.id: "yes" for one in pending}), thread())
    assert facets(recover(resumed["seen"], NEW_YORK)) == facets(ZONED)


@pytest.mark.parametrize("durability", ["sync", "exit"])
@pytest.mark.parametrize("frequency", [3, 100])
@pytest.mark.parametrize("named", [True, False])
def test_a_delta_channel_agrees_with_get_state_at_every_step(
    db, audit, frequency, durability, named
):
    def extend(items, writes):
        return reduce(operator.add, writes, items)

    class Log(TypedDict):
        items: Annotated[list, DeltaChannel(extend, snapshot_frequency=frequency)]

    def agree():
        if not named:
            execute(db, "UPDATE checkpoints SET metadata = '{\"step\": 1}'")
        held = sorted(value.isoformat() for value in graph.get_state(thread()).values["items"])
        assert sorted(one["value"] for one in audit(db.address, "--json")[1]) == held != []

    graph, checkpoints = chain(lambda _: {}, schema=Log).compile(db.saver), []
    for step in range(8):
        items = [MORNING + timedelta(minutes=step)]
        overwrites = {
            2: {"__overwrite__": items},
            4: Overwrite(items),
            6: {"type": "__overwrite__", "value": items},
        }
        update = {"items": overwrites.get(step, items)}
        graph.invoke(update, thread(), durability=durability)
        checkpoints.append(graph.get_state(thread()).config)
        agree()
    graph.update_state(checkpoints[1], {"items": [REPEATED]})
    agree()
    graph.update_state(thread(), {"items": Overwrite([MORNING])})
    for _ in range(4):  # past a snapshot, with no write since
        graph.invoke({}, thread(), durability=durability)
        agree()


@sqlite_only
@pytest.mark.parametrize(
    ("write", "status"),
    [
        (Overwrite([]), 0),
        ({"__overwrite__": []}, 0),
        ({"type": "__overwrite__", "value": []}, 0),
        ({"type": "__overwrite__"}, 1),
        ({"value": 1}, 1),
        ({"__overwrite__": 1, "more": 2}, 1),
        (Data(1), 1),
    ],
)
def test_only_an_overwrite_hides_an_earlier_write(db, audit, write, status):
    """Today's graphs follow an overwrite with a snapshot, so the test stores this one itself."""

    class Log(TypedDict):
        items: Annotated[list, DeltaChannel(lambda items, writes: [*items, *writes])]

    graph = chain(lambda _: {}, schema=Log).compile(db.saver)
    for item in (MORNING, "later"):
        graph.invoke({"items": item}, thread())
    later, stored = (db.saver.serde.dumps_typed(one)[1].hex() for one in ("later", write))
    execute(db, f"UPDATE writes SET value = x'{stored}' WHERE value = x'{later}'")
    assert (MORNING in graph.get_state(thread()).values["items"]) == (status == 1)
    assert audit(db.address)[0] == status


def test_an_ephemeral_value_that_is_gone_is_no_suspect(db, audit):
    class Passing(TypedDict):
        note: Annotated[Any, EphemeralValue]

    graph = chain(lambda _: {"note": MORNING}, lambda _: {}, lambda _: {}, schema=Passing)
    graph.compile(db.saver).invoke({}, thread())
    assert audit(db.address)[0] == 0
    assert audit(db.address, "--history")[0] == 1


@sqlite_only
def test_both_summaries_name_what_they_do_not_see(db, audit, migrate):
    store(db, [MORNING.timetz(), {MORNING: "a key"}])
    for run in (audit, migrate):
        status, text, _ = run(db.address, "--zone", NEW_YORK.key)
        (line,) = (one for one in text.splitlines() if one.startswith("Not judged"))
        assert status == 0
        assert "dict keys" in line and ".timetz()" in line


OLD_GRAPH = """
import os, sys
from datetime import datetime
from typing import Any, TypedDict
from zoneinfo import ZoneInfo
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.constants import Send
from langgraph.graph import END, START, StateGraph

class State(TypedDict):
    value: Any

at = datetime(2026, 3, 7, 9, tzinfo=ZoneInfo("America/New_York"))
builder = StateGraph(State)
for name in ("first", "second"):
    builder.add_node(name, lambda state: state)
builder.add_edge(START, "first")
builder.add_conditional_edges("first", lambda _: [Send("second", {"value": at.replace(hour=10)})])
builder.add_edge("second", END)
kind = PostgresSaver if "://" in os.environ["DB"] else SqliteSaver
with kind.from_conn_string(os.environ["DB"]) as saver:
    saver.setup()
    graph = builder.compile(saver, interrupt_before=["second"])
    graph.invoke({"value": at}, {"configurable": {"thread_id": "1"}})
    print(graph.get_state({"configurable": {"thread_id": "1"}}).values["value"].isoformat())
"""


@pytest.mark.parametrize("kind", ["SQLite", "PostgreSQL"])
@pytest.mark.parametrize(("version", "saver"), [("1.0.1", "1.0.2"), ("2.0.0", "2.0.0")])
def test_it_reads_what_old_releases_wrote(kind, version, saver, request, tmp_path, audit, migrate):
    address = tmp_path / "old.sqlite"
    if kind == "PostgreSQL":
        address = request.getfixturevalue("schema")
    written = run_on_old_release(OLD_GRAPH, address, version, saver)
    status, suspects, notes = audit(address, "--json")
    assert status == 1
    assert by_path(suspects)["value"] == written
    assert {one["value"] for one in suspects} == {written, "2026-03-07T10:00:00-05:00"}
    assert {one["reads_as_none"] for one in suspects} == {version == "1.0.1"}
    assert ("old `json` wire type" in notes) == (version == "1.0.1")
    if kind == "SQLite":
        with SqliteSaver.from_conn_string(str(address)) as today:
            value = today.get_tuple(thread()).checkpoint["channel_values"]["value"]
        assert (value is None) == (version == "1.0.1")
    fields = ["--field", "value", "--field", "second:value"]
    status = migrate(address, "--zone", NEW_YORK.key, *fields, "--write")[0]
    assert status == audit(address, "--history")[0] == (1 if version == "1.0.1" else 0)


LONDON = ZoneInfo("Europe/London")
NANOSECOND_LATER = pandas.Timestamp(MORNING) + pandas.Timedelta(1)  # which recover refuses


@sqlite_only
@pytest.mark.parametrize(
    ("value", "zone", "expected"),
    [
        (MORNING, " america/new_york", {"fits": True, "goes_wrong_on": "2026-03-08"}),
        (REPEATED, NEW_YORK.key, {"fold": 1, "goes_wrong_on": "2027-03-15"}),
        (MORNING, "America/Lima", {"recovered": MORNING.isoformat(), "goes_wrong_on": None}),
        (
            MORNING + timedelta(days=1),
            NEW_YORK.key,
            {"fits": False, "keep_wall": "2026-03-08T09:00:00-04:00"},
        ),
        (datetime(2026, 1, 5, 9, tzinfo=UTC), LONDON.key, {"goes_wrong_on": "2026-03-29"}),
        (datetime(2026, 7, 5, 9, tzinfo=UTC), LONDON.key, {"fits": False}),
        (degraded(datetime.max.replace(tzinfo=NEW_YORK)), NEW_YORK.key, {"goes_wrong_on": None}),
        (NANOSECOND_LATER, NEW_YORK.key, {"recovered": None, "fits": True}),
        (NANOSECOND_LATER, "Asia/Tokyo", {"recovered": None, "fits": False}),
        (pandas.Timestamp(REPEATED) + pandas.Timedelta(1), NEW_YORK.key, {"fits": True}),
    ],
)
def test_zone_shows_how_a_suspect_stands_to_it(db, audit, value, zone, expected):
    store(db, value)
    (suspect,) = audit(db.address, "--json", "--zone", zone)[1]
    assert suspect.items() >= expected.items()
    assert "recover " in audit(db.address, "--zone", zone)[1].partition("not proof")[0]


@sqlite_only
@pytest.mark.parametrize("zone", ["UTC", "Africa/Abidjan", "America/New_York"])
def test_utc_is_no_suspect_where_the_zone_is_always_or_never_at_zero(db, audit, zone):
    store(db, MORNING.astimezone(UTC))
    assert audit(db.address, "--zone", zone)[0] == 0


def test_encrypted_values_are_read_with_the_key_and_counted_without(db, audit, monkeypatch):
    db.saver.serde = EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16)
    store(db, MORNING)
    for key, status in (("", 2), ("short", 2), ("w" * 16, 2), ("k" * 16, 1)):
        monkeypatch.setenv("LANGGRAPH_AES_KEY", key)
        result = audit(db.address)
        assert result[0] == status
        assert ("LANGGRAPH_AES_KEY" in result[1]) == (status == 2)
    assert {one["reads_as_none"] for one in audit(db.address, "--json")[1]} == {False}


@sqlite_only
@pytest.mark.parametrize("length", [24, 32])
def test_a_longer_key_works_too_and_a_missing_library_is_named(db, audit, monkeypatch, length):
    db.saver.serde = EncryptedSerializer.from_pycryptodome_aes(key=b"k" * length)
    store(db, MORNING)
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * length)
    assert audit(db.address)[0] == 1
    monkeypatch.setitem(sys.modules, "Crypto.Cipher", None)
    status, text, _ = audit(db.address)
    assert status == 2
    assert "pycryptodome is not installed" in text


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the audit unpickled",)


def test_a_pickle_is_named_and_the_rest_is_audited(db, audit):
    db.saver.serde = JsonPlusSerializer(pickle_fallback=True)
    store(db, Trap(), "pickled")
    assert audit(db.address)[1].startswith("INCOMPLETE")
    store(db, MORNING, "sound")
    status, suspects, notes = audit(db.address, "--json")
    assert (status, [one["thread_id"] for one in suspects]) == (2, ["sound"])
    assert "never unpickles): thread pickled" in notes


def blob(value):
    return ormsgpack.packb({"channel_values": {"value": value}})


def ext(code, *items):
    return ormsgpack.Ext(code, ormsgpack.packb(items))


def overwrite_checkpoint(db, kind, data):
    store(db, "placeholder", "odd")
    with closing(sqlite3.connect(db.address)) as connection, connection:
        connection.execute("UPDATE checkpoints SET type = ?, checkpoint = ?", (kind, data))


@sqlite_only
@pytest.mark.parametrize(
    ("kind", "data", "says"),
    [
        ("msgpack", b"\xc1", "corrupt"),
        ("msgpack", None, "corrupt"),
        ("msgpack", blob("text")[:-2], "corrupt"),
        ("msgpack", blob(ormsgpack.Ext(3, b"\x93")), "corrupt"),
        ("msgpack", blob(ext(3, "datetime", "datetime", 5, "fromisoformat")), "corrupt"),
        ("msgpack", blob(ext(2, "module", "Class")), "corrupt"),
        ("msgpack", blob(ormsgpack.Ext(2, ormsgpack.packb("text"))), "corrupt"),
        ("msgpack", ormsgpack.packb([]), "corrupt"),
        ("msgpack", ormsgpack.packb({"channel_values": {}, "channel_versions": 1}), "unexpected"),
        ("msgpack", blob(ext(42)), "unknown msgpack extension 42"),
        ("msgpack+rot13", b"", "unknown wire type 'msgpack+rot13'"),
        ("msgpack", blob(None)[:-1] + b"\x91" * 210 + b"\xc0", "deeper than 200"),
        ("msgpack", blob(None)[:-1] + b"\x91" * 100_000 + b"\xc0", "deeper than 200"),
        (
            "msgpack",
            blob(reduce(lambda v, _: ext(2, "m", "C", {"a": v}), range(2000), 0)),
            "deeper",
        ),
        ("json", b"[" * 100_000, "deeper than 200"),
        ("json", b"\xff", "corrupt"),
        ("avro", b"", "unknown wire type 'avro'"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_an_unreadable_value_is_named_and_hides_no_other(db, audit, kind, data, says):
    overwrite_checkpoint(db, kind, data)
    store(db, MORNING, "sound")
    status, text, _ = audit(db.address)
    assert status == 2
    assert text.startswith("INCOMPLETE: 1 suspect")
    assert says in text
    assert "thread odd" in text


AT = ext(3, "datetime", "datetime", MORNING.isoformat(), "fromisoformat")


@sqlite_only
@pytest.mark.parametrize(
    ("value", "path"),
    [
        (ext(0, "builtins", "set", [AT]), "value[0]"),
        (ext(1, "application", "Pair", ["a", AT]), "value[1]"),
        (ext(0, "application", "Send", ["a", AT]), "value[1]"),
        (ext(1, "langgraph.types", "Send", ["a", AT, None, "a later addition"]), "value.arg"),
        (ext(3, "application", "Plan", [AT], "from_list"), "value[0]"),
        (ext(5, "application", "Plan", {"at": AT}, "fromisoformat"), "value.at"),
        ({"lc": 1, "args": [AT]}, "value.args[0]"),
        ({"type": "constructor", "args": [AT]}, "value.args[0]"),
        ([ormsgpack.Ext(6, b"the bytes of a numpy array"), AT], "value[1]"),
        ({(1, 2): AT}, "value[…]"),
        ({"Zoë's": AT}, 'value["Zoë\'s"]'),
    ],
)
def test_a_suspect_is_found_and_named_inside_any_object(db, audit, value, path):
    content = {"channel_values": {"value": value}}
    overwrite_checkpoint(db, "msgpack", ormsgpack.packb(content, option=ormsgpack.OPT_NON_STR_KEYS))
    status, suspects, _ = audit(db.address, "--json")
    assert (status, by_path(suspects)) == (1, {path: MORNING.isoformat()})


@sqlite_only
def test_an_empty_or_unreadable_write_hides_no_later_one(db, audit):
    config = store(db, "fine").get_state(thread()).config
    db.saver.put_writes(config, [("empty", None), ("odd", 1), ("due", MORNING)], "task")
    execute(db, "UPDATE writes SET value = x'c1' WHERE channel = 'odd'")
    status, suspects, _ = audit(db.address, "--json")
    assert (status, by_path(suspects)) == (2, {"due": MORNING.isoformat()})


@sqlite_only
def test_damaged_metadata_is_named_and_a_cycle_of_parents_ends(db, audit):
    store(db, "fine")
    names_a_delta_channel = json.dumps({"counters_since_delta_snapshot": {"log": [1, 1]}})
    execute(
        db,
        f"UPDATE checkpoints SET metadata = '{names_a_delta_channel}', "
        "parent_checkpoint_id = (SELECT min(checkpoint_id) FROM checkpoints)",
    )
    assert audit(db.address)[0] == 0
    execute(db, "UPDATE checkpoints SET metadata = '{'")
    status, text, _ = audit(db.address)
    assert status == 2
    assert "metadata" in text


def envelope(*names, **parts):
    return {"lc": 2, "type": "constructor", "id": names, **parts}


@sqlite_only
def test_the_json_wire_type_is_searched_and_never_migrated(db, audit, migrate):
    at = envelope("datetime", "datetime", method="fromisoformat", args=[MORNING.isoformat()])
    value = {
        "set": envelope("builtins", "set", args=[[at]]),
        "pair": envelope("application", "Pair", args=["a", at]),
        "model": envelope("application", "Plan", kwargs={"at": at}, more=at),
        "no text": envelope("application", "Day", method="fromisoformat", args=[]),
        "utc": envelope("datetime", "datetime", method="fromisoformat", args=["2026-03-07T14:00Z"]),
        "packed": {"instant": at, "zone": NEW_YORK.key, "fold": 0},
    }
    overwrite_checkpoint(db, "json", json.dumps({"channel_values": {"value": value}}).encode())
    status, suspects, summary = audit(db.address, "--json")
    assert status == 1
    assert {(one["path"], one["type"], one["reads_as_none"]) for one in suspects} == {
        (f"value.{path}", "datetime.datetime", True)
        for path in ("set[0]", "pair[1]", "model.at", "model.more")
    }
    assert "wire type: 6 datetimes" in summary
    status, text, _ = migrate(db.address, "--zone", NEW_YORK.key, "--field", "value", "--write")
    assert status == 1
    assert "Left: it is in the old json wire type" in text


@sqlite_only
@pytest.mark.parametrize(("levels", "status"), [(200, 1), (201, 2)])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: ext(2, "m", "C", {"a": inner}),
        lambda inner: [inner],
        lambda inner: {"a": inner},
        lambda inner: envelope("m", "C", args=[inner]),
    ],
    ids=["objects", "lists", "dicts", "objects of the json wire type"],
)
def test_a_suspect_is_found_down_to_the_stated_depth(db, audit, wrap, levels, status):
    inner_half = reduce(lambda inner, _: ext(2, "m", "C", {"a": inner}), range(100), AT)
    nested = reduce(lambda inner, _: wrap(inner), range(levels - 100), inner_half)
    overwrite_checkpoint(db, "msgpack", blob(nested))
    assert audit(db.address)[0] == status


@sqlite_only
def test_a_class_that_a_value_names_is_not_imported(db, tmp_path):
    (tmp_path / "application.py").write_text("raise SystemExit('imported')")
    at = ext(3, "application", "Moment", MORNING.isoformat(), "fromisoformat")
    overwrite_checkpoint(db, "msgpack", blob(ext(2, "application", "Plan", {"at": at})))
    done = python("-m", "fixed.audit", db.address, cwd=tmp_path, PYTHONPATH=ROOT)
    assert table_in(done.stdout)["value.at"]["example"].startswith("2026-03-07")


@sqlite_only
@pytest.mark.parametrize(
    ("text", "trailing", "status"),
    [
        (MORNING.isoformat(), [NEW_YORK.key, 0], 0),
        (MORNING.isoformat(), [NEW_YORK.key, 0, "a later addition"], 0),
        (REPEATED.isoformat(), [NEW_YORK.key, 1], 0),
        ("2026-11-01T01:30:00", [None, 1], 0),
        (REPEATED.isoformat(), [NEW_YORK.key, 0], 1),
        (MORNING.isoformat(), [NEW_YORK.key, 2], 1),
        (MORNING.isoformat(), [NEW_YORK.key, "0"], 1),
        ("2026-01-05T09:00:00+00:00", ["Europe/London", 2], 1),
        (MORNING.isoformat(), [NEW_YORK.key], 1),
        (MORNING.isoformat(), [None, 0], 1),
        (MORNING.isoformat(), ["Asia/Tokyo", 0], 1),
        (MORNING.isoformat(), ["America", 0], 1),
        (MORNING.isoformat(), ["/a/path" * 50, 0], 1),
        ("2026-01-05T09:00:00+00:00", ["local", 0], 1),
    ],
)
def test_a_stored_zone_counts_only_if_it_comes_back(db, audit, text, trailing, status):
    at = ext(3, "datetime", "datetime", text, "fromisoformat", *trailing)
    overwrite_checkpoint(db, "msgpack", blob(at))
    assert audit(db.address)[0] == status
    read = ZoneSerializer().loads_typed(("msgpack", ormsgpack.packb(at)))
    assert isinstance(read.tzinfo, timezone) == (status == 1)


@sqlite_only
@pytest.mark.parametrize(
    "fields",
    [
        {"instant": MORNING, "zone": "local", "fold": 0},
        {"instant": MORNING, "zone": None, "fold": 0},
        {"instant": MORNING, "zone": NEW_YORK.key},
        {"other": MORNING, "zone": NEW_YORK.key, "fold": 0},
    ],
)
def test_a_dict_that_only_resembles_xbstacks_workaround_hides_nothing(db, audit, fields):
    store(db, fields)
    assert audit(db.address)[0] == 1


def test_control_characters_stay_inert(db, audit):
    hostile = "\x1b[2J\x9b\u202e\r"
    store(db, {hostile: MORNING}, hostile)
    assert audit(db.address)[1].replace("\n", "").isprintable()
    assert audit(db.address, "--json")[1][0]["thread_id"] == hostile


@postgres_only
@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg"])
def test_a_role_with_only_select_is_enough(db, audit, scheme):
    store(db, MORNING)
    assert "permission denied" in audit(as_role(db, privileges=None))[2]
    address = as_role(db).replace("postgresql", scheme)
    assert audit(f"{address}%20-cdefault_transaction_read_only%3Don", "--history")[0] == 1


def test_a_server_without_checkpoint_tables_gets_one_line(server, audit):
    assert audit(server) == (2, "", "error: this database has no LangGraph checkpoint tables\n")
