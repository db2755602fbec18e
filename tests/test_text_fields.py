"""ISO text at a path that --field names is judged as a datetime is, and never changed."""

import re
import shlex
import sys
from datetime import timedelta

import pytest
from audit_helpers import MORNING, rows, store, store_channels
from helpers import MORNING as ZONED
from helpers import NEW_YORK, commands_in, examples, facets, table_in, thread
from langchain_core.messages import AIMessage
from langgraph.types import Send
from paused_app import App
from pydantic import AwareDatetime, BaseModel

import fixed.containment
from fixed.containment import pack
from fixed.guard import ZoneGuard
from fixed.serializer import ZoneSerializer
from matrix.probes.support.paths import chain

ZONE = ("--zone", NEW_YORK.key)
TEXT = "2027-03-13T09:00:00-05:00"


class Reminder(BaseModel):
    due: AwareDatetime


@pytest.fixture
def from_a_web_handler(db):
    chain(lambda _: {}, schema=Reminder).compile(db.saver).invoke({"due": TEXT}, thread("ada"))


@pytest.fixture
def listed(db, audit, migrate):
    """The paths that both commands list."""

    def run(*options):
        of_the_audit = audit(db.address, *ZONE, *options, "--history", "--json")
        of_the_preview = migrate(db.address, *ZONE, *options, "--json")
        paths = [{one["path"] for one in lines} for _, lines, _ in (of_the_audit, of_the_preview)]
        assert paths[0] == paths[1]
        assert of_the_audit[0] == of_the_preview[0] == bool(paths[0])
        return {path.removeprefix("__start__.") for path in paths[0]}

    return run


def test_the_audit_lists_it(db, audit, from_a_web_handler):
    status, (line,), _ = audit(db.address, *ZONE, "--field", "due", "--json")
    assert status == 1
    assert (line["value"], line["type"], line["reads_as_none"]) == (TEXT, "builtins.str", False)
    assert line["goes_wrong_on"] == "2027-03-14"
    assert "Inside a node" in audit(db.address, "--field", "due")[1]


def test_the_migration_leaves_it_and_leads_to_the_node_and_the_live_audit(
    db, migrate, audit, from_a_web_handler, monkeypatch
):
    before = rows(db)
    options = [*ZONE, "--field", "due"]
    status, text, _ = migrate(db.address, *options, "--drifted", "keep_wall", "--write")
    assert (status, rows(db)) == (1, before)
    assert "Inside a node" in text
    assert "done when" not in text
    assert commands_in(text) == []
    program, _, *printed = shlex.split(re.search(".* --live", text)[0])
    assert (program, printed) == ("langgraph-dst-audit", [*options, "--live"])
    assert audit(db.address, *printed)[0] == 1

    monkeypatch.setitem(sys.modules, "containment", fixed.containment)
    exec(*examples("docs/migration.md"), guide := {})
    db.saver.serde = ZoneSerializer()
    graph = chain(guide["postpone"], schema=guide["Reminder"]).compile(db.saver)
    graph.invoke({}, thread("ada"))
    due = graph.get_state(thread("ada")).values["due"]
    assert facets(due) == ("2027-03-14T09:00:00-04:00", NEW_YORK.key, 0)
    assert audit(db.address, *printed)[0] == 0


def test_no_test_for_done_is_printed_that_would_overlook_it(db, migrate):
    store(db, {"due": TEXT, "drifted": MORNING + timedelta(days=1)})
    text = migrate(db.address, *ZONE, "--field", "value", "--write")[1]
    assert "done when" not in text
    assert "--live" not in text


def test_the_datetimes_beside_it_are_changed_and_restored(db, migrate, log):
    store(db, [TEXT, MORNING])
    before = rows(db)
    assert migrate(db.address, *ZONE, "--field", "value", "--write", "--log", log)[0] == 1
    db.saver.serde = ZoneSerializer()
    text, value = db.saver.get_tuple(thread()).checkpoint["channel_values"]["value"]
    assert (text, facets(value)) == (TEXT, facets(ZONED))
    assert migrate(db.address, "--undo", log, "--write")[0] == 0
    assert rows(db) == before


def test_only_the_path_decides(db, listed):
    App(
        {"trips": [{"at": TEXT, "note": TEXT}], "due": TEXT, "bookings": {"a": {"at": TEXT}}},
        write={"trips": {"at": TEXT}, "bookings": {"b": {"at": TEXT}}},
        sent={"book": {"at": TEXT, "due": TEXT}},
        asked={"at": TEXT},
        passed={"when": TEXT},
    ).pause(db.saver)
    assert listed() == set()
    assert listed("--field", "trips[*].at") == {"trips[0].at"}
    assert listed("--field", "bookings[*].at") == {"bookings.a.at", "bookings.b.at"}
    assert listed("--field", "sub:when") == {"when"}
    assert listed("--field", "book:due", "--field", "__pregel_tasks") == set()
    assert listed("--field", "__interrupt__") == set()
    assert listed("--field", "trips[*]", "--except", "trips[*].note") == {"trips[0].at"}


def test_it_is_found_in_a_pending_write_of_ids_and_text(db, listed):
    write = {"bookings": {"b": TEXT}, "trips": {"at": TEXT}}
    App({"bookings": {"a": None}, "trips": [None]}, write=write).pause(db.saver)
    assert listed("--field", "bookings[*]", "--field", "trips[*]") == {"bookings.b"}


def test_a_write_that_only_looks_like_a_dict_of_ids_is_not_at_the_path(db, listed):
    App({"trips": [{"at": None}]}, write={"trips": {"flight": {"at": TEXT}}}).pause(db.saver)
    assert listed("--field", "trips[*].at") == set()


def test_it_is_found_in_an_object_that_another_channel_holds_too(db, listed):
    messages = [AIMessage("", id="1", additional_kwargs={"at": TEXT})]
    App({"appointment": messages, "trips": messages}).pause(db.saver)
    assert listed("--field", "trips") == {"trips[0].additional_kwargs.at"}


def test_also_in_a_thread_where_the_other_channel_comes_first(db, listed):
    messages = [AIMessage("", id="1", additional_kwargs={"at": TEXT})]
    store_channels(db, {"trips": []}, "0")
    store_channels(db, {"appointment": messages, "trips": messages})
    assert listed("--field", "trips") == {"trips[0].additional_kwargs.at"}


def test_it_is_found_in_a_graphs_input_but_not_in_a_send_that_the_state_holds(db, audit):
    store(db, [TEXT, Send("book", TEXT)])
    lines = audit(db.address, "--field", "value", "--history", "--json")[1]
    assert {one["path"] for one in lines} == {"__start__.value[0]", "value[0]"}


def test_only_text_that_is_wholly_a_datetime_with_an_offset_counts(db, listed):
    others = [TEXT[:-6], TEXT[:10], f"at {TEXT}", f"{TEXT}[{NEW_YORK}]", "2027", pack(ZONED)]
    spellings = [TEXT, "2027-03-13 09:00-0500", "2027-03-13t09:00:00.123456789-05:00"]
    store(db, [*spellings, *others, "2027-03-13T14:00:00Z"])
    assert listed("--field", "value") == {"value[0]", "value[1]", "value[2]"}


def test_utc_text_needs_a_zone_as_a_utc_value_does(db, audit, migrate, tmp_path):
    store(db, "2027-01-13T09:00:00Z")
    store(db, None, "listed")
    (table := tmp_path / "zones.csv").write_text("thread_id,zone\nlisted,UTC")
    for run in (audit, migrate):
        status, text, _ = run(db.address, "--field", "value", "--zones", table)
        assert (status, list(table_in(text))) == (2, ["value"])
        assert "done when" not in text
        assert run(db.address, "--field", "value", "--zone", "Europe/London")[0] == 1
    store(db, MORNING, "listed")  # beside a suspect, the status stays as it was without the text
    for run in (audit, migrate):
        assert run(db.address, "--field", "value", "--zones", table)[0] == 1


def test_no_summary_says_that_the_guard_finds_it(db, audit, migrate):
    with ZoneGuard() as db.saver.serde:
        chain(lambda _: {}, schema=Reminder).compile(db.saver).invoke({"due": TEXT}, thread())
    for run in (audit, migrate):
        text = run(db.address, *ZONE)[1]
        assert "stored as text" in text
        assert "ZoneGuard" not in text
