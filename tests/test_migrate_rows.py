"""The migration writes only the row that it read, whatever happens to the tables meanwhile."""

import os
import shutil
import threading
from contextlib import closing

import psycopg
import pytest
from audit_helpers import MORNING, execute, postgres_only, rows, sqlite_only, store
from helpers import MORNING as ZONED
from helpers import NEW_YORK, eventually, facets, thread

from fixed.serializer import ZoneSerializer

WRITE = ("--zone", NEW_YORK.key, "--field", "value", "--write")
NAMES = [f"thread {number}" for number in range(6)]


def each_with_its_own_name(db, padding=""):
    for name in NAMES:
        store(db, [name, MORNING, padding], name)


def assert_each_is_itself_and_migrated(db, names):
    db.saver.serde = ZoneSerializer()
    for name in names:
        own_name, at, _ = db.saver.get_tuple(thread(name)).checkpoint["channel_values"]["value"]
        assert own_name == name
        assert facets(at) == facets(ZONED)


def restored(table):
    """As after a restore, one transaction has written all rows, so they have one xmin."""
    return (
        f"DO $$ BEGIN CREATE TEMP TABLE copy ON COMMIT DROP AS TABLE {table}; TRUNCATE {table}; "
        f"INSERT INTO {table} TABLE copy; END $$"
    )


def swapped(table, partitioned=False):
    how = "PARTITION BY HASH (thread_id)" if partitioned else ""
    parts = "".join(
        f"CREATE TABLE {table}_{n} PARTITION OF copy FOR VALUES WITH (MODULUS 2, REMAINDER {n});"
        for n in range(2 * partitioned)
    )
    return (
        f"DO $$ BEGIN CREATE TABLE copy (LIKE {table} INCLUDING ALL) {how}; {parts} "
        f"INSERT INTO copy SELECT * FROM {table} ORDER BY thread_id DESC; "
        f"DROP TABLE {table}; ALTER TABLE copy RENAME TO {table}; END $$"
    )


@postgres_only
@pytest.mark.parametrize("padding", ["", "x" * 100_000], ids=["light", "heavy"])
@pytest.mark.parametrize(
    "move",
    [
        "VACUUM FULL checkpoint_blobs",
        "CLUSTER checkpoint_blobs USING checkpoint_blobs_pkey",
        swapped("checkpoint_blobs"),
        swapped("checkpoint_blobs", partitioned=True),
    ],
    ids=["VACUUM FULL", "CLUSTER", "a copy", "a partitioned copy"],
)
def test_rows_that_move_get_no_other_threads_state(db, migrate, before_first_write, move, padding):
    store(db, ["early", 0], "early")
    each_with_its_own_name(db, padding)
    store(db, ["zzz"], "zzz")
    untouched = rows(db)["zzz"]
    execute(db, restored("checkpoint_blobs"))
    before_first_write(
        lambda: execute(db, "DELETE FROM checkpoint_blobs WHERE thread_id = 'early'", move)
    )
    assert migrate(db.address, *WRITE)[0] == 0
    assert_each_is_itself_and_migrated(db, NAMES)
    assert rows(db)["zzz"] == untouched


@postgres_only
def test_a_heavy_value_in_a_partitioned_table_is_fetched_from_its_own_row(db, migrate):
    each_with_its_own_name(db, "x" * 100_000)
    execute(db, *(swapped(t, partitioned=True) for t in ("checkpoint_blobs", "checkpoint_writes")))
    assert migrate(db.address, *WRITE)[0] == 0
    assert_each_is_itself_and_migrated(db, NAMES)


@postgres_only
@pytest.mark.parametrize("command", ["audit", "migrate"])
def test_a_table_that_is_rewritten_while_we_wait_does_not_look_empty(db, request, command):
    """TRUNCATE and ALTER TABLE hide the new rows from a snapshot that was taken before them."""
    each_with_its_own_name(db)
    execute(db, "DELETE FROM checkpoint_writes")
    with closing(psycopg.connect(db.address)) as administrator:
        administrator.execute(restored("checkpoint_blobs"))

        def commit_once_it_waits():
            waiting = (
                "SELECT FROM pg_locks WHERE NOT granted AND relation = 'checkpoint_blobs'::regclass"
            )
            eventually(lambda: administrator.execute(waiting).rowcount)
            administrator.commit()

        (committer := threading.Thread(target=commit_once_it_waits)).start()
        status, _, _ = request.getfixturevalue(command)(db.address, *WRITE[:2])
        committer.join()
    assert status == 1


@postgres_only
def test_nor_does_one_that_is_rewritten_between_two_reads(db, migrate, before_first_write):
    each_with_its_own_name(db)
    with closing(psycopg.connect(db.address)) as administrator:

        def commit_once_a_read_waits():
            waiting = "SELECT FROM pg_locks WHERE NOT granted AND mode = 'AccessShareLock'"
            eventually(lambda: administrator.execute(waiting).rowcount)
            administrator.commit()

        committer = threading.Thread(target=commit_once_a_read_waits)
        before_first_write(
            lambda: administrator.execute(restored("checkpoint_blobs")) and committer.start()
        )
        assert migrate(db.address, *WRITE)[0] == 0
        committer.join()
    assert_each_is_itself_and_migrated(db, NAMES)


@sqlite_only
def test_a_checkpoint_that_was_stored_again_keeps_its_new_state(db, migrate, before_first_write):
    store(db, ["the old one", MORNING, b""], NAMES[0])
    newest = db.saver.get_tuple(thread(NAMES[0]))
    newest.checkpoint["channel_values"]["value"][0] = NAMES[0]
    before_first_write(lambda: db.saver.put(newest.parent_config, newest.checkpoint, {}, {}))
    assert migrate(db.address, *WRITE)[0] == 0
    assert_each_is_itself_and_migrated(db, NAMES[:1])


@sqlite_only
def test_vacuum_does_not_send_a_change_to_an_equal_row_of_another_channel(
    db, migrate, before_first_write
):
    config = store(db, None).get_state(thread()).config
    db.saver.put_writes(config, [("first", 0), ("value", MORNING), ("other", MORNING)], "task")
    swap = "UPDATE writes SET rowid = {} WHERE task_id = 'task' AND channel = '{}'"
    (place,) = db.saver.conn.execute("SELECT rowid FROM writes WHERE channel = 'first'").fetchone()
    renumbered = [swap.format(place + n, name) for n, name in ((9, "value"), (1, "other"))]
    before_first_write(lambda: execute(db, *renumbered))  # as VACUUM may
    assert migrate(db.address, *WRITE, "--field", "value")[0] == 0
    db.saver.serde = ZoneSerializer()
    writes = {name: value for _, name, value in db.saver.get_tuple(config).pending_writes}
    assert facets(writes["value"]) == facets(ZONED)
    assert facets(writes["other"]) == facets(MORNING)


def test_a_thread_that_is_deleted_and_made_again_keeps_its_new_state(
    db, migrate, before_first_write
):
    store(db, ["the old one", MORNING, b""], NAMES[0])

    def start_again():
        db.saver.delete_thread(NAMES[0])
        each_with_its_own_name(db)

    before_first_write(start_again)
    assert migrate(db.address, *WRITE)[0] == 0
    assert_each_is_itself_and_migrated(db, NAMES)


@pytest.mark.parametrize(("change", "status"), [("channel = 'other'", 0), ("type = 'bytes'", 2)])
def test_a_write_whose_bytes_have_come_to_mean_something_else_stays(
    db, migrate, before_first_write, change, status
):
    store(db, MORNING)
    table, before = "checkpoint_writes" if "://" in db.address else "writes", []

    def overwrite():
        execute(db, f"UPDATE {table} SET {change} WHERE channel = 'value'")
        before.extend(row for row in rows(db)["1"] if row.startswith(f"('{table}'"))

    before_first_write(overwrite)
    assert migrate(db.address, *WRITE, "--field", "value")[0] == status
    assert set(before) <= rows(db)["1"]


@sqlite_only
@pytest.mark.parametrize("value", [MORNING, None], ids=["before a write", "with nothing to write"])
def test_a_file_that_is_swapped_for_a_copy_is_not_called_migrated(
    db, migrate, before_first_write, value
):
    store(db, value)
    db.saver.conn.close()
    copy = shutil.copy(db.address, f"{db.address}.copy")
    before_first_write(lambda: os.replace(copy, db.address))
    status, changes, error = migrate(db.address, *WRITE, "--json")
    assert (status, changes) == (2, [])
    assert "was replaced" in error
