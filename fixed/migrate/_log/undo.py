"""Decide which datetimes of a thread the log shows to be changed, and what each was at first."""

import math
from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

from ..._shared.fields.paths import Shape, Steps, dotted, may_hide_any_copy, parse_path, steps_of
from ..._shared.spill import Index, KeySet
from ..._shared.values.channels import raw_problems
from ..._shared.values.search import Found, Stored, ValuePath
from ..._shared.zones.fit import Kept, kept_by_a_move
from .._decoded import Decoded, Thread
from .._plan import Change, Left, Outcome, Plan, plan
from .._reasons import How, Why
from .._storage.rows import Row
from .attempts import ThreadLog
from .commits import Commits
from .copied_threads import CopiedThreads
from .format import Entry, ValueId, exact_id, rough_id


class _Origin(NamedTuple):
    values: frozenset[Stored]  # what it may have been at first
    is_copy: bool


class UndoPlanner:
    def __init__(self, log: ThreadLog, thread: Thread, copied_threads: CopiedThreads) -> None:
        self._log, self._thread, self._copied_threads = log, thread, copied_threads
        # What a value was at first: at one place, and wherever the log has it
        self._origin_at: Index[tuple[ValueId, Stored], _Origin] = Index()
        self._origins_anywhere: Index[Stored, frozenset[Stored]] = Index()
        # What the changes gave
        self._results: KeySet[Stored] = KeySet()
        self._moved_texts: KeySet[Stored] = KeySet()  # without their zones
        self._printed_results: KeySet[tuple[ValueId, Kept]] = KeySet()
        # Where they were made
        self._changed_places: KeySet[ValueId] = KeySet()
        self._logged_paths: KeySet[str] = KeySet()
        self._logged_fields: KeySet[Steps] = KeySet()
        self._logged_channels: KeySet[Hashable] = KeySet()
        self._has_printed_lines = False
        for number, entry in log.entries():
            self._follow(number, entry)
            if entry.new != entry.old:
                self._note_change(entry)

    def _follow(self, number: int, entry: Entry) -> None:
        """Note what both values were at first. The row holds the old one if the commit failed."""
        origin = self._origin_at.get((entry.id, entry.old)) or self._first_seen(number, entry.old)
        self._origin_at.put((entry.id, entry.old), origin)
        if entry.is_printed:  # --json gives two blobs of one channel the same id
            self._has_printed_lines = True
            for kept in kept_by_a_move(entry.new[0]):
                self._printed_results.add((entry.id, kept))
            if other := self._origin_at.get((entry.id, entry.new)):
                origin = origin._replace(values=origin.values | other.values)
        self._origin_at.put((entry.id, entry.new), origin)
        self._origins_anywhere.put(entry.new, origin.values | self._origins_of(entry.new))

    def _note_change(self, entry: Entry) -> None:
        self._changed_places.add(entry.id)
        self._results.add(entry.new)
        if entry.new[0] != entry.old[0]:
            self._moved_texts.add(entry.new[:1])
        if entry.path not in self._logged_paths:
            self._logged_paths.add(entry.path)
            parsed = parse_path(steps_of(entry.path), "state")
            self._logged_fields.add(parsed.channel + parsed.names)
            self._logged_channels.add(parsed.channel[0])

    def _origins_of(self, value: Stored) -> frozenset[Stored]:
        return self._origins_anywhere.get(value) or frozenset()

    def _first_seen(self, number: int, value: Stored) -> _Origin:
        """Find the origin of a value that no earlier line has at this place.

        A run logs each value that equals one of its results. So this one is a later copy if an
        earlier run gave that result.
        """
        if value in self._results and self._commits.first_to.of(value) < number:
            return _Origin(self._origins_of(value), is_copy=True)
        return _Origin(frozenset([value]), is_copy=False)

    @cached_property
    def _commits(self) -> Commits:
        return Commits(self._log, self._thread)

    def plan(self, decoded: Decoded) -> Plan:
        row = decoded.row
        outcomes = [self._outcome(row, at, found) for at, found in enumerate(decoded.found)]
        raw = raw_problems(decoded.raw_channels, lambda one: self._is_in_a_logged_channel((one,)))
        problems = [
            (path, problem)
            for path, problem in decoded.problems + raw
            if may_hide_any_copy(path, row.source) or self._is_in_a_logged_channel(path)
        ]
        return plan(self._thread, decoded, outcomes, problems)

    def _is_in_a_logged_channel(self, path: ValuePath) -> bool:
        return parse_path(path, "state").channel[0] in self._logged_channels

    def _outcome(self, row: Row, at: int, found: Found) -> Outcome:
        value, path = found.stored, dotted(found.path)
        id_ = exact_id(row, at, path)
        origin = self._origin_at.get((id_, value))
        if origin is None and self._has_printed_lines:
            origin = self._origin_at.get((rough_id(row, path), value))
        if origin is None:
            return self._of_a_value_that_is_not_logged(row, id_, found)
        if origin.values == {value}:
            return self._doubt_about(value, row, found)
        if row.is_replaceable and self._commits.first_to.of(value) == math.inf:
            return Left(Why.NOT_COMMITTED)
        return self._back_to(origin, row, found)

    def _of_a_value_that_is_not_logged(self, row: Row, id_: ValueId, found: Found) -> Outcome:
        value = found.stored
        if value in self._moved_texts:
            return Left(Why.ONLY_THE_TEXT)
        if id_ in self._changed_places and not row.is_replaceable:
            return Left(Why.CHANGED_AGAIN)
        if value in self._results:
            if self._commits.first_to.of(value) == math.inf:
                return Left(Why.NOT_COMMITTED)
            origin = _Origin(self._origins_of(value), is_copy=True)
            return self._back_to(origin, row, found)
        if self._has_printed_lines and found.key:
            id_ = rough_id(row, dotted(found.path))
            if any((id_, one) in self._printed_results for one in kept_by_a_move(found.text)):
                return Left(Why.CHANGED_AGAIN)
        return self._doubt_about(value, row, found)

    def _back_to(self, origin: _Origin, row: Row, found: Found) -> Outcome:
        if origin.values == {found.stored}:
            return None
        if len(origin.values) > 1:
            return Left(Why.SEVERAL)
        if origin.is_copy and not self._is_where_copies_go(row, found):
            return Left(Why.OTHER_FIELD)
        (old,) = origin.values
        doubt = self._doubt_about(old, row, found)
        if doubt == Left(Why.COMPUTED) and self._log.is_new_in_a_given_zone(old):
            return doubt  # the later run may well have mended it
        how = How.A_COPY if origin.is_copy else How.AS_LOGGED
        return Change(old, how, then_left=doubt)

    def _doubt_about(self, value: Stored, row: Row, found: Found) -> Left | None:
        """Why to list a value that the log cannot take back any further, if there is a reason."""
        if len(value) == 1:  # whatever came of a change has a zone
            return None
        if self._copied_threads.has_it_from_a_change(row, value):
            return Left(Why.COPIED_THREAD)
        if self._log.is_new_in_a_given_zone(value):
            return Left(Why.COMPUTED)
        if self._log.may_have_been_changed_again(value) and self._is_where_copies_go(row, found):
            return Left(Why.CHANGED_AGAIN)
        return Left(Why.COMPUTED) if self._log.may_be_new_in_a_given_zone(value) else None

    def _is_where_copies_go(self, row: Row, found: Found) -> bool:
        """Whether it is at a logged field, or in a shape of its own."""
        parsed = parse_path(found.path, row.source, found.setting)
        if parsed.shape is Shape.WRITE:
            return self._is_in_a_logged_channel(found.path)
        is_logged_field = parsed.channel + parsed.names in self._logged_fields
        return parsed.shape is Shape.INTERNAL or is_logged_field
