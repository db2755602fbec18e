"""Each field with a suspect is named or excepted before a preview exits 0."""

import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from audit_helpers import rows, sqlite_only, store_channels
from helpers import NEW_YORK, asked_about, commands_in, facets, table_in, thread
from langgraph.func import entrypoint
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from paused_app import App, all_facets
from test_migrate_choice import FITS, A

from fixed.serializer import ZoneSerializer
from matrix.probes.support.paths import State, chain

ZONE = ("--zone", NEW_YORK.key)
DUE = (*ZONE, "--field", "due")
LATER = FITS + timedelta(days=1)
ZONED = facets(LATER.astimezone(NEW_YORK))
IN_TOKYO = datetime.fromisoformat("2027-01-10T09:00+09:00")


@pytest.fixture
def asked(db, migrate):
    """The fields that keep a preview from exit 0, once all that is settled has been written."""

    def run(*options):
        migrate(db.address, *options, "--write")
        status, text, _ = migrate(db.address, *options)
        assert status == bool(asked_about(text)), text
        return asked_about(text)

    return run


def test_each_fit_is_asked_about_with_its_remark_and_drift_comes_first(db, migrate, asked):
    store_channels(db, {"due": FITS, "a": LATER, "b": IN_TOKYO, "c": [LATER, A], "d": None})
    store_channels(db, {"d": LATER.astimezone(UTC)}, "no suspect")
    assert asked(*DUE) == ["c[*]", "b", "a"]
    assert (
        "    c[*]  may have drifted\n"
        "    b  has an offset that its zone does not use\n"
        "    a  fits its zone today\n"
    ) in migrate(db.address, *DUE)[1]
    assert asked(*DUE, "--field=a", "--except=b", "--except=c") == []


def test_utc_in_a_london_winter_is_asked_about(db, migrate):
    store_channels(db, dict.fromkeys(["due", "made"], datetime(2027, 1, 5, tzinfo=UTC)))
    text = migrate(db.address, "--zone", "Europe/London", "--field", "due")[1]
    assert "    made  fits its zone today, or is in UTC on purpose\n" in text


def test_a_preview_prints_no_write_until_it_is_answered_and_a_write_exits_0(db, migrate):
    store_channels(db, {"due": FITS, "when": LATER})
    text = migrate(db.address, *DUE)[1]
    assert [shlex.split(one)[2:] for one in commands_in(text)] == [list(DUE)]
    assert "--write would change only what is settled" in text
    assert "--write" in commands_in(migrate(db.address, *DUE, "--except", "when")[1])[0]
    status, text, _ = migrate(db.address, *DUE, "--write")
    assert (status, text[:15], asked_about(text)) == (0, "Changed 1 value", ["when"])


@pytest.mark.parametrize(
    ("given", "name"),
    [([{"at": LATER}], "__start__[*].at"), ({"at": LATER}, "at")],
    ids=["a list", "a dict"],
)
def test_an_entrypoints_input_is_asked_about_and_reaches_the_field_with_its_zone(
    db, asked, given, name
):
    def graph():
        @entrypoint(checkpointer=db.saver)
        def main(booking):
            interrupt("?")
            return {"due": (booking if isinstance(booking, dict) else booking[0])["at"]}

        return main

    graph().invoke({"at": FITS.astimezone(UTC)}, thread("finished"))
    graph().invoke(Command(resume="yes"), thread("finished"))
    graph().invoke(given, thread())
    options = [*ZONE, "--field", "__previous__.due"]
    assert asked(*options) == [name]
    assert asked(*options, "--field", name) == []
    db.saver.serde = ZoneSerializer()
    graph().invoke(Command(resume="yes"), thread())
    stored = db.saver.get_tuple(thread()).checkpoint["channel_values"]["__previous__"]
    assert facets(stored["due"]) == ZONED


def test_so_is_an_answer_that_waits_in_a_subgraphs_own_state(db, asked):
    def ask(_):
        return {"seen": interrupt("when?")["slot"]}

    def confirm(state):
        return interrupt("sure?") and {"value": state["seen"]}

    def graph():
        builder = StateGraph(State).add_node("sub", chain(ask, confirm).compile())
        return builder.add_edge(START, "sub").compile(db.saver)

    graph().invoke({"value": FITS}, thread())
    graph().invoke(Command(resume={"slot": LATER}), thread())
    assert asked(*ZONE, "--field", "value") == ["sub:seen"]
    assert asked(*ZONE, "--field", "value", "--field", "sub:seen") == []
    db.saver.serde = ZoneSerializer()
    graph().invoke(Command(resume="yes"), thread())
    assert facets(graph().get_state(thread()).values["value"]) == ZONED


OWN_SHAPES = {
    "book:__pregel_tasks[*].arg.at": {"sent": {"book": {"at": LATER}}},
    "__interrupt__[*].value.at": {"asked": {"at": LATER}},
    "__resume__[*].at": {"answered": {"at": LATER}},
}


@pytest.mark.parametrize(("name", "shape"), OWN_SHAPES.items(), ids=OWN_SHAPES)
def test_a_shape_of_its_own_is_asked_about_unless_its_threads_state_has_the_text(
    db, migrate, asked, name, shape
):
    (app := App({"due": FITS, "when": LATER}, **shape)).pause(db.saver)
    assert asked(*DUE) == ["when"]
    assert asked(*DUE, "--except", "when") == []
    assert "unnamed" in table_in(migrate(db.address, *DUE)[1])[name]
    App({"due": FITS}, **shape).pause(db.saver, "2")
    assert asked(*DUE, "--except", "when") == [name]
    assert asked(*DUE, "--field", "when", "--except", name) == []
    assert list(all_facets(app.resume(db.saver)).values()).count(ZONED) == 2


def test_a_send_of_the_whole_state_adds_no_question(db, asked):
    others = {"when": LATER, "invoice": A, "legs": [{"at": IN_TOKYO}]}
    state = {"due": FITS, **others}
    App(state, sent=dict.fromkeys("abcd", state)).pause(db.saver)
    assert asked(*DUE) == ["invoice", "legs[*].at", "when"]


def test_a_write_to_a_named_channel_is_no_such_copy(db, asked):
    state = {"trips": [{"at": FITS}], "when": LATER}
    App(state, write={"trips": {"made": LATER}}).pause(db.saver)
    assert asked(*ZONE, "--field", "trips[*].at", "--except", "when") == ["trips.made"]


def test_a_field_that_has_its_zone_is_asked_about_if_its_copy_has_none(db, migrate, asked):
    db.saver.serde = ZoneSerializer()
    offered = {"due": None, "when": LATER.astimezone(NEW_YORK)}
    App(offered).pause(db.saver, "without a copy")
    assert asked(*DUE) == []
    (app := App(offered, answered={"slot": LATER})).pause(db.saver)
    assert asked(*DUE) == ["when"]
    assert asked(*DUE, "--except", "when") == []
    assert asked(*DUE, "--field", "when") == []
    assert facets(app.resume(db.saver)["answered.slot"]) == ZONED


def test_a_copy_of_utc_in_a_thread_without_a_zone_adds_no_question(db, asked, tmp_path):
    in_utc = LATER.astimezone(UTC)
    App({"due": FITS}).pause(db.saver)
    App({"when": in_utc}, sent={"book": {"at": in_utc}}).pause(db.saver, "unlisted")
    (table := Path(tmp_path, "zones.csv")).write_text(f"thread_id,zone\n1,{NEW_YORK}")
    assert asked("--zones", table, "--field", "due") == ["when"]
    assert asked("--zones", table, "--field", "due", "--except", "when") == []


def test_and_is_not_counted_as_a_suspect(db, migrate, tmp_path):
    in_utc = LATER.astimezone(UTC)
    App({"due": FITS}).pause(db.saver)
    App({"when": in_utc}, sent={"book": {"at": in_utc}}).pause(db.saver, "unlisted")
    (table := Path(tmp_path, "zones.csv")).write_text(f"thread_id,zone\n1,{NEW_YORK}")
    assert list(table_in(migrate(db.address, "--zones", table, "--field", "due")[1])) == ["due"]


def bookings(*ids, days=0):
    return {one: {"at": FITS + timedelta(days), "made": LATER + timedelta(days)} for one in ids}


BY_ID = {
    "in the state and a write": (
        App({"bookings": bookings("ada", "bob")}, write={"bookings": bookings("cy", days=5)}),
        "bookings[*].at",
        ["bookings[*].made"],
    ),
    "in a subgraph": (
        App({"due": None}, passed={"bookings": bookings("ada", "bob")}),
        "bookings[*].at",
        ["sub:bookings[*].made"],
    ),
    "in one item of a list": (
        App({"trips": [{"jobs": bookings("a", "b")}]}, write={"trips": {"jobs": bookings("c")}}),
        "trips[*].jobs[*].at",
        ["__writes__:trips.jobs[*].made", "trips[*].jobs[*].made"],
    ),
    "in a channel without a state": (
        App({"due": None}, write={"days": bookings("a7", "b8")}),
        "__writes__:days[*].at",
        ["__writes__:days[*].made"],
    ),
    "no id: the fields of an item": (
        App({"trips": [{"at": FITS}]}, write={"trips": {"car": {"due": A}, "bus": {"due": A}}}),
        "trips[*].at",
        ["trips.bus.due", "trips.car.due"],
    ),
}


@pytest.mark.parametrize(("app", "field", "expected"), BY_ID.values(), ids=BY_ID)
def test_a_few_ids_are_asked_about_as_the_named_field_spells_them(db, asked, app, field, expected):
    app.pause(db.saver)
    assert asked(*ZONE, "--field", field) == expected
    assert asked(*ZONE, "--field", field, *(f"--except={one}" for one in expected)) == []


@sqlite_only
def test_a_last_key_is_no_id(db, asked):
    store_channels(db, {"legs": bookings("out") | {"synced": A}})
    assert asked(*ZONE, "--field", "legs[*].at") == ["legs.synced", "legs[*].made"]


@sqlite_only
def test_ids_are_asked_about_one_by_one_once_a_pattern_tells_them_apart(db, asked):
    store_channels(db, {"legs": bookings("out", "back")})
    assert asked(*ZONE, "--field=legs[*].at", "--field=legs.out.made") == ["legs.back.made"]


def test_the_callers_field_is_asked_about_beside_a_subgraphs_pattern(db, asked):
    (app := App({"when": LATER}, passed={"when": FITS})).pause(db.saver)
    assert asked(*ZONE, "--field", "sub:when") == ["when"]
    assert asked(*ZONE, "--field", "sub:when", "--field", "when") == []
    got = all_facets(app.resume(db.saver))
    assert got == {"when": ZONED, "sub.when": facets(FITS.astimezone(NEW_YORK))}


def test_an_answer_whose_field_has_gone_is_to_be_left_out(db, audit, migrate):
    App({"due": FITS}, passed={"when": LATER}).pause(db.saver, "gone")
    store_channels(db, {"due": FITS})
    db.saver.delete_thread("gone")
    before = rows(db)
    for run, *options in (
        [migrate, "--field", "sub:when", "--write"],
        [migrate, "--except", "sub:when", "--write"],
        [audit, "--field", "sub:when"],
    ):
        status, _, error = run(db.address, *DUE, *options)
        assert (status, rows(db)) == (2, before)
        assert "If it has gone since, with an interrupt or a pruned thread, leave it out" in error
