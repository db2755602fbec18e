"""An --except that contains a --field means "leave the rest", in both commands."""

import shlex
from datetime import timedelta

import pytest
from audit_helpers import rows, sqlite_only, store_channels, store_write
from helpers import NEW_YORK, asked_about, commands_in, ready_exceptions, table_in
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Interrupt
from paused_app import App, offered
from test_migrate_choice import FITS, MEND, A, B, C, D, mended

from fixed.serializer import ZoneSerializer

ZONE, PREVIEW = MEND[:2], MEND[:-1]
LEGS = {"legs": [{"at": A}, {"at": B}]}
SECOND_LEG = ("--field", "legs[1].at", "--except", "legs[*].at")
NESTED = App({"due": None}, passed={"when": A}, passed_on={"when": B})
MANY_IDS = {f"id{number}": {"at": A + timedelta(minutes=number)} for number in range(20)}

# The application, the --field, what is asked about, what is named, and the rest.
PARTLY_NAMED = {
    "a position": (App(LEGS), "legs[1].at", "legs[*].at", "legs.1.at", "legs.0.at"),
    "a whole item": (App(LEGS), "legs[1]", "legs[*]", "legs.1.at", "legs.0.at"),
    "a bare item": (App({"legs": [A, {"at": B}]}), "legs[*].at", "legs[*]", "legs.1.at", "legs.0"),
    "a prefix": (App({"when": A}, passed={"when": B}), "sub:when", "when", "sub.when", "when"),
    "a prefix on a container": (
        App({"when": {"at": A}}, passed={"when": {"at": B}}),
        *("sub:when", "when", "sub.when.at", "when.at"),
    ),
    "a prefix on any key": (
        App({"when": {"at": A}}, passed={"when": {"at": B}}),
        *("sub:when[*]", "when[*]", "sub.when.at", "when.at"),
    ),
    "a position in a subgraph": (
        App({"due": None}, passed=LEGS),
        *("legs[1].at", "legs[*].at", "sub.legs.1.at", "sub.legs.0.at"),
    ),
    "a DeltaChannel's item": (
        App({"days": {"at": A}}, passed={"days": {"at": B}}),
        *("sub:days[*].at", "days[*].at", "sub.days.0.at", "days.0.at"),
    ),
    "a container in such an item": (
        App({"days": {"taxi": {"at": A}}}, passed={"days": {"taxi": {"at": B}}}),
        *("sub:days[*].taxi", "days[*].taxi", "sub.days.0.taxi.at", "days.0.taxi.at"),
    ),
    "an inner graph": (NESTED, "inner:when", "sub:when", "inner.when", "sub.when"),
    "what a node was sent": (
        App({"when": A}, sent={"book": {"when": B}}),
        *("book:when", "when", "book.when", "when"),
    ),
    "one id": (
        App({"bookings": MANY_IDS}),
        *("bookings.id0.at", "bookings[*].at", "bookings.id0.at"),
        " ".join(f"bookings.{key}.at" for key in MANY_IDS),
    ),
}


@pytest.mark.parametrize("answer", ["--field", "--except"])
@pytest.mark.parametrize("case", PARTLY_NAMED)
def test_the_rest_is_asked_about_and_either_answer_ends_it(db, audit, migrate, case, answer):
    app, field, asked, named, rest = PARTLY_NAMED[case]
    app.pause(db.saver)
    status, text, _ = migrate(db.address, *PREVIEW, "--field", field)
    assert (status, asked_about(text)) == (1, [asked])
    assert "--write" not in commands_in(text)[0]
    options = ["--field", field, answer, asked]
    assert audit(db.address, *ZONE, *options)[0] == 1
    for _ in range(3):  # a subgraph's input has a shape of its own, and may be listed
        options += offered(migrate(db.address, *MEND, *options)[1], answer)
    assert migrate(db.address, *PREVIEW, *options)[::2] == (0, "")
    assert audit(db.address, *ZONE, *options)[::2] == (0, "")
    assert mended(db, app) == {named, *(rest.split() if answer == "--field" else [])}


def test_one_threads_row_does_not_pass_for_all_threads(db, migrate):
    for number in range(30):
        store_channels(db, {"bookings": {f"id-{number}": {"at": FITS}}}, str(number))
    (row,) = table_in(migrate(db.address, *ZONE, "--thread", "0")[1])
    written = migrate(db.address, *ZONE, "--field", row, "--thread", "0", "--write")[1]
    (all_threads,) = commands_in(written.partition("all threads:")[2])[:1]
    status, text, _ = migrate(db.address, *shlex.split(all_threads)[2:])
    assert (status, asked_about(text)) == (1, ["bookings[*].at"])
    assert "No suspect remains" not in text


def test_the_answer_for_the_callers_item_leaves_the_subgraphs_in_doubt(db, migrate):
    App({"days": {"at": A}}, passed={"days": {"at": B}}).pause(db.saver)
    options = [*PREVIEW, "--field", "sub:days[0].at"]
    assert asked_about(migrate(db.address, *options)[1]) == ["days[*].at"]
    status, text, _ = migrate(db.address, *options, "--except", "days[*].at")
    assert (status, offered(text, "--field")) == (1, ["--field", "__writes__:days.at"])


def test_the_rest_is_counted_as_excepted(db, audit, migrate):
    store_channels(db, LEGS)
    for run in (audit, migrate):
        row = table_in(run(db.address, *ZONE, *SECOND_LEG)[1])["legs[*].at"]
        assert (row["drifted"], row["excepted"]) == (1, 1)


REFUSED = {
    "--field trip --except trip": "take the same values",
    "--field trip.legs[].at --except trip.legs[*].at": "take the same values",
    "--field __interrupt__.value --except __interrupt__[*].value": "take the same values",
    "--field trip --except trip.legs[*].at --field trip.legs[1].at": "once for each",
    "--field trip.legs[0] --except trip.legs[*].at --field trip.legs[1].at": "once for each",
    "--field when --except sub:when --field inner:when": "once for each",
}


@pytest.mark.parametrize("options", REFUSED)
def test_an_exception_that_is_not_simply_wider_is_refused(db, audit, migrate, options):
    store_channels(db, {"trip": LEGS}, "0")
    App({"when": C}, asked=D, passed={"when": A}, passed_on={"when": B}).pause(db.saver)
    before = rows(db)
    for run, *more in ([audit, *ZONE], [migrate, *PREVIEW], [migrate, *MEND]):
        status, text, error = run(db.address, *more, *options.split())
        assert (status, rows(db)) == (2, before)
        assert REFUSED[options] in error
        assert "No suspect" not in text


def test_the_two_runs_that_the_refusal_advises_leave_what_was_excepted(db, migrate):
    (app := App({"when": LEGS | {"at": C}})).pause(db.saver)
    for field in ("when", "when.legs[1].at"):
        assert migrate(db.address, *MEND, "--field", field, "--except", "when.legs[*].at")[0] == 0
    assert mended(db, app) == {"when.at", "when.legs.1.at"}


@pytest.mark.parametrize(
    ("app", "options", "expected"),
    [
        (App(LEGS), "--field legs[1] --except legs[*].at", set()),
        (NESTED, "--field sub:when --except inner:when", {"sub.when"}),
    ],
    ids=["neither contains the other", "the inner graph's"],
)
def test_any_other_exception_still_wins(db, migrate, app, options, expected):
    app.pause(db.saver)
    migrate(db.address, *MEND, *options.split())
    assert mended(db, app) == expected


def test_a_graph_that_also_runs_outside_the_named_one_is_asked_about_there(db, migrate):
    NESTED.pause(db.saver)
    store_channels(db, {"when": C}, "2", namespace="inner:1")
    status, text, _ = migrate(db.address, *PREVIEW, "--field", "sub:when")
    assert (status, asked_about(text)) == (1, ["when"])


def test_also_outside_the_excepted_one(db, migrate):
    NESTED.pause(db.saver)
    for namespace in ("other:1", "sub:2|other:3"):
        store_channels(db, {"when": C}, namespace, namespace=namespace)
    options = ["--field", "inner:when", "--except", "sub:when"]
    assert asked_about(migrate(db.address, *PREVIEW, *options)[1]) == ["other:when"]


def test_a_copy_of_the_named_value_changes_and_one_of_the_rest_stays(db, migrate):
    state = {"trips": [{"at": A}, {"at": B}]}
    app = App(state, write={"trips": [{"at": B}, {"at": A}]}, sent={"book": B, "bill": A})
    app.pause(db.saver)
    options = ["--field", "trips[1].at", "--except", "trips[*].at"]
    assert [migrate(db.address, *how, *options)[0] for how in (MEND, PREVIEW)] == [0, 0]
    assert mended(db, app) == {"trips.1.at", "trips.2.at", "book"}


def test_also_a_copy_that_lies_inside_the_wider_exception(db, migrate):
    (app := App({"due": A}, sent={"book": {"copy": A, "at": B, "other": C}})).pause(db.saver)
    options = ["--field", "due", "--field", "book:__pregel_tasks[*].arg.at"]
    assert migrate(db.address, *MEND, *options, "--except", "book:__pregel_tasks")[0] == 0
    assert mended(db, app) == {"due", "book.copy", "book.at"}


def test_a_copy_of_the_rest_in_one_item_is_not_asked_about_for_ever(db, migrate):
    App({"trips": [{"at": A}, {"at": B}]}, write={"trips": {"at": A}}).pause(db.saver)
    options = ["--field", "trips[1]", "--except", "trips[*]"]
    assert [migrate(db.address, *how, *options)[0] for how in (MEND, PREVIEW)] == [0, 0]


def test_nor_is_a_siblings_copy_under_the_named_fields_own_name(db, migrate):
    App({"trips": [{"at": A, "made": B}]}, write={"trips": {"at": B}}).pause(db.saver)
    text = migrate(db.address, *PREVIEW, "--field", "trips[*].at")[1]
    assert asked_about(text) == ["trips[*].made"]


def test_but_one_under_another_name_is(db, migrate):
    App({"trips": [{"at": A}], "when": B}, write={"trips": {"flight": {"at": B}}}).pause(db.saver)
    text = migrate(db.address, *PREVIEW, "--field", "trips[*].at", "--except", "when")[1]
    assert asked_about(text) == ["trips.flight.at"]


@pytest.mark.parametrize("answer", ["--field", "--except"])
def test_a_subgraph_that_was_passed_the_named_leg_stays_in_doubt(db, migrate, answer):
    (app := App(LEGS, passed={"legs": [{"at": B}, {"at": C}]})).pause(db.saver)
    status, text, _ = migrate(db.address, *MEND, *SECOND_LEG)
    assert status == 1
    assert "sub:legs[0].at" in offered(text, answer)
    assert migrate(db.address, *MEND, *SECOND_LEG, *offered(text, answer))[0] == 0
    copy = {"sub.legs.0.at"} if answer == "--field" else set()
    assert mended(db, app) == {"legs.1.at", "sub.legs.1.at"} | copy


def test_a_pending_write_for_another_id_is_the_rest(db, audit, migrate):
    app = App({"bookings": {"a1": {"at": A}}}, write={"bookings": {"b2": {"at": B}}})
    app.pause(db.saver)
    options = ["--field", "bookings.a1.at"]
    listed = offered(migrate(db.address, *MEND, *options)[1], "--except")
    assert listed == ["--except", "__writes__:bookings[*].at"]
    options += ["--except", "bookings[*].at"]
    assert migrate(db.address, *PREVIEW, *options)[0] == audit(db.address, *options)[0] == 0
    assert mended(db, app) == {"bookings.a1.at"}


@pytest.mark.parametrize("answer", ["--field", "--except"])
def test_the_answer_for_an_id_that_only_a_write_has_is_no_typo(db, migrate, answer):
    app = App({"bookings": {"a1": {"taxi": {"at": A}}}}, write={"bookings": {"b2": {"at": B}}})
    app.pause(db.saver)
    options = ["--field", "bookings.a1.taxi.at"]
    options += offered(migrate(db.address, *MEND, *options)[1], answer)
    assert migrate(db.address, *MEND, *options)[0] == 0
    assert ("bookings.b2.at" in mended(db, app)) == (answer == "--field")


def test_the_audit_takes_a_pending_item_that_may_be_the_named_one(db, audit, migrate):
    App({"trips": [{"at": A}, {"at": B}]}, write={"trips": [{"at": C}]}).pause(db.saver)
    options = ["--field", "trips[1].at", "--except", "trips[*].at"]
    migrate(db.address, *MEND, *options)
    status, lines, _ = audit(db.address, *options, "--json")
    assert (status, [one["value"] for one in lines]) == (1, [C.isoformat()])


def test_and_a_send_that_may_be_a_copy(db, audit):
    db.saver.serde = ZoneSerializer()
    App({"due": A.replace(tzinfo=NEW_YORK)}, sent={"book": {"due": A, "at": None}}).pause(db.saver)
    options = ["--field", "due", "--field", "book:__pregel_tasks[*].arg.at"]
    assert audit(db.address, *options, "--except", "book:__pregel_tasks")[0] == 1


@pytest.mark.parametrize(("position", "status"), [(0, 0), (1, 1)])
def test_text_counts_only_at_the_named_position(db, audit, migrate, position, status):
    legs = [{"at": A.isoformat() if number == position else None} for number in range(2)]
    store_channels(db, {"legs": legs})
    assert [run(db.address, *ZONE, *SECOND_LEG)[0] for run in (audit, migrate)] == [status] * 2


def test_it_hides_no_raw_bytes_in_the_named_channel(db, audit, migrate):
    store_channels(db, {"legs": [{"at": None, "scan": b"PDF"}, {"at": FITS}]})
    options = [*ZONE, "--field", "legs[1].at", "--except", "legs"]
    for run, *write in ([migrate, "--write"], [audit]):
        status, text, _ = run(db.address, *options, *write)
        assert status == 2
        assert run(db.address, *options, *ready_exceptions(text))[0] == 0


def test_nor_a_pickle(db, audit, migrate):
    store_channels(db, {"legs": [None, {"at": None}]}, "0")
    db.saver.serde = JsonPlusSerializer(pickle_fallback=True)
    App({"due": None}, write={"legs": [2**70, {"at": A}]}).pause(db.saver)
    for run in (audit, migrate):
        assert run(db.address, *ZONE, "--field", "legs[1].at", "--except", "legs")[0] == 2


# Two threads' applications, the --field for the first, and the wider pattern that the second lists.
LISTED_BESIDE_A_NARROWER_FIELD = {
    "an interrupt": (
        App({"due": A}, asked={"start": B}),
        App({"due": A}, asked=C),
        *("__interrupt__[*].value.start", "__interrupt__[*].value", "asked.0.start", "asked.0"),
    ),
    "an answer": (
        App({"due": A}, answered=[B]),
        App({"due": A}, answered=C),
        *("__resume__[*][*]", "__resume__[*]", "answered.0", "answered"),
    ),
    "a subgraph": (
        App({"due": A}, passed={"when": {"at": B}}),
        App({"due": A}, passed={"when": A}),
        *("sub:when.at", "sub:when", "sub.when.at", "sub.when"),
    ),
}


@pytest.mark.parametrize("answer", ["--field", "--except"])
@pytest.mark.parametrize("case", LISTED_BESIDE_A_NARROWER_FIELD)
def test_a_listed_value_offers_both_answers_and_each_settles_it(db, migrate, case, answer):
    first, second, field, listed, named, in_doubt = LISTED_BESIDE_A_NARROWER_FIELD[case]
    first.pause(db.saver, "1")
    second.pause(db.saver, "2")
    options = ["--field", "due", "--field", field]
    answers = offered(migrate(db.address, *PREVIEW, *options)[1], answer)
    assert listed in answers
    assert [migrate(db.address, *how, *options, *answers)[0] for how in (MEND, PREVIEW)] == [0, 0]
    assert mended(db, first, "1") == {"due", named}
    assert mended(db, second, "2") == ({"due", in_doubt} if answer == "--field" else {"due"})


# A subgraph's pending writes, the fields, the exception that is offered, and what then changes.
PENDING_IN_A_SUBGRAPH = {
    "interrupts": (
        [("__interrupt__", [Interrupt({"start": B})]), ("__interrupt__", [Interrupt(C)])],
        *("__interrupt__[*].value.start", "__interrupt__[*].value", {B}),
    ),
    "items": (
        [("trips", [{"at": C}, {"at": B}]), ("trips", [D])],
        "trips[5].at __writes__:trips[1].at __writes__:trips[*]",
        *("__writes__:trips[*].at", {B, D}),
    ),
    "ids": (
        [("bookings", {"jobs": {"a1": {"at": B}, "b2": {"at": C}}})],
        *("bookings.jobs.a1.at", "__writes__:bookings.jobs[*].at", {B}),
    ),
}


@pytest.mark.parametrize("case", PENDING_IN_A_SUBGRAPH)
def test_the_offered_exception_leaves_only_the_listed_value_in_a_subgraph_too(db, migrate, case):
    writes, fields, exception, expected = PENDING_IN_A_SUBGRAPH[case]
    store_channels(db, {"due": None, "trips": [{"at": None}] * 6}, namespace="sub:1")
    for channel, value in writes:
        store_write(db, channel, value, namespace="sub:1")
    options = [f"--field={one}" for one in ("due", *fields.split())]
    assert offered(migrate(db.address, *PREVIEW, *options)[1], "--except")[1:] == [exception]
    status, lines, _ = migrate(db.address, *MEND, *options, "--except", exception, "--json")
    assert (status, {one["value"] for one in lines}) == (0, {one.isoformat() for one in expected})


def test_a_bare_answer_can_change_while_one_in_a_list_stays(db, migrate):
    apps = [App({"due": A}, answered=answer) for answer in (B, [B])]
    for name, app in enumerate(apps):
        app.pause(db.saver, str(name))
    options = ["--field", "due", "--field", "__resume__[*]", "--except", "__resume__[*][*]"]
    assert migrate(db.address, *MEND, *options)[0] == 0
    assert [mended(db, apps[name], str(name)) for name in (0, 1)] == [{"due", "answered"}, {"due"}]


@sqlite_only
def test_only_the_references_two_audits_together_are_a_test_for_done(db, audit):
    """The one without --field misses a named value that lies inside a wider --except."""
    db.saver.serde, zoned = ZoneSerializer(), B.replace(tzinfo=NEW_YORK)
    store_channels(db, LEGS, "old")
    store_channels(db, {"legs": [{"at": A}, {"at": zoned}]}, "migrated")
    for name, expected in (("old", [0, 1]), ("migrated", [0, 0])):
        live = [db.address, *ZONE, "--live", "--thread", name]
        assert [audit(*live, *options)[0] for options in (SECOND_LEG[2:], SECOND_LEG)] == expected
