"""The shortest --write changes only what was chosen, and has a way back."""

import os
import shlex
from datetime import datetime
from pathlib import Path

import ormsgpack
import pytest
from audit_helpers import MORNING, execute, postgres_only, rows, sqlite_only, store
from helpers import NEW_YORK, ROOT, commands_in, python, table_in

from fixed._shared.values import wire
from fixed._shared.values.search import Search
from fixed.migrate import _batches

ZONE = ("--zone", NEW_YORK.key)
WRITE = (*ZONE, "--field", "value", "--write")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "current").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize("value", [datetime.fromisoformat("2027-02-01T18:00-05:00"), None])
def test_a_write_that_chooses_no_field_is_only_a_preview_and_exits_2(db, migrate, value):
    store(db, {"arrival": value})
    before = rows(db)
    status, text, error = migrate(db.address, *ZONE, "--write", "--log", "mine")
    assert (status, rows(db), os.listdir()) == (2, before, [])
    assert "--field" in error
    assert "No suspect remains" not in text
    if value:
        assert list(table_in(text)) == ["value.arrival"]
        (preview,) = commands_in(text)
        assert "--write" not in preview


def test_without_a_log_it_makes_the_one_that_the_preview_proposes(db, migrate):
    store(db, MORNING)
    before = rows(db)
    Path("changes.jsonl").write_text("mine")
    assert commands_in(migrate(db.address, *WRITE[:-1])[1])[0].endswith("--log changes-2.jsonl")
    status, text, _ = migrate(db.address, *WRITE)
    assert (status, Path("changes.jsonl").read_text()) == (0, "mine")
    assert shlex.split(commands_in(text)[0])[2:] == ["--undo", "changes-2.jsonl"]
    assert Path("changes-2.jsonl").stat().st_mode & 0o077 == 0
    assert migrate(db.address, "--undo", "changes-2.jsonl", "--write")[0] == 0
    assert rows(db) == before


def test_a_run_that_changes_nothing_leaves_no_file(db, migrate, never_committed):
    store(db, MORNING)
    never_committed(*WRITE)
    assert migrate(db.address, *WRITE, "--field", "typo")[0] == 2
    assert os.listdir() == []
    migrate(db.address, *WRITE)
    status, text, _ = migrate(db.address, *WRITE)
    assert (status, os.listdir()) == (0, ["changes.jsonl"])
    assert "changes" not in text.replace(db.address, "")


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_a_run_that_is_cut_short_names_its_log(db, migrate, monkeypatch, error):
    def fail(*_):
        raise error

    store(db, MORNING)
    before = rows(db)
    with monkeypatch.context() as patch:
        patch.setattr(_batches.BatchRunner, "_report", fail)
        status, _, message = migrate(db.address, *WRITE)
    assert status == 2
    assert "changes.jsonl" in message
    assert rows(db) != before
    assert migrate(db.address, "--undo", "changes.jsonl", "--write")[0] == 0
    assert rows(db) == before


@postgres_only
def test_a_commit_that_failed_keeps_its_log_since_it_may_have_arrived(db, migrate):
    store(db, MORNING)
    execute(
        db,
        "CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'",
        "CREATE CONSTRAINT TRIGGER refuse AFTER UPDATE ON checkpoint_writes "
        "INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION no()",
    )
    status, _, error = migrate(db.address, *WRITE)
    assert (status, os.listdir()) == (2, ["changes.jsonl"])
    assert "changes.jsonl" in error


def test_if_the_log_cannot_be_made_nothing_is_changed(db, migrate, folder):
    store(db, MORNING)
    before = rows(db)
    folder.rmdir()
    status, _, error = migrate(db.address, *WRITE)
    assert (status, rows(db)) == (2, before)
    assert "Give --log" in error


@sqlite_only
def test_a_file_that_appears_meanwhile_is_not_taken_for_the_log(db, migrate, monkeypatch):
    store(db, MORNING)
    Path("changes.jsonl").write_text("mine")
    monkeypatch.setattr(os.path, "lexists", lambda _: False)
    assert migrate(db.address, *WRITE)[0] == 2
    assert Path("changes.jsonl").read_text() == "mine"


def test_git_ignores_those_logs():
    patterns = (ROOT / ".gitignore").read_text()
    Path(".gitignore").write_text(patterns)
    python("init", "-q", executable="git", cwd=".")
    names = ["changes.jsonl", "docs/changes-12.jsonl"]
    sample = "tests/released/93a1de0/changes.jsonl"
    assert python("check-ignore", *names, sample, executable="git", cwd=".").stdout.split() == names


@sqlite_only
@pytest.mark.parametrize("short", ["--w", "--writ", "--hist", "--z=UTC", "--zo=UTC", "--zon=UTC"])
def test_no_option_has_an_abbreviation(db, migrate, audit, short):
    store(db, MORNING)
    zone = () if "=" in short else ZONE
    for run in (migrate, audit):
        with pytest.raises(SystemExit, match="2"):
            run(db.address, *zone, "--field", "value", short)


@sqlite_only
@pytest.mark.parametrize("way", ["directly", "by a link to the log", "by a link to the database"])
@pytest.mark.parametrize("end", ["", "-wal", "-shm", "-journal"])
def test_the_databases_own_files_are_no_log(db, migrate, end, way):
    store(db, MORNING)
    db.saver.conn.close()
    before, address, log = Path(db.address).read_bytes(), db.address, db.address + end
    if way == "by a link to the log":
        os.symlink(log, log := "link")
    elif way == "by a link to the database":
        os.symlink(address, address := "link")
    status, _, error = migrate(address, *WRITE, "--log", log)
    assert (status, Path(db.address).read_bytes()) == (2, before)
    assert "the database's own" in error


@sqlite_only
def test_nor_is_another_name_for_one_of_them(db, migrate):
    store(db, MORNING)
    os.link(f"{db.address}-wal", "hard link")
    for log in ("hard link", f"{db.address}-JOURNAL"):
        assert "the database's own" in migrate(db.address, *WRITE, "--log", log)[2]


@sqlite_only
def test_a_given_log_outlives_a_run_that_changes_nothing(db, migrate, log):
    store(db, MORNING)
    migrate(db.address, *WRITE, "--log", log)
    lines = log.read_text()
    migrate(db.address, *WRITE, "--log", log)
    assert log.read_text() == lines


def test_a_value_that_the_new_bytes_would_not_hold_is_not_changed(db, migrate, monkeypatch):
    """As after an extension has been taught to the search, but not to the rewriting."""
    extension, stock = Search._extension, db.saver.serde.dumps_typed

    def open_the_new_one(search, ext, path, depth, packed):
        if ext.code != 99:
            return extension(search, ext, path, depth, packed)
        search.visit(wire.load("msgpack", ext.data), path, depth)

    config = store(db, None).get_state({"configurable": {"thread_id": "1"}}).config
    wrapped = ormsgpack.packb(ormsgpack.Ext(99, stock(MORNING)[1]))
    monkeypatch.setattr(db.saver.serde, "dumps_typed", lambda _: ("msgpack", wrapped))
    db.saver.put_writes(config, [("value", MORNING)], "task")
    monkeypatch.setattr(Search, "_extension", open_the_new_one)
    status, text, _ = migrate(db.address, *WRITE)
    assert status == 1
    assert text.startswith("Changed 0 values")
