"""After Ctrl-C or SIGTERM no transaction begins and no row is blamed, whoever catches the error."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from audit_helpers import MORNING, postgres_only, rows, sqlite_only, store
from helpers import NEW_YORK, ROOT, eventually, python

from fixed.migrate._storage import sqlite

WRITE = ("--zone", NEW_YORK.key, "--field", "value", "--write")
# It sends itself a real signal, once it has entered the functions of AFTER in that order. Each
# thread has a transaction of its own.
SIGNALLED = """
import importlib, os, signal, sys
from fixed.migrate import _batches

_batches.BATCH_BYTES = 0
number, awaited = signal.Signals[os.environ["SIGNAL"]], os.environ["AFTER"].split()
at_the_start = signal.SIG_IGN if "IGNORED" in os.environ else signal.default_int_handler
signal.signal(signal.SIGINT, at_the_start)

class InAFinalizer:
    def __del__(self):
        signal.raise_signal(number)

def watch(frame, event, _):
    name = frame.f_code.co_qualname
    if event == "call" and not awaited and name == "Search.visit":
        print("read on", file=sys.stderr)
    if event == "call" and awaited and name.endswith(awaited[0]):
        del awaited[0]
        if not awaited:
            InAFinalizer() if "DROPPED" in os.environ else signal.raise_signal(number)

cli = importlib.import_module(f"fixed.{sys.argv[1]}.cli")
sys.setprofile(watch)
status = cli.main(sys.argv[2:])
assert not awaited
sys.exit(status)
"""
UNPACKING, PACKING, FIRST_COMMIT = "Ext.__init__", "pack_extension", "BatchRunner._report"
IN_A_CALLBACK = {
    "reading": f"{FIRST_COMMIT} {UNPACKING}",
    "comparing a row with its own bytes": f"{FIRST_COMMIT} {PACKING}",
    "making its new bytes": f"{FIRST_COMMIT} {PACKING} {PACKING}",
}
both_signals = pytest.mark.parametrize("number", ["SIGINT", "SIGTERM"])


@pytest.fixture
def signalled(db, tmp_path):
    for name in "123":
        store(db, MORNING, name)

    def run(program, *options, after, number="SIGINT", **more):
        variables = {"PYTHONPATH": ROOT, "SIGNAL": number, "AFTER": after, **more}
        return python("-c", SIGNALLED, program, db.address, *options, cwd=tmp_path, **variables)

    return run


def assert_interrupted(done):
    assert done.returncode == 2
    assert done.stderr.startswith("error: interrupted")
    assert len(done.stderr.splitlines()) == 1


def changed(before, after):
    return {name for name in before if before[name] != after[name]}


@both_signals
def test_in_the_reading_before_the_write(db, signalled, log, number):
    before = rows(db)
    done = signalled("migrate", *WRITE, after=f"has_no_typo {UNPACKING}", number=number)
    assert_interrupted(done)
    assert (rows(db), done.stdout, log.exists()) == (before, "", False)


@both_signals
@pytest.mark.parametrize("after", IN_A_CALLBACK.values(), ids=IN_A_CALLBACK)
def test_in_the_write(db, migrate, signalled, log, after, number):
    before = rows(db)
    done = signalled("migrate", *WRITE, "--log", log, "--json", after=after, number=number)
    assert_interrupted(done)
    assert changed(before, stopped := rows(db)) == {"1"}
    assert '"thread_id": "2"' not in done.stdout
    assert '"2"' not in log.read_text()
    assert migrate(db.address, *WRITE, "--log", log)[0] == 0
    assert changed(stopped, rows(db)) == {"2", "3"}


@both_signals
@pytest.mark.parametrize("after", IN_A_CALLBACK.values(), ids=IN_A_CALLBACK)
def test_in_the_undo(db, migrate, signalled, log, after, number):
    before = rows(db)
    migrate(db.address, *WRITE, "--log", log)
    migrated = rows(db)
    done = signalled("migrate", "--undo", log, "--write", after=after, number=number)
    assert_interrupted(done)
    assert rows(db) == migrated | {"1": before["1"]}


@both_signals
@pytest.mark.parametrize("options", [[], ["--history", "--json"]], ids=str)
def test_in_the_audit(signalled, options, number):
    done = signalled("audit", *options, after=f"_Audit._read {UNPACKING}", number=number)
    assert_interrupted(done)
    assert done.stdout == ""


def test_the_audit_calls_no_object_corrupt(db, signalled):
    store(db, {MORNING}, "0")  # a set, whose items are unpacked during the search
    assert_interrupted(signalled("audit", "--json", after=f"Search._extension {UNPACKING}"))


@postgres_only
def test_a_preview_that_prints_as_it_goes_lists_no_row_as_odd(signalled):
    done = signalled("migrate", *WRITE[:-1], "--json", after=PACKING)
    assert_interrupted(done)
    assert done.stdout == ""


DROPPED = {
    "while it reads": (f"{FIRST_COMMIT} Thread.__init__", {"1"}),
    "just before a transaction": (f"{FIRST_COMMIT} LogWriter.append", {"1"}),
    "after the last one": ("MigrationJob.doubt", {"1", "2", "3"}),
}


@pytest.mark.parametrize(("after", "written"), DROPPED.values(), ids=DROPPED)
def test_one_that_python_drops_stops_it_too(db, signalled, log, after, written):
    before = rows(db)
    done = signalled("migrate", *WRITE, "--log", log, after=after, DROPPED="1")
    assert_interrupted(done)
    assert (changed(before, rows(db)), done.stdout) == (written, "")


@sqlite_only
def test_also_during_the_summary(signalled):
    assert_interrupted(signalled("audit", after="Report.summary", DROPPED="1"))


@sqlite_only
@pytest.mark.parametrize(("number", "status"), [("SIGINT", 0), ("SIGTERM", 2)])
def test_a_sigint_that_was_ignored_stays_ignored(signalled, number, status):
    done = signalled("migrate", *WRITE, after=PACKING, number=number, IGNORED="1")
    assert done.returncode == status


@sqlite_only
def test_a_caller_gets_its_handlers_back(db, audit, monkeypatch):
    def handlers():
        return [*map(signal.getsignal, (signal.SIGINT, signal.SIGTERM)), sys.unraisablehook]

    store(db, MORNING)
    before = handlers()
    with monkeypatch.context() as patch:
        patch.setattr(
            "fixed.audit.report.Report.add", lambda *_: signal.raise_signal(signal.SIGTERM)
        )
        assert audit(db.address)[0] == 2
    assert handlers() == before
    assert audit(db.address)[0] == 1


@sqlite_only
def test_it_does_not_wait_for_another_programs_lock_first(db, log):
    store(db, MORNING)
    before = rows(db)
    code = "from fixed.migrate import cli, _storage; _storage.sqlite.LONGEST_WAIT = 3600; "
    command = [sys.executable, "-c", code + "exit(cli.main())", db.address, *WRITE, "--log", log]
    with closing(sqlite3.connect(db.address)) as other:
        other.execute("BEGIN IMMEDIATE")
        run = subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True)
        try:
            eventually(lambda: log.exists() and "held" in log.read_text())
            with pytest.raises(subprocess.TimeoutExpired):
                run.wait(0.5)
            run.terminate()
            assert "interrupted" in run.communicate(timeout=60)[1]
        finally:
            run.kill()
    assert (run.returncode, rows(db)) == (2, before)


@sqlite_only
def test_that_wait_has_an_end(db, migrate, monkeypatch):
    store(db, MORNING)
    monkeypatch.setattr(sqlite, "LONGEST_WAIT", 0)
    with closing(sqlite3.connect(db.address)) as other:
        other.execute("BEGIN IMMEDIATE")
        status, _, error = migrate(db.address, *WRITE)
    assert status == 2
    assert "database is locked" in error
