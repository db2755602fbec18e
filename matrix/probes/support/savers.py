"""Open every saver and Store, and drive a graph the same way whether it is sync or async."""

import asyncio
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.store.memory import InMemoryStore
from langgraph.store.postgres import PostgresStore
from langgraph.store.sqlite import SqliteStore

BACKENDS = ("memory", "SQLite", "PostgreSQL")
DATABASE = os.environ.get("PROBE_DATABASE", "")
_NO_FSYNC = "PRAGMA synchronous=OFF"  # the file is scratch
_ADDRESS = {"SQLite": "checkpoints.sqlite", "PostgreSQL": DATABASE}


@dataclass(frozen=True)
class Thread:
    """One thread on one saver."""

    backend: str
    saver: Any
    loop: asyncio.Runner | None
    serde: Any = None  # what the saver was given
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def call(self, graph: Any, method: str, *args: Any, at: Any = None, **options: Any) -> Any:
        """Call `method`, or its async twin, on this thread or at one of its checkpoints."""
        config = at or {"configurable": {"thread_id": self.id}}
        ordered = (*args, config) if method == "invoke" else (config, *args)
        if self.loop is None:
            return getattr(graph, method)(*ordered, **options)

        async def finish() -> Any:
            result = getattr(graph, f"a{method}")(*ordered, **options)
            return [item async for item in result] if hasattr(result, "__aiter__") else await result

        return self.loop.run(finish())


async def _set_up(kind: Any, opened: Any, serde: Any) -> Any:
    saver = kind((await opened.__aenter__()).conn, serde=serde)
    if kind is AsyncSqliteSaver:
        await saver.conn.execute(_NO_FSYNC)
    await saver.setup()
    return saver


@contextmanager
def open_saver(backend: str, asynchronous: bool, serde: Any = None) -> Iterator[Thread]:
    with ExitStack() as stack:
        loop = stack.enter_context(asyncio.Runner()) if asynchronous else None
        saver: Any
        if backend == "memory":
            saver = InMemorySaver(serde=serde)
        elif loop is None:
            kind: Any = SqliteSaver if backend == "SQLite" else PostgresSaver
            connection = stack.enter_context(kind.from_conn_string(_ADDRESS[backend])).conn
            if backend == "SQLite":
                connection.execute(_NO_FSYNC)
            saver = kind(connection, serde=serde)
            saver.setup()
        else:
            kind = AsyncSqliteSaver if backend == "SQLite" else AsyncPostgresSaver
            opened = kind.from_conn_string(_ADDRESS[backend])
            saver = loop.run(_set_up(kind, opened, serde))
            stack.callback(lambda: loop.run(opened.__aexit__(None, None, None)))
        yield Thread(backend, saver, loop, serde)


@contextmanager
def open_store(backend: str) -> Iterator[Any]:
    if backend == "memory":
        yield InMemoryStore()
        return
    kind: Any = SqliteStore if backend == "SQLite" else PostgresStore
    with kind.from_conn_string(_ADDRESS[backend]) as store:
        store.setup()
        yield store
