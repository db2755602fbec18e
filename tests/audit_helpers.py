"""Real databases for the audit's tests, and values as the bug leaves them."""

import json
import uuid
from typing import Any, NamedTuple

import helpers
import psycopg
import pytest
from helpers import degraded, thread
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from fixed.audit.cli import main
from matrix.probes.support.paths import chain

MORNING, REPEATED = degraded(helpers.MORNING), degraded(helpers.REPEATED)


class Database(NamedTuple):
    address: str
    saver: Any


def new_database(server):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server.rpartition('/')[0]}/{name}"


def new_schema(server):
    """Much quicker than a database."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    return f"{server}?options=-csearch_path%3D{name}"


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def db(request, tmp_path):
    kind, address = SqliteSaver, str(tmp_path / "checkpoints.sqlite")
    if request.param == "PostgreSQL":
        kind, address = PostgresSaver, new_database(request.getfixturevalue("server"))
    with kind.from_conn_string(address) as saver:
        saver.setup()
        yield Database(address, saver)


sqlite_only = pytest.mark.parametrize("db", ["SQLite"], indirect=True)
postgres_only = pytest.mark.parametrize("db", ["PostgreSQL"], indirect=True)


@pytest.fixture
def audit(capsys):
    def run(address, *options):
        status = main([str(address), *map(str, options)])
        out, err = capsys.readouterr()
        return (
            status,
            [json.loads(x) for x in out.splitlines()] if "--json" in options else out,
            err,
        )

    return run


def store(db, value, name="1"):
    graph = chain(lambda _: {}).compile(db.saver)
    graph.invoke({"value": value}, thread(name))
    return graph


def execute(db, *statements):
    for statement in statements:
        db.saver.conn.execute(statement)
    db.saver.conn.commit()
