"""A dict that is keyed by ids has one row for each field of its items."""

import shlex
import uuid
from datetime import timedelta

import pytest
from audit_helpers import sqlite_only, store
from helpers import NEW_YORK, commands_in, table_in
from paused_app import App
from test_migrate_choice import FITS

ZONE = ("--zone", NEW_YORK.key)
FOLDS_AT = 20
KEYS = {
    "UUID": lambda number: str(uuid.UUID(int=number)),
    "job": "JOB-{}".format,
    "e-mail": "user{}@example.com".format,
    "name": lambda number: "".join(chr(ord("a") + int(digit)) for digit in str(number)),
}


def tasks(numbers, key=KEYS["UUID"], days=0):
    return {
        key(n): {
            "due": FITS + timedelta(days, minutes=n),
            "created": FITS - timedelta(days + 1, minutes=n),
        }
        for n in numbers
    }


def fill(db, make):
    for name in range(5):
        make(range(10 * name, 10 * name + 10)).pause(db.saver, str(name))


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
def test_it_gets_two_rows_and_one_pattern_migrates_it(db, migrate, audit, log, key):
    fill(
        db,
        lambda numbers: App(
            {"bookings": tasks(numbers[1:], key)},
            write={"bookings": tasks(numbers[:1], key)},
            passed={"bookings": tasks(numbers[1:], key)},
        ),
    )
    for run in (migrate(db.address, *ZONE), audit(db.address), audit(db.address, "--history")):
        threads = {name: row["threads"] for name, row in table_in(run[1]).items()}
        assert threads == {"bookings[*].created": 5, "bookings[*].due": 5}
    paths = {one["path"] for one in audit(db.address, "--json")[1]}
    assert len(paths) == 100

    options = [*ZONE, "--field", "bookings[*].due", "--except", "bookings[*].created"]
    status, text, _ = migrate(db.address, *options, "--write", "--log", log)
    done = shlex.split(commands_in(text)[-1])[2:]
    assert (status, done) == (0, options)
    assert migrate(db.address, *done)[0] == 0
    assert list(table_in(migrate(db.address, "--undo", log, "--write")[1])) == ["bookings[*].due"]
    assert migrate(db.address, *done)[0] == 1


SHAPES = {
    "a subgraph's own": (lambda n: App({"due": None}, passed={"legs": tasks(n)}), ["sub:legs[*]"]),
    "a Send": (
        lambda n: App({"due": None}, sent={"book": tasks(n)}),
        ["book:__pregel_tasks[*].arg[*]"],
    ),
    "ids below ids": (
        lambda n: App({"legs": {f"user{one}": tasks([one, 100 + one]) for one in n}}),
        ["legs[*][*]"],
    ),
    "many below each": (
        lambda n: App({"legs": {f"user{one}": tasks(range(25 * (one < 3) + 1)) for one in n}}),
        ["legs[*][*]"],
    ),
    "in one item of a list": (
        lambda n: App({"trips": [{"jobs": tasks(n)}]}, write={"trips": {"jobs": tasks(n, days=5)}}),
        ["trips[*].jobs[*]", "__writes__:trips.jobs[*]"],
    ),
    "a write that is not only items": (
        lambda n: App({"bookings": tasks(n)}, write={"bookings": tasks(n, days=5) | {"x": 1}}),
        ["bookings[*]", "__writes__:bookings[*]"],
    ),
    "a channel without a state": (
        lambda n: App({"due": None}, write={"days": tasks(n)}),
        ["__writes__:days[*]"],
    ),
}


@pytest.mark.parametrize(("make", "parents"), SHAPES.values(), ids=SHAPES)
def test_a_folded_name_takes_what_its_row_counts(db, migrate, audit, make, parents):
    fill(db, make)
    expected = {f"{parent}.{name}" for parent in parents for name in ("created", "due")}
    for run, *options in ([migrate], [audit], [audit, "--history"]):
        names = set(table_in(run(db.address, *ZONE, *options)[1]))
        assert names == expected
        assert run(db.address, *ZONE, *options, *(f"--except={one}" for one in names))[0] == 0
    assert migrate(db.address, *ZONE, *(f"--field={one}" for one in expected), "--write")[0] == 0
    assert migrate(db.address, *ZONE)[0] == 0


@sqlite_only
@pytest.mark.parametrize(("keys", "rows"), [(FOLDS_AT - 1, FOLDS_AT - 1), (FOLDS_AT, 1)])
def test_keys_fold_from_the_number_that_the_manual_states(db, audit, keys, rows):
    store(db, {f"key{number}": FITS for number in range(keys)})
    table = table_in(audit(db.address)[1])
    assert len(table) == rows
    assert sum(row["suspects"] for row in table.values()) == keys
    assert {row["threads"] for row in table.values()} == {1}
