"""keep_wall does not move UTC in a field that another thread shows to hold true instants."""

import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from audit_helpers import rows, sqlite_only, store_channels
from helpers import NEW_YORK, commands_in, facets
from langgraph.types import Send
from paused_app import App, all_facets, offered
from test_migrate_choice import A

from fixed.migrate import _batches, _migration_job
from fixed.serializer import ZoneSerializer

LONDON = ZoneInfo("Europe/London")
JUNE, WINTER = datetime(2027, 6, 10, 8, tzinfo=UTC), datetime(2027, 1, 10, 8, tzinfo=UTC)
SENT = JUNE + timedelta(days=5)  # by a browser in New York
ZONES = {
    "lon": LONDON,
    "lon2": LONDON,
    "nyc": NEW_YORK,
    "nyc2": NEW_YORK,
    "rey": "Atlantic/Reykjavik",
    "alg": "Africa/Algiers",
}
KEPT, MOVED = facets(JUNE), facets(JUNE.replace(tzinfo=LONDON))


def write_table(name, threads):
    Path(name).write_text("\n".join(["thread_id,zone", *(f"{t},{ZONES[t]}" for t in threads)]))


@pytest.fixture
def keep_wall(db, migrate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_batches, "BATCH_BYTES", 0)  # London is written before New York is read
    write_table("zones.csv", ZONES)
    options = ["--zones", "zones.csv", "--drifted", "keep_wall"]
    return lambda more: migrate(db.address, *options, *more.split())


def paste(migrate, line):
    return migrate(*shlex.split(line)[1:])


def keep_instant_in(text):
    return [one for one in commands_in(text) if "--drifted keep_instant" in one]


EVIDENCE = {
    "a value": (App({"due": SENT}), "due"),
    "text": (App({"due": "2027-06-15T08:00:00Z"}), "due"),
    "a winter's value": (App({"due": WINTER}), "due"),
    "a subgraph's": (App({"when": None}, passed={"due": SENT}), "due"),
    "a DeltaChannel's write": (App({"due": None}, write={"days": {"at": SENT}}), "days[*].at"),
}


@pytest.mark.parametrize("only", ["", "--thread lon"])
@pytest.mark.parametrize(("evidence", "field"), EVIDENCE.values(), ids=EVIDENCE)
def test_the_value_is_listed_by_the_preview_and_by_its_write(db, keep_wall, evidence, field, only):
    App({field.partition("[")[0]: JUNE if field == "due" else [{"at": JUNE}]}).pause(
        db.saver, "lon"
    )
    evidence.pause(db.saver, "nyc")
    before = rows(db)
    for write in ("", "--write"):
        status, text, _ = keep_wall(f"--field {field} {only} {write}")
        assert (status, rows(db)) == (1, before)
        assert f"field {field} holds true instants in UTC, as thread nyc shows" in text
        assert "may be right or drifted" in text
        assert "--write" not in text


NO_EVIDENCE = {
    "a thread without a zone": ("unlisted", {"due": SENT}, "--thread lon"),
    "a zone that is always at UTC": ("rey", {"due": SENT}, ""),
    "another London thread": ("lon2", {"due": WINTER}, ""),
    "an unnamed field": ("nyc", {"when": SENT}, ""),
    "unnamed text": ("nyc", {"when": SENT.isoformat()}, ""),
    "an excepted field": ("nyc", {"due": {"made": SENT}}, "--except due.made"),
    "excepted text": ("nyc", {"due": {"made": SENT.isoformat()}}, "--except due.made"),
    "another named field": ("nyc", {"when": SENT}, "--field when"),
    "text in another": ("nyc", {"when": SENT.isoformat()}, "--field when"),
    "a stored zone": ("nyc", {"due": SENT.replace(tzinfo=ZoneInfo("UTC"))}, ""),
    "a naive value": ("nyc", {"due": SENT.replace(tzinfo=None)}, ""),
    "text in a Send": ("nyc", {"due": [Send("book", SENT.isoformat())]}, ""),
    "a zone that was at UTC then": ("alg", {"due": WINTER.replace(year=1976)}, "--thread lon"),
    "another offset": ("nyc", {"due": A}, ""),
}


@pytest.mark.parametrize(("name", "state", "options"), NO_EVIDENCE.values(), ids=NO_EVIDENCE)
def test_without_evidence_it_moves(db, keep_wall, name, state, options):
    db.saver.serde = ZoneSerializer()
    (app := App({"due": JUNE})).pause(db.saver, "lon")
    App(state).pause(db.saver, name)
    assert keep_wall(f"--field due {options} --write")[0] == 0
    assert all_facets(app.resume(db.saver, "lon")) == {"due": MOVED}


def test_nor_is_a_copy_of_an_unnamed_field_evidence_for_a_sends_pattern(db, keep_wall):
    (app := App({"due": None}, sent={"book": {"at": JUNE}})).pause(db.saver, "lon")
    App({"when": SENT}, sent={"book": {"at": SENT}}).pause(db.saver, "nyc")
    assert keep_wall("--field due --field book:__pregel_tasks[*].arg.at --write")[0] == 0
    assert all_facets(app.resume(db.saver, "lon")) == {"book.at": MOVED}


def test_its_copies_stay_too_and_all_else_is_mended(db, keep_wall):
    other = JUNE + timedelta(days=1)
    london = App(
        {"due": [JUNE, WINTER], "legs": other},
        sent={"book": {"at": JUNE}, "pay": {"at": other}},
        passed={"when": JUNE},
    )
    london.pause(db.saver, "lon")
    (new_york := App({"due": [SENT, A]})).pause(db.saver, "nyc")
    assert keep_wall("--field due --field legs --field sub:when --write")[0] == 1
    moved = facets(other.replace(tzinfo=LONDON))
    assert all_facets(london.resume(db.saver, "lon")) == {
        **dict.fromkeys(["due.0", "book.at", "sub.when"], KEPT),
        **dict.fromkeys(["legs", "pay.at"], moved),
        "due.1": facets(WINTER.replace(tzinfo=LONDON)),
    }
    assert all_facets(new_york.resume(db.saver, "nyc")) == {
        "due.0": facets(SENT),
        "due.1": facets(A.replace(tzinfo=NEW_YORK)),
    }


def test_a_value_with_the_stored_key_utc_still_moves(db, keep_wall):
    db.saver.serde = ZoneSerializer()
    (app := App({"due": JUNE.replace(tzinfo=ZoneInfo("UTC"))})).pause(db.saver, "lon")
    App({"due": SENT}).pause(db.saver, "nyc")
    assert keep_wall("--field due --replace-zone UTC --write")[0] == 0
    assert all_facets(app.resume(db.saver, "lon")) == {"due": MOVED}


@pytest.mark.usefixtures("password_in_the_variable")
def test_both_ways_lead_to_done(db, keep_wall, migrate):
    for name in ("lon", "lon2"):
        (app := App({"due": JUNE})).pause(db.saver, name)
    App({"due": [SENT, A]}).pause(db.saver, "nyc")
    assert keep_instant_in(keep_wall("--field due")[1]) == []  # A is still to be mended
    assert keep_instant_in(keep_wall("--field due --thread lon --write")[1]) == []

    write_table("drifted.csv", ["lon2"])
    status, text, _ = keep_wall("--field due --zones drifted.csv --thread lon2 --write")
    assert status == 0
    assert "all threads" not in text

    (preview,) = keep_instant_in(keep_wall("--field due --write")[1])
    assert "--write" not in preview
    (write,) = commands_in(paste(migrate, preview)[1])
    status, text, _ = paste(migrate, write)
    assert (status, paste(migrate, commands_in(text)[-1])[0]) == (0, 0)
    assert all_facets(app.resume(db.saver, "lon")) == {"due": facets(JUNE.astimezone(LONDON))}
    assert all_facets(app.resume(db.saver, "lon2")) == {"due": MOVED}


@pytest.mark.parametrize(
    "waiting",
    [App({"due": A}, passed={"when": A}), App({"when": A})],
    ids=["a value in doubt", "a forgotten field"],
)
def test_keep_instant_is_not_offered_while_other_drift_waits(db, keep_wall, waiting):
    store_channels(db, {"due": JUNE}, "lon")
    store_channels(db, {"due": SENT}, "nyc")
    waiting.pause(db.saver, "nyc2")
    text = keep_wall("--field due --write")[1]
    assert keep_instant_in(text) == []
    answer = " ".join(offered(text, "--field")) or "--field when"
    assert keep_instant_in(keep_wall(f"--field due {answer} --write")[1])


def test_nor_while_a_thread_waits_for_its_zone(db, keep_wall):
    for name, due in {"lon": JUNE, "nyc": SENT, "nyc2": A}.items():
        store_channels(db, {"due": due}, name)
    write_table("zones.csv", ["lon", "nyc"])
    assert keep_instant_in(keep_wall("--field due --write")[1]) == []
    write_table("zones.csv", ZONES)
    assert keep_instant_in(keep_wall("--field due --write")[1])


def test_nor_while_a_value_cannot_be_read(db, keep_wall):
    for name, due in {"lon": JUNE, "nyc": SENT, "nyc2": b"compressed"}.items():
        store_channels(db, {"due": due}, name)
    status, text, _ = keep_wall("--field due --write")
    assert (status, keep_instant_in(text)) == (2, [])


@sqlite_only
def test_the_policies_are_explained_for_a_time_that_was_sent_in_utc(db, migrate, audit):
    store_channels(db, {"due": JUNE}, "lon")
    store_channels(db, {"due": A}, "nyc")
    for run in (migrate, audit):
        for name, is_said in (("lon", True), ("nyc", False)):
            text = run(db.address, "--zone", ZONES[name], "--thread", name, "--field", "due")[1]
            assert ("sent in UTC needs keep_instant" in text) is is_said


@sqlite_only
@pytest.mark.parametrize(
    ("threads", "options", "searches"),
    [
        ("lon nyc", "", 1),
        ("lon nyc", "--drifted keep_instant", 0),
        ("lon nyc", "--thread nyc", 0),
        ("lon rey", "", 0),
        ("nyc rey", "", 0),
    ],
)
def test_only_a_run_that_needs_the_search_pays_for_it(
    db, keep_wall, monkeypatch, threads, options, searches
):
    calls = []
    monkeypatch.setattr(
        _migration_job, "every_thread", lambda *a: calls.append(a) or _batches.every_thread(*a)
    )
    store_channels(db, {"due": A}, threads.split()[-1])
    write_table("zones.csv", threads.split())
    assert keep_wall(f"--field due {options}")[0] == 1
    assert len(calls) == searches
