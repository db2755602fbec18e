"""Decide which stored values make up a checkpoint, and search them."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from .database import Checkpoint, Database
from .decode import Found, Path, Search, Unreadable, load, overwrites


class Searched(NamedTuple):
    checkpoint: Checkpoint
    source: str  # "state", "write", or "delta" for a DeltaChannel's part in an earlier checkpoint
    json_wire: bool
    found: list[Found]
    problems: list[tuple[Path, str]]


class Value(NamedTuple):
    channel: str | None  # None where a whole checkpoint was unreadable
    kind: str | None
    content: Any
    problem: str = ""


def _channels(checkpoint: Any) -> dict[str, Any]:
    if type(checkpoint) is not dict or type(checkpoint.get("channel_values")) is not dict:
        raise Unreadable("corrupt")
    channels: dict[str, Any] = checkpoint["channel_values"]
    if sends := checkpoint.get("pending_sends"):  # before format 4, they are not a channel
        channels["pending_sends"] = sends
    return channels


def _values(checkpoint: Checkpoint, part: str) -> list[Value]:
    values = []
    for channel, kind, data in getattr(checkpoint, part):
        try:
            content = load(kind, data)
            if channel is None:
                values += [Value(name, kind, one) for name, one in _channels(content).items()]
            else:
                values.append(Value(channel, kind, content))
        except Unreadable as problem:
            values.append(Value(channel, kind, None, str(problem)))
    return values


def _search(checkpoint: Checkpoint, source: str, values: list[Value]) -> Iterator[Searched]:
    search = Search()
    for channel, kind, content, problem in values:
        if problem:
            search.problems.append((() if channel is None else (channel,), problem))
        search.visit(content, (channel,))
        if search.found or search.problems:
            json_wire = str(kind).startswith("json")
            yield Searched(checkpoint, source, json_wire, search.found, search.problems)
            search = Search()


def _deltas(database: Database, newest: Checkpoint, state: list[Value]) -> Iterator[Searched]:
    """A DeltaChannel's value is its last snapshot or overwrite, and the writes since then."""
    try:
        counters = json.loads(newest.metadata or "{}").get("counters_since_delta_snapshot")
        wanted = set(counters or ()) - {value.channel for value in state}
    except (ValueError, TypeError, AttributeError, RecursionError):
        yield Searched(newest, "state", False, [], [(("metadata",), "corrupt")])
        return
    child, seen = newest, {newest.id}
    while wanted and child.parent not in seen and (ancestor := database.parent(child)):
        parts = []
        for value in reversed(_values(ancestor, "writes")):
            if value.channel in wanted:
                parts.append(value)
                if overwrites(value.content):
                    wanted.remove(value.channel)
        for value in _values(ancestor, "state"):
            if value.channel in wanted or (wanted and value.channel is None):
                parts.append(value)
                wanted.discard(value.channel)
        yield from _search(ancestor, "delta", parts[::-1])
        seen.add(ancestor.id)
        child = ancestor


def scan(database: Database, checkpoint: Checkpoint, history: bool) -> Iterator[Searched]:
    state = _values(checkpoint, "state")
    yield from _search(checkpoint, "state", state)
    yield from _search(checkpoint, "write", _values(checkpoint, "writes"))
    if not history:  # with history, the ancestors have their own turn
        yield from _deltas(database, checkpoint, state)
