"""A SQLite file that is mounted alone, so that its application's -wal lies in another folder."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlite_helpers import ZONE, application, contents

from fixed._shared.storage import hidden_wal, sqlite
from fixed._shared.storage.sqlite_lock import shared_lock
from fixed.audit.sqlite import SQLite


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(hidden_wal, "PATIENCE", 0.3)


@pytest.fixture
def on_the_host(file):
    (folder := file.parent / "host").mkdir()
    os.link(file, folder / "checkpoints.sqlite")
    return folder / "checkpoints.sqlite"


@contextmanager
def in_another_process(code, path):
    """The process stays as `code` leaves it."""
    program = f"import sqlite3, sys\n{code}\nprint(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", program, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield process


EXCLUSIVE = """
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.executescript("PRAGMA locking_mode=EXCLUSIVE; DELETE FROM writes")
"""


@pytest.mark.parametrize("left_on_the_host", [[], ["-wal"], ["-wal", "-shm"]], ids=str)
@pytest.mark.parametrize("command", ["audit", "preview", "write", "undo", "preview of an undo"])
def test_every_command_refuses_it_untouched(
    file, on_the_host, audit, migrate, log, command, left_on_the_host
):
    migrate(file, *ZONE, "--field", "value", "--write", "--log", log)
    for end in left_on_the_host:
        Path(f"{on_the_host}{end}").touch()
    run, *options = {
        "audit": [audit],
        "preview": [migrate, *ZONE],
        "write": [migrate, *ZONE, "--field", "value", "--write"],
        "undo": [migrate, "--undo", log, "--write"],
        "preview of an undo": [migrate, "--undo", log],
    }[command]
    with application(file):
        before = contents(on_the_host.parent)
        status, text, error = run(on_the_host, *options)
        assert contents(on_the_host.parent) == before
    assert (status, text) == (2, "")
    assert "inside the container. On Linux without Docker Desktop" in error
    assert run(on_the_host, *options)[0] in (0, 1)  # once the application has stopped


def test_so_it_does_if_the_calling_program_is_the_application(file, on_the_host, audit):
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("SELECT * FROM writes")
        assert [audit(path)[0] for path in (on_the_host, file, on_the_host)] == [2, 1, 2]


def test_an_application_with_an_exclusive_lock_needs_only_its_wal_here(file, on_the_host, audit):
    with in_another_process(EXCLUSIVE, file):
        assert [audit(path)[0] for path in (on_the_host, file)] == [2, 1]


def test_an_application_that_starts_during_a_write_stops_it(
    file, on_the_host, migrate, before_first_write
):
    with ExitStack() as stack:
        before_first_write(lambda: stack.enter_context(application(file)))
        status, changes, error = migrate(
            on_the_host, *ZONE, "--field", "value", "--write", "--json"
        )
    assert (status, changes) == (2, [])
    assert "mount the folder" in error


def test_another_audits_lock_is_no_application(file, audit):
    with shared_lock(file) as locked:
        assert locked
        assert audit(file)[0] == 1


def test_nor_is_an_audit_of_a_crashed_applications_file(file, audit):
    with application(file) as (app, _):
        app.kill()
    with sqlite.open_read_only(str(file), SQLite, copy=False):
        assert audit(file)[0] == 1


def test_nor_is_a_reader_with_a_rollback_journal(file, audit):
    code = "connection = sqlite3.connect(sys.argv[1], isolation_level=None)\n"
    code += "connection.executescript('PRAGMA journal_mode=DELETE; BEGIN; SELECT * FROM writes')"
    with in_another_process(code, file):
        assert audit(file)[0] == 1


def test_nor_is_an_application_that_is_just_opening_the_file(file, audit, monkeypatch):
    code = "import fcntl; file = open(sys.argv[1]); fcntl.lockf(file, 1, 510, 0x40000002)"
    with in_another_process(code, file) as app:
        monkeypatch.setattr(hidden_wal, "PATIENCE", 60)
        clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: os.kill(app.pid, 9))
        monkeypatch.setattr(hidden_wal, "time", clock)
        assert audit(file)[0] == 1
