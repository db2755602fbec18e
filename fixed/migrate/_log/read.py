"""The file of `--undo`, sorted by thread in a temporary database."""

import marshal
import os
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from operator import attrgetter

from ..._shared.storage.database import CommandError
from ..._shared.text_files import Refused, lines_of
from .format import LONGEST_LINE, Entry, Note, Torn, parse, writer_of

_AT_ONCE = 1000  # records


class LogReader:
    """Reads the whole file first, so that one that is no log is refused before any change."""

    def __init__(self, path: str) -> None:
        self.torn_lines = 0
        self.torn_printed_line: int | None = None  # its number
        self.first_thread: str | None = None
        self._table = sqlite3.connect("", check_same_thread=False)  # any thread may collect it
        weakref.finalize(self, self._table.close)
        self._table.execute("CREATE TABLE parts (thread, records)")
        try:
            with open(os.path.expanduser(path), "rb") as file:
                parts = self._parts(self._parsed(lines_of(file, LONGEST_LINE)))
                self._table.executemany("INSERT INTO parts VALUES (?, ?)", parts)
            self._table.execute("CREATE INDEX by_thread ON parts (thread)")
        except (Refused, OSError, UnicodeError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise CommandError(f"--undo {path}: {cause}") from None

    def _parsed(self, lines: Iterable[str]) -> Iterator[Entry | Note]:
        writer = None
        for number, line in enumerate(lines, 1):
            writer = writer_of(line) or writer
            try:
                if record := parse(line):
                    yield record
            except Torn:
                self.torn_lines += 1
                if writer == "--json":
                    self.torn_printed_line = number
            except Refused as refusal:
                raise Refused(f"line {number} {refusal}") from None
        if self.torn_lines and writer is None:
            raise Refused("it was cut short, and too little is left to tell if changes were made")

    def _parts(self, records: Iterable[Entry | Note]) -> Iterator[tuple[str, bytes]]:
        for thread, its_records in groupby(records, attrgetter("thread")):
            if self.first_thread is None:
                self.first_thread = thread
            plain = map(tuple, its_records)
            while part := list(islice(plain, _AT_ONCE)):
                yield ascii(thread), marshal.dumps(part)

    def has(self, thread: str) -> bool:
        query = "SELECT 1 FROM parts WHERE thread = ?"
        return self._table.execute(query, [ascii(thread)]).fetchone() is not None

    def _select(self, clauses: str, *values: str) -> Iterator[Entry | Note]:
        for (part,) in self._table.execute(f"SELECT records FROM parts {clauses}", values):
            for one in marshal.loads(part):
                yield Entry._make(one) if len(one) == len(Entry._fields) else Note._make(one)

    def records(self, thread: str) -> Iterator[Entry | Note]:
        """One thread's records, in the order of the file."""
        return self._select("WHERE thread = ? ORDER BY rowid", ascii(thread))

    def all_entries(self) -> Iterator[Entry]:
        return (one for one in self._select("ORDER BY rowid") if type(one) is Entry)
