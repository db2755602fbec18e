"""The guide's backup and restore, as it prints them, and its step for a node cache."""

import os
import re
import sys
import uuid
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest
from audit_helpers import MORNING, Database, rows, sqlite_only, store
from helpers import MORNING as ZONED
from helpers import NEW_YORK, examples, facets, python, thread
from langgraph.cache.sqlite import SqliteCache
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import CachePolicy
from psycopg.conninfo import conninfo_to_dict, make_conninfo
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


@sqlite_only
@pytest.mark.parametrize("damage", ["truncated", "no header"])
def test_a_damaged_file_is_moved_aside_and_then_restored(db, paste, tmp_path, damage):
    many_threads(db, 300)
    db.saver.conn.close()
    before, file = stored_in(db), Path(db.address)
    assert paste("VACUUM INTO") == 0
    whole = file.read_bytes()
    damaged = whole[: len(whole) // 2] if damage == "truncated" else bytes(100) + whole[100:]
    file.write_bytes(damaged)
    assert paste(".backup(") != 0
    file.write_bytes(whole)
    assert python("-c", KILLED_APPLICATION, db.address).returncode == -15
    file.write_bytes(damaged)

    assert paste("mkdir damaged") == 0
    assert paste(".backup(") == 0
    assert paste("mkdir damaged") != 0  # which would overwrite what was moved
    assert stored_in(db) == before
    assert (tmp_path / "damaged" / file.name).read_bytes() == damaged
    assert sorted(os.listdir(tmp_path / "damaged")) == [
        file.name + end for end in ("", "-shm", "-wal")
    ]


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


def as_superuser(server, address):
    return make_conninfo(server, dbname=conninfo_to_dict(address)["dbname"])


def administer(server, address, *statements):
    """Each statement may name the application's {user} and its {dbname}."""
    with psycopg.connect(as_superuser(server, address), autocommit=True) as admin:
        return [admin.execute(one.format(**conninfo_to_dict(address))) for one in statements]


def fill(address):
    with PostgresSaver.from_conn_string(address) as saver:
        saver.setup()
        for number in range(8):
            store(Database(address, saver), MORNING, str(number))
    return Database(address, saver)


def threads_of_the_application(address):
    """The trial that the guide asks for."""
    with PostgresSaver.from_conn_string(address) as saver:
        saver.setup()
        return {one.config["configurable"]["thread_id"] for one in saver.list(None)}


TABLES = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
OWNERS_AND_RIGHTS = """SELECT relname, relowner, relacl::text, relrowsecurity FROM pg_class
    WHERE relkind IN ('r', 'p', 'v') AND relnamespace::regnamespace::text = 'public' ORDER BY 1"""
LAYOUTS = {
    "plain": [],
    "a view": ["CREATE VIEW threads AS SELECT thread_id FROM checkpoints"],
    "another role's table": ["CREATE TABLE orders ()", "GRANT SELECT ON orders TO pg_monitor"],
    "an administrator's extension": ["CREATE EXTENSION pg_stat_statements"],
    "a publication": ["CREATE PUBLICATION everything FOR ALL TABLES"],
    "partitions": ["SET ROLE {user}", *(one for table in TABLES for one in partitioned(table))],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_dump_is_restored_with_every_row_owner_and_right(
    server, new_database, paste, migrate, tmp_path, layout
):
    live, restored = new_database(), new_database()
    threads_of_the_application(live)  # which makes the tables
    administer(server, live, *LAYOUTS[layout])
    before = stored_in(db := fill(live))
    assert paste("pg_dump", DB=as_superuser(server, live)) == 0
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0
    assert migrate(live, "--zone", NEW_YORK.key, "--field", "value", "--write")[0] == 0
    migrated = stored_in(db)

    assert paste("pg_dump", DB=as_superuser(server, live)) != 0  # the first backup stays
    assert paste("pg_restore", RESTORED=as_superuser(server, live)) != 0  # and so does a database
    assert paste("pg_restore", RESTORED=as_superuser(server, restored)) == 0
    assert stored_in(db) == migrated != before
    assert stored_in(db._replace(address=restored)) == before
    assert len(threads_of_the_application(restored)) == 8
    old, new = (administer(server, one, OWNERS_AND_RIGHTS)[0] for one in (live, restored))
    assert new.fetchall() == old.fetchall()


@pytest.fixture
def restore(server, new_database, paste):
    def run(live):
        assert paste("pg_dump", DB=as_superuser(server, live)) == 0
        restored = new_database()
        assert paste("pg_restore", RESTORED=as_superuser(server, restored)) == 0
        return restored

    return run


def test_row_level_security_still_holds_for_the_application(server, new_database, restore):
    fill(as_superuser(server, live := new_database()))
    administer(
        server,
        live,
        "GRANT ALL ON ALL TABLES IN SCHEMA public TO {user}",
        "ALTER TABLE checkpoints ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY own ON checkpoints USING (thread_id = '3')",
    )
    restored = restore(live)
    assert threads_of_the_application(restored) == threads_of_the_application(live) == {"3"}
    assert len(threads_of_the_application(as_superuser(server, restored))) == 8


def test_the_empty_database_needs_the_originals_settings(server, new_database, restore):
    setting = "ALTER DATABASE {dbname} SET search_path = agent"
    administer(server, live := new_database(), "CREATE SCHEMA agent AUTHORIZATION {user}", setting)
    before = stored_in(db := fill(live))
    restored = restore(live)
    assert threads_of_the_application(restored) == set()
    administer(server, restored, setting)
    assert stored_in(db._replace(address=restored)) == before
    assert len(threads_of_the_application(restored)) == 8


def test_and_its_privileges_which_it_keeps_through_the_restore(
    server, new_database, restore, paste
):
    (privileges,) = examples("docs/migration.md", "sql")
    privileges = privileges.replace("restored", "{dbname}").replace("app", "{user}")
    administer(server, live := new_database(), privileges)
    fill(live)
    administer(server, live, "CREATE ROLE {user}_outsider LOGIN PASSWORD 'secret'")

    def as_an_outsider(address):
        return psycopg.connect(address, user=f"{conninfo_to_dict(address)['user']}_outsider")

    as_an_outsider(restore(live)).close()  # without the step
    administer(server, restored := new_database(), privileges)
    assert paste("pg_restore", RESTORED=as_superuser(server, restored)) == 0
    assert len(threads_of_the_application(restored)) == 8
    for address in (live, restored):
        with pytest.raises(psycopg.OperationalError, match="CONNECT privilege"):
            as_an_outsider(address)


def test_neither_line_falls_back_on_the_default_database(server, new_database, paste, tmp_path):
    def by_default(address):
        given = conninfo_to_dict(as_superuser(server, address))
        given["database"] = given.pop("dbname")
        return {f"PG{name.upper()}": value for name, value in given.items()}

    live, other = fill(new_database()).address, new_database()
    assert paste("pg_dump", DB="", **by_default(live)) != 0
    assert os.listdir(tmp_path) == []
    assert paste("pg_dump", DB=as_superuser(server, live)) == 0
    assert paste("pg_restore", RESTORED="", **by_default(other)) != 0
    assert threads_of_the_application(other) == set()


def look_up(state):
    return {"value": ZONED}


def add_a_day(state):
    return {"seen": state["value"] + timedelta(days=1)}


@sqlite_only
@pytest.mark.parametrize("cached", ["graph", "subgraph", "both", "entrypoint"])
def test_each_node_cache_needs_the_serializer_and_must_be_cleared(db, migrate, tmp_path, cached):
    def compiled(serde):
        names = ("graph", "subgraph") if cached == "both" else (cached,)
        caches = {name: SqliteCache(path=tmp_path / name, serde=serde) for name in names}
        if cached == "entrypoint":
            cached_task = task(look_up, cache_policy=CachePolicy())
            main = entrypoint(db.saver, cache=caches[cached])
            return main(lambda given: add_a_day(cached_task(given).result())), caches.values()
        builder = StateGraph(State).add_node(look_up, cache_policy=CachePolicy())
        builder.add_node("add", add_a_day)
        builder.add_edge(START, "look_up").add_edge("look_up", "add")
        if "subgraph" in caches:
            subgraph = builder.compile(cache=caches["subgraph"])
            builder = StateGraph(State).add_node("sub", subgraph).add_edge(START, "sub")
        return builder.compile(db.saver, cache=caches.get("graph")), caches.values()

    def tomorrow(graph, name):
        return facets(graph.invoke({"value": None}, thread(name))["seen"])

    tomorrow(compiled(None)[0], "old")
    store(db, MORNING)
    preview = migrate(db.address, "--zone", NEW_YORK.key, "--field", "value", "--thread", "1")[1]
    assert re.search(r"(?s)back up.*ZoneSerializer.*each cache=.*docs/migration.md", preview)

    db.saver.serde = ZoneSerializer()
    (graph, caches), right = compiled(ZoneSerializer()), facets(ZONED + timedelta(days=1))
    assert tomorrow(graph, "before the step") != right
    exec(*examples("docs/migration.md", "py"), {"caches": caches})
    assert [tomorrow(graph, name) for name in ("a miss", "a hit")] == [right, right]
