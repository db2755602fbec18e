"""The table of `--zones`: each thread's zone, from the application's own records."""

import csv
import functools
import os
import re
import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from zoneinfo import ZoneInfo

from ...containment import ContainmentError
from ..storage.database import CommandError
from ..text_files import Refused, lines_of
from ..words import counted
from .fit import zone_named

MOST_BYTES = 1_000_000_000
_LONGEST_LINE = 1_000_000
_HEADER_WITHIN = 100  # lines
_MOST_BAD_ZONES = 20  # that a message names
_THREAD, _ZONE, _ZONE_TOO = "threadid", "zone", ("timezone", "tz")
_NO_ZONE = ("", "null", r"\n")  # in lower case
# An empty row, the rule under a header, the count that psql prints, or a Markdown code fence.
_NO_DATA = re.compile(r"[-+:\s]*|\(\d+ \w+\)|(```+|~~~+) ?\w*")


def _one_spelling(thread: str) -> str:
    """Normalise an id, since some programs save an accent as a character of its own."""
    return unicodedata.normalize("NFC", thread)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _columns(cells: list[str]) -> tuple[int, int] | None:
    """Where a header has the thread and the zone. None if these cells are no header."""
    names = [_plain(cell) for cell in cells]
    wanted = (_ZONE,) if _ZONE in names else _ZONE_TOO
    zone_at = [at for at, name in enumerate(names) if name in wanted]
    if _THREAD not in names or not zone_at:
        return None
    if names.count(_THREAD) > 1 or names.count(_ZONE) > 1:
        raise ValueError("has thread_id or zone twice. Keep one of each")
    if len(zone_at) > 1:
        both = " and ".join(repr(cells[at].strip()) for at in zone_at)
        raise ValueError(f"has the columns {both}. Call the one that you mean zone")
    return names.index(_THREAD), zone_at[0]


def _find_header(lines: Iterator[str]) -> tuple[int, str, list[str], tuple[int, int]]:
    """Return the header's line number, separator and cells, and our columns. Skip any title."""
    for number, line in enumerate(islice(lines, _HEADER_WITHIN), 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            try:
                if columns := _columns(cells):
                    return number, separator, cells, columns
            except ValueError as error:
                raise Refused(f"line {number} {error}") from None
    raise Refused(
        f"none of its first {_HEADER_WITHIN} lines is a header with the columns thread_id and "
        "zone (or timezone, or tz), separated by a comma, a semicolon, a tab or a bar"
    )


def _entries(lines: Iterator[str]) -> Iterator[tuple[int, str, str]]:
    """The line number, thread and zone of each row that gives a zone."""
    above, separator, header, (thread_at, zone_at) = _find_header(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    zone_column = header[zone_at].strip().lower()
    try:
        for row in reader:
            if _NO_DATA.fullmatch("".join(row).strip()):
                continue
            if len(row) <= max(thread_at, zone_at):
                raise ValueError(
                    f"too few cells. The header has {len(header)}, split at {separator!r}"
                )
            thread, zone = row[thread_at].strip(), row[zone_at].strip()
            is_header_again = zone.lower() == zone_column and _plain(thread) == _THREAD
            if zone.lower() in _NO_ZONE or is_header_again:
                continue
            if not thread:
                raise ValueError("a zone without a thread_id")
            if re.search("[\udc80-\udcff]", thread):
                raise ValueError("its thread_id is not UTF-8. Save the file as UTF-8")
            yield above + reader.line_num, _one_spelling(thread), zone
    except (csv.Error, ValueError) as error:
        raise Refused(f"line {above + reader.line_num}: {error}") from None


def _with_known_zones(entries: Iterator[tuple[int, str, str]]) -> Iterator[tuple[int, str, str]]:
    """Give each entry its zone's own key. Refuse bad zones together, so one run shows them all."""
    named = functools.cache(zone_named)
    causes: dict[str, str] = {}
    rows = Counter[str]()
    for line, thread, zone in entries:
        if zone in causes:
            rows[zone] += 1
            continue
        try:
            yield line, thread, named(zone).key
        except ContainmentError as error:
            if len(causes) == _MOST_BAD_ZONES:
                more = f"It was read only to line {line}, which has yet another."
                raise Refused(f"{_listed(causes, rows)} {more}") from None
            causes[zone], rows[zone] = f"line {line}: {error}".rstrip("."), 1
    if causes:
        raise Refused(_listed(causes, rows))


def _listed(causes: dict[str, str], rows: Counter[str]) -> str:
    listed = (f"{cause} ({counted(rows[zone], 'row')})" for zone, cause in causes.items())
    return "; ".join(listed) + "."


class ZoneTable:
    """Each thread's zone, in a temporary database that is gone once it is closed."""

    def __init__(self, path: str) -> None:
        self._table = sqlite3.connect("")
        self._table.execute("PRAGMA cache_size=-100000")  # 100 MB, which holds a million rows
        self._table.execute(
            "CREATE TABLE zones (line, thread TEXT PRIMARY KEY, zone) WITHOUT ROWID"
        )
        try:
            with open(os.path.expanduser(path), "rb") as file:
                self._fill(_with_known_zones(_entries(lines_of(file, _LONGEST_LINE, MOST_BYTES))))
        except (Refused, OSError, UnicodeError, csv.Error) as error:
            self.close()
            cause = error.strerror if isinstance(error, OSError) else error
            raise CommandError(f"--zones {path}: {cause}") from None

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
