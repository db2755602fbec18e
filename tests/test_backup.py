"""The guide's backup and restore, as it prints them, and its step for a node cache."""

import os
import re
import sys
import uuid
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest
from audit_helpers import MORNING, Database, execute, rows, sqlite_only, store, tables
from helpers import MORNING as ZONED
from helpers import NEW_YORK, ROOT, examples, facets, python, thread
from langgraph.cache.sqlite import SqliteCache
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.types import CachePolicy
from psycopg.conninfo import make_conninfo
from test_migrate_safety import many_threads

from fixed.serializer import ZoneSerializer
from matrix import postgres
from matrix.probes.support.paths import State

KILLED_APPLICATION = """
import os, signal, sys
from langgraph.checkpoint.sqlite import SqliteSaver
from matrix.probes.support.paths import chain

with SqliteSaver.from_conn_string(sys.argv[1]) as saver:
    for name in range(30):
        config = {"configurable": {"thread_id": str(name)}}
        chain(lambda _: {}).compile(saver).invoke({"value": "later " * 500}, config)
    os.kill(os.getpid(), signal.SIGTERM)
"""


@pytest.fixture
def paste(tmp_path):
    """Run the guide's one command that has these words."""
    folders = [Path(sys.executable).parent, postgres.programs(), os.environ["PATH"]]
    place = {"cwd": tmp_path, "PATH": os.pathsep.join(map(str, folders))}

    def run(words, **changed):
        lines = "".join(examples("docs/migration.md", "sh")).splitlines()
        (line,) = (one for one in lines if words in one)
        return python(
            "-c", f"umask 022; {line} 2>/dev/null", executable="sh", **place | changed
        ).returncode

    return run


def stored_in(db):
    with type(db.saver).from_conn_string(db.address) as saver:
        return rows(db._replace(saver=saver))


@sqlite_only
def test_a_backup_is_restored_whole_after_a_killed_application(db, paste, migrate):
    many_threads(db, 300)
    db.saver.conn.close()
    before = stored_in(db)
    assert paste("VACUUM INTO") == 0
    assert migrate(db.address, "--zone", NEW_YORK.key, "--field", "value", "--write")[0] == 0
    assert python("-c", KILLED_APPLICATION, db.address).returncode == -15
    assert os.path.getsize(f"{db.address}-wal")
    assert paste(".backup(") == 0
    assert stored_in(db) == before


@pytest.mark.parametrize("there", [[], ["checkpoints.sqlite"]], ids=["nothing", "an empty file"])
def test_the_backup_fails_in_the_wrong_folder_and_creates_nothing(paste, tmp_path, there):
    for name in there:
        (tmp_path / name).touch()
    assert paste("VACUUM INTO") != 0
    assert os.listdir(tmp_path) == there


@sqlite_only
def test_the_backup_is_private_and_is_never_overwritten(db, paste, tmp_path):
    store(db, MORNING)
    os.chmod(db.address, 0o600)
    before, backup = rows(db), tmp_path / "backup.sqlite"
    assert paste("VACUUM INTO") == 0
    assert backup.stat().st_mode & 0o777 == 0o600
    store(db, MORNING, "later")
    assert paste("VACUUM INTO") != 0
    assert stored_in(db._replace(address=str(backup))) == before


@sqlite_only
@pytest.mark.parametrize("backup", ["missing", "empty"])
def test_the_restore_destroys_nothing_without_a_backup(db, paste, tmp_path, backup):
    store(db, MORNING)
    before = rows(db)
    if backup == "empty":
        (tmp_path / "backup.sqlite").touch()
    assert paste(".backup(") != 0
    assert stored_in(db) == before
    assert (tmp_path / "backup.sqlite").exists() == (backup == "empty")


@pytest.fixture
def new_database(server):
    """Makes an empty database of the application's role, and gives the address for that role."""
    role, made = f"app_{uuid.uuid4().hex}", []

    def make():
        made.append(name := f"{role}_{len(made)}")
        admin.execute(f"CREATE DATABASE {name} OWNER {role}")
        return make_conninfo(server, dbname=name, user=role, password="secret")

    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'secret'")
        yield make
        for name in made:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def partitioned(table):
    return [
        f"ALTER TABLE {table} RENAME TO old",
        f"CREATE TABLE {table} (LIKE old INCLUDING ALL) PARTITION BY HASH (thread_id)",
        *(
            f"CREATE TABLE part{n}_{table} PARTITION OF {table} "
            f"FOR VALUES WITH (MODULUS 2, REMAINDER {n})"
            for n in range(2)
        ),
        "DROP TABLE old",
    ]


LAYOUTS = ["plain", "partitions", "a view", "another schema", "another role's table"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_dump_is_restored_with_every_row(server, new_database, paste, migrate, tmp_path, layout):
    options = {"options": "-csearch_path=agent"} if layout == "another schema" else {}
    live, restored = new_database(), new_database()
    with PostgresSaver.from_conn_string(address := make_conninfo(live, **options)) as saver:
        db, name = Database(address, saver), saver.conn.info.dbname
        execute(db, "CREATE SCHEMA agent")
        saver.setup()
        if layout == "partitions":
            execute(db, *(one for table in tables(db) for one in partitioned(table)))
        if layout == "a view":
            execute(db, "CREATE VIEW threads AS SELECT thread_id FROM checkpoints")
        for number in range(8):
            store(db, MORNING, str(number))
    reads_every_table = make_conninfo(server, dbname=name)
    if layout == "another role's table":
        with psycopg.connect(reads_every_table) as admin:
            admin.execute("CREATE TABLE orders AS SELECT 1; GRANT SELECT ON orders TO pg_monitor")
    before = stored_in(db)
    assert paste("pg_dump", DB=reads_every_table) == 0
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0
    assert migrate(address, "--zone", NEW_YORK.key, "--field", "value", "--write")[0] == 0
    migrated = stored_in(db)

    assert paste("pg_dump", DB=reads_every_table) != 0  # the first backup stays
    assert paste("pg_restore", RESTORED=live) != 0  # and so does a database that is not empty
    assert paste("pg_restore", RESTORED=restored) == 0
    assert stored_in(db) == migrated != before
    assert stored_in(db._replace(address=make_conninfo(restored, **options))) == before


def look_up(state):
    return {"value": ZONED}


@sqlite_only
@pytest.mark.parametrize("in_a_subgraph", [False, True])
def test_a_node_cache_needs_the_serializer_and_must_be_cleared(
    db, migrate, tmp_path, in_a_subgraph
):
    def compiled(serde):
        builder = StateGraph(State).add_node(look_up, cache_policy=CachePolicy())
        builder.add_node("add", lambda state: {"seen": state["value"] + timedelta(days=1)})
        builder.add_edge(START, "look_up").add_edge("look_up", "add")
        cache = SqliteCache(path=tmp_path / "cache", serde=serde)
        if in_a_subgraph:
            subgraph = builder.compile(cache=cache)
            builder = StateGraph(State).add_node("sub", subgraph).add_edge(START, "sub")
        return builder.compile(db.saver, cache=cache)

    def tomorrow(graph, name):
        return facets(graph.invoke({"value": None}, thread(name))["seen"])

    tomorrow(compiled(None), "old")
    preview = migrate(db.address, "--zone", NEW_YORK.key, "--field", "value")[1]
    guide = (ROOT / "docs/migration.md").read_text()
    for text in (preview, guide):
        (step,) = re.findall(r"graph\.[\w.]*clear\w*\(\)", text)
        assert "also clears whatever shares that cache" in text

    db.saver.serde = ZoneSerializer()
    graph, right = compiled(ZoneSerializer()), facets(ZONED + timedelta(days=1))
    assert tomorrow(graph, "before the step") != right
    exec(step, {"graph": graph})
    assert [tomorrow(graph, name) for name in ("a miss", "a hit")] == [right, right]
