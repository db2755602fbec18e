"""`--log` has each change on disk before it is committed, and `--undo` refuses what is no log."""

import json
import os
import random
import shutil
import subprocess
import sys

import pytest
from audit_helpers import MORNING, rows, sqlite_only, store
from helpers import NEW_YORK, ROOT, python
from test_migrate_safety import IN_SMALL_BATCHES, count_new, many_threads

from fixed.migrate import _batches
from fixed.migrate._storage import sqlite as _sqlite

WRITE = ("--zone", NEW_YORK.key, "--field", "value", "--write")


def test_a_change_is_synced_before_its_transaction_begins(db, migrate, log, monkeypatch):
    many_threads(db, 12)
    monkeypatch.setattr(_batches, "BATCH_BYTES", 15_000)
    sync, synced = os.fsync, []

    def look(descriptor):
        sync(descriptor)
        if os.path.samestat(os.fstat(descriptor), log.stat()):
            logged = {json.loads(line)["thread_id"] for line in log.read_text().splitlines()}
            synced.append((count_new(db), len(logged)))
        else:
            assert os.path.samestat(os.fstat(descriptor), log.parent.stat())
            synced.append("its folder")

    monkeypatch.setattr(os, "fsync", look)
    assert migrate(db.address, *WRITE, "--log", log)[0] == 0
    assert synced.pop(1) == "its folder"
    assert len(synced) > 2
    assert [new for new, _ in synced] == [0, *(logged for _, logged in synced[:-1])]
    assert synced[-1][1] == 12
    assert log.stat().st_mode & 0o777 == 0o600


def test_a_preview_makes_no_log(db, migrate, log):
    store(db, MORNING)
    assert migrate(db.address, *WRITE[:2], "--log", log)[0] == 1
    assert not log.exists()


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("no/folder", "No such file"),
        (".", "no regular file"),
        ("/dev/null", "no regular file"),
        ("zones.csv", "line 1 is not from --log"),
    ],
)
def test_a_log_that_cannot_be_written_changes_nothing(db, migrate, tmp_path, name, says):
    store(db, MORNING)
    (tmp_path / "zones.csv").write_text("thread_id,zone\n")
    status, _, error = migrate(db.address, *WRITE, "--log", tmp_path / name)
    assert (status, count_new(db)) == (2, 0)
    assert error.startswith("error: cannot write --log")
    assert says in error
    assert (tmp_path / "zones.csv").read_text() == "thread_id,zone\n"


@sqlite_only
@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"a": 1}, indent=2),
        "\nMy notes\n",
        "{\n}",
        '{"outcome": "left"}\nChanged 0 values in 3 checkpoints of 1 thread. Left 1.\n',
    ],
    ids=["pretty JSON", "an empty first line", "an empty object", "--json with its summary"],
)
def test_a_file_that_the_undo_would_refuse_is_not_appended_to(db, migrate, log, text):
    store(db, MORNING)
    log.write_text(text)
    status, _, error = migrate(db.address, *WRITE, "--log", log)
    assert (status, count_new(db), log.read_text()) == (2, 0, text)
    assert "line 2 is not from --log" in error


@sqlite_only
@pytest.mark.parametrize("torn", ["{", '{"log":1,"thread_id":"a', "\0\0"])
def test_a_log_whose_only_line_is_torn_stays_usable(db, migrate, log, torn):
    store(db, MORNING)
    before = rows(db)
    log.write_text(torn)
    assert migrate(db.address, *WRITE, "--log", log)[0] == 0
    assert (migrate(db.address, "--undo", log, "--write")[0], rows(db)) == (0, before)


@sqlite_only
def test_the_log_is_not_the_commands_output(db, log):
    store(db, MORNING)
    with log.open("w") as output:
        command = [sys.executable, "-m", "fixed.migrate", db.address, *WRITE, "--log", log]
        assert subprocess.run(command, cwd=ROOT, stdout=output).returncode == 2
    assert count_new(db) == 0


def test_once_the_log_is_full_nothing_more_changes_and_all_can_be_undone(db, migrate, log):
    many_threads(db, 40)
    before = rows(db)
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000, 5_000_000))"
    code = f"{IN_SMALL_BATCHES}{limit}; sys.exit(cli.main())"
    log.write_text("\n" + " " * 4_990_000 + "\n")
    done = python("-c", code, db.address, *WRITE, "--log", log)
    assert done.returncode == 2
    assert "cannot write --log" in done.stderr
    assert 0 < count_new(db) < 40
    assert migrate(db.address, *WRITE, "--log", log)[0] == 0
    assert migrate(db.address, "--undo", log, "--write")[0] == 0
    assert rows(db) == before


@sqlite_only
def test_a_batch_is_reported_even_if_its_commit_cannot_be_logged(db, migrate, log, monkeypatch):
    store(db, MORNING)
    replace = _sqlite.SQLiteRows.replace
    monkeypatch.setattr(
        _sqlite.SQLiteRows, "replace", lambda *a: replace(*a) or log.unlink() or log.mkdir()
    )
    status, text, error = migrate(db.address, *WRITE, "--log", log)
    assert (status, count_new(db)) == (2, 1)
    assert text.startswith("INCOMPLETE: Changed 4 values")
    assert "cannot write --log" in error


@sqlite_only
@pytest.mark.parametrize(("torn_from", "expected"), [("--log", 0), ("--json", 2)])
def test_a_line_may_be_torn_at_any_byte(db, migrate, log, torn_from, expected):
    store(db, {"é\\": MORNING}, "é")
    before = rows(db)
    printed = json.dumps(migrate(db.address, *WRITE, "--log", log, "--json")[1][0])
    whole = log.read_text()
    line = printed if torn_from == "--json" else whole.splitlines()[0]
    torn = [line[:end] for end in range(1, len(line))]
    log.write_text("\n".join([*torn, whole, "{", f"{line[:30]}\0\0\0"]))
    status, text, _ = migrate(db.address, "--undo", log, "--write")
    assert (status, rows(db)) == (expected, before)
    assert f"Cut short, and skipped: {len(torn) + 2} lines." in text


@pytest.mark.parametrize("kept", [1, 2, 39])  # both kinds of line begin with the same two bytes
def test_printed_lines_that_were_cut_short_give_no_all_clear(db, migrate, log, kept):
    many_threads(db, 3)
    printed = "\n".join(map(json.dumps, migrate(db.address, *WRITE, "--json")[1]))
    log.write_text(printed[: printed.index("\n") + 1 + kept])
    status, text, error = migrate(db.address, "--undo", log, "--write")
    assert (status, count_new(db)) == (2, 2)
    assert "No change of this log remains" not in text
    assert "line 2 of the log was cut short" in error


@sqlite_only
@pytest.mark.parametrize(("lost_from", "expected"), [("--log", 0), ("--json", 2)])
def test_a_line_of_zeros_is_a_torn_line(db, migrate, log, lost_from, expected):
    store(db, MORNING)
    printed = json.dumps(migrate(db.address, *WRITE, "--log", log, "--json")[1][0]) + "\n"
    whole = printed if lost_from == "--json" else log.read_text()
    log.write_text(whole + "\0" * 400)
    status, text, _ = migrate(db.address, "--undo", log, "--write")
    assert status == expected
    assert "Cut short, and skipped: 1 line." in text


@sqlite_only
@pytest.mark.parametrize("left", ["{", '{"', "\0" * 400], ids=["one byte", "two bytes", "zeros"])
def test_too_little_to_tell_who_wrote_it_is_not_an_empty_log(db, migrate, log, left):
    store(db, MORNING)
    log.write_text(left)
    status, _, error = migrate(db.address, "--undo", log, "--write")
    assert status == 2
    assert "too little is left" in error


def test_killed_at_random_moments_each_thread_is_old_or_new_and_all_is_undone(db, migrate, log):
    """KILLS=20 is the full trial."""
    many_threads(db, 120)
    before, moments, halfway = rows(db), random.Random(1), set()
    # The clock starts at one of the first batches, so that a slow machine is killed midway too.
    killer = """
plan, batches = _batches.BatchRunner._plan, iter(range(10**6))
def plan_and_aim(*arguments):
    if next(batches) == int(os.environ["BATCH"]):
        threading.Timer(float(os.environ["AFTER"]), os.kill, [os.getpid(), 9]).start()
    return plan(*arguments)
_batches.BatchRunner._plan = plan_and_aim
cli.main()
"""
    undo = ("--undo", log, "--write")

    def killed(name, *options):
        when = {"BATCH": moments.randrange(1, 20), "AFTER": moments.uniform(0, 0.02)}
        assert (
            python("-c", IN_SMALL_BATCHES + killer, db.address, *options, **when).returncode == -9
        )
        if 0 < count_new(db) < 120:
            halfway.add(name)

    for _ in range(int(os.environ.get("KILLS", "2"))):
        killed("migration", *WRITE, "--log", log)
        assert (migrate(db.address, *undo)[0], rows(db)) == (0, before)
        assert migrate(db.address, *WRITE, "--log", log)[0] == 0
        killed("undo", *undo)
        assert (migrate(db.address, *undo)[0], rows(db)) == (0, before)
    assert halfway == {"migration", "undo"}


PRINTED = (ROOT / "tests/released/93a1de0/changes.jsonl").read_text().splitlines()[0]


def edited(**fields):
    return lambda line: json.dumps(json.loads(line) | fields, separators=(",", ":"))


@pytest.mark.parametrize(
    ("last_line", "says"),
    [
        (lambda _: "thread_id,zone", "is not from --log"),
        (lambda _: "[1, 2]", "is not from --log"),
        (lambda _: "ada", "is not from --log"),
        (lambda _: PRINTED.replace('"changed"', '"restored"'), "is not from --log"),
        (lambda _: '{"thread_id": "1", "path": "value"}', "is not from --log"),
        (lambda line: line + line, "is not from --log"),
        (lambda line: line + "x", "is not from --log"),
        (lambda line: line.replace('"row"', "row"), "is not from --log"),
        (lambda _: "[" * 100_000, "is not from --log"),
        (edited(old=["tomorrow"]), "is not from --log"),
        (edited(new=[MORNING.isoformat(), NEW_YORK.key]), "is not from --log"),
        (edited(thread_id=1), "is not from --log"),
        (edited(log=3), "is of a later format"),
        (edited(log=2), "is not from --log"),
        (edited(log=2, lines=1, held=[["tomorrow"]]), "is not from --log"),
        (lambda _: '{"outcome": "would change"}', "is from a preview"),
    ],
)
@sqlite_only
def test_a_file_that_is_no_log_is_refused_before_any_change(db, migrate, log, last_line, says):
    store(db, MORNING)
    migrate(db.address, *WRITE, "--log", log)
    before, lines = rows(db), log.read_text().splitlines()
    log.write_text("\n".join([*lines, last_line(lines[0])]))
    status, text, error = migrate(db.address, "--undo", log, "--write")
    assert (status, text, rows(db)) == (2, "", before)
    assert f"line {len(lines) + 1} {says}" in error


@sqlite_only
def test_the_database_and_a_missing_file_are_no_logs(db, migrate, log, tmp_path):
    store(db, MORNING)
    for file in (shutil.copy(db.address, tmp_path / "copy"), log):
        status, _, error = migrate(db.address, "--undo", file)
        assert status == 2
        assert error.startswith(f"error: --undo {file}: ")


def test_another_databases_log_is_exit_2_and_an_empty_one_exit_0(db, migrate, log):
    store(db, MORNING)
    store(db, None, "never logged")
    log.touch()
    assert migrate(db.address, "--undo", log, "--write")[0] == 0
    migrate(db.address, *WRITE, "--log", log)
    assert migrate(db.address, "--undo", log, "--thread", "never logged")[0] == 0
    db.saver.delete_thread("1")
    for options in ([], ["--thread", "never logged"]):
        status, _, error = migrate(db.address, "--undo", log, "--write", *options)
        assert status == 2
        assert "none of the log's threads, such as '1'" in error


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@sqlite_only
def test_a_log_may_have_been_saved_by_windows(db, migrate, log, encoding):
    store(db, MORNING)
    before = rows(db)
    migrate(db.address, *WRITE, "--log", log)
    log.write_text(log.read_text() + "\n", encoding, newline="\r\n")
    assert (migrate(db.address, "--undo", log, "--write")[0], rows(db)) == (0, before)


@pytest.mark.parametrize(
    "option",
    ["--log=x", "--zone=UTC", "--zones=x", "--field=x", "--except=x", "--drifted=keep_wall"],
)
def test_undo_takes_no_option_that_it_would_ignore(migrate, capsys, option):
    with pytest.raises(SystemExit, match="2"):
        migrate("checkpoints.sqlite", "--undo", "log", option)
    assert f"leave out {option.split('=')[0]}" in capsys.readouterr().err


def test_the_audit_has_no_log(audit):
    with pytest.raises(SystemExit, match="2"):
        audit("checkpoints.sqlite", "--log", "log")
