"""The migration loses nothing: not when it is killed, refused, or run beside the application."""

import os
import subprocess
import sys
import warnings
from itertools import count

import psycopg
import pytest
from audit_helpers import MORNING, as_role, execute, postgres_only, rows, sqlite_only, store
from helpers import MORNING as ZONED
from helpers import NEW_YORK, ROOT, facets, python, thread

from fixed.migrate import _batches
from fixed.migrate._storage import sqlite as _sqlite
from fixed.serializer import ZoneSerializer
from matrix.probes.support.paths import chain

WRITE = ("--zone", NEW_YORK.key, "--field", "value", "--write")
IN_SMALL_BATCHES = """
import os, resource, sys, threading
from fixed.migrate import _batches, cli
from fixed.migrate._storage import postgres
_batches.BATCH_BYTES = 8000
os.chdir(os.environ.get('FOR_LOGS', '.'))
"""


@pytest.fixture(autouse=True)
def a_folder_for_logs(tmp_path, monkeypatch):
    monkeypatch.setenv("FOR_LOGS", str(tmp_path))


def many_threads(db, number):
    """A real graph writes one, and the others are copies of its rows."""
    store(db, [MORNING], "0")
    on_sqlite = "://" not in db.address
    for table in [
        "checkpoints",
        *(["writes"] if on_sqlite else ["checkpoint_blobs", "checkpoint_writes"]),
    ]:
        _, *columns = (c[0] for c in db.saver.conn.execute(f"SELECT * FROM {table}").description)
        execute(
            db,
            "WITH RECURSIVE n(i) AS "
            f"(SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {number - 1}) "
            f"INSERT INTO {table} SELECT CAST(i AS TEXT), {', '.join(columns)} FROM n, {table}",
        )


def count_new(db):
    """How many threads are wholly new. It fails on one that is neither that nor wholly old."""
    new = 0
    for its_rows in rows(db).values():
        (has_zone,) = {NEW_YORK.key in row for row in its_rows if "fromisoformat" in row}
        new += has_zone
    return new


def test_killed_at_any_moment_it_leaves_each_thread_old_or_new(db):
    many_threads(db, 300)
    kill = "threading.Timer(float(os.environ['AFTER']), os.kill, [os.getpid(), 9]).start()"
    progress = [0]
    for attempt in count():
        code = f"{IN_SMALL_BATCHES}{kill}; os._exit(cli.main())"
        done = python("-c", code, db.address, *WRITE, AFTER=0.02 * 1.3**attempt)
        progress.append(count_new(db))
        if done.returncode != -9:
            break
    assert done.returncode == 0
    assert progress == sorted(progress)
    assert progress[-1] == 300
    assert any(0 < new < 300 for new in progress)


def test_with_a_full_disk_it_leaves_each_thread_old_or_new(db, migrate):
    many_threads(db, 300)
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))"
    if "://" in db.address:  # the server's own error for a full disk, in the middle of a thread
        execute(
            db,
            "CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql "
            "AS 'BEGIN RAISE disk_full; END'",
            "CREATE TRIGGER full_disk BEFORE UPDATE ON checkpoint_writes FOR EACH ROW "
            "WHEN (OLD.thread_id = '5') EXECUTE FUNCTION full_disk()",
        )
    else:
        execute(db, "PRAGMA wal_checkpoint(TRUNCATE)")
    done = python("-c", f"{IN_SMALL_BATCHES}{limit}; sys.exit(cli.main())", db.address, *WRITE)
    assert done.returncode == 2
    assert "error: cannot write" in done.stderr
    assert 0 < count_new(db) < 300
    assert done.stdout.startswith("INCOMPLETE: Changed")
    assert f"of {count_new(db)} threads" in done.stdout


def overwrite_write(db, name, value):
    table, column = ("checkpoint_writes", "blob") if "://" in db.address else ("writes", "value")
    data, mark = db.saver.serde.dumps_typed(value)[1], "%s" if "://" in db.address else "?"
    where = f"thread_id = '{name}' AND channel = 'value'"
    db.saver.conn.execute(f"UPDATE {table} SET {column} = {mark} WHERE {where}", [data])
    db.saver.conn.commit()


def test_a_row_that_changed_since_it_was_read_is_read_again(db, migrate, before_first_write):
    many_threads(db, 3)
    before_first_write(lambda: overwrite_write(db, "1", ["newer", MORNING]))
    status, text, _ = migrate(db.address, *WRITE)
    assert status == 0
    assert "9 checkpoints of 3 threads" in text
    assert count_new(db) == 3
    assert sum("newer" in row for row in rows(db)["1"]) == 1


@sqlite_only
def test_each_thread_that_could_not_be_written_is_counted(db, migrate, before_each_write):
    many_threads(db, 3)
    numbers = count()
    before_each_write(lambda: [overwrite_write(db, one, [next(numbers), MORNING]) for one in "012"])
    status, _, error = migrate(db.address, *WRITE, *(f"--thread={one}" for one in "012"))
    assert status == 2
    assert "thread '0' was not written" in error
    assert error.endswith("So it is with 2 more\n")


@sqlite_only
def test_batches_are_small_and_one_without_a_change_takes_no_lock(db, migrate, monkeypatch):
    many_threads(db, 12)
    monkeypatch.setattr(_batches, "BATCH_BYTES", 15_000)
    replace, progress = _sqlite.SQLiteRows.replace, []
    monkeypatch.setattr(
        _sqlite.SQLiteRows, "replace", lambda *a: replace(*a) or progress.append(count_new(db))
    )
    for _ in range(2):
        assert migrate(db.address, *WRITE)[0] == 0
        assert progress == [3, 6, 9, 12]


@sqlite_only
def test_a_read_only_file_and_another_users_are_refused_beforehand(db, migrate, monkeypatch):
    store(db, MORNING)
    os.chmod(db.address, 0o444)
    assert migrate(db.address, *WRITE) == (2, "", f"error: {db.address} is read-only\n")
    os.chmod(db.address, 0o666)
    monkeypatch.setattr(os, "geteuid", lambda: os.stat(db.address).st_uid + 1)
    assert "Run --write as that user" in migrate(db.address, *WRITE)[2]
    assert count_new(db) == 0


def test_a_thread_that_keeps_changing_is_left_whole_and_named(db, migrate, before_each_write):
    many_threads(db, 3)
    numbers = count()
    before_each_write(lambda: overwrite_write(db, "1", [next(numbers), MORNING]))
    status, changes, error = migrate(db.address, *WRITE, "--json")
    assert status == 2
    assert error.endswith("thread '1' was not written, because its rows kept changing. Run again\n")
    assert {one["thread_id"] for one in changes} == {"0", "2"}
    assert count_new(db) == 2


@postgres_only
def test_it_gives_way_to_a_lock(db, migrate, monkeypatch):
    many_threads(db, 3)
    monkeypatch.setattr(_batches, "_ATTEMPTS", 1)
    with psycopg.connect(db.address) as application:
        application.execute("SELECT FROM checkpoint_writes WHERE thread_id = '1' FOR UPDATE")
        assert migrate(db.address, *WRITE)[0] == 2
    assert count_new(db) == 2


@postgres_only
@pytest.mark.parametrize("when", ["at its start", "between two batches"])
@pytest.mark.parametrize(
    "command", ["CREATE INDEX ON checkpoint_writes (channel)", "LOCK TABLE checkpoint_writes"]
)
def test_it_says_that_it_waits_for_a_table_and_then_goes_on(
    db, migrate, before_first_write, monkeypatch, command, when
):
    many_threads(db, 3)
    said = []
    with psycopg.connect(db.address) as administrator:
        administrator.execute("SET idle_in_transaction_session_timeout = '20s'")

        def commit_on_hearing(message, **_):
            said.append(message)
            administrator.commit()

        monkeypatch.setattr(warnings, "warn", commit_on_hearing)
        if when == "at its start":
            administrator.execute(command)
        else:
            before_first_write(lambda: administrator.execute(command))
        assert migrate(db.address, *WRITE)[0] == 0
    assert count_new(db) == 3
    (message,) = said
    assert "waiting for a lock on the table checkpoint_writes" in message
    assert "CREATE INDEX" in message


def test_beside_a_running_application_no_write_fails_or_is_lost(db, migrate):
    many_threads(db, 300)
    db.saver.serde = ZoneSerializer()
    graph = chain(lambda state: {"value": [*state["value"], ZONED]}).compile(db.saver)
    command = [sys.executable, "-c", f"{IN_SMALL_BATCHES}sys.exit(cli.main())", db.address, *WRITE]
    turns = {str(name): 0 for name in range(0, 300, 30)}
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL) as migration:
        while migration.poll() is None:
            for name in turns:
                graph.invoke({}, thread(name))
                turns[name] += 1
    assert migration.returncode == 0
    assert migrate(db.address, *WRITE)[0] == 0  # for what a run had read before its thread's turn
    assert migrate(db.address, *WRITE[:2])[0] == 0
    for name, number in turns.items():
        values = graph.get_state(thread(name)).values["value"]
        assert [facets(value) for value in values] == [facets(ZONED)] * (1 + number)


def test_a_thread_larger_than_a_batch_is_still_one_transaction(
    db, migrate, monkeypatch, before_each_write
):
    monkeypatch.setattr(_batches, "BATCH_BYTES", 1000)
    for _ in range(5):
        store(db, [MORNING])
    numbers = iter(range(6))
    before_each_write(
        lambda: (n := next(numbers, None)) is None or overwrite_write(db, "1", [n, MORNING])
    )
    assert migrate(db.address, *WRITE)[0] == 2
    assert count_new(db) == 0
    assert migrate(db.address, *WRITE)[0] == 0
    assert count_new(db) == 1


@sqlite_only
def test_a_thread_that_would_lock_the_application_out_waits_until_it_has_stopped(
    db, migrate, monkeypatch
):
    store(db, MORNING)
    monkeypatch.setattr(_sqlite, "LONGEST_LOCK", -1)
    monkeypatch.setattr(_batches, "_ATTEMPTS", 1)
    status, _, error = migrate(db.address, *WRITE)
    assert status == 2
    assert "Stop the application" in error
    assert count_new(db) == 0
    db.saver.conn.close()
    assert migrate(db.address, *WRITE)[0] == 0


@postgres_only
def test_a_role_that_cannot_update_can_preview_and_gets_a_clear_refusal(db, migrate):
    assert migrate(as_role(db), *WRITE)[0] == 2  # before it has anything to change
    store(db, MORNING)
    read_only = f"{db.address}%20-cdefault_transaction_read_only%3Don"
    for address, says in ((as_role(db), "permission denied"), (read_only, "read-only")):
        assert migrate(address, *WRITE[:2])[0] == 1
        status, text, error = migrate(address, *WRITE)
        assert (status, text) == (2, "")
        assert error.startswith("error: cannot write PostgreSQL")
        assert says in error
    assert count_new(db) == 0
    assert migrate(as_role(db, "SELECT, UPDATE"), *WRITE)[0] == 0


@postgres_only
@pytest.mark.parametrize("table", ["checkpoints", "checkpoint_blobs", "checkpoint_writes"])
def test_row_level_security_is_an_error(db, migrate, table):
    store(db, MORNING)
    execute(db, f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
    for options in (WRITE[:2], WRITE):
        status, _, error = migrate(as_role(db, "SELECT, UPDATE"), *options)
        assert status == 2
        assert "row-level security" in error
    assert count_new(db) == 0


@postgres_only
def test_a_schema_in_the_uri_holds_for_every_transaction(db, migrate, server, monkeypatch):
    many_threads(db, 3)
    monkeypatch.setattr(_batches, "BATCH_BYTES", 1000)
    assert migrate(f"{server}?schema={db.address.rpartition('%3D')[2]}", *WRITE)[0] == 0
    assert count_new(db) == 3


@sqlite_only
def test_if_the_old_texts_cannot_be_printed_it_stops_changing_them(db):
    many_threads(db, 20)
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-c", f"{IN_SMALL_BATCHES}sys.exit(cli.main())", db.address]
        done = subprocess.run([*command, *WRITE, "--json"], cwd=ROOT, stdout=full)
    assert done.returncode == 2
    assert count_new(db) <= 2
