"""What is counted for each field. Fields that differ only in an id share a row."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from itertools import zip_longest

from ..fields.folding import Folding
from ..fields.names import Field
from ..fields.patterns import Pattern
from .columns import Column, LeftOut

MOST_FIELDS = 2000  # that are told apart


@dataclass
class Example:
    thread: str = ""
    rank: tuple[bool, ...] = ()  # a higher one takes its place
    text: str = ""
    remark: str = ""


@dataclass
class FieldRow:
    cells: Counter[Column] = field(default_factory=Counter)
    marks: set[Enum] = field(default_factory=set)  # what a command notes without showing it
    example: Example = field(default_factory=Example)
    # A bit for each thread, so that two rows can be merged without counting a thread twice.
    thread_bits: bytearray = field(default_factory=bytearray)
    last_thread: str | None = None
    met_in_that_thread: set[tuple[Column, bool]] = field(default_factory=set)

    @property
    def threads(self) -> int:
        return int.from_bytes(self.thread_bits).bit_count()

    @property
    def is_left_out(self) -> bool:
        return all(type(column) is LeftOut for column in self.cells)

    def add_thread(self, number: int) -> None:
        byte, bit = divmod(number, 8)
        self.thread_bits += bytes(byte + 1 - len(self.thread_bits))
        self.thread_bits[byte] |= 1 << bit

    def merge(self, other: "FieldRow") -> None:
        self.cells += other.cells
        self.marks |= other.marks
        self.example = max(self.example, other.example, key=lambda one: one.rank)
        both = zip_longest(self.thread_bits, other.thread_bits, fillvalue=0)
        self.thread_bits = bytearray(ours | theirs for ours, theirs in both)


class FieldRows:
    def __init__(self) -> None:
        self._rows: dict[Field, FieldRow] = {}
        self._folding = Folding()
        self.past_the_limit = FieldRow()

    def of(self, field: Field) -> FieldRow:
        if row := self._rows.get(field):
            return row
        folded = self._folding.fold(field)
        if row := self._rows.get(folded):
            return row
        has_room = len(self._rows) < MOST_FIELDS
        if self._folding.meet(folded, in_new_dicts_too=has_room):
            self._fold_again()
            return self.of(field)
        return self._rows.setdefault(folded, FieldRow()) if has_room else self.past_the_limit

    def _fold_again(self) -> None:
        """Merge the rows that now have one name, until their keys show no further dict of ids."""
        while True:
            unfolded, self._rows = self._rows, {}
            for one, row in unfolded.items():
                if (kept := self._rows.setdefault(self._folding.fold(one), row)) is not row:
                    kept.merge(row)
            if not any(map(self._folding.meet, self._rows)):
                return

    def by_name(self) -> dict[str, FieldRow]:
        """The rows by their names, merged where a write and the state have the same."""
        rows: dict[str, FieldRow] = {}
        for one, row in self._rows.items():
            rows.setdefault(one.name, FieldRow()).merge(row)
        return rows

    def by_pattern(self) -> dict[Pattern, FieldRow]:
        patterns = {one.name: one.pattern for one in self._rows}
        return {patterns[name]: row for name, row in sorted(self.by_name().items())}
