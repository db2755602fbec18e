"""The printed test for "done" fails until the migration is done, and then passes."""

import random
import re
import shlex
from datetime import UTC, timedelta

import pytest
from audit_helpers import store, store_channels
from helpers import NEW_YORK, commands_in, thread
from langgraph.types import Send
from paused_app import App, offered
from test_migrate_choice import FITS, A

from fixed._shared.summary import field_rows

ZONE = ("--zone", NEW_YORK.key)
IMAGE = b"\x89PNG"
LATER = FITS + timedelta(days=1)


def printed_test(summary):
    return shlex.split(commands_in(summary.partition("done when")[2])[0])[2:]


def asked_about(summary):
    return re.findall(r"(?m)^    (\S+)  ", summary.partition("Did you forget")[2])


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


OVERLAPS = {
    "a position": (App({"legs": [{"at": FITS}, {"at": LATER}]}), "legs[1].at"),
    "a subgraph's": (App({"due": FITS}, passed={"due": LATER}), "sub:due"),
    "one of many ids": (App({"legs": {f"id{n}": FITS for n in range(30)}}), "legs.id7"),
    "a container": (App({"legs": [FITS, {"at": LATER}]}), "legs[*].at"),
}


@pytest.mark.parametrize("run", ["the write", "a later preview"])
@pytest.mark.parametrize(("app", "field"), OVERLAPS.values(), ids=OVERLAPS)
def test_no_exception_hides_a_named_field(db, migrate, log, on_the_backup, app, field, run):
    app.pause(db.saver)
    status, text, _ = migrate(db.address, *ZONE, "--field", field, "--write", "--log", log)
    if run == "a later preview":
        status, text, _ = migrate(db.address, *ZONE, "--field", field)
    assert status == 0
    assert migrate(db.address, *printed_test(text))[0] == 0
    assert on_the_backup(printed_test(text)) == 1


@pytest.mark.parametrize("field", ["book:at", "book:__pregel_tasks[*].arg.at"])
def test_nor_one_that_only_looks_like_a_copy_of_an_excepted_field(
    db, migrate, log, on_the_backup, field
):
    App({"when": FITS}, sent={"book": {"at": FITS}}).pause(db.saver)
    text = migrate(db.address, *ZONE, "--field", field, "--write", "--log", log)[1]
    assert migrate(db.address, *printed_test(text))[0] == 0
    assert on_the_backup(printed_test(text)) == 1


@pytest.mark.parametrize("most_fields", [2000, 1], ids=["in the table", "past its limit"])
def test_a_forgotten_field_fails_it_also_beside_such_an_overlap(
    db, migrate, monkeypatch, most_fields
):
    monkeypatch.setattr(field_rows, "MOST_FIELDS", most_fields)
    store_channels(db, {"legs": [{"at": FITS}, {"at": LATER}], "when": A})
    status, text, _ = migrate(db.address, *ZONE, "--field", "legs[1].at", "--write")
    assert status == 0
    assert migrate(db.address, *printed_test(text))[0] == 1


def test_the_question_says_if_a_field_is_partly_named(db, migrate):
    App({"legs": [{"at": A}, {"at": FITS}]}).pause(db.saver)
    text = migrate(db.address, *ZONE, "--field", "legs[1].at", "--write")[1]
    assert "legs[*].at  has drifted. Part of it is named" in text
    assert migrate(db.address, *printed_test(text))[0] == 1
    assert migrate(db.address, *printed_test(text), "--except", "legs[0].at")[0] == 0


@pytest.mark.parametrize("given", [[], ["--except", "book:__pregel_tasks.arg.when"]], ids=str)
def test_nor_a_copy_of_one(db, migrate, log, given):
    App({"due": FITS}, sent={"book": {"when": FITS}}).pause(db.saver, "1")
    App({"due": FITS, "when": LATER}, sent={"book": {"when": LATER}}).pause(db.saver, "2")
    text = migrate(db.address, *ZONE, "--field", "due", *given, "--write", "--log", log)[1]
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


def test_a_copy_that_was_excepted_is_not_asked_about_again(db, migrate):
    App({"due": FITS, "when": A}, sent={"book": {"at": A}}).pause(db.saver)
    names = asked_about(migrate(db.address, *ZONE, "--field", "due", "--write")[1])
    assert names == ["book:__pregel_tasks[*].arg.at", "when"]
    exceptions = [f"--except={name}" for name in names]
    assert asked_about(migrate(db.address, *ZONE, "--field", "due", *exceptions)[1]) == []


def test_raw_bytes_are_excepted_only_outside_the_named_channels(db, migrate):
    App({"appointment": {"due": FITS, "scan": IMAGE}, "invoice": IMAGE}).pause(db.saver)
    status, text, _ = migrate(db.address, *ZONE, "--field", "appointment.due", "--write")
    assert (status, printed_test(text)) == (2, [*ZONE, "--except", "invoice"])
    assert migrate(db.address, *printed_test(text))[0] == 2
    assert migrate(db.address, *printed_test(text), "--except", "appointment.scan")[0] == 0


FIELDS = [
    "due",
    "legs[1].at",
    "legs[*].at",
    "bookings[*].due",
    "sub:due",
    "sub:when",
    "trips[*].at",
]


def random_app(rng, name):
    def time():
        value = rng.choice([FITS, FITS, FITS, A]) + timedelta(minutes=rng.randrange(40))
        is_in_utc = name == "2" or rng.random() < 0.1
        return value.replace(tzinfo=UTC) if is_in_utc else value

    def item():
        return {"at": time(), "made": time()} | ({"scan": IMAGE} if rng.random() < 0.2 else {})

    def bookings(most):
        return {f"JOB-{rng.randrange(999)}": {"due": time(), "made": time()} for _ in range(most)}

    def sometimes(value):
        return value if rng.random() < 0.5 else None

    state = {"due": time(), "when": time(), "invoice": sometimes(IMAGE), "trips": [item()]}
    state |= {"legs": [item(), item()], "bookings": bookings(rng.choice([1, 12]))}
    if name == "unlisted":
        return App({"when": time(), "appointment": {"at": time()}, "invoice": IMAGE})
    return App(
        state,
        write=sometimes({"trips": item(), "bookings": bookings(1)}),
        sent=sometimes({"book": {"when": rng.choice([state["due"], time()]), "scan": IMAGE}}) or {},
        asked=sometimes({"at": rng.choice([state["due"], state["when"]])}),
        passed={"due": rng.choice([state["due"], time()]), "when": time(), "invoice": IMAGE},
    )


@pytest.mark.parametrize("seed", range(10))
def test_it_fails_on_the_backup_and_passes_once_each_question_is_answered(
    db, migrate, zones, log, on_the_backup, seed
):
    rng = random.Random(seed)
    for name in ("1", "2", "unlisted"):
        random_app(rng, name).pause(db.saver, name)
    options = [f"--field={one}" for one in rng.sample(FIELDS, rng.randint(1, 3))]
    tests_after_a_change = []
    for _ in range(6):
        write = [*zones, *options, "--drifted", "keep_wall", "--write", "--log", log]
        status, text, _ = migrate(db.address, *write)
        test = printed_test(text)
        if not re.match("(INCOMPLETE: )?Changed 0 ", text):
            tests_after_a_change.append(test)
        answers = offered(text, "--except")
        answers += [f"--except={one}" for one in re.findall(r"(?m)^(\S+\.scan) ", text)]
        answers = [] if status == 0 else answers
        for name in asked_about(text):
            can_be_named = name not in ("when", "appointment.at") and "__" not in name
            answers.append(f"{rng.choice(['--except', '--field'][: 1 + can_be_named])}={name}")
        if not answers:
            break
        options += answers
    assert status == 0, text
    assert migrate(db.address, *test)[0] == 0
    assert tests_after_a_change
    assert 0 not in map(on_the_backup, tests_after_a_change)
