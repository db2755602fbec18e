"""Stored zones that are replaced, zone data that disagrees, and threads that no graph can read."""

import json
import tempfile
from datetime import datetime
from importlib.resources import files
from zoneinfo import ZoneInfo

import pytest
from audit_helpers import MORNING, execute, rows, store
from helpers import MORNING as ZONED
from helpers import NEW_YORK, REPEATED, ROOT, degraded, facets, labelled, python, thread
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from paused_app import App

from fixed.containment import pack
from fixed.serializer import ZoneSerializer

CHICAGO, LIMA, TOKYO = map(ZoneInfo, ["America/Chicago", "America/Lima", "Asia/Tokyo"])
WRITE = ("--zone", NEW_YORK.key, "--write")
FIELD = ("--field", "value")


def stored(db, name="1"):
    db.saver.serde = ZoneSerializer()
    return db.saver.get_tuple(thread(name)).checkpoint["channel_values"]["value"]


@pytest.mark.parametrize(
    ("old", "policy", "expected"),
    [
        (ZONED.astimezone(LIMA), None, ZONED),
        (REPEATED.astimezone(LIMA), None, REPEATED),
        (ZONED.replace(tzinfo=labelled(NEW_YORK.key, "US/Gone")), None, ZONED),
        (ZONED.replace(tzinfo=CHICAGO), None, None),
        (ZONED.replace(tzinfo=CHICAGO), "keep_wall", ZONED),
        (ZONED.astimezone(TOKYO), "keep_instant", ZONED),
    ],
)
def test_a_named_value_and_its_copy_get_their_threads_zone(db, migrate, old, policy, expected):
    db.saver.serde, key = ZoneSerializer(), old.tzinfo.key
    other = old.replace(year=2025)
    app = App({"due": old, "invoice": other}, sent={"book": {"when": old, "due": other}})
    app.pause(db.saver)
    before = app_facets(db)
    options = ["--field", "due", "--replace-zone", "Europe/Paris", "--replace-zone", key.lower()]
    options += ["--drifted", policy] if policy else []
    status, lines, _ = migrate(db.address, *WRITE, *options, "--json")
    assert status == (expected is None)
    assert {one.get("old_zone") for one in lines} == {key if expected else None}
    assert migrate(db.address, *WRITE, *options, "--json")[1] == ([] if expected else lines)
    got = app.resume(db.saver)
    assert facets(got["due"]) == facets(got["book.when"]) == facets(expected or old)
    assert facets(got["invoice"]) == facets(got["book.due"]) == before


def app_facets(db):
    return facets(db.saver.get_tuple(thread()).checkpoint["channel_values"]["invoice"])


def test_a_thread_that_was_migrated_with_the_wrong_zone_shows_and_is_mended(db, migrate):
    store(db, MORNING)
    mend = (*FIELD, "--drifted", "keep_wall")
    assert migrate(db.address, "--zone", CHICAGO.key, "--write", *mend)[0] == 0
    before = rows(db)
    status, text, _ = migrate(db.address, *WRITE, *mend)
    assert status == 0
    assert "which only --replace-zone changes.\n  America/Chicago: " in text
    assert rows(db) == before
    warning = migrate(db.address, *WRITE, *mend, "--replace-zone", "America/Chicgo")[2]
    assert warning.startswith("warning: --replace-zone: 'America/Chicgo' is not a known IANA key")
    status, text, _ = migrate(db.address, *WRITE, *mend, "--replace-zone", CHICAGO.key)
    assert (status, facets(stored(db))) == (0, facets(ZONED))
    assert "only --replace-zone" not in migrate(db.address, *WRITE, *mend)[1]


def test_what_pack_stored_another_key_and_a_value_that_still_fits_stay(db, migrate):
    db.saver.serde, in_lima = ZoneSerializer(), ZONED.astimezone(LIMA)
    beside = {"instant": in_lima, "zone": LIMA.key, "fold": 0}
    store(db, [pack(in_lima), beside, ZONED.astimezone(CHICAGO), ZONED])
    before = rows(db)
    replace = ("--replace-zone", LIMA.key, "--replace-zone", NEW_YORK.key)
    status, text, _ = migrate(db.address, *WRITE, *FIELD, *replace, "--drifted", "keep_wall")
    assert (status, rows(db)) == (0, before)
    assert text.startswith("Changed 0 values in 3 checkpoints of 1 thread. Left 0.")
    assert CHICAGO.key in text
    assert LIMA.key not in text.partition("done when")[0]


@pytest.mark.parametrize("sent", ["due", "when"])
def test_a_stored_key_is_not_replaced_on_its_names_alone(db, migrate, sent):
    db.saver.serde, in_lima = ZoneSerializer(), ZONED.astimezone(LIMA)
    due = ZONED.replace(day=1) if sent == "due" else ZONED  # an earlier run replaced this one
    App({"due": due}, sent={"book": {sent: in_lima}}).pause(db.saver)
    before = rows(db)
    assert migrate(db.address, *WRITE, "--field", "due", "--replace-zone", LIMA.key)[0] == 1
    assert rows(db) == before


def test_a_key_waits_while_a_copy_is_in_doubt(db, migrate):
    db.saver.serde, in_lima = ZoneSerializer(), ZONED.astimezone(LIMA)
    App({"due": in_lima}, passed={"when": in_lima}).pause(db.saver)
    before = rows(db)
    assert migrate(db.address, *WRITE, "--field", "due", "--replace-zone", LIMA.key)[0] == 1
    assert rows(db) == before


@pytest.mark.parametrize("options", [("--replace-zone", "UTC"), ("--replace-zone", " ", *FIELD)])
def test_replace_zone_needs_a_key_and_a_field(migrate, capsys, options):
    with pytest.raises(SystemExit, match="2"):
        migrate("checkpoints.sqlite", *WRITE, *options)
    assert "error: --replace-zone" in capsys.readouterr().err


# British Columbia gave up its winter offset in 2026. Until then it had the rules of Los Angeles.
VANCOUVER = "America/Vancouver"
IN_VANCOUVER = ("--zone", VANCOUVER, *FIELD)
RIGHT, OLD_OFFSET = map(
    datetime.fromisoformat, ["2026-12-28T09:00-07:00", "2027-01-04T09:00-08:00"]
)


@pytest.fixture
def old_zone_data(tmp_path):
    (tmp_path / "zones/America").mkdir(parents=True)
    old_rules = (files("tzdata") / "zoneinfo/America/Los_Angeles").read_bytes()
    (tmp_path / "zones" / VANCOUVER).write_bytes(old_rules)
    (tmp_path / "zones/tzdata.zi").write_text("# version 2025b\n")
    return tmp_path / "zones"


def command(name, db, *options, zone_data=""):
    with tempfile.TemporaryDirectory() as folder:  # for the log
        place = {"cwd": folder, "PYTHONPATH": ROOT, "PYTHONTZPATH": zone_data}
        return python("-m", f"fixed.{name}", db.address, *IN_VANCOUVER, *options, **place)


@pytest.mark.parametrize(
    "value",
    [RIGHT, OLD_OFFSET, RIGHT.replace(tzinfo=labelled(VANCOUVER, VANCOUVER))],
    ids=["right", "fits the old rules", "right, with its key"],
)
def test_a_value_that_the_two_sources_dispute_is_left_and_listed(db, old_zone_data, value):
    db.saver.serde = ZoneSerializer()
    store(db, value)
    before = rows(db)
    migration = command("migrate", db, "--drifted", "keep_wall", "--write", zone_data=old_zone_data)
    audit = command("audit", db, zone_data=old_zone_data)
    for done in (migration, audit):
        assert done.returncode == 1
        assert 'Update the older one, or set PYTHONTZPATH="", in the application too' in done.stdout
        assert "Zone data: the system's (2025b), compared with the tzdata package (2" in done.stdout
    assert rows(db) == before
    assert "May have drifted: 0 threads" in audit.stdout
    assert "The two sources of zone data disagree: 1 thread" in audit.stdout


def test_so_is_one_whose_instant_alone_is_in_dispute(db, old_zone_data):
    db.saver.serde, key = ZoneSerializer(), "Pacific/Honolulu"
    store(db, datetime(2026, 11, 1, 0, 30, tzinfo=ZoneInfo(key)))
    options = ("--replace-zone", key, "--drifted", "keep_instant", "--write")
    assert "disagree" in command("migrate", db, *options, zone_data=old_zone_data).stdout


def test_a_value_that_they_agree_on_is_migrated(db, old_zone_data):
    store(db, datetime.fromisoformat("2026-07-01T09:00-07:00"))
    assert command("migrate", db, "--write", zone_data=old_zone_data).returncode == 0


@pytest.mark.parametrize("has_key", [False, True])
def test_an_offset_that_the_zone_has_given_up_has_drifted(db, old_zone_data, has_key):
    db.saver.serde = ZoneSerializer() if has_key else JsonPlusSerializer()
    store(db, OLD_OFFSET.replace(tzinfo=labelled("America/Los_Angeles", VANCOUVER)))
    assert "May have drifted: 1 thread" in command("audit", db).stdout
    options = ["--drifted", "keep_wall", "--write", *["--replace-zone", VANCOUVER] * has_key]
    assert command("migrate", db, *options, zone_data=old_zone_data).returncode == 1
    done = command("migrate", db, *options, "--json")
    assert done.returncode == 0
    assert "Zone data: the tzdata package (2" in done.stderr
    new = {json.loads(line)["new_value"] for line in done.stdout.splitlines()}
    assert new == {"2027-01-04T09:00:00-07:00"}
    assert command("audit", db, "--history").returncode == 0


@pytest.mark.parametrize(
    ("year", "says"), [(2026, "arrived with this offset"), (2027, "does not use that")]
)
def test_an_offset_counts_for_two_years_after_its_last(db, migrate, year, says):
    store(db, datetime.fromisoformat(f"{year}-06-01T09:00+06:00"))  # until March 2024
    assert says in migrate(db.address, "--zone", "Asia/Almaty")[1]


def test_another_zones_offset_is_a_kind_of_its_own_in_the_audit(db, audit):
    store(db, degraded(ZONED.astimezone(TOKYO)))
    text = audit(db.address, *WRITE[:2])[1]
    assert "May have drifted: 0 threads" in text
    assert "With another zone's offset: 1 thread\n    thread 1" in text
    assert "may have drifted" not in text
    (line,) = audit(db.address, *WRITE[:2], "--json")[1]
    assert (line["fits"], line["standing"]) == (False, "other offset")


def test_rows_that_no_graph_can_read_do_not_prevent_exit_0(db, migrate, tmp_path):
    db.saver.serde = JsonPlusSerializer(pickle_fallback=True)
    for name in ("kept", "pruned", "pruned but listed"):
        store(db, MORNING, name)
    store(db, [MORNING, 2**70], "pruned pickle")
    execute(db, "DELETE FROM checkpoints WHERE thread_id <> 'kept'")
    table = tmp_path / "zones.csv"
    table.write_text(f"thread_id,zone\nkept,{NEW_YORK}\npruned but listed,{NEW_YORK}")
    before = rows(db)
    status, text, _ = migrate(db.address, "--zones", table, *FIELD, "--write")
    assert status == 0
    assert "no graph can read them: " in text
    assert " in 1 thread with no checkpoint and no zone." in text
    assert "without a zone" not in text
    assert {name for name in before if rows(db)[name] != before[name]} == {
        "kept",
        "pruned but listed",
    }
    store(db, MORNING, "unlisted")
    assert migrate(db.address, "--zones", table, *FIELD, "--write")[0] == 1
