"""What a command cannot judge prevents exit 0, until it gets a zone or is left out by name."""

import re
import zlib
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import ormsgpack
import pytest
from audit_helpers import MORNING, execute, postgres_only, store, tables
from helpers import NEW_YORK, table_in, thread
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from paused_app import App

from matrix.probes.support.paths import chain

ZONE = ("--zone", NEW_YORK.key)
DRIFTED_IN_LONDON = datetime(2027, 3, 13, 9, tzinfo=UTC) + timedelta(days=28)
CREATED = datetime(2026, 12, 1, 3, 4, 5, tzinfo=UTC)
IMAGE = b"\x89PNG" + bytes(range(256))


@pytest.fixture(params=["audit", "audit of history", "preview"])
def command(request, db, audit, migrate):
    run, *options = {
        "audit": [audit],
        "audit of history": [audit, "--history"],
        "preview": [migrate],
    }[request.param]
    return lambda *more: run(db.address, *options, *more)


@pytest.fixture
def zones(db, tmp_path):
    """A table that lacks thread 1."""
    store(db, None, "listed")
    (tmp_path / "zones.csv").write_text("thread_id,zone\nlisted,Europe/London")
    return "--zones", tmp_path / "zones.csv"


def rows_of_a_refusal(run):
    status, text, _ = run
    assert status == 2
    assert text.startswith("INCOMPLETE")
    assert "No suspect" not in text
    return list(table_in(text))


def excepting(names):
    return [f"--except={name}" for name in names]


@pytest.mark.parametrize("options", [[], ["--field", "value.due"]], ids=str)
def test_the_audit_without_a_zone_cannot_judge_london(db, audit, options):
    store(db, {"due": DRIFTED_IN_LONDON})
    assert rows_of_a_refusal(run := audit(db.address, *options)) == ["value.due"]
    assert re.search("--zone.*created_at.*--except.*whole thread", run[2])
    assert audit(db.address, *options, "--zone", "Europe/London")[0] == 1
    assert audit(db.address, *options, "--zone", "UTC")[0] == 0


def test_nor_can_either_command_in_a_thread_that_the_table_lacks(db, command, zones):
    store(db, {"due": DRIFTED_IN_LONDON, "created_at": CREATED, "other": 1})
    assert rows_of_a_refusal(command(*zones)) == ["value.created_at", "value.due"]
    assert rows_of_a_refusal(command(*zones, "--except", "value.created_at")) == ["value.due"]
    status, text, _ = command(*zones, "--field", "value.other")
    assert status == ("Did you forget" in text)  # as a preview asks


def test_naive_values_stored_zones_and_empty_bytes_need_no_judging(db, command, zones):
    packed = {"instant": CREATED, "zone": "UTC", "fold": 0}
    store(db, [CREATED.replace(tzinfo=None), packed, b""])
    assert command(*zones)[0] == 0


def test_a_utc_value_that_may_be_the_named_one_counts(db, command, zones):
    App({"due": None}, sent={"book": {"due": DRIFTED_IN_LONDON}}).pause(db.saver)
    names = rows_of_a_refusal(command(*zones, "--field", "due"))
    assert command(*zones, "--field", "due", *excepting(names))[0] == 0


def test_a_run_with_suspects_keeps_its_status(db, command, zones):
    store(db, {"due": MORNING, "created_at": CREATED, "photo": IMAGE})
    status, text, error = command(*zones)
    assert (status, error) == (1, "")
    assert not text.startswith("INCOMPLETE")
    assert command(*zones, "--except", "value.created_at")[0] == 1
    assert command(*zones, "--field", "value")[0] == 2  # the table lacks a zone that was asked for


def test_so_does_a_preview_with_a_utc_value_in_doubt(db, migrate, zones):
    App({"due": MORNING}, sent={"book": {"due": DRIFTED_IN_LONDON}}).pause(db.saver)
    assert migrate(db.address, *zones, "--field", "due")[0] == 1


class Envelopes(JsonPlusSerializer):
    def dumps_typed(self, value):
        kind, data = super().dumps_typed(value)
        if len(data) < 300:
            return kind, data
        return kind, ormsgpack.packb({"kind": kind, "body": zlib.compress(data)})


@postgres_only
@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("options", [[], ["--field", "value[*].at"]], ids=str)
def test_an_envelope_around_large_values_is_no_all_clear(db, command, durability, options):
    db.saver.serde = Envelopes()
    store(db, [{"at": None}], "small")
    graph = chain(lambda _: {"value": [{"at": MORNING}] * 9}).compile(db.saver)
    graph.invoke({"value": None}, thread(), durability=durability)
    assert rows_of_a_refusal(run := command(*ZONE, *options)) == ["value.body"]
    assert re.search("serializer compresses.*--except.*image", run[2])


def test_a_write_does_its_work_and_then_gives_no_all_clear(db, migrate):
    store(db, {"due": MORNING, "photo": IMAGE})
    run = migrate(db.address, *ZONE, "--field", "value.due", "--write")
    assert rows_of_a_refusal(run) == ["value.due", "value.photo"]
    assert migrate(db.address, *ZONE, "--except", "value.photo")[0] == 0


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("trips[*].at", ["sub:trips[*].photo", "trips[*].photo"]),
        ("sub:trips[*].at", ["sub:trips[*].photo"]),
        ("due", []),
        ("__pregel_tasks", []),
    ],
)
def test_with_a_field_bytes_count_only_in_its_channel(db, command, field, expected):
    trips = {"trips": [{"at": None, "photo": IMAGE}]}
    state = trips | {"due": None, "invoice": IMAGE}
    App(state, sent={"book": trips}, passed=trips, asked=IMAGE).pause(db.saver)
    run = command(*ZONE, "--field", field)
    assert (rows_of_a_refusal(run) if run[0] else []) == expected


@pytest.mark.parametrize("value", [IMAGE, CREATED], ids=["bytes", "UTC"])
def test_pasting_the_rows_into_except_is_enough(db, command, zones, value):
    App(
        {"invoice": value, "trips": [{"it": value}], "bookings": {"a": {"it": value}}},
        write={"trips": {"it": value}, "days": [value], "bookings": {"b": {"it": value}}},
        sent={"book": {"it": value}, "bill": value},
        asked=[value],
        answered={"it": value},
        passed={"when": value},
    ).pause(db.saver)
    names = rows_of_a_refusal(command(*zones))
    assert {"sub:when", "book:__pregel_tasks[*].arg.it"} < set(names)
    assert command(*zones, *excepting(names))[::2] == (0, "")


def test_so_it_is_for_an_agent_with_an_image_that_is_paused_at_a_tool_call(db, command):
    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            return self

    def remind(at: str):
        """Set a reminder."""

    call = {"name": "remind", "args": {"at": MORNING.isoformat()}, "id": "1"}
    photo = {"type": "image", "data": IMAGE, "mime_type": "image/png"}
    for name, pause in {
        "asks": {"middleware": [HumanInTheLoopMiddleware(interrupt_on={"remind": True})]},
        "waits": {"interrupt_before": ["tools"]},
    }.items():
        model = Model(messages=iter([AIMessage("", tool_calls=[call])]))
        agent = create_agent(model, [remind], checkpointer=db.saver, **pause)
        agent.invoke({"messages": [HumanMessage([photo])]}, thread(name))
        assert agent.get_state(thread(name)).next
    names = rows_of_a_refusal(command(*ZONE))
    assert "messages[*].content[*].data" in names
    assert command(*ZONE, *excepting(names))[::2] == (0, "")
    assert command(*ZONE, "--field=messages[*].id", "--except=messages[*].content")[0] == 0


def test_a_thread_that_no_graph_can_read_prevents_nothing(db, migrate, zones):
    store(db, [IMAGE, CREATED])
    execute(db, f"DELETE FROM {tables(db)[0]} WHERE thread_id = '1'")
    assert [migrate(db.address, *options)[0] for options in (zones, ZONE)] == [0, 0]


def test_a_thread_with_bytes_is_never_called_safe(db, audit):
    store(db, [MORNING.astimezone(ZoneInfo("Asia/Tokyo")), IMAGE])
    assert "Safe for now: 0 threads" in audit(db.address, "--zone", "Asia/Tokyo")[1]
