"""The migration changes the named values and their copies, lists what may be one, and no more."""

import random
import shlex
from datetime import datetime, timedelta
from functools import reduce
from operator import or_
from typing import Annotated, TypedDict

import pytest
from audit_helpers import LOG_NAMED, rows, store
from helpers import NEW_YORK, facets, thread
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.func import entrypoint, task
from langgraph.types import Command, Overwrite, interrupt
from paused_app import App, all_facets, offered

from fixed.serializer import ZoneSerializer
from matrix.probes.support.paths import chain

# Winter's offset in July. It has drifted where it is named, and is deliberate elsewhere.
A, B, C, D = (datetime.fromisoformat(f"2026-07-0{day}T09:00-05:00") for day in range(1, 5))
FITS = datetime.fromisoformat("2026-07-09T09:00-04:00")
MEND = ("--zone", NEW_YORK.key, "--drifted", "keep_wall", "--write")
BOTH = {"appointment": {"due": A}, "invoice": {"due": B}}
EQUAL = {"appointment": {"due": A}, "invoice": {"due": A}}
DUE, PICKUP, TAXI = (
    "--field appointment.due",
    "--field trips[*].pickup.at",
    "--field days[*].taxi.at",
)


def trip(pickup, flight):
    return {"pickup": {"at": pickup}, "flight": {"at": flight}}


TRIPS = {"trips": [trip(A, B)]}


def mended(db, app, name="1"):
    """Where the resumed thread gets a mended value. It fails if any other is not as it was."""
    app.pause(control := InMemorySaver())
    before, after = app.resume(control), all_facets(app.resume(db.saver, name))
    paths = {path for path in before if after[path] != facets(before[path])}
    assert after == all_facets(before | {p: before[p].replace(tzinfo=NEW_YORK) for p in paths})
    return paths


DECIDED = {
    "a Send of another field": (App(BOTH, sent={"bill": {"invoice": {"due": B}}}), DUE, ""),
    "the same, with the right names": (App(BOTH, sent={"bill": {"due": B}}), DUE, ""),
    "a copy in a Send": (App(BOTH, sent={"book": {"when": A}}), DUE, "book.when"),
    "a bare copy in a Send": (App(BOTH, sent={"book": A}), DUE, "book"),
    "copies in an interrupt": (App(BOTH, asked={"when": A, "due": B}), DUE, "asked.0.when"),
    "a bare copy in an interrupt": (App(BOTH, asked=A), DUE, "asked.0"),
    "a copy in an answer": (App(BOTH, answered={"at": A}), DUE, "answered.at"),
    "new, under other names": (App(BOTH, sent={"book": {"booked": C}}), DUE, ""),
    "an equal text elsewhere in the state": (App(EQUAL), DUE, ""),
    "a write to another channel": (App(BOTH, write={"invoice": {"due": A}}), DUE, ""),
    "a write at the named path": (App(BOTH, write={"appointment": {"due": B}}), DUE, ""),
    "a subgraph's own value": (App(BOTH, passed={"when": C}), DUE, ""),
    "a subgraph given another field": (App(BOTH, passed={"when": B}), DUE, ""),
    "a subgraph that shares both": (App(EQUAL, passed=EQUAL), DUE, "sub.appointment.due"),
    "an own pattern cannot undo the evidence": (
        App(BOTH, sent={"book": {"when": A}, "bill": {"when": B}}),
        f"{DUE} --except book:__pregel_tasks[*].arg.when --field bill:__pregel_tasks[*].arg.when",
        "book.when",
    ),
    "what one node was sent": (
        App(BOTH, sent={"book": {"at": C}, "bill": {"at": D}}),
        f"{DUE} --field book:at",
        "book.at",
    ),
    "not what one node was sent": (
        App(BOTH, sent={"book": {"when": A}}),
        f"{DUE} --except book:when",
        "",
    ),
    "an exception wins": (
        App({"appointment": {"due": A, "made": B}}, sent={"log": {"at": B}}),
        "--field appointment --except appointment.made",
        "",
    ),
}
DECIDED = {
    name: (app, options, f"appointment.due {more}")
    for name, (app, options, more) in DECIDED.items()
} | {
    "a write of known texts": (
        App(TRIPS, write={"trips": {"item": {"x": A, "y": B}}}),
        PICKUP,
        "trips.0.pickup.at trips.1.x",
    ),
    "a write with the pattern's names": (
        App(TRIPS, write={"trips": {"pickup": {"at": C}, "booked": FITS}}),
        PICKUP,
        "trips.0.pickup.at trips.1.pickup.at",
    ),
    "a write of a sibling's text": (
        App(TRIPS, write={"trips": {"at": B}}),
        PICKUP,
        "trips.0.pickup.at",
    ),
    "a write of a text that is at both": (
        App(TRIPS | {"due": A}, write={"trips": {"pickup": {"at": A}}}),
        PICKUP,
        "trips.0.pickup.at trips.1.pickup.at",
    ),
    "an Overwrite": (
        App(TRIPS, write={"trips": Overwrite([trip(C, D)])}),
        PICKUP,
        "trips.0.pickup.at",
    ),
    "a bare write": (
        App({"times": [A]}, write={"times": B}),
        "--field times[*]",
        "times.0 times.1",
    ),
    "an exception in a write": (
        App(TRIPS, write={"trips": trip(C, D)}),
        f"{PICKUP} --field trips --except trips[*].flight.at",
        "trips.0.pickup.at trips.1.pickup.at",
    ),
    "a position": (App({"legs": [{"at": A}, {"at": B}]}), "--field legs[1].at", "legs.1.at"),
    "no position": (
        App({"legs": [{"at": A}, {"at": B}]}),
        "--field legs[].at",
        "legs.0.at legs.1.at",
    ),
    "not a position": (
        App({"legs": [{"at": A}, {"at": B}]}),
        "--field legs[*].at --except legs[0].at",
        "legs.1.at",
    ),
    "a dict by id": (
        App({"bookings": {"ada": {"due": A, "made": B}}}, write={"bookings": {"b-2": {"due": C}}}),
        "--field bookings[*].due",
        "bookings.ada.due bookings.b-2.due",
    ),
    "a subgraph's field of the same name": (
        App({"due": A}, passed={"due": B}),
        "--field due",
        "due sub.due",
    ),
    "the same, left out at any depth": (
        App({"due": A}, passed={"due": B}, passed_on={"due": C}),
        "--field due --except sub:due",
        "due",
    ),
    "only the inner subgraph": (
        App({"due": A}, passed={"due": B}, passed_on={"due": C}),
        "--field inner:due",
        "inner.due",
    ),
    "an equal text beside a subgraph's named value": (
        App({}, passed={"due": A, "when": A}),
        "--field sub:due",
        "sub.due",
    ),
    "an instant that has its zone beside it has no copies": (
        App({"due": {"instant": A, "zone": "America/Lima", "fold": 0}}, sent={"book": {"x": A}}),
        "--field due",
        "",
    ),
    "a channel with a colon": (
        App({"team:due": A}, sent={"team": {"due": B}}),
        "--field team:due",
        "team:due",
    ),
    "a colon in brackets": (App({"due": {"a:b": A, "b": B}}), "--field 'due[\"a:b\"]'", "due.a:b"),
    "only an own channel": (
        App(BOTH, sent={"book": {"when": B}}),
        "--field __pregel_tasks[*].arg.when",
        "book.when",
    ),
    "a DeltaChannel and a copy": (
        App({"days": {"taxi": {"at": A}, "booked": B}, "invoice": {"at": C}}, sent={"call": A}),
        TAXI,
        "days.0.taxi.at call",
    ),
}


@pytest.mark.parametrize(("app", "options", "expected"), DECIDED.values(), ids=DECIDED)
def test_evidence_decides(db, migrate, app, options, expected):
    app.pause(db.saver)
    status, text, _ = migrate(db.address, *MEND, *shlex.split(options))
    assert status == 0, text
    after = rows(db)
    assert migrate(db.address, *MEND, *shlex.split(options))[0] == 0
    assert rows(db) == after
    assert mended(db, app) == set(expected.split())


# The application, the options, what changes at once, what waits, and what is in doubt.
IN_DOUBT = {
    "a sibling in a pending write": (
        App(TRIPS, write={"trips": trip(C, D)}),
        PICKUP,
        *("trips.0.pickup.at trips.1.pickup.at", "", "trips.1.flight.at"),
    ),
    "a sibling with the named text": (
        App(TRIPS, write={"trips": {"flight": {"at": A}}}),
        PICKUP,
        *("", "trips.0.pickup.at", "trips.1.flight.at"),
    ),
    "a write with only the last name": (
        App(TRIPS, write={"trips": {"pickup": {"at": C}, "at": D}}),
        PICKUP,
        *("trips.0.pickup.at trips.1.pickup.at", "", "trips.1.at"),
    ),
    "the same, with a text that is at both": (
        App(TRIPS | {"due": A}, write={"trips": {"at": A}}),
        PICKUP,
        *("", "trips.0.pickup.at", "trips.1.at"),
    ),
    "an item's own field in a DeltaChannel": (
        App({"days": {"at": A, "taxi": {"at": B}}}),
        TAXI,
        *("days.0.taxi.at", "", "days.0.at"),
    ),
    "a reducer's envelope": (
        App(TRIPS, write={"trips": {"item": {"pickup": {"at": C}}}}),
        PICKUP,
        *("trips.0.pickup.at", "", "trips.1.pickup.at"),
    ),
    "a bare write": (
        App(TRIPS, write={"trips": C}),
        PICKUP,
        *("trips.0.pickup.at", "", "trips.1"),
    ),
    "a write from another channel": (
        App(TRIPS | {"due": C}, write={"trips": {"pickup": {"at": C}}}),
        PICKUP,
        *("trips.0.pickup.at", "", "trips.1.pickup.at"),
    ),
    "the same, where the field is a whole item": (
        App({"trips": [{"at": A}], "due": C}, write={"trips": {"at": C}}),
        "--field trips[*]",
        *("trips.0.at", "", "trips.1.at"),
    ),
    "the same, where the field has a position": (
        App({"trips": [{"at": A}], "due": C}, write={"trips": [{"at": C}]}),
        "--field trips[0].at",
        *("trips.0.at", "", "trips.1.at"),
    ),
    "one item's field is no id": (
        App({"trips": [{"at": A}]}, write={"trips": {"flight": {"at": C}}}),
        "--field trips[*].at",
        *("trips.0.at", "", "trips.1.flight.at"),
    ),
    "nor is it in a list's first write": (
        App({}, write={"trips": {"flight": {"at": C}}}),
        "--field trips[*].at",
        *("", "", "trips.0.flight.at"),
    ),
    "nor in a DeltaChannel that has no snapshot": (
        App({"days": {"flight": {"at": C}}}),
        "--field days[*].at",
        *("", "", "days.0.flight.at"),
    ),
    "an appended item has no position": (
        App({"trips": [{"at": A}]}, write={"trips": [{"at": C}]}),
        "--field trips[0].at",
        *("trips.0.at", "", "trips.1.at"),
    ),
    "nor for an exception": (
        App({"trips": [{"at": A}]}, write={"trips": [{"at": C}]}),
        "--field trips[*].at --except trips[0].at",
        *("", "", "trips.1.at"),
    ),
    "a write that an exception may mean": (
        App(TRIPS, write={"trips": {"at": C}}),
        "--field trips --except trips[*].flight.at",
        *("trips.0.pickup.at", "", "trips.1.at"),
    ),
    "an item that an exception's position may mean": (
        App({"trips": [{"at": A}]}, write={"trips": [{"at": C}]}),
        "--field trips[*].at --except trips[0]",
        *("", "", "trips.1.at"),
    ),
    "an envelope that an exception may mean": (
        App(TRIPS, write={"trips": {"item": {"flight": {"at": C}}}}),
        "--field trips --except trips[*].flight.at",
        *("trips.0.pickup.at", "", "trips.1.flight.at"),
    ),
    "an equal text in a DeltaChannel": (
        App({"days": {"taxi": {"at": A}, "booked": A}}),
        TAXI,
        *("", "days.0.taxi.at", "days.0.booked"),
    ),
    "passed to a subgraph": (
        App(BOTH, passed={"when": A}),
        DUE,
        *("", "appointment.due", "sub.when"),
    ),
    "a value that only gains its zone does not wait": (
        App({"appointment": {"due": FITS}}, passed={"when": FITS}),
        DUE,
        *("appointment.due", "", "sub.when"),
    ),
    "at both, in a Send": (
        App(EQUAL, sent={"book": {"due": A}}),
        DUE,
        *("", "appointment.due", "book.due"),
    ),
    "at both, under other names": (
        App(EQUAL, asked={"booked": A}),
        DUE,
        *("", "appointment.due", "asked.0.booked"),
    ),
    "at both, by a DeltaChannel": (
        App(BOTH | {"days": {"at": A}}, sent={"book": A}),
        DUE,
        *("", "appointment.due", "book"),
    ),
    "well named, but in an unnamed DeltaChannel": (
        App(BOTH | {"days": {"due": FITS}}, sent={"book": {"due": FITS}}),
        DUE,
        *("appointment.due", "", "book.due"),
    ),
    "new, well named and drifted": (
        App(BOTH, sent={"book": {"due": C}}),
        DUE,
        *("appointment.due", "", "book.due"),
    ),
    "new, well named and fitting, in a Send": (
        App(BOTH, sent={"book": {"due": FITS}}),
        DUE,
        *("appointment.due", "", "book.due"),
    ),
    "the same in an interrupt": (
        App(BOTH, asked={"due": FITS}),
        DUE,
        *("appointment.due", "", "asked.0.due"),
    ),
    "the same in an answer, with all of the pattern's names": (
        App(BOTH, answered={"appointment": {"due": FITS}}),
        DUE,
        *("appointment.due", "", "answered.appointment.due"),
    ),
    "a pending item beside a wider exception": (
        App({"trips": [{"at": A}, {"at": B}]}, write={"trips": {"at": C}}),
        "--field trips[1].at --except trips[*].at",
        *("trips.1.at", "", "trips.2.at"),
    ),
    "the same in a list": (
        App({"trips": [{"at": A}, {"at": B}]}, write={"trips": [{"at": C}]}),
        "--field trips[1].at --except trips[*].at",
        *("trips.1.at", "", "trips.2.at"),
    ),
    "a bare write beside a wider exception": (
        App(TRIPS, write={"trips": C}),
        f"{PICKUP} --except trips",
        *("trips.0.pickup.at", "", "trips.1"),
    ),
    "an envelope beside a wider exception": (
        App({"bookings": {"at": A}}, write={"bookings": {"new": {"at": C}}}),
        "--field bookings.at --except bookings",
        *("bookings.at", "", "bookings.new.at"),
    ),
    "new, with only the last name": (
        App(BOTH, sent={"bill": {"invoice": {"due": FITS}}}),
        DUE,
        *("appointment.due", "", "bill.invoice.due"),
    ),
    "new and bare": (App(BOTH, answered=FITS), DUE, *("appointment.due", "", "answered")),
    "under a key that a shell would act on": (
        App(BOTH, asked={"it's $(x)\u202e": {"due": C}}),
        DUE,
        *("appointment.due", "", "asked.0.it's $(x)\u202e.due"),
    ),
}


@pytest.mark.parametrize("settled_by", [None, "--field", "--except"])
@pytest.mark.parametrize("case", IN_DOUBT)
def test_a_guess_lists_a_value_and_offers_what_settles_it(db, migrate, case, settled_by):
    app, options, at_once, waiting, in_doubt = IN_DOUBT[case]
    app.pause(db.saver)
    for _ in range(2):  # the first run must not hide the doubt from the second
        status, text, _ = migrate(db.address, *MEND, *shlex.split(options))
        assert status == 1
        assert ("waits until" in text) == bool(waiting)
        assert "\u202e" not in text
    expected = set(at_once.split())
    if settled_by:
        options = shlex.split(options) + offered(text, settled_by)
        assert [migrate(db.address, *MEND, *options)[0] for _ in range(2)] == [0, 0]
        expected |= {*waiting.split(), *[in_doubt] * (settled_by == "--field")}
    assert mended(db, app) == expected


def test_a_nodes_first_subgraph_is_not_the_caller_of_its_second(db, migrate):
    def call_twice(_):
        first = chain(lambda _: {"value": A, "seen": A}).compile().invoke({})
        chain(lambda _: interrupt("?")).compile().invoke({"seen": first["value"]})

    chain(call_twice).compile(db.saver).invoke({}, thread())
    status, lines, _ = migrate(db.address, *MEND, "--field", "value", "--json")
    assert status == 1
    assert {one.get("pattern") for one in lines} == {None, "node0:seen"}


def test_a_channel_with_a_colon_wins_in_threads_that_lack_it_too(db, migrate):
    (app := App({}, sent={"team": {"due": B}})).pause(db.saver, "0")
    App({"team:due": A}).pause(db.saver)
    migrate(db.address, *MEND, "--field", "team:due")
    assert mended(db, app, "0") == set()


def test_a_text_that_a_delta_channel_has_twice_makes_no_copies(db, migrate):
    app = App({"days": {"taxi": {"at": FITS}, "booked": FITS}}, sent={"book": FITS})
    app.pause(db.saver)
    assert migrate(db.address, *MEND, *TAXI.split())[0] == 1
    assert mended(db, app) == {"days.0.taxi.at"}


def test_a_listed_write_is_settled_by_its_own_path_too(db, migrate):
    (app := App(TRIPS, write={"trips": trip(C, D)})).pause(db.saver)
    listed = migrate(db.address, *MEND[:-1], *PICKUP.split(), "--json")[1]
    assert {one.get("pattern") for one in listed} == {None, "trips.flight.at"}
    assert migrate(db.address, *MEND, *PICKUP.split(), "--except", "trips[*].flight.at")[0] == 0
    assert mended(db, app) == {"trips.0.pickup.at", "trips.1.pickup.at"}


@pytest.mark.parametrize("policy", ["keep_wall", "keep_instant"])
@pytest.mark.parametrize(
    "place",
    [
        {"sent": {"book": {"when": A}}},
        {"passed": {"when": A}},
        {"write": {"appointment": {"x": A}}},
    ],
    ids=["Send", "subgraph", "write"],
)
def test_a_text_that_a_named_value_had_before_it_moved_is_listed(db, migrate, policy, place):
    moved = A.replace(tzinfo=NEW_YORK) if policy == "keep_wall" else A.astimezone(NEW_YORK)
    db.saver.serde = ZoneSerializer()
    App({"appointment": {"due": moved}}, **place).pause(db.saver)
    before = rows(db)
    assert migrate(db.address, *MEND, *DUE.split())[0] == 1
    assert rows(db) == before


@pytest.mark.parametrize(
    ("state", "sent"),
    [({"invoice": A}, A), ({}, datetime.fromisoformat("2026-07-01T09:00+09:00"))],
    ids=["at another path", "at another zone's offset"],
)
def test_but_not_if_it_is_known_to_be_something_else(db, migrate, state, sent):
    db.saver.serde = ZoneSerializer()
    state = state | {"appointment": {"due": A.replace(tzinfo=NEW_YORK)}}
    App(state, sent={"book": {"when": sent}}).pause(db.saver)
    assert migrate(db.address, *MEND, *DUE.split())[0] == 0


def test_a_named_value_that_has_its_zone_still_has_copies(db, migrate):
    db.saver.serde = ZoneSerializer()
    app = App({"appointment": {"due": FITS.astimezone(NEW_YORK)}}, sent={"book": {"when": FITS}})
    app.pause(db.saver)
    assert migrate(db.address, *MEND, *DUE.split())[0] == 0
    assert facets(app.resume(db.saver)["book.when"]) == facets(FITS.astimezone(NEW_YORK))


def test_a_text_is_evidence_only_in_its_own_thread(db, migrate):
    App(BOTH).pause(db.saver, "0")
    (app := App({"appointment": {"due": C}}, sent={"book": {"when": A}})).pause(db.saver)
    assert migrate(db.address, *MEND, *DUE.split())[0] == 0
    assert mended(db, app) == {"appointment.due"}


def test_a_tasks_result_is_a_copy_too(db, migrate):
    @entrypoint(checkpointer=db.saver)
    def main(given):
        results = [task(lambda key: given[key])(key).result() for key in ("due", "other")]
        return interrupt("?") and results

    main.invoke({"due": A, "other": B}, thread())
    assert migrate(db.address, *MEND, "--field", "due")[0] == 0
    db.saver.serde = ZoneSerializer()
    due, other = main.invoke(Command(resume="yes"), thread())
    assert (facets(due), facets(other)) == (facets(A.replace(tzinfo=NEW_YORK)), facets(B))


@pytest.mark.parametrize("answer", ["--field", "--except"])
def test_a_similar_name_in_a_tasks_result_is_listed(db, migrate, answer):
    @entrypoint(checkpointer=db.saver)
    def main(_):
        result = task(lambda: {"due": FITS})().result()
        return interrupt("?") and result

    main.invoke({"due": A}, thread())
    status, text, _ = migrate(db.address, *MEND, "--field", "due")
    assert (status, offered(text, answer)) == (1, [answer, "__return__.due"])
    assert migrate(db.address, *MEND, "--field", "due", *offered(text, answer))[0] == 0
    db.saver.serde = ZoneSerializer()
    result = main.invoke(Command(resume="yes"), thread())["due"]
    assert facets(result) == facets(FITS.astimezone(NEW_YORK) if answer == "--field" else FITS)


def test_a_copy_that_cannot_be_rewritten_holds_nothing_back(db, migrate):
    class InJSON(JsonPlusSerializer):
        def dumps_typed(self, value):
            if value != {"old": A}:
                return super().dumps_typed(value)
            call = f'"method": "fromisoformat", "args": ["{A.isoformat()}"]'
            return "json", f'{{"lc": 2, "type": "constructor", {call}}}'.encode()

    config = store(db, {"due": A}).get_state(thread()).config
    db.saver.serde = InJSON()
    db.saver.put_writes(config, [("__return__", {"old": A})], "task")
    lines = migrate(db.address, *MEND, "--field", "value.due", "--json")[1]
    assert {(one["path"], one["outcome"]) for one in lines} >= {
        ("value.due", "changed"),
        ("__return__", "left"),
    }


def test_an_unreadable_interrupt_may_hold_a_copy(db, migrate):
    db.saver.serde = JsonPlusSerializer(pickle_fallback=True)
    App(BOTH, asked=[A, 2**70]).pause(db.saver)
    assert migrate(db.address, *MEND, *DUE.split())[0] == 2
    assert migrate(db.address, *MEND, *DUE.split(), "--except", "__interrupt__")[0] == 0


def test_with_only_an_exception_its_copies_stay_too(db, migrate):
    other = FITS + timedelta(days=1)
    app = App({"due": FITS, "invoice": other}, sent={"book": FITS, "bill": other})
    app.pause(db.saver)
    status, text, _ = migrate(db.address, *MEND[:2], "--except", "invoice", "--write")
    assert status == 0
    assert "Left out by --except: " in text
    assert mended(db, app) == {"due", "book"}


def test_one_option_settles_a_fleet_whose_keys_are_ids(db, migrate):
    for number in range(5):
        sent = {"book": {f"order-{number}": {"due": C}, "slots": {f"slot {number}": {"due": D}}}}
        App(BOTH, sent=sent).pause(db.saver, str(number))
    options = offered(migrate(db.address, *MEND, *DUE.split())[1], "--except")
    assert options[1::2] == [
        "book:__pregel_tasks[*].arg[*].due",
        "book:__pregel_tasks[*].arg.slots[*].due",
    ]
    assert migrate(db.address, *MEND, *DUE.split(), *options)[0] == 0


@pytest.mark.parametrize(
    "typo",
    [
        "--field invoice.dew",
        "--field trips[*].at",
        "--field trips[5].pickup.at",
        "--field nobody:appointment.due",
        "--field __interrupt__[*].value.when",
        "--field ''",
        "--field [*]",
        "--except invoce.due",
        "--except trips[*].flihgt.at",
        "--except when",
    ],
)
def test_a_typo_is_exit_2_before_anything_is_written(db, migrate, typo, tmp_path):
    App(BOTH | TRIPS, write={"trips": trip(A, B)}, sent={"book": {"when": A}}).pause(db.saver)
    before, log = rows(db), tmp_path / "log"
    status, text, error = migrate(db.address, *MEND, *shlex.split(f"{DUE} {typo}"), "--log", log)
    assert status == 2
    assert f"{typo.split()[0]}: nothing is stored at" in error
    assert text.startswith("INCOMPLETE: Would change")
    assert rows(db) == before
    assert not log.exists()


def test_a_field_that_only_the_last_thread_has_is_no_typo(db, migrate):
    App({"due": B}).pause(db.saver, "0")
    (app := App(BOTH)).pause(db.saver)
    assert migrate(db.address, *MEND, *DUE.split(), "--except", "invoice.due")[0] == 0
    assert mended(db, app) == {"appointment.due"}


def test_any_other_idle_exception_is_a_warning(db, migrate, audit):
    App(BOTH).pause(db.saver)
    options = f"{DUE} --except __resume__.when".split()
    warning = "warning: --except: nothing is stored at '__resume__.when'\n"
    assert migrate(db.address, *MEND, *options)[::2] == (0, LOG_NAMED + warning)
    assert audit(db.address, *options)[::2] == (0, warning)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--field bookings[*].due", {"bookings.ada.due", "__pregel_tasks[0].arg.due"}),
        ("--field legs[1].at", {"legs[0].at", "legs[1].at"}),
        ("--field legs --except legs[1]", {"legs[0].at"}),
        ("--field due --except sub:due --except bill:due", {"due"}),
        ("--field bill:due", {"__pregel_tasks[0].arg.due"}),
        ("--except legs --except bookings --except due --except __pregel_tasks", set()),
    ],
)
def test_the_audit_takes_the_same_patterns_generously(db, audit, options, expected):
    state = {"due": A, "bookings": {"ada": {"due": A}}, "legs": [{"at": A}, {"at": B}]}
    App(state, sent={"bill": {"due": B}}, passed={"due": C}).pause(db.saver)
    status, suspects, _ = audit(db.address, *options.split(), "--json")
    assert sorted(one["path"] for one in suspects) == sorted(expected)
    assert status == bool(expected)


@pytest.mark.parametrize("options", [[], ["--history"]], ids=["newest", "history"])
@pytest.mark.parametrize(
    ("channel", "state", "status"),
    [("trips", [{"at": A}], 1), ("trips", None, 1), ("bookings", {"ada": {"at": A}}, 0)],
)
def test_the_audit_takes_a_writes_key_for_an_id_only_if_the_state_is_a_dict(
    db, audit, channel, state, status, options
):
    app = App({channel: state} if state else {}, write={channel: {"flight": {"at": C}}})
    for name in "ab":
        app.pause(db.saver, name)
    found, suspects, _ = audit(db.address, "--except", f"{channel}[*].at", "--json", *options)
    assert (found, [one["thread_id"] for one in suspects]) == (status, ["a", "b"] * status)


def test_a_subgraphs_dict_says_nothing_of_its_callers_channel(db, migrate):
    app = App({}, write={"trips": {"flight": {"at": C}}}, passed={"trips": Overwrite({"x": 1})})
    app.pause(db.saver)
    assert migrate(db.address, *MEND, "--field", "trips[*].at")[0] != 0
    assert mended(db, app) == set()


def test_a_delta_channels_snapshot_shows_a_dict(db, migrate):
    by_id = DeltaChannel(lambda old, writes: reduce(or_, writes, old), snapshot_frequency=1)

    class Schema(TypedDict):
        bookings: Annotated[dict, by_id]

    graph = chain(lambda _: {"bookings": {"bob": {"at": B}}}, schema=Schema).compile(db.saver)
    graph.invoke({"bookings": {"ada": {"at": A}}}, thread())
    assert migrate(db.address, *MEND, "--field", "bookings[*].at")[0] == 0


def test_only_an_audit_with_nothing_but_exceptions_is_a_test_for_done(db, audit):
    """A --field does not find a value that a subgraph was passed under another name."""
    db.saver.serde = ZoneSerializer()
    App({"due": A.replace(tzinfo=NEW_YORK), "invoice": B}, passed={"when": A}).pause(db.saver)
    assert audit(db.address, "--live", *MEND[:2], "--field", "due")[0] == 0
    assert audit(db.address, "--live", *MEND[:2], "--except", "invoice")[0] == 1


def generated(random_):
    """An application, and the places at which a node receives a named value or a copy of one."""
    texts = [A, B, C, D, FITS, FITS + timedelta(days=1)]
    pickup, flight, next_pickup, next_flight = random_.choices(texts, k=4)
    named = {"trips.0.pickup.at"}

    def copy(place):
        is_named, name = random_.random() < 0.5, random_.choice(["at", "when", "pickup", None])
        if is_named:
            named.add(f"{place}.{name}" if name else place)
        value = pickup if is_named else flight
        return {name: value} if name else value

    app = App({"trips": [trip(pickup, flight)]}, sent={"a": copy("a"), "b": copy("b")})
    app.asked, app.answered = copy("asked.0"), copy("answered")
    if random_.random() < 0.5:
        app.passed = {"when": copy("sub.when")}
    if random_.random() < 0.5:
        item = trip(next_pickup, next_flight)
        app.write = {"trips": random_.choice([item, [item], {"item": item}])}
        named.add("trips.1.pickup.at")
    return app, named


@pytest.mark.parametrize("spilled", [False, True], ids=["in memory", "on disk"])
def test_no_unnamed_value_changes_and_exit_0_leaves_no_copy(db, migrate, request, spilled):
    if spilled:
        request.getfixturevalue("everything_on_disk")
    statuses = set()
    for seed in range(25 * spilled, 25 * spilled + 25):
        app, named = generated(random.Random(seed))
        db.saver.serde = JsonPlusSerializer()
        app.pause(db.saver, str(seed))
        runs = [migrate(db.address, *MEND, *PICKUP.split(), "--thread", seed) for _ in range(2)]
        changed = mended(db, app, str(seed))
        assert changed <= named, seed
        assert changed == named or [run[0] for run in runs] == [1, 1], seed
        statuses.add(runs[0][0])
    assert statuses == {0, 1}
