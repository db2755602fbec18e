"""The times that no policy mends. The summary says so."""

import json
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import psycopg
import pytest
from audit_helpers import rows, sqlite_only, store_channels, store_write
from helpers import NEW_YORK, facets, reload
from langgraph.types import Overwrite
from paused_app import App

from fixed.serializer import ZoneSerializer

DUE = ("--zone", NEW_YORK.key, "--field", "due")
IN_UTC = datetime(2027, 6, 10, tzinfo=UTC)
COUNTED = r"never at UTC: (\d+) values? in (\d+) thread"


@pytest.mark.parametrize(
    ("day", "policy", "hour"),
    [((3, 2), "keep_wall", 13), ((3, 2), "keep_instant", 15), ((10, 13), None, 13)],
)
def test_two_o_clock_from_a_session_in_chicago_that_was_put_off_ends_at_another_hour(
    db, server, migrate, tmp_path, day, policy, hour
):
    booked, weeks = datetime(2027, *day, 14, tzinfo=NEW_YORK), timedelta(days=28)
    with psycopg.connect(server, options="-c timezone=America/Chicago") as session:
        (read,) = session.execute("SELECT %s::timestamptz", [booked]).fetchone()
    (app := App({"due": (stored := reload(read) + weeks)})).pause(db.saver)
    line = {"thread_id": "1", "value": stored.isoformat(), "policy": policy}
    (answers := tmp_path / "answers.jsonl").write_text(json.dumps(line) if policy else "")
    assert migrate(db.address, *DUE, "--drifted", answers, "--write")[0] == 0
    assert facets(app.resume(db.saver)["due"]) == facets((booked + weeks).replace(hour=hour))


@sqlite_only
def test_the_questions_name_that_case(db, migrate):
    store_channels(db, {"due": [IN_UTC, datetime.fromisoformat("2027-12-10T11:00+01:00")]})
    text = migrate(db.address, "--zone", "Europe/London", "--field", "due")[1]
    questions = [one for one in text.split("\n\n") if one.startswith("Did these times")]
    assert len(questions) == 2
    for place in questions:
        says = "another clock.*days added.*no policy is reliable.*may even fit.*user's records"
        assert re.search(says, " ".join(place.split()).lower())


def test_a_cancelled_date_in_utc_does_not_follow_its_lesson(db, migrate):
    lesson = reload(datetime(2027, 3, 9, 16, tzinfo=NEW_YORK)) + timedelta(weeks=1)
    (app := App({"due": lesson, "when": lesson.astimezone(UTC)})).pause(db.saver)
    assert migrate(db.address, *DUE, "--drifted", "keep_wall", "--write")[0] == 0
    got = app.resume(db.saver)
    assert got["when"] - got["due"] == timedelta(hours=1)


@pytest.mark.parametrize("options", [[], ["--drifted-utc", "keep_instant"]], ids=str)
def test_utc_stays_in_new_york_and_is_counted(db, migrate, options):
    for name in "12":
        store_channels(db, {"due": [IN_UTC, IN_UTC.isoformat()], "created_at": IN_UTC}, name)
    before = rows(db)
    status, text, _ = migrate(db.address, *DUE, *options, "--write")
    assert (status, rows(db)) == (0, before)
    assert re.findall(COUNTED, text) == [("4", "2")]
    assert re.search("stay in UTC.*ignore the user's clock.\nA node can convert them", text)


def test_also_in_a_write_of_one_item(db, migrate):
    App({"due": None}, write={"days": {"at": IN_UTC, "made": IN_UTC}}).pause(db.saver)
    text = migrate(db.address, "--zone", NEW_YORK.key, "--field", "days[*].at")[1]
    assert re.findall(COUNTED, text) == [("1", "1")]


def test_and_in_one_that_the_user_has_named_by_its_own_path(db, migrate):
    App({"due": None}, write={"days": {"at": IN_UTC, "taxi": {"at": None}}}).pause(db.saver)
    fields = ["--field", "days[*].taxi.at", "--field", "__writes__:days.at"]
    text = migrate(db.address, "--zone", NEW_YORK.key, *fields)[1]
    assert re.findall(COUNTED, text) == [("1", "1")]


@pytest.mark.parametrize(
    ("app", "field"),
    [
        (App({"days": {"at": IN_UTC, "taxi": {"at": None}}}), "days[*].taxi.at"),
        (App({"trips": [{"at": None, "made": IN_UTC}]}, {"trips": {"at": IN_UTC}}), "trips[*].at"),
    ],
    ids=["with only the last name", "with a sibling's text"],
)
def test_but_not_in_a_write_that_the_migration_would_not_call_named(db, migrate, app, field):
    app.pause(db.saver)
    status, text, _ = migrate(db.address, "--zone", NEW_YORK.key, "--field", field)
    assert (status, re.findall(COUNTED, text)) == (0, [])


def test_nor_where_only_an_overwrite_has_the_sibling(db, migrate):
    store_channels(db, {"days": [{"at": None}]})
    store_write(db, "days", Overwrite([{"made": IN_UTC}]))
    store_write(db, "days", {"at": IN_UTC})
    status, text, _ = migrate(db.address, "--zone", NEW_YORK.key, "--field", "days[*].at")
    assert (status, re.findall(COUNTED, text)) == (0, [])


NOT_COUNTED = {
    "a zone that is always at UTC": (IN_UTC, "--zone Africa/Abidjan --field due"),
    "a suspect": (IN_UTC, "--zone Europe/London --field due"),
    "a suspect text": (IN_UTC.isoformat(), "--zone Europe/London --field due.at"),
    "no --field": (IN_UTC, f"--zone {NEW_YORK}"),
    "an excepted field": (IN_UTC, f"--zone {NEW_YORK} --field due --except due.at"),
    "a naive value": (IN_UTC.replace(tzinfo=None), f"--zone {NEW_YORK} --field due"),
    "a packed one": (
        {"instant": IN_UTC, "zone": NEW_YORK.key, "fold": 0},
        f"--zone {NEW_YORK} --field due",
    ),
    "a stored key": (IN_UTC.replace(tzinfo=ZoneInfo("UTC")), f"--zone {NEW_YORK} --field due"),
}


@sqlite_only
@pytest.mark.parametrize(("value", "options"), NOT_COUNTED.values(), ids=NOT_COUNTED)
def test_nothing_else_is_counted_so(db, migrate, value, options):
    db.saver.serde = ZoneSerializer()
    store_channels(db, {"due": {"at": value}})
    status, text, _ = migrate(db.address, *options.split())
    assert status in (0, 1)
    assert not re.search(COUNTED, text)
