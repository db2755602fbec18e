"""The table of `--zones`: each thread's zone, from the application's own records."""

import csv
import functools
import os
import re
import sqlite3
import unicodedata
from collections.abc import Iterator
from itertools import islice
from zoneinfo import ZoneInfo

from ..containment import ContainmentError
from . import zones
from .database import AuditError
from .text_files import Refused, lines_of

MOST_BYTES = 1_000_000_000
_LONGEST_LINE = 1_000_000
_HEADER_WITHIN = 100  # lines
_COLUMNS = ("threadid", "zone")
_NO_ZONE = ("", "null", r"\n")  # in lower case
# An empty row, the rule under a header, or the count that psql prints below its table.
_NO_DATA = re.compile(r"[-+:\s]*|\(\d+ \w+\)")
_named = functools.cache(zones.named)


def _one_spelling(thread: str) -> str:
    """Some programs save an accent as a character of its own."""
    return unicodedata.normalize("NFC", thread)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _find_header(lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """Its line number, its separator and its names. Anything above it is a title."""
    for number, line in enumerate(islice(lines, _HEADER_WITHIN), 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [_plain(cell) for cell in cells]
            if all(column in names for column in _COLUMNS):
                if any(names.count(column) > 1 for column in _COLUMNS):
                    raise Refused(f"line {number} has thread_id or zone twice. Keep one of each")
                return number, separator, names
    raise Refused(
        f"none of its first {_HEADER_WITHIN} lines is a header with the columns thread_id and "
        "zone, separated by a comma, a semicolon, a tab or a bar"
    )


def _entries(lines: Iterator[str]) -> Iterator[tuple[int, str, str]]:
    """The line number, thread and zone key of each row that gives a zone."""
    above, separator, names = _find_header(lines)
    thread_at, zone_at = map(names.index, _COLUMNS)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if _NO_DATA.fullmatch("".join(row).strip()):
                continue
            if len(row) <= max(thread_at, zone_at):
                raise ValueError(
                    f"too few cells. The header has {len(names)}, split at {separator!r}"
                )
            thread, zone = row[thread_at].strip(), row[zone_at].strip()
            is_header_again = zone.lower() == "zone" and _plain(thread) == "threadid"
            if zone.lower() in _NO_ZONE or is_header_again:
                continue
            if not thread:
                raise ValueError("a zone without a thread_id")
            if re.search("[\udc80-\udcff]", thread):
                raise ValueError("its thread_id is not UTF-8. Save the file as UTF-8")
            yield above + reader.line_num, _one_spelling(thread), _named(zone).key
    except (csv.Error, ContainmentError, ValueError) as error:
        raise Refused(f"line {above + reader.line_num}: {error}") from None


class ZoneTable:
    """Kept in a temporary database, which spills to disk, and is gone once it is closed."""

    def __init__(self, path: str) -> None:
        self._table = sqlite3.connect("")
        self._table.execute("PRAGMA cache_size=-100000")  # 100 MB, which holds a million rows
        self._table.execute(
            "CREATE TABLE zones (line, thread TEXT PRIMARY KEY, zone) WITHOUT ROWID"
        )
        try:
            with open(os.path.expanduser(path), "rb") as file:
                self._fill(_entries(lines_of(file, _LONGEST_LINE, MOST_BYTES)))
        except (Refused, OSError, UnicodeError, csv.Error) as error:
            self.close()
            cause = error.strerror if isinstance(error, OSError) else error
            raise AuditError(f"--zones {path}: {cause}") from None

    def _fill(self, entries: Iterator[tuple[int, str, str]]) -> None:
        added = 0
        for line, thread, zone in entries:
            try:
                self._table.execute("INSERT INTO zones VALUES (?, ?, ?)", (line, thread, zone))
                added += 1
            except sqlite3.IntegrityError:
                first_line, first_zone = self._find(thread)
                if first_zone != zone:
                    raise Refused(
                        f"line {line} gives thread {thread!r} the zone {zone}, but line "
                        f"{first_line} gives it {first_zone}"
                    ) from None
        if not added:
            raise Refused("no row below its header gives a zone")

    def _find(self, thread: str) -> tuple[int, str]:
        query = "SELECT line, zone FROM zones WHERE thread = CAST(? AS TEXT)"
        found = self._table.execute(query, [thread.encode(errors="surrogateescape")]).fetchone()
        return found or (0, "")

    def get(self, thread: str) -> ZoneInfo | None:
        _, key = self._find(_one_spelling(thread))
        return ZoneInfo(key) if key else None

    def first_thread(self) -> str:
        return str(self._table.execute("SELECT thread FROM zones ORDER BY line").fetchone()[0])

    def close(self) -> None:
        self._table.close()
