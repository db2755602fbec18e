"""Decide which stored values make up a checkpoint, and search them."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._shared.layout import ALL_TRIGGERS, KNOWN_INTERNAL
from .._shared.storage.database import Blob, Unreadable
from .._shared.values.channels import SHAPE_ERRORS, UNEXPECTED, Value, search_values, values_in
from .._shared.values.search import Search, overwrites
from .._shared.values.wire import load
from .database import Checkpoint, Database

# The source is "state", "write", or "delta" for a DeltaChannel's part in an earlier checkpoint.
Searched = tuple[Checkpoint, str, Search]
_NEVER_A_DELTA_CHANNEL = (*ALL_TRIGGERS, *KNOWN_INTERNAL)


def _values(blobs: Iterable[Blob], versions: dict[str, Any]) -> Iterator[Value]:
    """Decode the blobs. A whole checkpoint also adds the versions of its channels to `versions`."""
    for channel, kind, data in blobs:
        try:
            content = load(kind, data)
            yield from values_in(channel, kind, content)
            if channel is None:
                versions.update(content.get("channel_versions") or {})
        except Unreadable as problem:
            yield channel, kind, problem


def _metadata(checkpoint: Checkpoint) -> dict[str, Any]:
    """Parse its metadata. On PostgreSQL, our query has added `channel_versions` to that."""
    metadata: dict[str, Any] = json.loads(checkpoint.metadata or "{}")
    return metadata


def _deltas(
    database: Database, newest: Checkpoint, state: list[Value], versions: dict[Any, Any]
) -> Iterator[tuple[Checkpoint, list[Value]]]:
    """Yield each DeltaChannel's earlier parts, back to its last snapshot or overwrite.

    The metadata usually names such a channel, but any with a version and no value may be one.
    """
    try:
        metadata = _metadata(newest)
        named = set(metadata.get("counters_since_delta_snapshot") or ())
        versions = versions or metadata.get("channel_versions") or {}
        unnamed = {name for name in versions if not name.startswith(_NEVER_A_DELTA_CHANNEL)} - named
    except (*SHAPE_ERRORS, RecursionError):
        yield newest, [("metadata", None, Unreadable("corrupt"))]
        return
    wanted = (named | unnamed) - {channel for channel, _, _ in state}
    child, seen = newest, {newest.id}
    while wanted and child.parent and child.parent not in seen:
        ancestor = database.parent(child)
        if ancestor is None:
            break
        parts = []
        writes = [blob for blob in ancestor.writes if blob[0] in wanted]
        for channel, kind, content in _values(reversed(writes), {}):
            if channel in wanted:
                parts.append((channel, kind, content))
                unnamed.discard(channel)
                if overwrites(content):
                    wanted.remove(channel)
        blobs = [blob for blob in ancestor.state if blob[0] is None or blob[0] in wanted]
        its_versions = _metadata(ancestor).get("channel_versions") or {}
        for channel, kind, content in list(_values(blobs, its_versions)):
            # A new version without a write means that the channel was emptied, as an ephemeral
            # one is after each step.
            emptied = channel in unnamed and its_versions.get(channel) != versions.get(channel)
            if not emptied and (channel in wanted or (wanted and channel is None)):
                parts.append((channel, kind, content))
            wanted.discard(channel)
        yield ancestor, parts[::-1]
        seen.add(ancestor.id)
        child = ancestor


def scan(
    database: Database, checkpoint: Checkpoint, history: bool, new_search: Callable[[], Search]
) -> Iterator[Searched]:
    def searched(where: Checkpoint, source: str, values: Iterable[Value]) -> Searched:
        return where, source, search_values(values, source, where.namespace, new_search())

    try:
        versions: dict[str, Any] = {}
        state = list(_values(checkpoint.state, versions))
        yield searched(checkpoint, "state", state)
        if checkpoint.writes:
            yield searched(checkpoint, "write", _values(checkpoint.writes, {}))
        if not history:  # with history, the ancestors have their own turn
            for ancestor, parts in _deltas(database, checkpoint, state, versions):
                yield searched(ancestor, "delta", parts)
    except SHAPE_ERRORS:  # one bad row does not end the audit
        yield searched(checkpoint, "state", [(None, None, Unreadable(UNEXPECTED))])
