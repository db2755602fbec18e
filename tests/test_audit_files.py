"""How the audit and the migration open a SQLite file, and what they leave beside it."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest
from helpers import ROOT, closed_port, python
from sqlite_helpers import NOBODY, UNPRIVILEGED, ZONE, application, contents

from fixed._shared.storage import sqlite
from fixed._shared.storage.database import FileChanged
from fixed.audit.report import Report
from fixed.audit.sqlite import SQLite


def opened(file):
    return sqlite.open_read_only(str(file), SQLite, copy=False)


def audit_leaving_no_trace(file, read_only=False):
    if read_only:
        for path in file.parent.iterdir():
            path.chmod(0o444)
        file.parent.chmod(0o555)
    before = contents(file.parent)
    done = python("-c", UNPRIVILEGED + "sys.exit(main())", file, TMPDIR="/tmp")
    assert (done.returncode, done.stderr) == (1, "")
    preview = python("-c", UNPRIVILEGED + "sys.exit(migrate())", file, *ZONE, TMPDIR="/tmp")
    assert (preview.returncode, preview.stderr) == (1, "")
    assert contents(file.parent) == before
    return done.stdout


@pytest.mark.parametrize("read_only", [False, True])
def test_a_stopped_applications_file_or_a_backup(file, read_only):
    assert audit_leaving_no_trace(file, read_only).startswith("1 suspect in 1 checkpoint")


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("with_shm", [False, True])
def test_a_crashed_applications_file(file, with_shm, read_only):
    with application(file) as (app, _):
        app.kill()
    if not with_shm:
        Path(f"{file}-shm").unlink()
    assert "only in the log" in audit_leaving_no_trace(file, read_only)


def test_a_running_applications_newest_commits_are_seen_and_its_writes_go_on(file):
    with application(file) as (_, write):
        assert "only in the log" in audit_leaving_no_trace(file)
        with opened(file) as database:
            checkpoints = database.checkpoints(None, history=True)
            next(checkpoints)
            write("during the audit")
            assert "during the audit" not in {one.thread for one in checkpoints}
        assert "during the audit" in audit_leaving_no_trace(file)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
def test_a_migration_leaves_no_file_that_the_owner_cannot_write(file, log):
    file.parent.chmod(0o777)
    file.chmod(0o666)
    before, another_user = contents(file.parent), UNPRIVILEGED.replace(str(NOBODY), str(NOBODY - 1))
    refused = python(
        "-c", f"{another_user}sys.exit(migrate())", file, *ZONE, "--field", "value", "--write"
    )
    assert refused.returncode == 2
    assert "Run --write as that user" in refused.stderr
    assert contents(file.parent) == before
    die = (
        "import os; from fixed.migrate import cli; cli.MigrationJob.report = lambda *_: os._exit(9)"
    )
    write = (*ZONE, "--field", "value", "--write", "--log", log)
    assert python("-c", f"{die}; cli.main()", file, *write).returncode == 9  # as root
    assert [path.stat().st_uid for path in file.parent.iterdir()] == [NOBODY] * 3
    with application(file):
        assert python("-c", f"{UNPRIVILEGED}sys.exit(migrate())", file, *ZONE).returncode == 0


def test_a_migration_refuses_a_read_only_file_before_it_makes_any_other(file, migrate):
    file.chmod(0o444)
    before = contents(file.parent)
    assert migrate(file, *ZONE, "--field", "value", "--write") == (
        2,
        "",
        f"error: {file} is read-only\n",
    )
    assert contents(file.parent) == before


def test_a_link_is_followed_to_the_log(file, tmp_path):
    (tmp_path / "link").symlink_to(file)
    with application(file):
        assert "only in the log" in python("-m", "fixed.audit", tmp_path / "link").stdout


def test_a_log_that_begins_during_a_read_does_no_harm_but_a_checkpoint_is_noticed(file):
    with opened(file) as database, application(file):
        assert [one.thread for one in database.checkpoints(None, history=False)] == ["1"]
    checkpoint = "connection.execute('PRAGMA wal_checkpoint'); connection.close()"
    python("-c", f"{UNPRIVILEGED}connection = sqlite3.connect(sys.argv[1]); {checkpoint}", file)
    assert list(file.parent.iterdir()) == [file]
    with pytest.raises(FileChanged), opened(file):
        change = "connection.execute('DELETE FROM writes'); connection.commit()"
        code = f"{UNPRIVILEGED}connection = sqlite3.connect(sys.argv[1]); {change}; {checkpoint}"
        python("-c", code, file)


EACH_REQUEST = """
import select, time
refused = written = 0
while not select.select([sys.stdin], [], [], 0.001 * (written % 5))[0]:
    try:
        connection = sqlite3.connect(sys.argv[1], isolation_level=None)
        connection.execute("UPDATE writes SET task_path = ?", [str(written)])
        connection.close()
        written += 1
    except sqlite3.Error:
        refused += 1
print(refused, written > 20)
"""
AUDITS = """
import io
from contextlib import redirect_stderr, redirect_stdout
outcomes = set()
for _ in range(200):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()):
        status = main([sys.argv[1], "--json"])
    outcomes.add((status, out.getvalue().count("\\n")))
print(outcomes)
"""


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_200_audits_by_another_user_refuse_no_write_and_leave_no_file(file, journal):
    with closing(sqlite3.connect(file)) as connection:
        connection.execute(f"PRAGMA journal_mode={journal}")
    file.parent.chmod(0o777)
    command = [sys.executable, "-c", UNPRIVILEGED + EACH_REQUEST, file]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as app:
        auditor = UNPRIVILEGED.replace(str(NOBODY), str(NOBODY - 1))
        audits = python("-c", auditor + AUDITS, file, TMPDIR="/tmp")
        assert app.communicate("stop")[0] == "0 True\n"
    assert audits.stdout == "{(1, 1)}\n"
    assert {path.stat().st_uid for path in file.parent.iterdir()} == {file.stat().st_uid}


def test_an_application_that_closes_just_after_our_look_is_not_locked_out(file, monkeypatch):
    look = sqlite._stat
    with application(file) as (app, _):

        def look_then_close(*arguments):
            seen = look(*arguments)
            app.stdin.close()
            app.wait()
            return seen

        monkeypatch.setattr(sqlite, "_stat", look_then_close)
        log = Path(f"{file}-wal").read_bytes()
        with opened(file) as database:
            assert database.count("only in the log", history=False) == 1
    assert Path(f"{file}-wal").read_bytes() == log  # still the application's, and no new one


def test_a_writer_with_a_rollback_journal_never_waits_and_no_suspect_comes_twice(
    file, audit, monkeypatch
):
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA journal_mode=DELETE")
    add, first = Report.add, iter([True])

    def add_then_write(*arguments):
        add(*arguments)
        if next(first, False):
            with application(file):  # whose timeout is 0
                pass

    monkeypatch.setattr(Report, "add", add_then_write)
    status, suspects, _ = audit(file, "--json")
    assert (status, [one["thread_id"] for one in suspects]) == (1, ["1", "only in the log"])


def test_a_log_cut_down_to_its_header_is_an_empty_one(file):
    with application(file) as (app, _):
        app.kill()
    os.truncate(f"{file}-wal", 32)
    assert audit_leaving_no_trace(file).startswith("1 suspect in 1 checkpoint")


@pytest.mark.parametrize("options", ["", "--json"])
@pytest.mark.parametrize("output", [">/dev/full", ">&-", ">/dev/full 2>/dev/full", "2>&-"])
def test_output_that_cannot_be_written_is_no_verdict(file, output, options):
    command = f'"$0" -m fixed.audit "$1" {options} {output}'
    done = python("-c", command, sys.executable, file, executable="sh")
    assert (done.returncode, done.stderr.count("error:")) == (2, "2>" not in output)


def test_running_out_of_memory_is_one_line_and_no_verdict(file, audit, monkeypatch):
    monkeypatch.setattr(Report, "add", lambda *_: bytearray(2**62))
    assert audit(file) == (2, "", "error: the audit is incomplete: MemoryError: \n")


@pytest.mark.parametrize("form", ["sqlite:///{raw}", "sqlite+aiosqlite:///{quoted}?timeout=5"])
def test_sqlite_urls_work(file, form):
    done = python("-m", "fixed.audit", form.format(raw=file, quoted=quote(str(file))))
    assert done.returncode == 1


def test_a_damaged_file_is_never_called_clean(file):
    file.write_bytes(file.read_bytes()[:4096].ljust(file.stat().st_size, b"\xff"))
    done = python("-m", "fixed.audit", file)
    assert done.returncode == 2
    assert "No suspects" not in done.stdout


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["missing.sqlite"], "no such file"),
        (["."], "not a file"),
        (["text"], "not a database"),
        (["other.sqlite"], "no LangGraph checkpoint tables"),
        (["good.sqlite", "--zone", "Europe/Lodnon"], "Did you mean 'Europe/London'"),
        (["postgres:/me:hunter2@127.0.0.1/db"], "DB must be"),
        (["mysql://me:hunter2@127.0.0.1/db"], "DB must be"),
        (["good.sqlite", "postgres://me:hunter2@127.0.0.1/db"], "unexpected arguments"),
        (["postgres://me:hunter2@127.0.0.1:{port}/db"], "refused"),
        (["postgres://me:hunter2@127.0.0.1:{port}/db?colour=red"], "no option 'colour'"),
        (["postgres://me:hunter2@127.0.0.1:{port}/db?ssl=maybe"], "'ssl' must be one of"),
        (["postgres://me:hun/x?ter2=y@127.0.0.1:{port}/db"], "Percent-encode"),
        (["good.sqlite", "--zone", "UTC", "--zones", "text"], "not allowed with"),
        (["good.sqlite", "--zones", "missing.csv"], "No such file"),
        (["host=127.0.0.1 port={port} password=hunter2"], "refused"),
        (["postgres://me:hun@ter2@127.0.0.1:{port}/db"], "Percent-encode"),
        (["postgres://me:hun/ter2@127.0.0.1:{port}/db"], "Percent-encode"),
        (["postgres://me:hun%ter2@127.0.0.1:{port}/db"], "Percent-encode"),
    ],
)
def test_bad_input_gets_one_line_and_creates_nothing(arguments, says, file, tmp_path):
    shutil.copy(file, tmp_path / "good.sqlite")
    (tmp_path / "text").write_text("not a database, but long enough to have a header" * 9)
    with closing(sqlite3.connect(tmp_path / "other.sqlite")) as connection:
        connection.execute("CREATE TABLE other (x)")
    before, arguments = contents(tmp_path), [word.format(port=closed_port()) for word in arguments]
    done = python("-m", "fixed.audit", *arguments, cwd=tmp_path, PYTHONPATH=ROOT)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert says in done.stderr
    assert "ter2" not in done.stderr
    assert contents(tmp_path) == before
