"""From a first look at many threads to the end of a migration: --zones, --field and --live."""

import os
import re
from datetime import UTC, date, datetime, timedelta
from functools import reduce
from types import SimpleNamespace
from typing import Annotated, Any, TypedDict

import pytest
from audit_helpers import MORNING, execute, postgres_only, sqlite_only, store, store_channels
from helpers import MORNING as ZONED
from helpers import table_in, thread
from langgraph.channels.delta import DeltaChannel
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Overwrite, Send
from pydantic import BaseModel

from fixed._shared.zones import zone_table
from fixed.audit import triage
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
        " thread_id |  zone\n-----------+------\n 007 | America/New_York\n 7 | \n"
        " zoë | Europe/London\n(3 rows)\n",
        "+---+---+\n| thread_id | zone |\n|:--|---|\n| 007 | America/New_York |\n| 7 | NULL |\n"
        "| zoë | Europe/London |\n+---+---+\n",
        f"{CLEAN}7,\\N\n",
        *(
            CLEAN.replace(",zone", f",{name}")
            for name in ("timezone", "time_zone", "timeZone", "tz")
        ),
        CLEAN.replace(",zone", ",Time Zone") * 2,
        "tz,thread_id,zone,timezone\nUTC,007,America/New_York,UTC\nUTC,zoë,Europe/London,UTC\n",
        "```markdown\n| thread_id | tz |\n|---|---|\n| 007 | America/New_York |\n"
        "| zoë | Europe/London |\n```\n",
        f"~~~\n{CLEAN}~~~",
    ],
    ids=[
        "clean",
        "Excel",
        "UTF-16",
        "old Mac",
        "a title",
        "more columns",
        "exports",
        "psql",
        "box",
        "COPY",
        *("timezone", "time_zone", "timeZone", "tz", "two exports", "zone wins", "fence", "tildes"),
    ],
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
        ("thread_id,tz,timeZone\n", "line 1 has the columns 'tz' and 'timeZone'"),
        (
            f"{CLEAN}a,Eastern Standard Time\nb,Pacific Time (US & Canada)\n"
            "c,Eastern Standard Time",
            r"line 4: .*'Eastern Standard Time'.* \(2 rows\); line 5: .*'Pacific .* \(1 row\)\.$",
        ),
        (CLEAN + "".join(f"{n},Mars/{n}\n" for n in range(99)), "'Mars/19' [^;]* only to line 24,"),
        (f"{CLEAN}b,GMT-5\n", "line 4: zone: 'GMT-5' is an offset"),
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


def test_threads_are_sorted_by_urgency_with_dates_to_come_first(db, with_zones, monkeypatch):
    monkeypatch.setattr(triage, "date", SimpleNamespace(today=lambda: date(2026, 3, 8)))
    july, long_ago = WINTER.replace(month=7), MORNING.replace(year=2020)
    threads = {
        "a": ("Europe/London", [WINTER, july]),
        "b": ("America/New_York", [MORNING + timedelta(days=300), MORNING, long_ago]),
        "c": ("America/New_York", [MORNING + timedelta(days=1), MORNING]),
        "d": ("America/Lima", MORNING),
        "e": ("America/Lima", pack(ZONED)),
        "f": ("America/New_York", long_ago),
        "g": ("Europe/London", july),
    }
    for name, (_, value) in threads.items():
        store(db, value, name)
    table = "thread_id,zone\n" + "".join(f"{name},{zone}\n" for name, (zone, _) in threads.items())
    status, text, _ = with_zones(table)
    assert status == 1
    assert (
        "May have drifted: 1 thread\n    thread c\n"
        "Will go wrong: 3 threads, soonest first\n"
        "    2026-03-08  thread b\n    2026-03-29  thread a\n    2020-03-08  thread f\n"
        "Safe for now: 1 thread\n    thread d\n"
        "In UTC, either on purpose or drifted: 1 thread\n    thread g\n"
    ) in text
    assert "May have drifted: 3 threads" in with_zones(table, "--field", "value")[1]


@sqlite_only
def test_a_thread_with_an_unreadable_value_is_never_called_safe(db, audit):
    for name in "ab":
        store(db, MORNING, name)
    columns = "thread_id, '', max(checkpoint_id), 'task', 0, 'value', 'msgpack', x'c1'"
    execute(
        db,
        "INSERT INTO writes (thread_id, checkpoint_ns, checkpoint_id, task_id, idx, channel, type, "
        f"value) SELECT {columns} FROM checkpoints WHERE thread_id = 'a'",
    )
    assert (
        "Safe for now: 1 thread\n    thread b\n" in audit(db.address, "--zone", "America/Lima")[1]
    )


def test_a_table_that_matches_no_thread_is_no_all_clear(db, with_zones):
    for name in ("41", "42"):
        store(db, WINTER, name)
    status, _, error = with_zones("thread_id,zone\n41.0,Europe/London\n")
    assert status == 2
    assert "'41.0'" in error
    assert re.search("'4[12]'", error)
    options = ("--thread", "42", "--except", "value")
    assert with_zones("thread_id,zone\n41,Asia/Tokyo\n", *options)[0] == 0


def test_utc_in_a_chosen_field_needs_its_threads_zone(db, audit, with_zones):
    store(db, {"due": WINTER, "created": WINTER}, "listed")
    store(db, {"due": datetime(2026, 1, 5), "created": WINTER}, "unlisted")
    store(db, {"due": {"instant": WINTER, "zone": "UTC", "fold": 0}}, "has its own zone")
    table = "thread_id,zone\nlisted,UTC\n"
    assert with_zones(table, "--field", "value.due")[0] == 0
    status, _, error = with_zones(table, "--field", "value.created")
    assert status == 2
    assert "thread unlisted: value.created" in error


def test_fields_are_grouped_and_chosen_by_their_whole_path(db, audit):
    item = {"quiet": {"end": MORNING}, "quieter": MORNING, "due": pack(ZONED), "note": None}
    store(db, [item, item])
    assert table_in(audit(db.address)[1])["value[*].quiet.end"]["suspects"] == 2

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
def test_past_thirty_fields_the_first_are_still_counted_by_name(db, audit):
    for name in "ab":
        store_channels(db, {f"field{number}": MORNING for number in range(32)}, name)
    table = table_in(audit(db.address)[1])
    assert table["field29"].items() >= {"threads": 2, "suspects": 2}.items()
    assert table["(2 more fields)"] == {"suspects": 4}


@sqlite_only
@pytest.mark.parametrize("column", ["checkpoint", "metadata"])
def test_an_unreadable_value_counts_wherever_it_could_hide_the_field(db, audit, column):
    for name in "ab":
        store(db, {"due": pack(ZONED)}, name)
    execute(db, f"UPDATE checkpoints SET {column} = x'c1' WHERE thread_id = 'a'")
    status, text, _ = audit(db.address, "--field", "value.due")
    assert status == 2
    assert "Could not read 1 value" in text


def test_a_field_in_a_pending_send_is_not_called_clean(db, audit):
    builder = StateGraph(State).add_node(ask_then_look)
    builder.add_conditional_edges(START, lambda _: [Send("ask_then_look", {"value": MORNING})])
    builder.compile(db.saver).invoke({"value": pack(ZONED), "seen": None}, thread())
    assert audit(db.address, "--live", "--field", "value")[0] == 1
    assert audit(db.address, "--live", "--field", "seen")[0] == 0


def add_one_or_many(items, write):
    return items + (write if isinstance(write, list) else [write])


def reminders_graph(db, channel=add_one_or_many, **nodes):
    builder = StateGraph(TypedDict("Plan", {"reminders": Annotated[list, channel], "other": Any}))
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder.compile(db.saver)


ITEM, CLEAN_ITEM = {"due": MORNING, "created": MORNING}, {"due": pack(ZONED)}
FIELD = ("--field", "reminders[*].due")


def chosen(audit, db, *options):
    status, suspects, _ = audit(db.address, "--json", *FIELD, *options)
    assert status == (1 if suspects else 0)
    return {one["path"] for one in suspects}


@pytest.mark.parametrize(
    ("kind", "write", "path"),
    [
        ("delta", ITEM, "reminders.due"),
        ("pending", ITEM, "reminders.due"),
        ("pending", Overwrite([ITEM]), "reminders.value[0].due"),
        ("pending", {"__overwrite__": [ITEM]}, "reminders.__overwrite__[0].due"),
    ],
)
def test_in_a_write_to_its_channel_a_fields_last_name_is_enough(db, audit, write, path, kind):
    nodes = {"write": lambda _: {"reminders": write, "other": ITEM}}
    if kind == "pending":
        graph = reminders_graph(db, **nodes, ask=lambda _: ask_then_look({"value": 0}))
        graph.invoke({"reminders": [CLEAN_ITEM]}, thread())
    else:
        delta = DeltaChannel(lambda items, writes: reduce(add_one_or_many, writes, items))
        nodes = {"write": lambda _: {"reminders": write}}
        reminders_graph(db, delta, **nodes).invoke({"other": None}, thread())
    assert chosen(audit, db) == {path}


@sqlite_only
def test_a_damaged_earlier_checkpoint_counts_only_if_a_delta_channel_needs_it(db, audit):
    delta = DeltaChannel(lambda items, writes: reduce(add_one_or_many, writes, items))
    graph = reminders_graph(db, delta, idle=lambda _: {})
    graph.invoke({"reminders": CLEAN_ITEM}, thread("delta"))
    store(db, "fine", "plain")
    newest = "SELECT max(checkpoint_id) FROM checkpoints GROUP BY thread_id"
    execute(db, f"UPDATE checkpoints SET checkpoint = x'c1' WHERE checkpoint_id NOT IN ({newest})")
    assert [audit(db.address, "--thread", name)[0] for name in ("delta", "plain")] == [2, 0]


def test_so_it_is_in_a_graphs_input(db, audit):
    graph = reminders_graph(db, idle=lambda _: {})
    graph.invoke({"reminders": ITEM, "other": ITEM}, thread())
    assert "__start__.reminders.due" in chosen(audit, db, "--history")
    assert not any("other" in path for path in chosen(audit, db, "--history"))


def send(db, argument, state):
    builder = StateGraph(TypedDict("Plan", {"reminders": list}))
    builder.add_node("work", lambda _: ask_then_look({"value": 0}))
    builder.add_conditional_edges(START, lambda _: [Send("work", argument)])
    builder.compile(db.saver).invoke(state, thread())


@pytest.mark.parametrize("reminders", [[CLEAN_ITEM], []])
def test_so_it_is_in_a_send_even_if_the_field_stands_nowhere_else(db, audit, reminders):
    send(db, ITEM, {"reminders": reminders})
    assert chosen(audit, db) == {"__pregel_tasks[0].arg.due"}


def test_a_field_that_stands_only_in_a_send_is_known(db, audit):
    send(db, {"job": {"two words": MORNING}, "other": {"two words": 1}}, {"reminders": []})
    assert audit(db.address, "--field", 'job["two words"]')[0] == 1


def test_each_of_two_fields_is_known_by_its_last_name(db, audit):
    send(db, ITEM, {"reminders": []})
    assert len(chosen(audit, db, "--field", "reminders[*].created")) == 2


def test_a_sends_last_name_does_not_hide_a_typo(db, audit):
    send(db, CLEAN_ITEM, {"reminders": [ITEM]})
    assert audit(db.address, "--field", "remindres[*].due")[0] == 2


@postgres_only
def test_an_unreadable_send_could_hide_any_field(db, audit):
    send(db, ITEM, {"reminders": [CLEAN_ITEM]})
    execute(db, "UPDATE checkpoint_blobs SET type = 'pickle' WHERE channel = '__pregel_tasks'")
    assert audit(db.address, *FIELD)[0] == 2


@postgres_only
@pytest.mark.parametrize(("channel", "status"), [("value", 2), ("seen", 0)])
def test_an_unreadable_channel_counts_only_if_the_field_lies_in_it(db, audit, channel, status):
    for name in "ab":
        chain(look).compile(db.saver).invoke({"value": CLEAN_ITEM}, thread(name))
    where = f"thread_id = 'a' AND channel = '{channel}'"
    execute(db, f"UPDATE checkpoint_blobs SET type = 'pickle' WHERE {where}")
    assert audit(db.address, "--field", "value.due")[0] == status


class Note(BaseModel):
    due: Any = None


def test_a_field_of_a_model_that_stands_in_two_lists_is_known_in_both(db, audit):
    store(db, {"done": [Note()], "open": [Note()]})
    assert audit(db.address, "--field", "value.open[*].due")[0] == 0


@sqlite_only
def test_the_items_of_a_list_of_texts_are_a_known_field(db, audit):
    store(db, {"texts": ["09:00"], "text": "09:00"})
    assert audit(db.address, "--field", "value.texts[*]")[0] == 0
    assert audit(db.address, "--field", "value.text[*]")[0] == 2


@sqlite_only
def test_an_input_that_is_itself_a_suspect_counts_for_its_channel(db, audit):
    store(db, MORNING)
    suspects = audit(db.address, "--json", "--history", "--field", "value")[1]
    assert "__start__.value" in {one["path"] for one in suspects}


def test_a_send_of_a_bare_value_is_chosen_by_the_channel_of_sends(db, audit):
    send(db, MORNING, {"reminders": [CLEAN_ITEM]})
    assert chosen(audit, db, "--field", "__pregel_tasks") == {"__pregel_tasks[0].arg"}


def test_a_suspect_that_is_repeated_is_counted_each_time(db, audit):
    store(db, [Note(), Note(due=MORNING), Note(due=MORNING), MORNING, MORNING])
    assert len(audit(db.address, "--json")[1]) == 4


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


def test_live_leaves_out_a_call_whose_node_wrote_its_result_while_a_sibling_waits(db, audit):
    builder = StateGraph(State).add_node(ask_then_look).add_node("call", calls(holds_a_suspect()))
    builder.add_edge(START, "ask_then_look").add_edge(START, "call")
    builder.compile(db.saver).invoke({"value": None}, thread())
    assert (audit(db.address)[0], audit(db.address, "--live")[0]) == (1, 0)


def test_so_it_does_if_the_graphs_state_is_a_single_value(db, audit):
    builder = StateGraph(Annotated[list, add_one_or_many])
    builder.add_node("ask", lambda _: ask_then_look({"value": 0})).add_edge(START, "ask")
    builder.add_node("call", lambda _: holds_a_suspect().invoke({}) and ["called"])
    builder.add_edge(START, "call").compile(db.saver).invoke([], thread())
    assert (audit(db.address)[0], audit(db.address, "--live")[0]) == (1, 0)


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


@sqlite_only
@pytest.mark.parametrize("metadata", ["{}", '{"parents": 1}', '{"parents": "text"}'])
def test_live_keeps_a_call_whose_metadata_names_no_caller(db, audit, metadata):
    chain(calls(holds_a_suspect())).compile(db.saver).invoke({}, thread())
    assert audit(db.address, "--live")[0] == 0
    execute(db, f"UPDATE checkpoints SET metadata = '{metadata}'")
    assert audit(db.address, "--live")[0] == 1


def test_a_field_that_stands_only_in_finished_calls_is_no_typo(db, audit):
    chain(calls(holds_a_suspect())).compile(db.saver).invoke({}, thread())
    assert audit(db.address, "--live", "--field", "value")[0] == 0
    assert audit(db.address, "--live", "--field", "valeu")[0] == 2


def test_live_keeps_a_subgraph_that_is_paused_in_a_task_after_another_call(db, audit):
    @task
    def ask():
        return holds_a_suspect(ask_then_look).invoke({})

    @entrypoint(checkpointer=db.saver)
    def main(_):
        chain(look).compile().invoke({"value": "fine"})
        return ask().result()

    main.invoke({}, thread())
    assert audit(db.address, "--live")[0] == 1


def test_live_keeps_a_paused_call_in_a_stateful_graph_below_an_updated_caller(db, audit):
    stateful = chain(calls(holds_a_suspect(ask_then_look))).compile(checkpointer=True)
    graph = chain(chain(calls(stateful)).compile()).compile(db.saver)
    graph.invoke({}, thread())
    graph.update_state(thread(), {"seen": "edited"})
    assert "node0|node0|node0" in namespaces(audit, db, "--live")
