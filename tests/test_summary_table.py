"""One row for each field, in the summaries of the preview, the undo and the audit."""

import re
import shlex
import uuid
from datetime import timedelta

import pytest
import school_app
from audit_helpers import LOG_NAMED, MORNING, sqlite_only, store, store_channels
from helpers import NEW_YORK, asked_about, commands_in, table_in
from paused_app import App
from test_migrate_choice import FITS, A, B

from fixed._shared.summary import field_rows

ZONE = ("--zone", NEW_YORK.key)
SCHOOL = ["exam", "lessons[*].created_at", "lessons[*].start", "rebook:proposed", "trip.arrival"]


@pytest.mark.parametrize("prefix", ["", f"{uuid.UUID(int=1)}-"], ids=["short ids", "long ids"])
def test_the_first_preview_fits_on_a_screen(db, migrate, tmp_path, prefix):
    school_app.fill(db.saver, tmp_path, prefix=prefix)
    status, text, _ = migrate(db.address, "--zones", tmp_path / "zones.csv")
    assert status == 1
    assert re.match(r"Would change \d+ values in 68 checkpoints of 12 threads. Would leave", text)
    assert len(text.splitlines()) <= 30
    assert max(len(one) for one in text.splitlines() if one.strip() not in commands_in(text)) <= 120
    rows = table_in(text)
    assert list(rows) == SCHOOL
    assert set(rows["lessons[*].start"]) == {"threads", "fits", "drifted", "in UTC", "example"}
    assert rows["trip.arrival"]["example"].startswith("2027-02-01T18:00-05:00  Europe/Berlin  ")
    assert [
        text.count(one) for one in ("arrived with this offset", "on purpose", "not use that")
    ] == [1] * 3
    assert not re.search(r"\b0 threads", text)
    values = sum(n for row in rows.values() for n in row.values() if type(n) is int)
    printed = migrate(db.address, "--zones", tmp_path / "zones.csv", "--json")[1]
    assert values - sum(row["threads"] for row in rows.values()) == len(printed)


def test_the_audit_and_the_undo_have_the_same_rows(db, audit, migrate, tmp_path, log):
    school_app.fill(db.saver, tmp_path)
    zones = ("--zones", tmp_path / "zones.csv")
    text = audit(db.address, *zones)[1]
    assert list(table_in(text)) == SCHOOL
    assert "May have drifted: 6 threads\n    thread ber-1\n" in text
    options = [*zones, "--drifted", "keep_wall", "--write", "--log", log]
    text = migrate(db.address, *options, *(f"--field={one}" for one in SCHOOL[:4]))[1]
    assert "2027-06-01T09:00+01:00 -> 2027-06-01T09:00+02:00  Europe/Berlin  ber-2" in text
    text = migrate(db.address, "--undo", log)[1]
    assert list(table_in(text)) == SCHOOL[:4]
    assert "2027-06-01T09:00+02:00[Europe/Berlin] -> 2027-06-01T09:00+01:00  ber-2" in text


@sqlite_only
def test_more_threads_make_it_no_longer(db, migrate, tmp_path):
    lengths = set()
    for prefix in "abc":
        school_app.fill(db.saver, tmp_path, prefix=prefix)
        lengths.add(len(migrate(db.address, "--zone", "Europe/Berlin")[1].splitlines()))
    assert len(lengths) == 1


ROWS = {
    "a subgraph's copy": (App({"due": A}, passed={"due": A}), "due"),
    "its own text": (App({"due": A}, passed={"due": B}), "due sub:due"),
    "another path": (App({"due": A}, passed={"when": A}), "due sub:when"),
    "a copy of a subgraph's own": (
        App({"due": A}, passed={"due": B}, passed_on={"due": B}),
        "due sub:due",
    ),
    "one item of a list": (App({"trips": [{"at": A}]}, write={"trips": {"at": B}}), "trips[*].at"),
    "an envelope": (
        App({"trips": [{"at": A}]}, write={"trips": {"item": {"at": B}}}),
        "trips.item.at trips[*].at",
    ),
    "LangGraph's own": (
        App({"when": A}, sent={"book": {"at": B}}, asked={"at": B}, answered={"at": B}),
        "when __interrupt__[*].value.at __resume__[*].at book:__pregel_tasks[*].arg.at",
    ),
}


@pytest.mark.parametrize(("app", "expected"), ROWS.values(), ids=ROWS)
def test_a_rows_name_can_be_pasted(db, migrate, audit, app, expected):
    app.pause(db.saver)
    names = list(table_in(migrate(db.address, *ZONE)[1]))
    assert names == list(table_in(audit(db.address)[1])) == expected.split()
    assert migrate(db.address, *ZONE, *(f"--except={name}" for name in names))[::2] == (0, "")
    fields = [f"--field={name}" for name in names]
    status, _, error = migrate(db.address, *ZONE, *fields, "--drifted=keep_wall", "--write")
    assert (status, error) == (0, LOG_NAMED)
    assert migrate(db.address, *ZONE)[0] == 0


@sqlite_only
@pytest.mark.parametrize(
    "key", ["long" * 40, "\x9b\u202e\U000e0001\n"], ids=["long", "unprintable"]
)
def test_so_can_an_odd_one(db, migrate, key):
    store(db, {key: MORNING})
    text = migrate(db.address, *ZONE)[1]
    (name,) = re.findall(r"(?m)^value\S+", text)
    assert migrate(db.address, *ZONE, "--field", name, "--write")[0] == 0


@sqlite_only
@pytest.mark.parametrize(("limit", "rest"), [(2000, "970"), (100, "over 70")])
def test_of_1000_fields_it_shows_30_and_counts_the_rest(
    db, migrate, audit, monkeypatch, limit, rest
):
    monkeypatch.setattr(field_rows, "MOST_FIELDS", limit)
    store_channels(
        db, {f"field{number}": FITS + timedelta(minutes=number) for number in range(1000)}
    )
    for run in (migrate, audit):
        rows = table_in(run(db.address, *ZONE)[1])
        assert len(rows) == 31
        assert rows[f"({rest} more fields)"] == {"fits": 970}


@sqlite_only
def test_the_last_of_them_is_shown_if_it_is_named_and_told_of_if_it_has_drifted(db, migrate):
    store_channels(
        db, {f"field{number}": FITS for number in range(1000)} | {"last": FITS, "forgotten": A}
    )
    text = migrate(db.address, *ZONE, "--field", "last", "--write")[1]
    assert "last" in table_in(text)
    assert asked_about(text)[0] == "forgotten"
    assert "    forgotten  may have drifted" in text
    done = shlex.split(commands_in(text)[-1])[1:]
    status, text, _ = migrate(*done)
    assert (status, asked_about(text)[0]) == (1, "forgotten")
    status, text, _ = migrate(*done, "--except", "forgotten")
    assert (status, asked_about(text)[0]) == (1, "field0")  # the others fit, and come next


@sqlite_only
@pytest.mark.parametrize("limit", [2000, 10])
def test_each_of_many_drifted_fields_is_asked_about_in_turn(db, migrate, monkeypatch, limit):
    monkeypatch.setattr(field_rows, "MOST_FIELDS", limit)
    store_channels(db, {"due": FITS} | {f"field{number}": A for number in range(40)})
    text, answers = migrate(db.address, *ZONE, "--field", "due", "--write")[1], []
    assert "    and more" in text
    while names := asked_about(text):
        assert len(names) <= 30
        answers += [f"--except={name}" for name in names]
        status, text, _ = migrate(db.address, *ZONE, "--field", "due", *answers)
        assert status == (len(answers) < 40)
    assert len(answers) == 40
