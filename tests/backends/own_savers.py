"""Savers for `langgraph.json`. An async saver runs its serializer on the server's event loop."""

from contextlib import asynccontextmanager

import aiosqlite
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver


@asynccontextmanager
async def _saver(serde):
    async with aiosqlite.connect("checkpoints.sqlite") as connection:
        yield AsyncSqliteSaver(connection, serde=serde)


def stock():
    return _saver(None)


def with_zone_serializer():
    from serializer import ZoneSerializer

    return _saver(ZoneSerializer())


def with_guard():
    from combined_guard import Guard

    return _saver(Guard())
