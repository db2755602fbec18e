"""Decide which stored values make up a checkpoint, and search them."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .database import Blob, Checkpoint, Database
from .decode import Search, Unreadable, load, overwrites

# Channel, wire type, and the content or why there is none. The channel is None where a whole
# checkpoint was unreadable.
Value = tuple[str | None, str | None, Any]
# The source is "state", "write", or "delta" for a DeltaChannel's part in an earlier checkpoint.
Searched = tuple[Checkpoint, str, Search]
_UNEXPECTED = "a row of an unexpected shape"
_SHAPE_ERRORS = (TypeError, ValueError, LookupError, AttributeError)


def _channels(checkpoint: Any) -> dict[str, Any]:
    if type(checkpoint) is not dict:
        raise Unreadable("corrupt")
    channels = checkpoint.get("channel_values")
    if channels is None and "v" in checkpoint and "id" in checkpoint:  # it has no value yet
        channels = {}
    if type(channels) is not dict:
        raise Unreadable("corrupt")
    if sends := checkpoint.get("pending_sends"):  # before format 4, they are not a channel
        channels["pending_sends"] = sends
    return channels


def _values(blobs: Iterable[Blob]) -> Iterator[Value]:
    for channel, kind, data in blobs:
        try:
            if channel is None:
                for name, content in _channels(load(kind, data)).items():
                    yield name, kind, content
            else:
                yield channel, kind, None if kind == "null" else load(kind, data)
        except Unreadable as problem:
            yield channel, kind, problem


def _search(values: Iterable[Value], search: Search) -> Search:
    for channel, kind, content in values:
        if type(content) is Unreadable:
            search.problems.append((() if channel is None else (channel,), str(content)))
            continue
        if content is None and not search.meets_every_path:
            continue
        search.json_wire = kind != "msgpack" and str(kind).startswith("json")
        try:
            search.visit(content, (channel,))
        except _SHAPE_ERRORS:
            search.problems.append(((channel,), _UNEXPECTED))
    return search


def _deltas(
    database: Database, newest: Checkpoint, state: list[Value]
) -> Iterator[tuple[Checkpoint, list[Value]]]:
    """A DeltaChannel's value is its last snapshot or overwrite, and the writes since then."""
    try:
        counters = json.loads(newest.metadata or "{}").get("counters_since_delta_snapshot")
        wanted = set(counters or ()) - {channel for channel, _, _ in state}
    except (*_SHAPE_ERRORS, RecursionError):
        yield newest, [("metadata", None, Unreadable("corrupt"))]
        return
    child, seen = newest, {newest.id}
    while wanted and child.parent and child.parent not in seen:
        ancestor = database.parent(child)
        if ancestor is None:
            break
        parts = []
        writes = [blob for blob in ancestor.writes if blob[0] in wanted]
        for channel, kind, content in _values(reversed(writes)):
            if channel in wanted:
                parts.append((channel, kind, content))
                if overwrites(content):
                    wanted.remove(channel)
        blobs = [blob for blob in ancestor.state if blob[0] is None or blob[0] in wanted]
        for channel, kind, content in _values(blobs):
            if channel in wanted or (wanted and channel is None):
                parts.append((channel, kind, content))
                wanted.discard(channel)
        yield ancestor, parts[::-1]
        seen.add(ancestor.id)
        child = ancestor


def scan(
    database: Database,
    checkpoint: Checkpoint,
    history: bool,
    new_search: Callable[[], Search] = Search,
) -> Iterator[Searched]:
    try:
        state = list(_values(checkpoint.state))
        yield checkpoint, "state", _search(state, new_search())
        if checkpoint.writes:
            yield checkpoint, "write", _search(_values(checkpoint.writes), new_search())
        if not history:  # with history, the ancestors have their own turn
            for ancestor, parts in _deltas(database, checkpoint, state):
                yield ancestor, "delta", _search(parts, new_search())
    except _SHAPE_ERRORS:  # one bad row does not end the audit
        yield checkpoint, "state", _search([(None, None, Unreadable(_UNEXPECTED))], Search())
