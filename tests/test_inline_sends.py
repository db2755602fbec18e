"""langgraph-checkpoint-postgres 1.0.0 to 1.0.4 keep the pending Sends inside the checkpoint."""

import json
from base64 import b64encode
from datetime import datetime
from typing import TypedDict

import pytest
from audit_helpers import execute, postgres_only, rows, run_on_old_release, store
from helpers import NEW_YORK, thread
from langgraph.graph import START, StateGraph
from langgraph.types import Send

pytestmark = postgres_only
ZONE = ("--zone", NEW_YORK.key)
SENT = "2026-03-07T09:00:00-05:00"
# Only update_state leads to a datetime. In the thread "fork", its parent has another Send.
OLD_GRAPH = """
import os
from datetime import datetime
from typing import TypedDict
from zoneinfo import ZoneInfo
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.constants import Send
from langgraph.graph import END, START, StateGraph

class State(TypedDict):
    hour: int

def route(state):
    hour, zone = state["hour"], ZoneInfo("America/New_York")
    return [Send("book", {"at": hour and datetime(2026, 3, 7, hour, tzinfo=zone)})]

builder = StateGraph(State)
for name in ("plan", "book"):
    builder.add_node(name, lambda _: {"hour": 0})
builder.add_edge(START, "plan")
builder.add_conditional_edges("plan", route)
builder.add_edge("book", END)
with PostgresSaver.from_conn_string(os.environ["DB"]) as saver:
    saver.setup()
    graph = builder.compile(saver, interrupt_before=["book"])
    for name in ("no datetime", "updated", "fork"):
        config = {"configurable": {"thread_id": name}}
        graph.invoke({"hour": 0}, config)
        if name != "no datetime":
            start = graph.get_state(config).parent_config if name == "fork" else config
            graph.update_state(start, {"hour": 9}, as_node="plan")
"""


@pytest.mark.parametrize(("version", "saver"), [("1.0.1", "1.0.0"), ("1.0.9", "1.0.4")])
def test_a_send_from_update_state_is_found_and_left(db, audit, migrate, version, saver):
    execute(
        db, "DROP TABLE checkpoints, checkpoint_blobs, checkpoint_writes, checkpoint_migrations"
    )
    run_on_old_release(OLD_GRAPH, db.address, version, saver)
    before = rows(db)
    for field in ("__pregel_tasks", "book:__pregel_tasks[*].arg.at"):
        for run, *options in ([audit], [migrate, "--write"]):
            status, lines, _ = run(db.address, *ZONE, "--field", field, *options, "--json")
            inline = [one for one in lines if one["path"] == "pending_sends[0].arg.at"]
            assert status == 1
            assert [(one["thread_id"], one["value"]) for one in inline] == [
                ("fork", SENT),
                ("updated", SENT),
            ]
    assert audit(db.address, "--thread", "no datetime", "--history")[0] == 0
    assert rows(db) == before

    text = migrate(db.address, *ZONE, "--field", "__pregel_tasks")[1]
    assert "old Send  Today's LangGraph drops it" in text
    db.saver.setup()
    ran, live = [], [db.address, *ZONE, "--live", "--thread", "updated"]
    builder = StateGraph(TypedDict("State", {"hour": int})).add_node("book", ran.append)
    graph = builder.add_node("plan", lambda _: {}).add_edge(START, "plan").compile(db.saver)
    graph.invoke(None, thread("updated"))
    assert (ran, audit(*live)[0]) == ([], 1)
    graph.invoke({"hour": 1}, thread("updated"))
    assert (ran, audit(*live)[0]) == ([], 0)


def test_one_in_msgpack_is_no_odd_row(db, migrate):
    store(db, "a primitive")
    kind, data = db.saver.serde.dumps_typed([Send("book", datetime.fromisoformat(SENT))])
    sends = json.dumps({"pending_sends": [kind, b64encode(data).decode()]})
    execute(db, f"UPDATE checkpoints SET checkpoint = checkpoint || '{sends}'")
    status, text, _ = migrate(db.address, *ZONE, "--field", "__pregel_tasks", "--write")
    assert status == 1
    assert "New input to the thread clears it" in text
    assert "inside a node" not in text


@pytest.mark.parametrize(
    "stored",
    [
        ["msgpack", "k!A=="],  # without the "!", an empty list
        ["msgpack", "kQ=="],  # a list that lacks its item
        ["msgpack", "ü"],
        ["pickle", "kA=="],
        [["msgpack", "kA=="]],
        {"msgpack": 1, "kA==": 2},
        "text",
    ],
    ids=str,
)
def test_what_cannot_be_decoded_is_unreadable(db, audit, migrate, stored):
    store(db, "a primitive")
    sends = json.dumps({"pending_sends": stored})
    execute(db, f"UPDATE checkpoints SET checkpoint = checkpoint || '{sends}'")
    for run in (audit, migrate):
        status, text, _ = run(db.address, *ZONE)
        assert status == 2
        assert "Could not read" in text
