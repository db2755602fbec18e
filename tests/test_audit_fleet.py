"""From a first look at many threads to the end of a migration: --zones, --field and --live."""

import os
import re
from datetime import UTC, datetime, timedelta

import pytest
from audit_helpers import MORNING, execute, sqlite_only, store
from helpers import MORNING as ZONED
from helpers import thread
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send

from fixed.audit import zone_table
from fixed.containment import pack
from matrix.probes.support.paths import State, ask_then_look, chain, look

WINTER = datetime(2026, 1, 5, 9, tzinfo=UTC)
CLEAN = "thread_id,zone\n007,America/New_York\nzoë,Europe/London\n"


@pytest.fixture
def with_zones(db, audit, tmp_path):
    def run(table, *options):
        path = tmp_path / "zones.csv"
        path.write_bytes(table if isinstance(table, bytes) else table.encode())
        return audit(db.address, "--zones", path, *options)

    return run


@sqlite_only
@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r").replace("ë", "e\u0308").rstrip(),
        "Users, by zone\n\n,,\n" + CLEAN.replace("thread_id,zone", '"Thread ID", "ZONE"') + ",\n\n",
        'name|zone|thread_id\n"a|\nb"|america/new_york| 007\n|Europe/London|zoë\nc||7\n',
        "thread_id,zone,name\n007,America/New_York,Ren\xe9\n".encode("cp1252") + CLEAN.encode(),
    ],
    ids=["clean", "Excel", "UTF-16", "old Mac", "a title", "more columns", "two exports"],
)
def test_a_table_reads_alike_however_it_was_saved(db, with_zones, table):
    for name, value in (("007", MORNING), ("7", MORNING), ("zoë", WINTER)):
        store(db, value, name)
    status, suspects, summary = with_zones(table, "--json")
    zones = {one["thread_id"]: one.get("zone") for one in suspects}
    assert (status, zones) == (1, {"007": "America/New_York", "7": None, "zoë": "Europe/London"})
    assert "audited without a zone: 1 thread." in summary


@sqlite_only
@pytest.mark.parametrize(
    ("table", "says"),
    [
        (f"Title\n{CLEAN}\n007,America/Lima\n", "line 6 gives thread '007' .* line 3 gives"),
        (f"{CLEAN}b,PST\n", "line 4: zone: 'PST' .* abbreviation"),
        (f"{CLEAN}b;Asia/Tokyo\n", "line 4: too few cells"),
        (f"{CLEAN},Asia/Tokyo\n", "line 4: a zone without"),
        (f'{CLEAN}"b,Asia/Tokyo\nc,Asia/Tokyo\n', "line 5: unexpected end"),
        (CLEAN.encode("cp1252"), "line 3: .* not UTF-8"),
        ("thread_id,zone,Zone\n", "line 1 has .* twice"),
        ("thread_id,zone\n", "no row"),
        ("007,America/New_York\n", "none of its first 100 lines is a header"),
        ("", "none of its first"),
        ("x" * 3_000_000, "a line of more than"),
    ],
    ids=lambda case: "" if len(case) > 50 or "\n" in str(case) else None,
)
def test_a_table_that_is_wrong_or_ambiguous_is_refused_by_its_line(with_zones, table, says):
    status, text, error = with_zones(table)
    assert (status, text, error.count("\n")) == (2, "", 1)
    assert re.search(says, error)


@sqlite_only
def test_a_table_past_the_limit_is_refused_unread(db, audit, tmp_path):
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", zone_table.MOST_BYTES + 1)
    assert "limit of 1 GB" in audit(db.address, "--zones", tmp_path / "huge")[2]


@sqlite_only
def test_a_key_that_never_changes_its_clocks_gets_one_plain_warning(db, with_zones):
    store(db, MORNING, "a")
    assert with_zones("thread_id,zone\na,EST\nb,est\n")[2].count("warning: zone: 'EST'") == 1


def test_threads_are_sorted_by_urgency(db, with_zones):
    threads = {
        "a": ("Europe/London", WINTER),
        "b": ("America/New_York", [MORNING + timedelta(days=300), MORNING]),
        "c": ("America/New_York", [MORNING, MORNING + timedelta(days=1)]),
        "d": ("America/Lima", MORNING),
        "e": ("America/Lima", pack(ZONED)),
    }
    for name, (_, value) in threads.items():
        store(db, value, name)
    table = "thread_id,zone\n" + "".join(f"{name},{zone}\n" for name, (zone, _) in threads.items())
    status, text, _ = with_zones(table)
    assert status == 1
    assert (
        "Drifted already: 1 thread\n    thread c\n"
        "Will go wrong: 2 threads, soonest first\n"
        "    2026-03-08  thread b\n    2026-03-29  thread a\n"
        "Safe for now: 1 thread\n    thread d\n"
    ) in text


def test_fields_are_grouped_and_chosen_by_their_whole_path(db, audit):
    item = {"quiet": {"end": MORNING}, "quieter": MORNING, "due": pack(ZONED), "note": None}
    store(db, [item, item])
    assert re.search(r"(?m)^value\[\*\]\.quiet\.end +2 +1$", audit(db.address)[1])

    def paths(*patterns):
        options = [word for pattern in patterns for word in ("--field", pattern)]
        status, suspects, _ = audit(db.address, "--json", *options)
        return status, {one["path"].partition(".")[2] for one in suspects}

    assert paths("value[*].quiet") == (1, {"quiet.end"})
    assert (
        paths("value[*].quiet.end", "value[*].quieter")
        == paths("value")
        == (1, {"quiet.end", "quieter"})
    )
    assert paths("value[*].due") == paths("value[*].note") == (0, set())
    assert "Left out by --field: 4 suspects" in audit(db.address, "--field", "value[*].due")[1]
    for typo in ("value[*].dew", "value.due", "val", ""):  # never an all-clear
        assert paths(typo)[0] == paths("value[*].due", typo)[0] == 2


@sqlite_only
def test_an_unreadable_value_counts_wherever_it_could_hide_the_field(db, audit):
    for name in "ab":
        store(db, {"due": pack(ZONED)}, name)
    execute(db, "UPDATE checkpoints SET checkpoint = x'c1' WHERE thread_id = 'a'")
    assert audit(db.address, "--field", "value.due")[0] == 2


def test_a_field_in_a_pending_send_is_not_called_clean(db, audit):
    builder = StateGraph(State).add_node(ask_then_look)
    builder.add_conditional_edges(START, lambda _: [Send("ask_then_look", {"value": MORNING})])
    builder.compile(db.saver).invoke({"value": pack(ZONED), "seen": None}, thread())
    assert audit(db.address, "--live", "--field", "value")[0] == 1
    assert audit(db.address, "--live", "--field", "seen")[0] == 0


def holds_a_suspect(*more_nodes, **options):
    """A subgraph whose own state gets a suspect, which its parent's state never sees."""
    return chain(lambda _: {"value": MORNING}, *more_nodes).compile(**options)


def calls(subgraph):
    def call(_):
        subgraph.invoke({})
        return {"seen": "called"}

    return call


def namespaces(audit, db, *options):
    suspects = audit(db.address, "--json", *options)[1]
    return {re.sub(r":[^|]+", "", one["checkpoint_ns"]) for one in suspects}


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_live_leaves_out_finished_calls_but_no_paused_or_stateful_subgraph(db, audit, durability):
    nodes = {
        "finished": holds_a_suspect(look),
        "paused": holds_a_suspect(ask_then_look),
        "stateful": holds_a_suspect(checkpointer=True),
        "outer": chain(calls(holds_a_suspect()), calls(holds_a_suspect(ask_then_look))).compile(),
    }
    builder = StateGraph(State)
    for name, subgraph in nodes.items():
        builder.add_node(name, lambda _, run=subgraph.invoke: run({}) and {}).add_edge(START, name)
    graph = builder.compile(db.saver)
    pending = graph.invoke({}, thread(), durability=durability)["__interrupt__"]
    finished = {"finished", "outer|node0"} if durability == "sync" else set()  # "exit" stores none
    everything = finished | {"paused", "stateful", "outer|node1"}
    assert namespaces(audit, db) == everything
    assert namespaces(audit, db, "--live") == {"paused", "stateful", "outer|node1"}
    answers = Command(resume={one.id: "yes" for one in pending})
    graph.invoke(answers, thread(), durability=durability)
    assert namespaces(audit, db) == everything
    assert namespaces(audit, db, "--live") == {"stateful"}
    assert "Left out by --live: " in audit(db.address, "--live")[1]


def test_live_keeps_a_call_that_failed_or_that_a_paused_node_will_read_again(db, audit):
    def call_then_ask(_):
        holds_a_suspect().invoke({})
        return ask_then_look({"value": None})

    chain(call_then_ask).compile(db.saver).invoke({}, thread("paused"))
    with pytest.raises(ZeroDivisionError):
        chain(calls(holds_a_suspect(lambda _: 1 / 0))).compile(db.saver).invoke(
            {}, thread("failed")
        )
    threads = {one["thread_id"] for one in audit(db.address, "--json", "--live")[1]}
    assert threads == {"paused", "failed"}


def test_live_keeps_a_call_that_is_paused_inside_a_subgraph_with_its_own_state(db, audit):
    stateful = chain(calls(holds_a_suspect()), calls(holds_a_suspect(ask_then_look)))
    graph = chain(stateful.compile(checkpointer=True)).compile(db.saver)
    graph.invoke({}, thread())
    assert "node0|node1" in namespaces(audit, db, "--live")
    graph.invoke(Command(resume="yes"), thread())
    assert (namespaces(audit, db, "--live"), len(namespaces(audit, db))) == (set(), 2)
