"""Databases as people really have them: none is refused wrongly or called clean unread."""

import re
import sys
import uuid
from datetime import UTC

import ormsgpack
import psycopg
import pytest
from audit_helpers import MORNING, Database, as_role, execute, postgres_only, sqlite_only, store
from Crypto.Cipher import AES
from helpers import closed_port, python
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from psycopg.conninfo import conninfo_to_dict

from fixed._shared.storage import postgres_address
from matrix import environments, releases
from matrix.releases import Lock


@postgres_only
@pytest.mark.parametrize("table", ["checkpoints", "checkpoint_blobs", "checkpoint_writes"])
def test_row_level_security_is_an_error(db, audit, table):
    store(db, MORNING)
    execute(db, f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
    status, text, error = audit(as_role(db))
    assert (status, text, error.count("\n")) == (2, "", 1)
    assert "row-level security" in error
    assert table in error


@postgres_only
def test_checkpoints_in_another_schema_are_named_and_can_be_selected(db, audit, server):
    name, plain = db.address.rpartition("%3D")[2], as_role(db).partition("?")[0]
    execute(db, f'ALTER SCHEMA {name} RENAME TO "My App"', 'SET search_path = "My App"')
    execute(db, f"CREATE SCHEMA {name}")
    try:
        with PostgresSaver.from_conn_string(db.address) as saver:
            saver.setup()
            assert audit(db.address)[0] == 0  # both are empty
            store(db, MORNING)
            store(db._replace(saver=saver), "fine")
        for address in (server, plain):
            status, _, error = audit(address)
            assert status == 2
            assert "schema=My%20App" in error
        assert audit(f"{server}?schema=My%20App")[0] == 1
        assert audit(f"{server}?schema=my_typo")[0] == 2
        assert "may hold checkpoints: the schema My App" in audit(db.address)[1]
    finally:
        execute(db, 'DROP SCHEMA "My App" CASCADE')


@postgres_only
def test_sqlalchemys_spellings_of_options_and_host_work(db, audit):
    store(db, MORNING)
    user, place, name, schema = re.fullmatch(r"(.*@)(.*)(/.*)\?.*%3D(.*)", db.address).groups()
    options = f"options=-c+search_path%3D{schema}+-c+timezone%3DUTC"
    assert audit(f"{user}{place}{name}?{options}")[0] == 1
    assert audit(f"{user}{name}?host={place}&{options}")[0] == 1
    assert audit(f"{user}{name}?host=127.0.0.1:{closed_port()}&host={place}&{options}")[0] == 1
    conninfo, _ = postgres_address.parse(f"{user}{name}?host=::1&options=-ctimezone%3DEtc/GMT+5")
    assert conninfo_to_dict(conninfo).items() >= {
        ("host", "::1"),
        ("options", "-ctimezone=Etc/GMT+5"),
    }


@sqlite_only
@pytest.mark.parametrize("value", [MORNING, "fine"])
@pytest.mark.parametrize("options", [[], ["--zone", "Asia/Tokyo"], ["--json"]])
def test_every_summary_says_what_was_not_counted(db, audit, value, options):
    store(db, [value, MORNING.astimezone(UTC)])
    _, out, err = audit(db.address, *options)
    assert "naive values" in f"{out}{err}"
    assert "stored as text" in f"{out}{err}"


@sqlite_only
@pytest.mark.parametrize("bad", ["CAST(x'ff41' AS TEXT)", "x'ff41'"])
def test_a_thread_id_that_is_not_utf_8_is_audited_like_any_other(db, audit, migrate, bad):
    for name in "az":
        store(db, MORNING, name)
    for table in ("checkpoints", "writes"):
        execute(db, f"UPDATE {table} SET thread_id = {bad} WHERE thread_id = 'a'")
    status, suspects, _ = audit(db.address, "--json", "--history")
    counts = [sum(one["thread_id"] == name for one in suspects) for name in ("\udcffA", "z")]
    assert (status, counts[0]) == (1, counts[1])
    assert "\\udcffA" in audit(db.address)[1]
    assert migrate(db.address, "--zone", "America/New_York", "--field", "value", "--write")[0] == 0
    assert audit(db.address, "--history")[0] == 0


def test_so_is_one_in_a_postgresql_database_that_checks_no_encoding(server, audit, migrate):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} ENCODING 'SQL_ASCII' TEMPLATE template0")
    address = f"{server.rpartition('/')[0]}/{name}"
    with PostgresSaver.from_conn_string(f"{address}?client_encoding=utf8") as saver:
        saver.setup()
        db = Database(address, saver)
        for thread in "az":
            store(db, MORNING, thread)
        for table in ("checkpoints", "checkpoint_blobs"):
            execute(db, f"UPDATE {table} SET thread_id = E'\\xff' WHERE thread_id = 'a'")
    assert [one["thread_id"] for one in audit(address, "--json")[1]] == ["z", "\udcff"]
    assert migrate(address, "--zone", "America/New_York", "--thread", "\udcff")[0] == 1
    assert migrate(address, "--zone", "America/New_York", "--field", "value", "--write")[0] == 0
    assert audit(address, "--history")[0] == 0


def test_a_row_of_an_unexpected_shape_is_unreadable_and_ends_nothing(db, audit):
    for name in "az":
        store(db, MORNING, name)
    execute(db, "UPDATE checkpoints SET checkpoint = '[7]' WHERE thread_id = 'a'")
    status, suspects, notes = audit(db.address, "--json")
    assert (status, [one["thread_id"] for one in suspects]) == (2, ["z"])
    assert "thread a" in notes


@sqlite_only
def test_a_checkpoint_without_channel_values_is_valid_but_any_other_dict_is_not(db, audit):
    config = {"configurable": {"thread_id": "1", "checkpoint_ns": ""}}
    db.saver.put(config, {"v": 4, "id": "1", "ts": "2026-01-01T00:00:00+00:00"}, {}, {})
    assert audit(db.address)[0] == 0
    execute(db, f"UPDATE checkpoints SET checkpoint = x'{ormsgpack.packb({'a': 1}).hex()}'")
    assert audit(db.address)[0] == 2


@sqlite_only
def test_a_saver_that_keeps_its_values_elsewhere_is_not_called_clean(db, audit):
    execute(db, "CREATE TABLE checkpoint_blobs (thread_id, channel, version, blob)")
    assert audit(db.address)[0] == 2


LANGGRAPH_0_1 = """
import sys
from datetime import datetime
from typing import Any, TypedDict
from zoneinfo import ZoneInfo
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

class State(TypedDict):
    value: Any

builder = StateGraph(State)
due = datetime(2026, 3, 7, 9, tzinfo=ZoneInfo("Asia/Tokyo"))
builder.add_node("wait", lambda _: {"value": [due]})
builder.add_edge(START, "wait")
builder.add_edge("wait", END)
graph = builder.compile(SqliteSaver.from_conn_string(sys.argv[1]))
graph.invoke({"value": None}, {"configurable": {"thread_id": "1"}})
if sys.argv[2] == "before it had writes":
    graph.checkpointer.conn.execute("DROP TABLE writes")
"""


@pytest.mark.parametrize("age", ["as it is", "before it had writes"])
def test_it_reads_what_langgraph_0_1_wrote(age, tmp_path, audit, migrate):
    companions = releases.lock("1.0.0").text.replace("langgraph-checkpoint==1.0.0", "")
    old = environments.ensure(Lock("langgraph-0.1", f"{companions}langgraph==0.1.19\n"))
    python("-c", LANGGRAPH_0_1, tmp_path / "old", age, executable=old.python)
    status, suspects, _ = audit(tmp_path / "old", "--json", "--thread", "1")
    assert (status, [(s["path"], s["value"]) for s in suspects]) == (
        1,
        [("value[0]", "2026-03-07T09:00:00+09:00")],
    )
    sources = {one["source"] for one in audit(tmp_path / "old", "--json", "--history")[1]}
    assert sources == ({"state", "write"} if age == "as it is" else {"state"})
    status, text, _ = migrate(
        tmp_path / "old", "--zone", "Asia/Tokyo", "--field", "value", "--write"
    )
    assert status == 1
    assert "Left: it is in the old json wire type" in text


@pytest.mark.parametrize(
    "options",
    ["ssl=disable", "pgbouncer=true&connection_limit=1", "prepared_statement_cache_size=0"],
)
def test_a_drivers_own_options_and_an_at_sign_in_the_name_work(server, audit, options):
    name = f"x@{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f'CREATE DATABASE "{name}"')
    address = f"{server.rpartition('/')[0]}/{name.replace('@', '%40')}"
    with PostgresSaver.from_conn_string(address) as saver:
        saver.setup()
    assert audit(f"{address}?{options}".replace("://", "+asyncpg://"))[0] == 0


@pytest.mark.parametrize(
    ("options", "mode"),
    [
        ("ssl=require", "require"),
        ("ssl=true", "require"),
        ("ssl=verify-full", "verify-full"),
        ("sslmode=verify-full&ssl=true", "verify-full"),
        ("ssl=disable&sslmode=require", "require"),
        ("sslmode=require&sslaccept=strict", "verify-full"),
    ],
)
def test_tls_is_never_weakened(server, audit, options, mode):
    conninfo, _ = postgres_address.parse(f"{server}?{options}")
    assert conninfo_to_dict(conninfo)["sslmode"] == mode
    assert "SSL" in audit(f"{server}?{options}")[2]  # which the throwaway server lacks


@postgres_only
def test_uuid_columns_are_read(db, audit, migrate):
    name = str(uuid.uuid4())
    store(db, MORNING, name)
    columns = {
        "checkpoints": ("thread_id", "checkpoint_id", "parent_checkpoint_id"),
        "checkpoint_writes": ("thread_id", "checkpoint_id", "task_id"),
        "checkpoint_blobs": ("thread_id",),
    }
    for table, names in columns.items():
        execute(db, *(f"ALTER TABLE {table} ALTER {n} TYPE uuid USING {n}::uuid" for n in names))
    for options in ([], ["--thread", name]):
        assert [one["thread_id"] for one in audit(db.address, "--json", *options)[1]] == [name]
    assert migrate(db.address, "--zone", "America/New_York", "--field", "value", "--write")[0] == 0
    assert audit(db.address, "--history")[0] == 0


@sqlite_only
@pytest.mark.parametrize(("mode", "status"), [(AES.MODE_GCM, 1), (AES.MODE_OCB, 2)])
def test_another_aes_mode_is_read_or_named(db, audit, monkeypatch, mode, status):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 16)
    db.saver.serde = EncryptedSerializer.from_pycryptodome_aes(mode=mode)
    store(db, MORNING)
    found, text, _ = audit(db.address)
    assert found == status
    assert ("another AES mode" in text) == (status == 2)


def test_every_thread_that_is_named_is_audited(db, audit):
    for name in "abc":
        store(db, MORNING, name)
    named = ("--thread", "b", "--thread", "a", "--thread", "b")
    assert [one["thread_id"] for one in audit(db.address, "--json", *named)[1]] == ["b", "a"]
    status, text, error = audit(db.address, "--thread", "x", "--thread", "a")
    assert status == 2
    assert text.startswith("INCOMPLETE: 1 suspect")
    assert "'x'" in error


PEAK = """
import resource, sys
from fixed.audit import cli as audit
from fixed.migrate import cli as migrate
_, database, log = sys.argv
audit.main([database])
migrate.main([database, "--zone", "America/New_York", "--field", "value", "--write", "--log", log])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(peak // (2**20 if sys.platform == "darwin" else 2**10))
"""


@pytest.mark.parametrize("spread", ["over threads", "in one checkpoint"])
def test_heavy_pending_writes_are_all_searched_and_migrated_in_little_memory(db, log, spread):
    at = {"thread_id": "z", "checkpoint_ns": ""}
    heavy, blank = [b"x" * 1_000_000, MORNING], empty_checkpoint()
    for number in range(300):  # light rows first, so that nothing can be learned from them
        db.saver.put({"configurable": at | {"thread_id": f"a{number}"}}, blank, {}, {})
    for number in range(250):
        if spread == "over threads":
            at["thread_id"] = f"b{number}"
        db.saver.put_writes(
            db.saver.put({"configurable": at}, blank, {}, {}), [("value", heavy)], str(number)
        )
    store(db, heavy, "heavy state")
    db.saver.conn.close()
    # Through a shell, because a child's peak starts from its parent's size.
    done = python(
        "-c", '"$0" -c "$1" "$2" "$3"; true', sys.executable, PEAK, db.address, log, executable="sh"
    )
    assert done.stdout.startswith("251 suspects"), done.stderr
    assert re.search("Changed 25[34] values", done.stdout), done.stderr
    assert int(done.stdout.splitlines()[-1]) < 200
