"""From the first preview to "done" and back, by pasting what is printed into a real shell."""

import json
import os
import re
import shlex
import sys
from datetime import UTC
from pathlib import Path

import pytest
import school_app
from audit_helpers import LOG_NAMED, MORNING, as_role, postgres_only, rows, sqlite_only, store
from helpers import NEW_YORK, ROOT, asked_about, commands_in, python
from langgraph.checkpoint.memory import InMemorySaver
from paused_app import App
from psycopg.conninfo import make_conninfo
from school_app import OWN_CLOCK
from test_migrate_choice import FITS, A

from fixed.serializer import ZoneSerializer

ZONE = ("--zone", NEW_YORK.key)
FIELDS = [word for name in OWN_CLOCK for word in ("--field", name)]
EXCEPTIONS = ("--except", "lessons[*].created_at", "--except", "trip.arrival")
KEEP_WALL = ("--drifted", "keep_wall", "--drifted-utc", "keep_wall")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shell(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(line, **variables):
        place = {"cwd": tmp_path, "PYTHONPATH": ROOT, "PATH": path}
        done = python("-c", line, executable="sh", **place | variables)
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.fixture
def school(db, migrate, tmp_path):
    school_app.fill(db.saver, tmp_path)
    return lambda *options: migrate(db.address, "--zones", "zones.csv", *options)


def password_of(address):
    return address.partition("@")[0].rpartition(":")[2] if "://" in address else "no password"


def test_the_printed_commands_lead_to_done_and_back(db, school, shell, tmp_path):
    before, password = rows(db), password_of(db.address)

    def paste(line, expected):
        status, text = shell(line, PGPASSWORD=password)
        assert status == expected, text
        assert password not in text
        assert all(one.startswith("python -m fixed.migrate ") for one in commands_in(text))
        return commands_in(text)

    (preview,) = paste(f"python -m fixed.migrate {shlex.quote(db.address)} --zones zones.csv", 1)
    for answers in (FIELDS, EXCEPTIONS):
        (preview,) = paste(f"{preview} {shlex.join(answers)}", 1)
        assert "--write" not in preview
    (write,) = paste(f"{preview} {shlex.join(KEEP_WALL)}", 1)
    _, all_threads, done_for_one = paste(f"{write} --thread ber-1", 0)
    assert paste(done_for_one, 0) == []
    assert [name for name in before if rows(db)[name] != before[name]] == ["ber-1"]
    (write,) = paste(all_threads, 1)
    way_back, done = paste(write, 0)
    assert paste(done, 0) == []

    (undo,) = paste(way_back, 1)
    assert paste(undo, 0) == []
    assert rows(db) == before
    paste(done, 1)

    paste(write, 0)
    school_app.fill(twin := InMemorySaver(serde=ZoneSerializer()), tmp_path)
    assert school_app.finish(db.saver) == school_app.finish(twin)


def test_a_preview_without_a_field_chooses_none_and_never_advises_a_write(school):
    for options in ([], ["--except", "trip"]):
        text = school(*options)[1]
        assert "--write" not in text
        assert "Add --field 'NAME'" in text
        assert "--field" not in commands_in(text)[0]


def test_both_policies_are_explained_by_a_stored_value_and_none_is_chosen(school):
    text = school(*FIELDS)[1]
    assert "is 2027-05-04T16:00+01:00 in Europe/Berlin" in text
    assert "keep_wall     gives 2027-05-04T16:00+02:00" in text
    assert "keep_instant  gives 2027-05-04T17:00+02:00" in text
    assert "--drifted" not in commands_in(text)[0]
    for options in (["--field", "exam"], [*FIELDS, *KEEP_WALL]):
        assert "keep_instant" not in school(*options)[1]


def test_a_write_that_left_drifted_values_leads_to_their_preview(school):
    text = school(*FIELDS, "--write", "--log", "mine")[1]
    assert "keep_instant  gives" in text
    assert "--write" not in text
    assert commands_in(text)[1].endswith("--log mine")


@sqlite_only
def test_one_threads_zone_goes_to_all_threads_only_under_a_condition(db, school, migrate):
    write = ["--field", "exam", "--thread", "nyc-0", "--write"]
    text = migrate(db.address, "--zone", "america/new_york", *write)[1]
    condition, title, command = re.search("(.*)\n(.*all threads:)\n(.*)", text).groups()
    assert "America/New_York to every thread, so run it only if" in condition
    assert "--zones" in title
    assert "--thread" not in command
    assert "\n\nTo preview all threads:\n" in school(*write)[1]


@sqlite_only
def test_the_log_that_it_proposes_does_not_exist_yet(school):
    Path("changes.jsonl").touch()
    Path("changes-2.jsonl").symlink_to("nowhere")
    options = [*FIELDS, *EXCEPTIONS, *KEEP_WALL]
    assert commands_in(school(*options)[1])[0].endswith("--write --log changes-3.jsonl")
    assert commands_in(school(*options, "--log", "mine")[1])[0].endswith("--write --log mine")


@sqlite_only
@pytest.mark.parametrize("write", [[], ["--write"]], ids=["preview", "write"])
def test_a_run_that_failed_advises_no_write(school, write):
    status, text, _ = school("--field", "exam", "--field", "exma", *write)
    assert status == 2
    assert "--write" not in text


@sqlite_only
@pytest.mark.parametrize(
    "odd",
    ['it\'s $(touch x) `y` "z" *;&!~#\\', "-x", "two\nlines\n", "\x1b[2J\u202e\t%s", "zoë 日本"],
    ids=ascii,
)
def test_a_command_survives_any_path_key_and_thread(db, shell, odd):
    for name in (odd, "another"):
        store(db, {odd: MORNING, f"{odd}2": MORNING}, name)
    before = rows(db)
    os.symlink(db.address, odd)
    pattern = f"value[{json.dumps(odd, ensure_ascii=False)}]"
    options = [*ZONE, "--field", pattern, f"--thread={odd}", f"--log={odd}.log", "--", odd]
    asking = shell(shlex.join(["python", "-m", "fixed.migrate", *options]))[1]
    (other,) = re.findall("(?m)^    (value.*)  fits", asking)
    (write,) = commands_in(shell(f"{commands_in(asking)[0]} --except {shlex.quote(other)}")[1])
    assert write.isprintable()
    status, text = shell(write)
    assert (status, rows(db)["another"]) == (0, before["another"])
    assert text.replace("\n", "").isprintable()
    way_back, _, done = commands_in(text)
    assert shell(done)[0] == 0
    assert shell(commands_in(shell(way_back)[1])[0])[0] == 0
    assert rows(db) == before
    assert {one for one in os.listdir() if "sqlite" not in one} == {odd, f"{odd}.log"}


@postgres_only
@pytest.mark.parametrize("form", ["in the URI", "as an option", "encoded", "as a keyword", "none"])
def test_a_command_never_shows_a_password(db, shell, form):
    store(db, MORNING)
    address = as_role(db, "SELECT, UPDATE")
    without = address.replace(":p%40ss", "")
    address = {
        "in the URI": address.replace("postgresql:", "postgresql+psycopg:"),
        "as an option": f"{without}&password=p%40ss&sslpassword=p%40ss",
        "encoded": f"{without}&pass%77ord=p%40ss",
        "as a keyword": make_conninfo(address, password="p@ss"),
        "none": without,
    }[form]
    line = first = shlex.join(["python", "-m", "fixed.migrate", address, *ZONE, "--field", "value"])
    for expected in (1, 0, 1, 0):  # a preview, its write, the undo's preview, the undo
        status, text = shell(line, PGPASSWORD="p@ss")
        assert status == expected
        assert "p@ss" not in text
        assert "p%40ss" not in text
        assert ("PGPASSWORD" in text) == (line == first and form != "none")
        line = next(iter(commands_in(text)), None)


@sqlite_only
@pytest.mark.parametrize("started", ["langgraph-dst-migrate", "./bin/langgraph-dst-migrate"])
def test_it_names_the_program_as_it_was_started(db, shell, tmp_path, started):
    store(db, MORNING)
    (script := tmp_path / "bin/langgraph-dst-migrate").parent.mkdir()
    script.write_text(f"#!{sys.executable}\nfrom fixed.migrate.cli import main\nmain()")
    script.chmod(0o755)
    text = shell(f'PATH="$PWD/bin:$PATH"; {started} {db.address} --zone {NEW_YORK}')[1]
    assert commands_in(text)[0].startswith(f"{started} ")


def test_a_forgotten_field_is_named_last_and_fails_the_test_for_done(school):
    status, text, _ = school(*FIELDS[:4], *EXCEPTIONS, *KEEP_WALL, "--write")
    *_, forgotten, closing = text.split("\n\n")
    assert (status, closing) == (0, "No suspect remains in those fields.\n")
    assert asked_about(forgotten) == ["rebook:proposed"]
    test = shlex.split(commands_in(text)[-2])[4:]
    assert school(*test)[0] == 1
    assert school(*test, "--except", "rebook:proposed")[0] == 0


@sqlite_only
def test_utc_in_a_london_summer_may_have_drifted(school):
    text = school(*FIELDS[:4], *KEEP_WALL, "--thread", "lon-2", "--write")[1]
    assert "rebook:proposed  may have drifted, or is in UTC on purpose" in text
    assert "rebook:proposed" not in commands_in(text)[-1]


def test_the_test_for_done_misses_no_thread_that_the_table_lacks(db, school, audit):
    table = Path("zones.csv")
    table.write_text(table.read_text().replace("lon-1,Europe/London\n", ""))
    school(*FIELDS, *KEEP_WALL, "--write")
    exceptions = ("--except", "trip", "--except", "lessons[*].created_at")
    for status, _, error in (school(*exceptions), audit(db.address, "--zones", table, *exceptions)):
        assert status == 2
        assert "thread lon-1" in error


@sqlite_only
def test_nor_a_utc_value_that_may_be_excepted_or_not(db, migrate):
    in_utc = FITS.astimezone(UTC)
    App({"trips": [{"flight": {"at": in_utc}}]}, write={"trips": in_utc.replace(day=1)}).pause(
        db.saver
    )
    store(db, None, "listed")
    Path("zones.csv").write_text("thread_id,zone\nlisted,UTC")
    assert migrate(db.address, "--zones", "zones.csv", "--except", "trips[*].flight.at")[0] == 2


@pytest.mark.parametrize("write", [[], ["--write"]], ids=["preview", "write"])
def test_a_field_that_only_another_thread_has_is_no_typo(db, school, audit, write):
    options = [*FIELDS, "--except", "trip.arrival", "--thread", "ber-1"]
    assert school(*options, *KEEP_WALL, *write)[::2] == ((0, LOG_NAMED) if write else (1, ""))
    assert audit(db.address, *options)[::2] == (0 if write else 1, "")


@pytest.mark.parametrize("typo", ["--field=trip.arival", "--except=trip.arival"])
def test_one_that_no_thread_has_is_exit_2_before_anything_is_written(db, school, typo):
    before = rows(db)
    status, _, error = school("--thread", "nyc-0", "--field", "trip", typo, "--write")
    assert (status, rows(db)) == (2, before)
    assert "nothing is stored at 'trip.arival'" in error
    assert "If it has gone since, with an interrupt or a pruned thread, leave it out" in error


@pytest.mark.parametrize(
    ("fields", "status", "says"),
    [
        ("due __interrupt__[*].value.when", 0, ""),
        ("__interrupt__[*].value.when", 0, ""),
        ("due book:__pregel_tasks[*].arg.when __resume__", 0, "warning: --field"),
        ("book:__pregel_tasks[*].arg.when", 2, "error: --field"),
        ("dew __interrupt__[*].value.when", 2, "error: --field"),
        ("due __interupt__[*].value.when", 2, "error: --field"),
        ("due __previous__.when", 2, "error: --field"),
    ],
)
def test_the_audit_takes_nothing_that_langgraph_has_consumed_for_a_typo(
    db, audit, fields, status, says
):
    (app := App({"due": None}, asked={"when": A})).pause(db.saver)
    app.resume(db.saver)
    found, _, error = audit(db.address, *(f"--field={one}" for one in fields.split()))
    assert (found, error[: len(says) or None]) == (status, says)
