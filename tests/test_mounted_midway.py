"""An application that starts while a SQLite file is written. A hard link stands for a mount."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from helpers import python
from sqlite_helpers import ZONE, application
from test_mounted_file import in_another_process

from fixed._shared.storage import hidden_wal
from fixed.migrate import _batches
from fixed.migrate._storage import sqlite as storage

THREADS = 40
COPY = """
INSERT INTO checkpoints SELECT ?, checkpoint_ns, checkpoint_id, parent_checkpoint_id, type,
  checkpoint, metadata FROM checkpoints WHERE thread_id = '1'
"""
WRITE = (*ZONE, "--field", "value", "--write")


@pytest.fixture
def on_the_host(file, monkeypatch):
    """The file has several batches of threads."""
    monkeypatch.setattr(hidden_wal, "PATIENCE", 0.3)
    monkeypatch.setattr(_batches, "BATCH_BYTES", 30_000)
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.executemany(COPY, [[str(name)] for name in range(2, THREADS + 1)])
    (folder := file.parent / "host").mkdir()
    os.link(file, folder / "checkpoints.sqlite")
    return folder / "checkpoints.sqlite"


@pytest.fixture(params=["migration", "undo"])
def options(request, on_the_host, migrate, log):
    if request.param == "migration":
        return *WRITE, "--log", log
    assert migrate(on_the_host, *WRITE, "--log", log)[0] == 0
    return "--undo", log, "--write"


@pytest.fixture(params=["before a transaction", "inside one", "after the last"])
def midway(request, monkeypatch):
    """Call `act` once, after the first commit."""

    def install(act):
        replace, plan, commits, acts = (
            storage.SQLiteRows.replace,
            _batches.BatchRunner._plan,
            [],
            [],
        )

        def act_if_it_is(moment):
            if moment == request.param and commits and not acts:
                acts.append(act())

        def and_then_act(changes):
            yield from changes
            act_if_it_is("inside one")

        def replace_and_act(rows, changes):
            act_if_it_is("before a transaction")
            commits.append(replace(rows, and_then_act(changes)))

        def plan_and_act(*arguments):
            if not (batch := plan(*arguments)).threads:
                act_if_it_is("after the last")
            return batch

        monkeypatch.setattr(storage.SQLiteRows, "replace", replace_and_act)
        monkeypatch.setattr(_batches.BatchRunner, "_plan", plan_and_act)
        return acts

    return install


def has_a_zone_by_thread(path):
    query = "SELECT thread_id, max(instr(checkpoint, CAST('New_York' AS BLOB))) > 0"
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return dict(connection.execute(f"{query} FROM checkpoints GROUP BY 1"))


def test_a_mounted_one_leaves_the_file_whole_and_a_repeat_finishes(
    file, on_the_host, migrate, options, midway
):
    later = [f"later {number}" for number in range(30)]
    with ExitStack() as stack:
        started = midway(lambda: stack.enter_context(application(file)))
        status, _, error = migrate(on_the_host, *options)
        [(_, write)] = started
        for name in later:
            write(name)
    assert status == 2
    assert "mount the folder" in error
    assert set(has_a_zone_by_thread(on_the_host)) > {"only in the log", *later}
    assert migrate(on_the_host, *options)[0] == 0
    assert set(has_a_zone_by_thread(file).values()) == {"--undo" not in options}


def test_an_ordinary_one_can_read_at_once_and_the_run_goes_on(
    on_the_host, migrate, options, midway
):
    code = "connection = sqlite3.connect(sys.argv[1], timeout=0)\n"
    code += "connection.execute('SELECT count(*) FROM writes').fetchall()"
    with ExitStack() as stack:
        started = midway(lambda: stack.enter_context(in_another_process(code, on_the_host)))
        assert migrate(on_the_host, *options)[0] == 0
    assert started
    assert set(has_a_zone_by_thread(on_the_host).values()) == {"--undo" not in options}


def test_nobody_gets_in_between_a_commit_and_its_checkpoint(
    file, on_the_host, migrate, monkeypatch
):
    code = "import sqlite3, sys\n"
    code += "sqlite3.connect(sys.argv[1], timeout=0).execute('SELECT * FROM writes')"
    empty_the_wal, errors = storage.Writable._empty_the_wal, []

    def try_to_open_first(database):
        errors.append(
            subprocess.run([sys.executable, "-c", code, file], capture_output=True).stderr
        )
        empty_the_wal(database)

    monkeypatch.setattr(storage.Writable, "_empty_the_wal", try_to_open_first)
    assert migrate(on_the_host, *WRITE, "--thread", "1")[0] == 0
    assert [b"database is locked" in error for error in errors] == [True]


def test_one_that_opens_the_file_for_each_request_loses_no_write(on_the_host, migrate, options):
    code = """
import itertools, select
print(flush=True)
for number in itertools.count():
    connection = sqlite3.connect(sys.argv[1], isolation_level=None)
    connection.execute("INSERT INTO requests VALUES (1)")
    connection.close()
    if select.select([sys.stdin], [], [], 0.001)[0]:
        print(number + 1)
        break"""
    with closing(sqlite3.connect(on_the_host)) as connection:
        connection.execute("CREATE TABLE requests (one)")
    with in_another_process(code, on_the_host) as app:
        status = migrate(on_the_host, *options)[0]
        written = int(app.communicate()[0])
    assert (status, app.returncode) == (0, 0)
    with closing(sqlite3.connect(on_the_host)) as connection:
        assert connection.execute("SELECT count(*) FROM requests").fetchall() == [(written,)]


def test_a_reader_on_the_host_is_not_waited_for(on_the_host, migrate, monkeypatch):
    monkeypatch.setattr(storage.Writable, "_empty_the_wal", lambda _: pytest.fail("it would wait"))
    code = "connection = sqlite3.connect(sys.argv[1], isolation_level=None)\n"
    code += "connection.executescript('BEGIN; SELECT * FROM writes')"
    with in_another_process(code, on_the_host):
        assert migrate(on_the_host, *WRITE)[0] == 0


def test_a_program_that_keeps_the_pending_byte_gets_no_commit(
    on_the_host, migrate, before_first_write
):
    code = "import fcntl; file = open(sys.argv[1]); fcntl.lockf(file, 1, 1, 0x40000000)"
    with ExitStack() as stack:
        before_first_write(lambda: stack.enter_context(in_another_process(code, on_the_host)))
        status, _, error = migrate(on_the_host, *WRITE)
    assert status == 2
    assert "keeps a lock" in error
    assert not any(has_a_zone_by_thread(on_the_host).values())


def test_a_file_with_a_rollback_journal_is_written_as_sqlite_locks_it(
    on_the_host, migrate, monkeypatch
):
    monkeypatch.setattr(hidden_wal, "lock_patiently", lambda *_: pytest.fail("it is SQLite's byte"))
    copy = shutil.copy(on_the_host, on_the_host.with_name("copy"))
    with closing(sqlite3.connect(copy)) as connection:
        connection.execute("PRAGMA journal_mode=DELETE")
    assert migrate(copy, *WRITE)[0] == 0
    assert all(has_a_zone_by_thread(copy).values())
    assert not Path(f"{copy}-wal").exists()


def test_a_commit_that_the_full_disk_keeps_in_the_wal_is_reported_and_ends_the_run(
    on_the_host, log
):
    limit = on_the_host.stat().st_size // 2
    code = f"""
import resource, sys
from fixed.migrate import _batches, cli
_batches.BATCH_BYTES = 8000
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
sys.exit(cli.main())"""
    done = python("-c", code, on_the_host, *WRITE, "--log", log)
    changed = sum(has_a_zone_by_thread(on_the_host).values())
    assert done.returncode == 2
    assert "in the -wal beside it" in done.stderr
    assert 0 < changed < THREADS
    assert f"of {changed} threads" in done.stdout


def test_a_calling_program_may_have_the_file_open_for_reading(on_the_host, migrate):
    with on_the_host.open("rb"):
        assert migrate(on_the_host, *WRITE)[0] == 0


@pytest.mark.parametrize("is_mounted", [False, True], ids=["ordinary", "mounted"])
def test_only_a_mounted_one_is_refused_if_it_turns_a_backup_to_wal_midway(
    file, on_the_host, migrate, before_first_write, is_mounted
):
    backup = file if is_mounted else on_the_host
    pragma = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('PRAGMA journal_mode=%s')"
    assert python("-c", pragma % "DELETE", backup).returncode == 0

    def set_up():
        assert python("-c", pragma % "WAL", backup).returncode == 0
        code = (
            "connection = sqlite3.connect(sys.argv[1]); connection.execute('SELECT 1 FROM writes')"
        )
        stack.enter_context(in_another_process(code, backup))

    with ExitStack() as stack:
        before_first_write(set_up)
        status, _, error = migrate(on_the_host, *WRITE)
    assert (status, "mount the folder" in error) == ((2, True) if is_mounted else (0, False))
    assert set(has_a_zone_by_thread(on_the_host).values()) == {not is_mounted}
