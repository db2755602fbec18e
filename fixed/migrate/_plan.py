"""Decide what becomes of each suspect in one row, and work out the row's new bytes."""

import functools
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import ormsgpack

from ..audit import _cipher, zones
from ..audit._values import search_values, values_in
from ..audit.decode import Ext, Found, Search, Unreadable, load
from ..audit.fields import Selection
from ..containment import ContainmentError, Policy, recover
from ._rows import Row


class Left(StrEnum):
    JSON = "it is in the old json wire type"
    OTHER_CLASS = "it is no plain datetime, but of a class such as pendulum's or pandas'"
    HAS_A_KEY = "it is stored with a zone that cannot be loaded here, or that no longer fits"
    NO_ZONE = "its thread has no zone"
    UTC = "it is in UTC, perhaps on purpose. If it is a time on a clock, name it with --field"
    DRIFTED = "it has drifted. Choose --drifted keep_wall or keep_instant, with --field"
    OTHER_OFFSET = "its thread's zone does not use that offset"
    NOT_THE_SAME = "its row does not pack back to its own bytes"


class Plan(NamedTuple):
    row: Row
    search: Search
    outcomes: list[tuple[Found, datetime | Left]]  # for each chosen suspect
    new_data: bytes | None = None


@functools.lru_cache(maxsize=1024)  # one value recurs in each checkpoint of its thread
def _in_zone(text: str, zone: ZoneInfo, drifted: Policy | None) -> datetime | Left:
    value = datetime.fromisoformat(text)
    with suppress(ContainmentError):
        return recover(value, zone)
    if not zones.is_seasonal(value, zone):
        return Left.OTHER_OFFSET
    with suppress(ContainmentError):
        return recover(value, zone, on_mismatch=drifted or "raise")
    return Left.DRIFTED


def _pack(content: Any) -> bytes:
    return ormsgpack.packb(content, default=_pack_extension, option=ormsgpack.OPT_NON_STR_KEYS)


def _pack_extension(ext: Ext) -> ormsgpack.Ext:
    """One that holds no datetime keeps its bytes."""
    as_it_was = ext.content is None or b"fromisoformat" not in ext.data
    return ormsgpack.Ext(ext.code, ext.data if as_it_was else _pack(ext.content))


def _with_zones(content: Any, data: bytes, changes: list[tuple[Found, datetime]]) -> bytes | None:
    """The bytes that ZoneSerializer would have written. None if anything else would change."""
    calls = []
    for found, _ in changes:
        if found.stored_as is None:
            return None
        found.stored_as.content = ["datetime", "datetime", found.text, "fromisoformat"]
        calls.append(found.stored_as.content)
    try:
        if _pack(content) != data:
            return None
    except TypeError:  # ormsgpack reads more than it can write
        return None
    for call, (found, value) in zip(calls, changes, strict=True):
        if value.utcoffset() != found.value.utcoffset():  # it had drifted
            call[2] = value.isoformat()
        call += [str(value.tzinfo), value.fold]
    return _pack(content)


@dataclass
class Planner:
    selection: Selection
    drifted: Policy | None

    def _decide(self, found: Found, zone: ZoneInfo | None) -> datetime | Left:
        if found.json_wire:
            return Left.JSON
        if found.type != "datetime.datetime":
            return Left.OTHER_CLASS
        if found.zone_unusable:  # the key may be right, and only this machine's zone data old
            return Left.HAS_A_KEY
        if zone is None:
            return Left.NO_ZONE
        if not found.value.utcoffset() and not self.selection.patterns:
            return Left.UTC
        return _in_zone(found.text, zone, self.drifted)

    def plan(self, row: Row, zone: ZoneInfo | None, search: Search) -> Plan:
        kind, data, aes_mode, content = row.kind, row.data or b"", None, None
        try:
            if kind == "msgpack+aes":
                kind, (data, aes_mode) = "msgpack", _cipher.decrypt("aes", data)
            content = load(kind, data)
            values = values_in(row.channel, kind, content)
        except Unreadable as problem:
            values = [(row.channel, kind, problem)]
        search_values(values, row.source, search)
        outcomes = [
            (found, self._decide(found, zone))
            for found in search.found
            if zones.is_suspect(found, zone) and self.selection.takes(found.path, row.source)
        ]
        changes = [(found, new) for found, new in outcomes if isinstance(new, datetime)]
        if not changes:
            return Plan(row, search, outcomes)
        new_data = _with_zones(content, data, changes) if row.key else None
        if new_data is None:
            outcomes = [
                (found, Left.NOT_THE_SAME if isinstance(outcome, datetime) else outcome)
                for found, outcome in outcomes
            ]
        elif aes_mode is not None:
            new_data = _cipher.encrypt(new_data, aes_mode)
        return Plan(row, search, outcomes, new_data)
