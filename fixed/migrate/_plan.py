"""What is to become of the datetimes in one row, and the row's new bytes."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from itertools import chain
from typing import Any, NamedTuple

import ormsgpack

from .._shared import signals
from .._shared.fields.names import Field
from .._shared.summary.columns import LeftOut, Unjudged
from .._shared.values import cipher
from .._shared.values.search import Found, RawBytes, Search, Stored, ValuePath
from .._shared.values.wire import Ext
from ._decoded import Decoded, Thread, decode
from ._reasons import How, Why


class Left(NamedTuple):
    """A value that is listed, and keeps the exit status from 0."""

    why: Why
    pattern: str | None = None  # which settles it, as --field or as --except
    follows: str | None = None  # a value that fits, at the same time of day and offset


class Change(NamedTuple):
    new: Stored
    how: How
    then_left: Left | None = None  # why an undo is not done with the value that it has restored
    follows: str | None = None  # as in Left, if keep_wall moves it


class Counted(Enum):
    OTHER_KEY = auto()  # named, and stored with another zone than its thread's
    ORPHAN = auto()  # its thread has no zone and no checkpoint
    UNNAMED_UTC = auto()  # in a thread without a zone


class UnnamedCopy(NamedTuple):
    """A Send's, or the like, of a field that no --field names. That field's answer covers it."""

    is_suspect: bool  # or else UTC, in a thread without a zone
    zoned_original: Field | None  # which is asked about for the copy's sake


class NotJudged(NamedTuple):
    kind: Unjudged
    lacks_a_promised_zone: bool = False
    in_place_of_a_value: bool = False  # of raw bytes, where a datetime is expected


Outcome = Change | Left | LeftOut | NotJudged | Counted | UnnamedCopy | None


class Plan(NamedTuple):
    decoded: Decoded
    outcomes: list[Outcome]  # one for each datetime that was found
    problems: list[tuple[ValuePath, str]]  # those that could hide a value that matters
    new_data: bytes | None
    told: Sequence[tuple[Found | RawBytes, Outcome, Field]]  # each value that has an outcome
    stay_in_utc: int  # named values, in a zone that is never at UTC


def _pack(content: Any, repacked: set[Ext]) -> bytes:
    """Add to `repacked` each extension whose bytes are made anew from its content."""

    def pack_extension(ext: Ext) -> ormsgpack.Ext:
        if ext.content is None or b"fromisoformat" not in ext.data:  # it holds no datetime
            return ormsgpack.Ext(ext.code, ext.data)
        repacked.add(ext)
        return ormsgpack.Ext(ext.code, _pack(ext.content, repacked))

    return ormsgpack.packb(content, default=pack_extension, option=ormsgpack.OPT_NON_STR_KEYS)


def _call(stored: Stored) -> list[object]:
    return ["datetime", "datetime", stored[0], "fromisoformat", *stored[1:]]


def _rewritten(decoded: Decoded, outcomes: list[Outcome]) -> bytes | None:
    """The row's new bytes. None if they would lack a change, or differ in anything else."""
    if decoded.opened is None:  # it waited on disk
        decoded = decode(decoded.row, Search())
    opened, changes = decoded.opened, dict[Ext, Stored]()
    for found, outcome in zip(decoded.found, outcomes, strict=True):
        if isinstance(outcome, Change):
            if found.stored_as is None:
                return None
            found.stored_as.content = _call(found.stored)
            changes[found.stored_as] = outcome.new
    try:
        if opened is None or _pack(opened.content, set()) != opened.plain:
            return None
    except TypeError:  # ormsgpack reads more than it can write
        signals.stop_if_one_arrived()  # inside `pack_extension`, which is not the row's fault
        return None
    for ext, new in changes.items():
        ext.content = _call(new)
    repacked: set[Ext] = set()
    data = _pack(opened.content, repacked)
    if not repacked.issuperset(changes):  # a value lies inside something that kept its bytes
        return None
    return data if opened.aes_mode is None else cipher.encrypt(data, opened.aes_mode)


def plan(
    thread: Thread,
    decoded: Decoded,
    outcomes: list[Outcome],
    problems: list[tuple[ValuePath, str]],
    others: Iterable[tuple[Found | RawBytes, Outcome]] = (),
    stay_in_utc: int = 0,
) -> Plan:
    """Make a row's plan and its new bytes. `others` are its texts and raw bytes, which stay."""
    new_data = None
    if Change in map(type, outcomes):
        new_data = _rewritten(decoded, outcomes) if decoded.row.key else None
        if new_data is None:
            outcomes = [Left(Why.ODD_ROW) if isinstance(one, Change) else one for one in outcomes]
    decoded.opened = None  # which is many times the size of the row
    source = decoded.row.source
    told = [
        (value, outcome, thread.field_names.of(value, source))
        for value, outcome in chain(zip(decoded.found, outcomes, strict=True), others)
        if outcome is not None
    ]
    return Plan(decoded, outcomes, problems, new_data, told, stay_in_utc)
