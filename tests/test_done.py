"""The printed test for "done" is the write's own command, and fails while that has work to do."""

import shlex
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from audit_helpers import sqlite_only, store, store_channels
from helpers import NEW_YORK, asked_about, commands_in, facets, thread
from langgraph.func import entrypoint, task
from langgraph.types import Command, Send, interrupt
from paused_app import App, offered
from test_migrate_choice import FITS, A, B

from fixed._shared.summary import field_rows
from fixed.serializer import ZoneSerializer
from matrix.probes.support.paths import chain

ZONE = ("--zone", NEW_YORK.key)
LATER = FITS + timedelta(days=1)


def printed_test(summary):
    return shlex.split(commands_in(summary.partition("done when")[2])[0])[2:]


@pytest.fixture
def zones(tmp_path):
    (tmp_path / "zones.csv").write_text(f"thread_id,zone\n1,{NEW_YORK}\n2,Europe/London")
    return "--zones", str(tmp_path / "zones.csv")


@pytest.fixture
def on_the_backup(db, migrate, log):
    """The undo gives the old bytes back."""

    def run(test):
        assert migrate(db.address, "--undo", log, "--write")[0] == 0
        return migrate(db.address, *test)[0]

    return run


@pytest.mark.parametrize(
    "options",
    [
        "--field value --except value.x --drifted keep_wall --replace-zone UTC --thread 1",
        "--except value.x",
    ],
)
def test_it_has_every_choosing_option_and_says_what_stays(db, migrate, log, options):
    store(db, {"due": FITS, "x": FITS})
    text = migrate(db.address, *ZONE, *options.split(), "--write", "--log", log)[1]
    assert printed_test(text) == [*ZONE, *options.split()]
    assert "keep their fixed offsets" in text
    status, text, _ = migrate(db.address, *printed_test(text))
    assert (status, commands_in(text)) == (0, [])


def test_it_fails_while_a_wrong_zone_is_left(db, migrate):
    db.saver.serde, lima = ZoneSerializer(), ZoneInfo("America/Lima")
    store(db, [datetime(2027, month, 10, 9, tzinfo=lima) for month in (1, 7)])
    options = [*ZONE, "--field", "value", "--replace-zone", lima.key]
    status, text, _ = migrate(db.address, *options, "--write")
    assert (status, migrate(db.address, *printed_test(text))[0]) == (1, 1)


@pytest.mark.parametrize(
    "later", [{"due": FITS.isoformat()}, {"forgotten": A}], ids=["text", "a drifted field"]
)
def test_it_fails_on_what_arrives_after_the_write(db, migrate, later):
    store(db, {"due": FITS})
    test = printed_test(migrate(db.address, *ZONE, "--field", "value.due", "--write")[1])
    assert migrate(db.address, *test)[0] == 0
    store(db, later, "2")
    status, text, _ = migrate(db.address, *test)
    assert status == 1
    assert "No suspect remains" not in text


@sqlite_only
def test_it_stays_short_beside_many_keys(db, migrate):
    tasks = {f"id{number}": {"due": FITS, "made": LATER} for number in range(19)}
    store_channels(db, {"tasks": {f"day{number}": tasks for number in range(19)}})
    text = migrate(db.address, *ZONE, "--field", "tasks[*][*].due", "--write")[1]
    assert printed_test(text) == [*ZONE, "--field", "tasks[*][*].due"]
    assert asked_about(text) == ["tasks[*][*].made"]
    assert migrate(db.address, *printed_test(text), "--except", "tasks[*][*].made")[0] == 0


def test_a_preview_that_asks_exits_1_and_prints_itself(db, migrate):
    store_channels(db, {"due": FITS, "when": A})
    options = [*ZONE, "--field", "due"]
    assert migrate(db.address, *options, "--write")[0] == 0
    status, text, _ = migrate(db.address, *options)
    assert (status, asked_about(text)) == (1, ["when"])
    assert shlex.split(text.splitlines()[-1])[2:] == options
    assert "--write" not in "".join(commands_in(text))
    assert migrate(db.address, *options, "--except", "when")[0] == 0
    assert migrate(db.address, *ZONE, "--except", "when")[0] == 0


OVERLAPS = {
    "a position": (App({"legs": [{"at": FITS}, {"at": LATER}]}), "legs[1].at", "legs[*].at"),
    "a subgraph's": (App({"due": FITS}, passed={"due": LATER}), "sub:due", "due"),
    "one of many ids": (App({"legs": {f"id{n}": FITS for n in range(30)}}), "legs.id7", "legs[*]"),
    "a container": (App({"legs": [FITS, {"at": LATER}]}), "legs[*].at", "legs[*]"),
}


@pytest.mark.parametrize(("app", "field", "rest"), OVERLAPS.values(), ids=OVERLAPS)
def test_it_fails_on_the_backup(db, migrate, log, on_the_backup, app, field, rest):
    app.pause(db.saver)
    options = [*ZONE, "--field", field, "--except", rest]
    status, text, _ = migrate(db.address, *options, "--write", "--log", log)
    assert status == 0
    assert migrate(db.address, *printed_test(text))[0] == 0
    assert on_the_backup(printed_test(text)) == 1


@pytest.mark.parametrize("field", ["book:at", "book:__pregel_tasks[*].arg.at"])
def test_also_for_a_send_that_looks_like_a_copy_of_an_unnamed_field(
    db, migrate, log, on_the_backup, field
):
    App({"when": FITS}, sent={"book": {"at": FITS}}).pause(db.saver)
    options = [*ZONE, "--field", field, "--except", "when"]
    text = migrate(db.address, *options, "--write", "--log", log)[1]
    assert migrate(db.address, *printed_test(text))[0] == 0
    assert on_the_backup(printed_test(text)) == 1


@pytest.mark.parametrize("most_fields", [2000, 1], ids=["in the table", "past its limit"])
def test_a_forgotten_field_fails_it_however_many_there_are(db, migrate, monkeypatch, most_fields):
    monkeypatch.setattr(field_rows, "MOST_FIELDS", most_fields)
    store_channels(db, {"legs": [{"at": FITS}, {"at": LATER}], "when": A})
    status, text, _ = migrate(db.address, *ZONE, "--field", "legs[1].at", "--write")
    assert status == 0
    assert migrate(db.address, *printed_test(text))[0] == 1


@pytest.mark.parametrize(
    ("threads", "field", "other"),
    [
        ([App({"due": FITS, "team:due": A})], "due", "team:due"),
        (
            [
                App({"due": None}, passed={"when": A}),
                App({"due": None}, sent={"b": {"when": FITS}}),
            ],
            "b:when",
            "sub:when",
        ),
    ],
    ids=["a channel with a colon", "another node"],
)
def test_a_field_that_only_resembles_a_named_one_is_asked_about(db, migrate, threads, field, other):
    for name, app in enumerate(threads):
        app.pause(db.saver, str(name))
    test = printed_test(migrate(db.address, *ZONE, "--field", field, "--write")[1])
    assert asked_about(migrate(db.address, *test)[1]) == [other]
    assert migrate(db.address, *test, "--except", other)[0] == 0


def test_a_field_whose_answer_would_take_a_listed_value_along_is_asked_about_after_it(db, migrate):
    App({"due": A, "when": B}, passed={"when": A}).pause(db.saver)
    text = migrate(db.address, *ZONE, "--field", "due")[1]
    assert (offered(text, "--field"), asked_about(text)) == (["--field", "sub:when"], [])
    text = migrate(db.address, *ZONE, "--field", "due", "--field", "sub:when")[1]
    assert asked_about(text) == ["when"]


@pytest.mark.parametrize("given", [[], ["--except", "book:__pregel_tasks.arg.when"]], ids=str)
def test_a_copy_that_is_stored_later_fails_it(db, migrate, log, given):
    App({"due": FITS}, sent={"book": {"when": FITS}}).pause(db.saver, "1")
    App({"due": FITS, "when": LATER}, sent={"book": {"when": LATER}}).pause(db.saver, "2")
    options = [*ZONE, "--field", "due", "--except", "when", *given]
    text = migrate(db.address, *options, "--write", "--log", log)[1]
    assert migrate(db.address, *printed_test(text))[0] == 0
    config = db.saver.get_tuple(thread()).config
    db.saver.put_writes(config, [("__pregel_tasks", Send("book", {"when": FITS}))], "late")
    assert migrate(db.address, *printed_test(text), "--thread", "1")[0] == 1


@pytest.mark.parametrize("value", [FITS, FITS.astimezone(UTC)], ids=["a suspect", "UTC"])
def test_a_field_in_a_thread_without_a_zone_is_asked_about(db, migrate, zones, value):
    store(db, {"due": FITS})
    store(db, {"call": value}, "unlisted")
    status, text, _ = migrate(db.address, *zones, "--field", "value.due", "--write")
    assert (status, asked_about(text)) == (0, ["value.call"])
    assert migrate(db.address, *printed_test(text))[0] != 0
    assert migrate(db.address, *printed_test(text), "--except", "value.call")[0] == 0


@pytest.mark.parametrize("option", ["--field", "--except"])
def test_an_answer_that_waits_for_a_second_one_is_asked_about(db, migrate, option):
    def ask_twice(_):
        first = interrupt("when?")
        return interrupt("sure?") and {"value": first["when"]}

    graph = chain(ask_twice).compile(db.saver)
    graph.invoke({"value": FITS}, thread())
    graph.invoke(Command(resume={"when": LATER}), thread())
    status, text, _ = migrate(db.address, *ZONE, "--field", "value", "--write")
    assert status == 0
    status, text, _ = migrate(db.address, *(test := printed_test(text)))
    assert (status, asked_about(text)) == (1, ["__resume__[*].when"])

    test += [option, "__resume__[*].when"]
    assert [migrate(db.address, *test, *write)[0] for write in (["--write"], [])] == [0, 0]
    db.saver.serde = ZoneSerializer()
    stored = graph.invoke(Command(resume="yes"), thread())["value"]
    assert facets(stored) == facets(LATER.astimezone(NEW_YORK) if option == "--field" else LATER)


@pytest.mark.parametrize("field", ["due", "__return__.due"])
def test_so_is_a_tasks_result(db, migrate, field):
    @entrypoint(checkpointer=db.saver)
    def main(given):
        task(lambda: {"due": given["due"], "next": LATER})().result()
        interrupt("?")

    main.invoke({"due": FITS}, thread())
    test = printed_test(migrate(db.address, *ZONE, "--field", field, "--write")[1])
    status, text, _ = migrate(db.address, *test)
    asked = ["__return__.next", "due"][: 1 if field == "due" else 2]
    assert (status, asked_about(text)) == (1, asked)
    assert migrate(db.address, *test, *(f"--except={one}" for one in asked))[0] == 0


def test_raw_bytes_in_a_named_channel_keep_it_from_passing(db, migrate):
    App({"appointment": {"due": FITS, "scan": b"PNG"}, "invoice": b"PNG"}).pause(db.saver)
    status, text, _ = migrate(db.address, *ZONE, "--field", "appointment.due", "--write")
    assert (status, migrate(db.address, *printed_test(text))[0]) == (2, 2)
    assert migrate(db.address, *printed_test(text), "--except=__bytes__:appointment.scan")[0] == 0
