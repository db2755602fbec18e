"""Decide which stored values make up a checkpoint, and search them."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from .database import Blob, Checkpoint, Database
from .decode import Search, Unreadable, load, overwrites

# Channel, wire type, and the content or why there is none. The channel is None where a whole
# checkpoint was unreadable.
Value = tuple[str | None, str | None, Any]
# The source is "state", "write", or "delta" for a DeltaChannel's part in an earlier checkpoint.
Searched = tuple[Checkpoint, str, Search]


def _channels(checkpoint: Any) -> dict[str, Any]:
    if type(checkpoint) is not dict or type(checkpoint.get("channel_values")) is not dict:
        raise Unreadable("corrupt")
    channels: dict[str, Any] = checkpoint["channel_values"]
    if sends := checkpoint.get("pending_sends"):  # before format 4, they are not a channel
        channels["pending_sends"] = sends
    return channels


def _values(blobs: Sequence[Blob]) -> list[Value]:
    values: list[Value] = []
    for channel, kind, data in blobs:
        try:
            if channel is None:
                for name, content in _channels(load(kind, data)).items():
                    values.append((name, kind, content))
            else:
                values.append((channel, kind, None if kind == "null" else load(kind, data)))
        except Unreadable as problem:
            values.append((channel, kind, problem))
    return values


def _search(values: list[Value]) -> Search:
    search = Search()
    for channel, kind, content in values:
        if type(content) is Unreadable:
            search.problems.append((() if channel is None else (channel,), str(content)))
        elif content is not None:
            search.json_wire = kind != "msgpack" and str(kind).startswith("json")
            search.visit(content, (channel,))
    return search


def _deltas(database: Database, newest: Checkpoint, state: list[Value]) -> Iterator[Searched]:
    """A DeltaChannel's value is its last snapshot or overwrite, and the writes since then."""
    try:
        counters = json.loads(newest.metadata or "{}").get("counters_since_delta_snapshot")
        wanted = set(counters or ()) - {channel for channel, _, _ in state}
    except (ValueError, TypeError, AttributeError, RecursionError):
        yield newest, "state", _search([("metadata", None, Unreadable("corrupt"))])
        return
    child, seen = newest, {newest.id}
    while wanted and child.parent not in seen and (ancestor := database.parent(child)):
        parts = []
        for channel, kind, content in reversed(_values(ancestor.writes)):
            if channel in wanted:
                parts.append((channel, kind, content))
                if overwrites(content):
                    wanted.remove(channel)
        for channel, kind, content in _values(ancestor.state):
            if channel in wanted or (wanted and channel is None):
                parts.append((channel, kind, content))
                wanted.discard(channel)
        yield ancestor, "delta", _search(parts[::-1])
        seen.add(ancestor.id)
        child = ancestor


def scan(database: Database, checkpoint: Checkpoint, history: bool) -> Iterator[Searched]:
    state = _values(checkpoint.state)
    yield checkpoint, "state", _search(state)
    yield checkpoint, "write", _search(_values(checkpoint.writes))
    if not history:  # with history, the ancestors have their own turn
        yield from _deltas(database, checkpoint, state)
