"""Each printed command can succeed, and a summary that exits 1 ends with a way on."""

import os
import re
import shlex
import signal
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
from audit_helpers import MORNING, rows, sqlite_only, store, store_channels
from helpers import MORNING as ZONED
from helpers import NEW_YORK, ROOT, commands_in, python, thread
from paused_app import App, offered
from test_migrate_choice import A

from fixed.audit import cli as audit_cli
from fixed.migrate._reasons import Why
from fixed.migrate._summary import decisions
from fixed.serializer import ZoneSerializer
from matrix.probes.support.paths import chain

ZONE = ("--zone", NEW_YORK.key)
TEXT = MORNING.isoformat()
IN_TOKYO = datetime.fromisoformat("2027-01-10T09:00+09:00")
KILLED_AFTER_ONE_BATCH = """
import os, signal, sys
from fixed.migrate import _batches, cli

_batches.BATCH_BYTES = 0
_batches.BatchRunner._report = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
cli.main(sys.argv[1:])
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed_audit(summary):
    return shlex.split(re.search(".* --live", summary)[0])[2:]


def replace_inside_a_node(db, value):
    db.saver.serde = ZoneSerializer()
    chain(lambda _: {"value": value}).compile(db.saver).invoke({}, thread())


def test_the_live_audit_passes_once_another_field_is_an_empty_list(db, migrate, audit):
    store(db, {"due": TEXT, "legs": [{"at": MORNING}]})
    fields = ["--field", "value.due", "--field", "value.legs[*].at"]
    test = printed_audit(migrate(db.address, *ZONE, *fields, "--write")[1])
    assert audit(db.address, *test)[0] == 1
    replace_inside_a_node(db, {"due": ZONED, "legs": []})
    assert audit(db.address, *test)[::2] == (0, "")
    assert audit(db.address, *test, "--field", "value.legs[*].ta")[0] == 2


def test_or_belongs_to_a_finished_subgraph(db, migrate, audit):
    store(db, TEXT)
    (app := App({"due": None}, passed={"when": MORNING})).pause(db.saver, "2")
    fields = ["--field", "value", "--field", "sub:when"]
    test = printed_audit(migrate(db.address, *ZONE, *fields, "--write")[1])
    replace_inside_a_node(db, ZONED)
    app.resume(db.saver, "2")
    assert audit(db.address, *test)[::2] == (0, "")


def test_or_was_named_by_its_position(db, migrate, audit):
    store(db, TEXT)
    store_channels(db, {"legs": [{"at": IN_TOKYO}, {"at": MORNING}]}, "2")
    fields = ["--field", "value", "--field", "legs[1].at", "--except", "legs[*].at"]
    test = printed_audit(migrate(db.address, *ZONE, *fields, "--write")[1])
    replace_inside_a_node(db, ZONED)
    assert audit(db.address, *test)[::2] == (0, "")
    store_channels(db, {"legs": [{"at": IN_TOKYO}, {"at": MORNING}]}, "3")
    assert audit(db.address, *test)[0] == 1


@pytest.mark.parametrize("answer", ["--field", "--except"])
def test_a_preview_prints_no_write_while_a_value_is_in_doubt(db, migrate, answer):
    App({"due": MORNING}, sent={"book": {"due": MORNING.replace(day=1)}}).pause(db.saver)
    status, text, _ = migrate(db.address, *ZONE, "--field", "due")
    (preview,) = map(shlex.split, commands_in(text))
    assert (status, preview[2:]) == (1, [*ZONE, "--field", "due"])
    (write,) = commands_in(migrate(db.address, *preview[2:], *offered(text, answer))[1])
    assert "--write" in write


def write_with_output_to(output, *options):
    if output == "a pipe":
        reading, output = os.pipe()
        os.close(reading)
    with open(output, "w") as stdout:
        return subprocess.run(
            [sys.executable, "-m", "fixed.migrate", *options, "--write"],
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
        )


@sqlite_only
def test_a_write_that_failed_says_why_even_if_its_output_is_cut_off(db):
    store(db, MORNING)
    done = write_with_output_to("a pipe", db.address, *ZONE, "--field", "typo")
    assert done.returncode == 2
    assert "nothing is stored at 'typo'" in done.stderr


@pytest.mark.parametrize(
    ("output", "options"), [("a pipe", []), ("a pipe", ["--json"]), ("/dev/full", [])], ids=str
)
def test_a_write_whose_output_is_cut_off_is_not_called_incomplete(db, migrate, output, options):
    store(db, MORNING)
    preview = [db.address, *ZONE, "--field", "value"]
    done = write_with_output_to(output, *preview, *options)
    assert done.returncode == 2
    assert "incomplete" not in done.stderr
    assert re.search("cut off.*same command without --write.*changes.jsonl", done.stderr)
    assert migrate(*preview)[0] == 0


@sqlite_only
def test_the_audit_reads_history_only_for_a_pattern_that_it_has_not_met(db, audit, monkeypatch):
    store(db, {"due": TEXT, "legs": [MORNING]})
    replace_inside_a_node(db, {"due": ZONED, "legs": []})
    asked, checkpoints = [], audit_cli.SQLite.checkpoints

    def spy(database, name, history):
        asked.append(history)
        return checkpoints(database, name, history)

    monkeypatch.setattr(audit_cli.SQLite, "checkpoints", spy)
    assert (audit(db.address, "--field", "value.due")[0], asked) == (0, [False])
    assert (audit(db.address, "--field", "value.legs[*]")[0], asked[1:]) == (0, [False, True])


@sqlite_only
def test_the_audit_is_not_offered_as_the_test_while_a_question_is_open(db, migrate):
    store(db, {"due": TEXT, "forgotten": A})
    text = migrate(db.address, *ZONE, "--field", "value.due", "--write")[1]
    assert "--live" not in text
    preview = shlex.split(text.splitlines()[-1])[1:]
    assert "--live" in migrate(*preview, "--except", "value.forgotten")[1]


@sqlite_only
@pytest.mark.parametrize("write", [[], ["--write"]], ids=["preview", "write"])
@pytest.mark.parametrize("value", [[IN_TOKYO], [IN_TOKYO, TEXT]], ids=["alone", "beside text"])
def test_another_offset_leads_to_a_decision_and_to_no_write(db, migrate, value, write):
    store(db, value)
    status, text, _ = migrate(db.address, *ZONE, "--field", "value", *write)
    assert status == 1
    assert "--write" not in text
    ending = text.split("\n\n")[-2 if "done when" in text else -1]
    assert re.match("Decide what becomes.*\n  other offset  Correct the thread's zone", ending)


def test_every_reason_to_leave_a_value_comes_with_a_decision():
    assert set(decisions._CHOICES) == set(Why) - {Why.HELD_BACK}  # which waits for another


def test_a_killed_write_has_named_its_log_and_the_rerun_recalls_it(db, migrate):
    for name in "123":
        store(db, MORNING, name)
    before, write = rows(db), [db.address, *ZONE, "--field", "value", "--write"]
    killed = python("-c", KILLED_AFTER_ONE_BATCH, *write, cwd=".", PYTHONPATH=ROOT)
    assert killed.returncode == -signal.SIGKILL
    assert "changes.jsonl" in killed.stderr
    text = migrate(*write)[1]
    assert commands_in(text)[0].endswith("--undo changes-2.jsonl")
    assert "may need undoing too, afterwards: changes.jsonl." in text
    for log in ("changes-2.jsonl", "changes.jsonl"):
        assert rows(db) != before
        assert migrate(db.address, "--undo", log, "--write")[0] == 0
    assert rows(db) == before


@sqlite_only
def test_so_does_the_write_that_a_preview_prints_and_no_other(db, migrate):
    for name in "1234":
        store(db, MORNING, name)
    options = [db.address, *ZONE, "--field", "value"]
    assert "earlier run" not in migrate(*options, "--thread", "1", "--write")[1]
    Path("changes-2.jsonl").touch()
    migrate(*options, "--thread", "2", "--write")
    assert "earlier run" not in migrate(*options, "--thread", "3", "--write", "--log", "mine")[1]
    (write,) = commands_in(migrate(*options)[1])
    text = migrate(*shlex.split(write)[1:])[1]
    assert "afterwards: changes-3.jsonl, then changes.jsonl." in text
