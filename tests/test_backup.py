"""The guide's backup and restore, as it prints them, and its step for a node cache."""

import os
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from audit_helpers import MORNING, execute, postgres_only, rows, sqlite_only, store
from helpers import MORNING as ZONED
from helpers import NEW_YORK, ROOT, examples, facets, python, thread
from langgraph.cache.sqlite import SqliteCache
from langgraph.graph import START, StateGraph
from langgraph.types import CachePolicy
from test_migrate_safety import many_threads

from fixed.serializer import ZoneSerializer
from matrix import postgres
from matrix.probes.support.paths import State

KILLED_APPLICATION = """
import os, signal, sys
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from matrix.probes.support.paths import chain

kind = PostgresSaver if "://" in sys.argv[1] else SqliteSaver
with kind.from_conn_string(sys.argv[1]) as saver:
    for name in range(30):
        config = {"configurable": {"thread_id": str(name)}}
        chain(lambda _: {}).compile(saver).invoke({"value": "later " * 500}, config)
    os.kill(os.getpid(), signal.SIGTERM)
"""


@pytest.fixture
def paste(db, tmp_path):
    """Run the guide's one command that has these words."""
    folders = [Path(sys.executable).parent, postgres.programs(), os.environ["PATH"]]
    place = {"cwd": tmp_path, "PATH": os.pathsep.join(map(str, folders)), "DB": db.address}

    def run(words):
        lines = "".join(examples("docs/migration.md", "sh")).splitlines()
        (line,) = (one for one in lines if words in one)
        return python("-c", f"{line} 2>/dev/null", executable="sh", **place).returncode

    return run


def stored_in(db):
    with type(db.saver).from_conn_string(db.address) as saver:
        return rows(db._replace(saver=saver))


def test_a_backup_is_restored_whole_after_a_killed_application(db, paste, migrate):
    on_postgres = "://" in db.address
    many_threads(db, 300)
    db.saver.conn.close()
    before = stored_in(db)
    assert paste("pg_dump" if on_postgres else "VACUUM INTO") == 0
    assert migrate(db.address, "--zone", NEW_YORK.key, "--field", "value", "--write")[0] == 0
    assert python("-c", KILLED_APPLICATION, db.address).returncode == -15
    assert on_postgres or os.path.getsize(f"{db.address}-wal")
    assert paste("pg_restore" if on_postgres else ".backup(") == 0
    assert stored_in(db) == before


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


@postgres_only
def test_the_restore_leaves_the_applications_other_tables(db, paste):
    store(db, MORNING)
    execute(db, "CREATE TABLE orders (id int)")
    assert paste("pg_dump") == 0
    execute(db, "INSERT INTO orders VALUES (1)")
    assert paste("pg_restore") == 0
    assert len(db.saver.conn.execute("SELECT * FROM orders").fetchall()) == 1


def look_up(state):
    return {"value": ZONED}


@sqlite_only
@pytest.mark.parametrize(
    ("step", "in_a_subgraph"), [("graph.clear_cache()", False), ("graph.cache.clear()", True)]
)
def test_a_node_cache_needs_the_serializer_and_must_be_cleared(
    db, migrate, tmp_path, step, in_a_subgraph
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
    assert "graph.cache.clear()" in preview.partition(" --write")[0]
    assert f"`{step}`" in (ROOT / "docs/migration.md").read_text().partition("3. **Preview")[0]

    db.saver.serde = ZoneSerializer()
    graph, right = compiled(ZoneSerializer()), facets(ZONED + timedelta(days=1))
    assert tomorrow(graph, "before the step") != right
    exec(step, {"graph": graph})
    assert [tomorrow(graph, name) for name in ("a miss", "a hit")] == [right, right]
