"""The lines of `--log`, and those of `--write --json`. docs/migration-reference.md has both."""

import functools
import json
from datetime import datetime
from typing import Any, Literal, NamedTuple

from ..._shared.fields.paths import dotted
from ..._shared.storage.database import text
from ..._shared.text_files import Refused
from ..._shared.values.search import Found, Stored
from .._storage.rows import Row

LONGEST_LINE = 20_000_000
_ENTRY, _NOTE = 1, 2  # the formats
_BEGINNINGS = (f'{{"log":{_ENTRY},', f'{{"log":{_NOTE},', '{"thread_id": ')
_BLANK = "\0\t\n\r "  # after a power cut, a file can end in zeros
_LONGEST_TOKEN = len(r"\u00e9")  # that can be cut short
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

ZoneKey = str | None
ValueId = tuple[object, ...]  # which tells one stored value from all others of its thread


class Entry(NamedTuple):
    """A change that may have been committed. If old and new are equal, it notes what was there."""

    thread: str
    id: ValueId
    path: str
    old: Stored
    new: Stored
    is_printed: bool = False  # by --json, after the commit and with only a rough id


class Note(NamedTuple):
    """About the transaction that holds a thread's last `lines` entries."""

    thread: str
    lines: int
    held: tuple[Stored, ...]  # values that had a zone before it
    committed_to: str | None  # a database's identity


class Torn(Exception):
    """The line was cut short. If that happened as --log wrote it, nothing was committed."""


def key_of(value: Stored) -> ZoneKey:
    return value[1] if len(value) == 3 else None


def row_of(row: Row) -> tuple[str, ...]:
    """Its table, and its primary key without the thread."""
    return row.table, *map(text, row.key[1:])


def row_in(exact: ValueId) -> tuple[object, ...]:
    return exact[:-2]


def exact_id(row: Row, number: int, path: str) -> ValueId:
    return *row_of(row), number, path


def rough_id(row: Row, path: str) -> ValueId:
    return row.namespace, row.id, row.source, path


def line_for(row: Row, number: int, found: Found, new: Stored) -> str:
    place = {"thread_id": row.thread, "row": row_of(row), "at": number, "path": dotted(found.path)}
    return _to_json({"log": _ENTRY, **place, "old": found.stored, "new": new}) + "\n"


def note_for(thread: str, lines: int, **says: object) -> str:
    return _to_json({"log": _NOTE, "thread_id": thread, "lines": lines, **says}) + "\n"


@functools.lru_cache(maxsize=1024, typed=True)  # one value recurs in many lines
def _stored(*items: object) -> Stored:
    match items:
        case [str(iso)]:
            stored: Stored = (iso,)
        case [str(iso), str(key), int(fold)]:
            stored = iso, key, fold
        case _:
            raise ValueError
    datetime.fromisoformat(iso)  # nothing else may ever be written in a datetime's place
    return stored


def _note(line: dict[str, Any]) -> Note:
    thread, lines = line["thread_id"], int(line["lines"])
    if "committed" in line:
        return Note(thread, lines, (), str(line["committed"]))
    return Note(thread, lines, tuple(_stored(*one) for one in line["held"]), None)


def _logged(line: dict[str, Any]) -> Entry | Note:
    if line["log"] == _NOTE:
        return _note(line)
    if line["log"] != _ENTRY:
        raise Refused("is of a later format. Update langgraph-dst")
    id_ = *map(str, line["row"]), int(line["at"]), line["path"]
    old, new = _stored(*line["old"]), _stored(*line["new"])
    return Entry(line["thread_id"], id_, line["path"], old, new)


def _printed(line: dict[str, Any]) -> Entry | None:
    if line["outcome"] == "left":
        return None
    if line["outcome"] == "would change":
        raise Refused("is from a preview, which changed nothing")
    if line["outcome"] != "changed":
        raise ValueError
    old_zone = [line["old_zone"], line["old_fold"]] if "old_zone" in line else []
    old = _stored(line["value"], *old_zone)
    new = _stored(line["new_value"], line["zone"], line["fold"])
    checkpoint = line["checkpoint_id"] and str(line["checkpoint_id"])
    id_ = str(line["checkpoint_ns"]), checkpoint, str(line["source"]), line["path"]
    return Entry(line["thread_id"], id_, line["path"], old, new, is_printed=True)


def writer_of(line: str) -> Literal["--log", "--json"] | None:
    """Tell by its third character which option wrote a line. None if it is too short."""
    third = line.strip(_BLANK)[2:3]
    if not third:
        return None
    return "--json" if third == "t" else "--log"


def _is_torn(line: str, error: json.JSONDecodeError) -> bool:
    begins_well = any(line.startswith(one) or one.startswith(line) for one in _BEGINNINGS)
    fails_at_its_end = "Unterminated" in error.msg or error.pos >= len(line) - _LONGEST_TOKEN
    return begins_well and fails_at_its_end and error.msg != "Extra data"


def parse(line: str) -> Entry | Note | None:
    """Read one line, or return None if it names no change. A refusal's message follows "line N"."""
    has_zeros = "\0" in line
    line = line.strip(_BLANK)
    if not line and has_zeros:
        raise Torn
    if not line:
        return None
    try:
        fields = json.loads(line)
        record = _logged(fields) if "log" in fields else _printed(fields)
        if record is None or type(record.thread) is type(fields.get("path", "")) is str:
            return record
    except json.JSONDecodeError as error:
        if _is_torn(line, error):
            raise Torn from None
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        pass
    raise Refused("is not from --log, nor from --write --json")
