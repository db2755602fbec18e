"""Fill a database for the audit's benchmark, and time the bare loop that the audit is held to."""

import gc
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from typing import Annotated, Any, TypedDict

import psycopg
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import add_messages

from ...probes.support.paths import chain
from ...probes.support.savers import DATABASE
from ...probes.support.values import MORNING
from ...protocol import Facts, Request

PER_THREAD = 10
SUSPECT = datetime.fromisoformat(MORNING.isoformat())  # as the bug leaves it


class Chat(TypedDict):
    messages: Annotated[list[Any], add_messages]
    due: Any


def _write_one_thread(saver: Any) -> None:
    def reply(state: Chat) -> Chat:
        return {"messages": [AIMessage("Noted. " * 20)], "due": state["due"]}

    graph = chain(reply, reply, reply, schema=Chat).compile(saver)
    for _ in range(2):
        given = {"messages": [HumanMessage("Remind me at nine.")], "due": SUSPECT}
        graph.invoke(given, {"configurable": {"thread_id": "0"}})


def _copy_thread(connection: Any, tables: list[str], last: int) -> None:
    """A real graph wrote thread 0. Copying its rows is much faster than running it again."""
    for table in tables:
        columns = [c[0] for c in connection.execute(f"SELECT * FROM {table} LIMIT 0").description]
        connection.execute(
            "WITH RECURSIVE n(i) AS "
            f"(SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {last}) "
            f"INSERT INTO {table} SELECT CAST(i AS TEXT), {', '.join(columns[1:])} "
            f"FROM n CROSS JOIN {table} WHERE thread_id = '0'"
        )
        connection.execute(f"ANALYZE {table}")


def observe(request: Request) -> Iterator[Facts]:
    gc.enable()
    connection: Any
    saver: Any
    if DATABASE:
        connection = psycopg.connect(DATABASE, autocommit=True, prepare_threshold=0)
        saver, tables = PostgresSaver(connection), ["checkpoint_blobs", "checkpoint_writes"]
    else:
        connection = sqlite3.connect(request["file"], check_same_thread=False, isolation_level=None)
        saver, tables = SqliteSaver(connection), ["writes"]
    with closing(connection):
        saver.setup()
        for table in ("checkpoints", *tables):  # from a smaller size
            connection.execute(f"DELETE FROM {table}")
        _write_one_thread(saver)
        _copy_thread(connection, ["checkpoints", *tables], request["want"] // PER_THREAD - 1)
        start = time.perf_counter()
        for _ in saver.list(None):
            pass
        yield {"figures": {"seconds": time.perf_counter() - start}}
