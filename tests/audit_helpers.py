"""Real databases for the audit's tests, and values as the bug leaves them."""

import json
import os
import uuid
from contextlib import chdir, nullcontext, suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import helpers
import psycopg
import pytest
from helpers import degraded, thread
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from fixed.audit import cli as audit_cli
from fixed.migrate import _batches
from fixed.migrate import cli as migrate_cli
from matrix import environments, releases
from matrix.probes.support.paths import chain

MORNING, REPEATED = degraded(helpers.MORNING), degraded(helpers.REPEATED)
LOG_NAMED = "Logging each change to changes.jsonl, which --undo takes back.\n"


class Database(NamedTuple):
    address: str
    saver: Any


@pytest.fixture
def schema(server):
    """The URI of a new schema, which is much quicker to make than a database."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
        yield f"{server}?options=-csearch_path%3D{name}"
        connection.execute(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def db(request, tmp_path):
    kind, address = SqliteSaver, str(tmp_path / "checkpoints.sqlite")
    if request.param == "PostgreSQL":
        kind, address = PostgresSaver, request.getfixturevalue("schema")
    with kind.from_conn_string(address) as saver:
        saver.setup()
        yield Database(address, saver)


sqlite_only = pytest.mark.parametrize("db", ["SQLite"], indirect=True)
postgres_only = pytest.mark.parametrize("db", ["PostgreSQL"], indirect=True)


def _runner(main, capsys):
    def run(address, *options):
        status = main([str(address), *map(str, options)])
        out, err = capsys.readouterr()
        lines = [json.loads(line) for line in out.splitlines()] if "--json" in options else out
        return status, lines, err

    return run


@pytest.fixture
def audit(capsys):
    return _runner(audit_cli.main, capsys)


@pytest.fixture
def migrate(capsys, tmp_path):
    def main(arguments):
        in_the_checkout = os.path.samefile(".", helpers.ROOT)  # where no log is to be left
        with chdir(tmp_path) if in_the_checkout else nullcontext():
            return migrate_cli.main(arguments)

    return _runner(main, capsys)


@pytest.fixture
def before_each_write(monkeypatch):
    """Lets a test act as the application, between the migration's read and its write."""

    def install(act):
        plan = _batches.BatchRunner._plan

        def plan_then_act(*arguments):
            batch = plan(*arguments)
            act()
            return batch

        monkeypatch.setattr(_batches.BatchRunner, "_plan", plan_then_act)
        monkeypatch.setattr(_batches.time, "sleep", lambda _: None)

    return install


@pytest.fixture
def before_first_write(before_each_write):
    once = iter([True])
    return lambda act: before_each_write(lambda: next(once, False) and act())


@pytest.fixture
def everything_on_disk(monkeypatch):
    """As in a very large thread."""
    monkeypatch.setattr("fixed._shared.spill.MOST_BYTES", 0)
    monkeypatch.setattr("fixed._shared.spill.MOST_KEYS", 3)


@pytest.fixture
def password_in_the_variable(db, monkeypatch):
    """A printed command leaves the password out."""
    monkeypatch.setenv("PGPASSWORD", urlsplit(db.address).password or "")


@pytest.fixture
def log(tmp_path):
    return tmp_path / "changes.jsonl"


@pytest.fixture
def never_committed(db, migrate, request):
    """Run a migration whose transaction fails, or one that goes to a copy of the database."""

    def in_a_copy(*options):
        if "://" in db.address:
            schema = db.address.rpartition("%3D")[2]
            execute(db, f"CREATE SCHEMA {schema}_copy")
            request.addfinalizer(lambda: execute(db, f"DROP SCHEMA {schema}_copy CASCADE"))
            for table in tables(db):
                execute(db, f"CREATE TABLE {schema}_copy.{table} AS TABLE {table}")
        else:
            execute(db, f"VACUUM INTO '{db.address}_copy'")
        assert migrate(f"{db.address}_copy", *options)[0] == 0

    def run(*options, elsewhere=False):
        if elsewhere:
            return in_a_copy(*options)
        table = tables(db)[-1]
        refuse = f"CREATE TRIGGER refuse BEFORE UPDATE ON {table} FOR EACH ROW"
        if "://" in db.address:
            function = "RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'"
            execute(db, f"CREATE FUNCTION no() {function}", f"{refuse} EXECUTE FUNCTION no()")
        else:
            execute(db, f"{refuse} BEGIN SELECT RAISE(ABORT, 'no'); END")
        assert migrate(db.address, *options)[0] == 2
        execute(db, "DROP FUNCTION no CASCADE" if "://" in db.address else "DROP TRIGGER refuse")

    return run


def store(db, value, name="1"):
    graph = chain(lambda _: {}).compile(db.saver)
    graph.invoke({"value": value}, thread(name))
    return graph


def store_channels(db, values, name="1", namespace=""):
    """One checkpoint, with a channel for each of these values."""
    versions = dict.fromkeys(values, "1")
    checkpoint = empty_checkpoint() | {"channel_values": values, "channel_versions": versions}
    config = {"configurable": {"thread_id": name, "checkpoint_ns": namespace}}
    db.saver.put(config, checkpoint, {}, versions)


def store_write(db, channel, value, namespace=""):
    """A pending write, on the newest checkpoint of thread 1."""
    newest = db.saver.get_tuple({"configurable": {"thread_id": "1", "checkpoint_ns": namespace}})
    db.saver.put_writes(newest.config, [(channel, value)], str(uuid.uuid4()))


def run_on_old_release(code, address, version, postgres_saver):
    """Return what the code prints. It finds the database in the variable DB."""
    pins = [f"langgraph-checkpoint-postgres=={postgres_saver}", "psycopg-pool==3.2.2"]
    pins += ["psycopg==3.2.1", "psycopg-binary==3.2.1"]
    text = releases.lock(version).text + "\n".join(pins)
    old = environments.ensure(releases.Lock(f"{version}-postgres-{postgres_saver}", text))
    done = helpers.python("-c", code, executable=old.python, DB=address)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def every_field(db):
    """--write needs a choice that matches something. This one leaves out no datetime."""
    stock = db._replace(saver=type(db.saver)(db.saver.conn))
    store_channels(stock, {"__error__": [1]}, "spare")
    return "--except", "__error__"


def execute(db, *statements):
    for statement in statements:
        db.saver.conn.execute(statement)
    db.saver.conn.commit()


def as_role(db, privileges="SELECT"):
    """The database's URI for a new role, whose password is p@ss."""
    role, schema = f"role_{uuid.uuid4().hex}", db.address.rpartition("%3D")[2]
    execute(
        db, f"CREATE ROLE {role} LOGIN PASSWORD 'p@ss'", f"GRANT USAGE ON SCHEMA {schema} TO {role}"
    )
    if privileges:
        execute(db, f"GRANT {privileges} ON ALL TABLES IN SCHEMA {schema} TO {role}")
    return f"postgresql://{role}:p%40ss@{db.address.partition('@')[2]}"


def tables(db):
    if isinstance(db.saver, PostgresSaver):
        return ["checkpoints", "checkpoint_blobs", "checkpoint_writes"]
    return ["checkpoints", "writes"]


def prune(db):
    """Keep the newest checkpoint of each thread and subgraph."""
    if isinstance(db.saver, PostgresSaver):
        with suppress(NotImplementedError):  # it refuses a thread with a DeltaChannel
            return db.saver.prune(list(rows(db)))
    graph = "thread_id, checkpoint_ns"
    newest = f"SELECT {graph}, max(checkpoint_id) FROM checkpoints GROUP BY {graph}"
    in_use = f"""SELECT {graph}, key, value
        FROM checkpoints, jsonb_each_text(checkpoint -> 'channel_versions')"""
    for table in tables(db):
        unused = f"({graph}, checkpoint_id) NOT IN ({newest})"
        if table == "checkpoint_blobs":
            unused = f"({graph}, channel, version) NOT IN ({in_use})"
        execute(db, f"DELETE FROM {table} WHERE {unused}")


def copy_thread(db, name, new_name):
    for table in tables(db):
        _, *columns = (c[0] for c in db.saver.conn.execute(f"SELECT * FROM {table}").description)
        its_rows = f"{', '.join(columns)} FROM {table} WHERE thread_id = '{name}'"
        execute(db, f"INSERT INTO {table} SELECT '{new_name}', {its_rows}")


def rows(db):
    """Every stored row, by table and thread."""
    found = {}
    for table in tables(db):
        for row in db.saver.conn.execute(f"SELECT * FROM {table}").fetchall():
            thread, *rest = row.values() if isinstance(row, dict) else row
            found.setdefault(thread, set()).add(repr((table, *rest)))
    return found
