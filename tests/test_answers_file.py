"""--drifted with a file, whose lines each give one value of one thread its policy."""

import json
import os
import shlex
from datetime import UTC, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from audit_helpers import rows, sqlite_only, store_channels
from helpers import NEW_YORK, commands_in, examples, facets
from paused_app import App, all_facets, offered
from test_policies import DECEMBER, IN_LONDON, JUNE, LONDON, at, result

from fixed._shared.storage.database import FileChanged
from fixed.migrate._migration_job import MigrationJob
from fixed.serializer import ZoneSerializer

SENT = JUNE + timedelta(days=1)
FILE = ("--drifted", "answers.jsonl")
IN_NEW_YORK = ("--zone", NEW_YORK.key, "--field", "due")
WINTER_IN_CHICAGO = at("2027-01-10T09:00-06:00")


def line(value=JUNE, policy="keep_wall", thread_id="1", **more):
    text = value if isinstance(value, str) else value.isoformat()
    return json.dumps({"thread_id": thread_id, "value": text, "policy": policy, **more}) + "\n"


def save(*lines):
    Path("answers.jsonl").write_text("".join(lines))


def run_the_recipe(listed, policy_by_your_records):
    Path("listed.jsonl").write_text("".join(f"{json.dumps(one)}\n" for one in listed))
    (code,) = examples("docs/migration-reference.md")
    exec(code, {"policy_by_your_records": policy_by_your_records})


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("spilled", [False, True], ids=["in memory", "on disk"])
def test_one_thread_gets_both_policies_and_the_undo_takes_them_back(db, migrate, request, spilled):
    if spilled:
        request.getfixturevalue("everything_on_disk")
    app = App({"due": [JUNE, SENT], "when": DECEMBER}, sent={"book": JUNE}, asked=SENT)
    app.pause(db.saver)
    before = rows(db)
    idle = [line(thread_id=f"gone {number}") for number in range(9)]
    save(line("2027-06-10T08:00Z", path="x"), line(SENT, "keep_instant"), line(DECEMBER), *idle)
    options = [db.address, *IN_LONDON, "--except", "when", *FILE]
    status, text, _ = migrate(*options, "--write")
    assert (status, migrate(*options)[::2]) == (0, (0, ""))
    assert commands_in(text)[-1].endswith("--drifted answers.jsonl")
    assert migrate(db.address, "--undo", "changes.jsonl", "--write")[0] == 0
    assert rows(db) == before
    migrate(*options, "--write")
    assert all_facets(app.resume(db.saver)) == {
        **dict.fromkeys(["due.0", "book"], result(JUNE, "keep_wall")),
        **dict.fromkeys(["due.1", "asked.0"], result(SENT, "keep_instant")),
        "when": facets(DECEMBER),
    }


@pytest.mark.parametrize(
    "other",
    [line(thread_id="2"), line("2027-06-10T09:00+01:00"), line("2027-06-10T08:00+01:00"), ""],
    ids=["another thread", "only its instant", "only its wall clock", "an empty file"],
)
def test_a_value_without_a_line_stays_listed(db, migrate, other):
    store_channels(db, {"due": JUNE})
    before = rows(db)
    save(other)
    status, text, _ = migrate(db.address, *IN_LONDON, *FILE, "--write")
    assert (status, rows(db)) == (1, before)
    assert "Give each a line in answers.jsonl" in text
    assert "--drifted-utc" not in text


@sqlite_only
def test_it_withholds_no_write_and_stays_under_the_question_on_fields(db, migrate):
    store_channels(db, {"due": [JUNE, SENT], "when": DECEMBER})
    save(line())
    (preview,) = commands_in(migrate(db.address, *IN_LONDON, *FILE)[1])
    assert preview.endswith("--drifted answers.jsonl")
    (write,) = commands_in(migrate(*shlex.split(preview)[1:], "--except", "when")[1])
    assert migrate(*shlex.split(write)[1:])[1].startswith("Changed 1 value in")


@pytest.mark.parametrize("spilled", [False, True], ids=["in memory", "on disk"])
def test_lines_whose_offset_was_changed_are_counted(db, migrate, request, spilled):
    if spilled:
        request.getfixturevalue("everything_on_disk")
    due = [JUNE, "2027-06-10T08:00Z", WINTER_IN_CHICAGO]
    App({"due": due, "when": DECEMBER}, asked=JUNE).pause(db.saver)
    in_utc = line(WINTER_IN_CHICAGO.astimezone(UTC), "keep_instant")  # as a timestamptz returns it
    save(line(), line(), line(DECEMBER), in_utc, in_utc, "\n", line(thread_id="gone"))
    preview = [db.address, *IN_LONDON, "--except", "when", *FILE]
    text = migrate(*preview)[1]
    assert "match no stored suspect in these threads: 3 of 6." in text
    assert 'Copy each "value" from --json as text' in text
    save(line(), line(WINTER_IN_CHICAGO, "keep_instant"), in_utc)
    assert "match no stored suspect" not in migrate(*preview)[1]


def test_it_takes_what_a_session_in_chicago_returned_in_both_seasons(db, migrate):
    times = [at("2027-06-10T09:00-05:00"), WINTER_IN_CHICAGO]
    (app := App({"due": times})).pause(db.saver)
    assert "If it only arrived with this offset, see" in migrate(db.address, *IN_NEW_YORK)[1]
    save(*(line(one, "keep_instant") for one in times))
    assert migrate(db.address, *IN_NEW_YORK, *FILE, "--write")[0] == 0
    assert [facets(one) for one in app.resume(db.saver).values()] == [
        ("2027-06-10T10:00:00-04:00", NEW_YORK.key, 0),
        ("2027-01-10T10:00:00-05:00", NEW_YORK.key, 0),
    ]


def test_a_second_run_lists_an_old_copy_of_such_a_value(db, migrate):
    db.saver.serde = ZoneSerializer()
    moved = {"due": WINTER_IN_CHICAGO.astimezone(NEW_YORK)}
    App(moved, passed={"when": WINTER_IN_CHICAGO}).pause(db.saver)
    save(line(WINTER_IN_CHICAGO, "keep_instant"))
    status, text, _ = migrate(db.address, *IN_NEW_YORK, *FILE)
    assert (status, offered(text, "--field")) == (1, ["--field", "sub:when"])


def test_a_value_with_a_line_still_waits_for_a_copy_in_doubt(db, migrate):
    App({"due": JUNE}, passed={"when": JUNE}).pause(db.saver)
    before = rows(db)
    save(line(policy="keep_instant"))
    assert (migrate(db.address, *IN_LONDON, *FILE, "--write")[0], rows(db)) == (1, before)


def test_a_line_changes_a_stored_zone_only_with_replace_zone(db, migrate):
    db.saver.serde, due = ZoneSerializer(), JUNE.replace(tzinfo=ZoneInfo("America/Lima"))
    (app := App({"due": due})).pause(db.saver)
    before = rows(db)
    save(line(due))
    write = [db.address, *IN_LONDON, *FILE, "--write"]
    assert (migrate(*write)[0], rows(db)) == (0, before)
    assert migrate(*write, "--replace-zone", "America/Lima")[0] == 0
    assert all_facets(app.resume(db.saver)) == {"due": result(due, "keep_wall")}


AS_SAVED = {
    "Windows": ("\ufeff" + line().replace("\n", "\r\n")).encode(),
    "PowerShell": line().encode("utf-16"),
    "empty lines, and no last line break": f"\n  \n{line().strip()}".encode(),
    "twice": (line() + line("2027-06-10T08:00:00.000Z")).encode(),
    "letter case and spaces": line(" 2027-06-10t08:00z ", " Keep_Wall ").encode(),
    "as psql prints a time": line("2027-06-10 08:00:00+00").encode(),
}


@sqlite_only
@pytest.mark.parametrize("saved", AS_SAVED.values(), ids=AS_SAVED)
def test_it_is_read_as_people_save_it(db, migrate, saved):
    (app := App({"due": JUNE})).pause(db.saver)
    Path("answers.jsonl").write_bytes(saved)
    assert migrate(db.address, *IN_LONDON, *FILE, "--write")[0] == 0
    assert all_facets(app.resume(db.saver)) == {"due": result(JUNE, "keep_wall")}


FAULTY = {
    "no JSON": ("1,2027-06-10T08:00Z,keep_wall", "line 2: it is no JSON object"),
    "cut short": (line(SENT)[:-5], "line 2: it is no JSON object"),
    "a list": (f"[{line(SENT).strip()}]", "line 2: it is no JSON object"),
    "too deep": ("[" * 100_000, "line 2: it is no JSON object"),
    "too long": ("x" * 3_000_000, "a line of more than 1,000,000 characters"),
    "no policy": (line(SENT).replace("policy", "reason"), 'line 2: it needs "policy"'),
    "a null": (line(SENT, None), 'line 2: it needs "policy"'),
    "a wrong policy": (line(SENT, "raise"), "neither keep_wall nor keep_instant"),
    "a number as id": (line(SENT, thread_id=1), 'line 2: it needs "thread_id"'),
    "no offset": (line("2027-06-11T08:00"), "has no UTC offset"),
    "no time": (line("\x1b[2Jsoon"), "is not ISO text"),
    "two policies": (line("2027-06-10T08:00Z", "keep_instant"), "lines 1 and 2 give one value two"),
    "two in a line": (line(SENT, x="keep_instant").replace('"x"', '"policy"'), '"policy" once'),
}


@sqlite_only
@pytest.mark.parametrize(("second", "says"), FAULTY.values(), ids=FAULTY)
def test_a_faulty_file_is_exit_2_before_anything_is_written(db, migrate, second, says):
    store_channels(db, {"due": JUNE})
    before = rows(db)
    save(line(), second)
    status, text, error = migrate(db.address, *IN_LONDON, *FILE, "--write")
    assert (status, text, rows(db)) == (2, "", before)
    assert error.startswith("error: --drifted answers.jsonl: ")
    assert says in error
    assert error.strip().isprintable()


@sqlite_only
@pytest.mark.usefixtures("everything_on_disk")
def test_two_policies_are_found_however_far_apart(db, migrate):
    others = [line(thread_id=f"other {number}") for number in range(20)]
    save(line(), *others, line(policy="keep_instant"))
    assert "lines 1 and 22 give" in migrate(db.address, *IN_LONDON, *FILE)[2]


@sqlite_only
@pytest.mark.parametrize("name", ["keep-wall", "", "."])
def test_the_error_for_a_missing_file_names_the_two_policies(db, migrate, name):
    store_channels(db, {"due": JUNE.astimezone(LONDON)})
    before = rows(db)
    status, _, error = migrate(db.address, *IN_LONDON, "--drifted", name, "--write")
    assert (status, rows(db)) == (2, before)
    assert "Give keep_wall, keep_instant or a file" in error


@sqlite_only
def test_a_pipe_is_read_once_for_all_attempts(db, migrate, monkeypatch):
    store_channels(db, {"due": JUNE})
    work, failures = MigrationJob.work, [FileChanged()]

    def fail_once(*arguments):
        if failures:
            raise failures.pop()
        return work(*arguments)

    monkeypatch.setattr(MigrationJob, "work", fail_once)
    out, into = os.pipe()
    os.write(into, line().encode())
    os.close(into)
    text = migrate(db.address, *IN_LONDON, "--drifted", f"/dev/fd/{out}")[1]
    os.close(out)
    assert text.startswith("Would change 1 value")


def test_the_manuals_recipe_writes_a_line_for_each_distinct_value_that_the_records_know(
    db, migrate
):
    unknown, name = SENT + timedelta(days=1), 'zoë, "the first"'
    app = App({"due": [JUNE, SENT, DECEMBER.astimezone(LONDON), unknown]}, sent={"book": JUNE})
    app.pause(db.saver, name)
    records = {(name, JUNE): "keep_wall", (name, SENT): "keep_instant"}
    listed = migrate(db.address, *IN_LONDON, "--json")[1]
    run_the_recipe(listed, lambda *value: records.get(value))
    assert len(Path("answers.jsonl").read_text().splitlines()) == 2
    assert migrate(db.address, *IN_LONDON, *FILE, "--write")[0] == 1
    got = all_facets(app.resume(db.saver, name))
    assert [got[path] for path in ("due.0", "due.1", "due.3")] == [
        result(JUNE, "keep_wall"),
        result(SENT, "keep_instant"),
        facets(unknown),
    ]
