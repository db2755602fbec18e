"""What the log says of one thread: each attempt to change it, and what it held before that."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ..._shared.spill import Index, K
from ..._shared.values.search import Stored
from ..._shared.zones.fit import Kept, kept_by_a_move
from .format import Entry, Note, ValueId, ZoneKey, key_of
from .read import LogReader


@dataclass(eq=False)
class Attempt:
    """The entries of one transaction, by their numbers."""

    first: int
    last: int
    is_confirmed: bool = False  # a line says that it was committed to this database


class Earliest(Index[K, int]):
    """The number of the earliest entry at which each key came up."""

    def note(self, key: K, number: int) -> None:
        if number < self.of(key):
            self.put(key, number)

    def of(self, key: K) -> float:
        """That number, or infinity if the key never came up."""
        return self.get(key) or math.inf


class _Firsts:
    """When a thread first held each value, and when a change first gave it something."""

    def __init__(self) -> None:
        self.held: Earliest[Stored] = Earliest()
        self.result: Earliest[Stored] = Earliest()
        self.kept_by_a_result: Earliest[Kept] = Earliest()
        self.zone: Earliest[ZoneKey] = Earliest()
        self.zone_without_notes: Earliest[ZoneKey] = Earliest()


class ThreadLog:
    """One thread's entries, numbered from 1. Those without a note belong to no attempt."""

    def __init__(self, reader: LogReader, thread: str, database: str) -> None:
        self._reader, self._thread, self._database = reader, thread, database

    def _records(self) -> Iterator[tuple[int, Entry | Note]]:
        """Number the records. A note has the number of the entry before it."""
        number = 0
        for record in self._reader.records(self._thread):
            number += type(record) is Entry
            yield number, record

    def entries(self) -> Iterator[tuple[int, Entry]]:
        return ((number, one) for number, one in self._records() if type(one) is Entry)

    def changes(self) -> Iterator[tuple[int, Entry]]:
        return ((number, one) for number, one in self.entries() if one.new != one.old)

    @cached_property
    def _attempts(self) -> list[Attempt]:
        attempts: list[Attempt] = []
        for number, note in self._records():
            if type(note) is Note:
                if not attempts or attempts[-1].last < number:
                    attempts.append(Attempt(number - note.lines + 1, number))
                attempts[-1].is_confirmed |= note.committed_to == self._database
        return attempts

    def attempt_of(self, number: int) -> Attempt | None:
        at = bisect_left(self._attempts, number, key=lambda attempt: attempt.last)
        return next((one for one in self._attempts[at : at + 1] if one.first <= number), None)

    def _came_to_nothing(self) -> set[Attempt]:
        """The attempts that no line confirms, and after which the next run found the old value."""
        attempts, latest = set(), Index[ValueId, tuple[int, Stored]]()
        for number, entry in self.changes():
            earlier_number, earlier_old = latest.get(entry.id) or (0, None)
            if earlier_old == entry.old and (attempt := self.attempt_of(earlier_number)):
                attempts.add(attempt)
            latest.put(entry.id, (number, entry.old))
        return {attempt for attempt in attempts if not attempt.is_confirmed}

    @cached_property
    def _first(self) -> _Firsts:
        first, came_to_nothing = _Firsts(), self._came_to_nothing()
        for number, record in self._records():
            for value in record.held if isinstance(record, Note) else [record.old]:
                first.held.note(value, number)
        for number, entry in self.changes():
            if (attempt := self.attempt_of(number)) is None:
                first.result.note(entry.new, number)
                first.zone_without_notes.note(key_of(entry.new), number)
            elif attempt not in came_to_nothing:
                first.result.note(entry.new, attempt.last)
                first.zone.note(key_of(entry.new), attempt.last)
                for kept in kept_by_a_move(entry.new[0]):
                    first.kept_by_a_result.note(kept, attempt.last)
        return first

    def _came_after(self, value: Stored, change: float) -> bool:
        """Whether there was such a change, and the thread did not hold the value until then."""
        return self._first.held.of(value) > change

    def is_from_a_change(self, value: Stored) -> bool:
        return self._came_after(value, self._first.result.of(value))

    def is_new_in_a_given_zone(self, value: Stored) -> bool:
        return self._came_after(value, self._first.zone.of(key_of(value)))

    def may_be_new_in_a_given_zone(self, value: Stored) -> bool:
        """The same, by lines that do not say what the thread held before."""
        return self._came_after(value, self._first.zone_without_notes.of(key_of(value)))

    def may_have_been_changed_again(self, value: Stored) -> bool:
        """Whether it is new, and has a result's wall clock or instant, as a later run leaves it."""
        changes = map(self._first.kept_by_a_result.of, kept_by_a_move(value[0]))
        return self._came_after(value, min(changes))
