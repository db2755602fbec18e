"""Decide which datetimes of a thread the log shows to be changed, and what each was at first."""

import math
from functools import cached_property
from typing import NamedTuple

from ..._shared.decode import Found, Stored, ValuePath
from ..._shared.paths import Shape, dotted, may_hide_any_copy, parse_path, steps_of
from ..._shared.spill import Index
from ..._shared.zones import kept_by_a_move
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
        self._index = Index()
        self._has_printed_lines = False
        for number, entry in log.entries():
            self._follow(number, entry)

    def _follow(self, number: int, entry: Entry) -> None:
        """Note what both values were at first. The row holds the old one if the commit failed."""
        get, put = self._index.get, self._index.put
        origin = get("at", entry.id, entry.old) or self._first_seen(number, entry.old)
        put("at", entry.id, entry.old, value=origin)
        if entry.is_printed:  # --json gives two blobs of one channel the same id
            self._has_printed_lines = True
            for kept in kept_by_a_move(entry.new[0]):
                put("printed", entry.id, kept)
            if other := get("at", entry.id, entry.new):
                origin = origin._replace(values=origin.values | other.values)
        put("at", entry.id, entry.new, value=origin)
        elsewhere = get("anywhere", entry.new) or frozenset()
        put("anywhere", entry.new, value=origin.values | elsewhere)
        if entry.new == entry.old:
            return
        put("changed at", entry.id)
        put("changed to", entry.new)
        if entry.new[0] != entry.old[0]:
            put("moved to", entry.new[:1])
        if not get("path", entry.path):
            put("path", entry.path)
            parsed = parse_path(steps_of(entry.path), "state")
            put("field", parsed.channel + parsed.names)
            put("channel", parsed.channel[0])

    def _first_seen(self, number: int, value: Stored) -> _Origin:
        """A run logs each value that equals one of its results. So this one is a later copy if an
        earlier run gave that result, and has no line for it."""
        if self._index.get("changed to", value) and self._commits.first_to(value) < number:
            return _Origin(self._index.get("anywhere", value), is_copy=True)
        return _Origin(frozenset([value]), is_copy=False)

    @cached_property
    def _commits(self) -> Commits:
        return Commits(self._log, self._thread)

    def plan(self, decoded: Decoded) -> Plan:
        row = decoded.row
        outcomes = [self._outcome(row, at, found) for at, found in enumerate(decoded.found)]
        problems = [
            (path, problem)
            for path, problem in decoded.unreadable(
                lambda one: self._is_in_a_logged_channel((one,))
            )
            if may_hide_any_copy(path, row.source) or self._is_in_a_logged_channel(path)
        ]
        return plan(self._thread, decoded, outcomes, problems)

    def _is_in_a_logged_channel(self, path: ValuePath) -> bool:
        return bool(self._index.get("channel", parse_path(path, "state").channel[0]))

    def _outcome(self, row: Row, at: int, found: Found) -> Outcome:
        value, path = found.stored, dotted(found.path)
        id_ = exact_id(row, at, path)
        origin: _Origin | None = self._index.get("at", id_, value)
        if origin is None and self._has_printed_lines:
            origin = self._index.get("at", rough_id(row, path), value)
        if origin is None:
            return self._of_a_value_that_is_not_logged(row, id_, found)
        if origin.values == {value}:
            return self._doubt_about(value, row, found)
        if row.is_replaceable and self._commits.first_to(value) == math.inf:
            return Left(Why.NOT_COMMITTED)
        return self._back_to(origin, row, found)

    def _of_a_value_that_is_not_logged(self, row: Row, id_: ValueId, found: Found) -> Outcome:
        value = found.stored
        if self._index.get("moved to", value):
            return Left(Why.ONLY_THE_TEXT)
        if self._index.get("changed at", id_) and not row.is_replaceable:
            return Left(Why.CHANGED_AGAIN)
        if self._index.get("changed to", value):
            if self._commits.first_to(value) == math.inf:
                return Left(Why.NOT_COMMITTED)
            origin = _Origin(self._index.get("anywhere", value), is_copy=True)
            return self._back_to(origin, row, found)
        if self._has_printed_lines and found.key:
            id_ = rough_id(row, dotted(found.path))
            if any(self._index.get("printed", id_, one) for one in kept_by_a_move(found.text)):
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
        """About a value that the log cannot take back any further."""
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
        """At a logged field, or in a shape of its own."""
        parsed = parse_path(found.path, row.source, found.setting)
        if parsed.shape is Shape.WRITE:
            return self._is_in_a_logged_channel(found.path)
        is_logged_field = self._index.get("field", parsed.channel + parsed.names)
        return parsed.shape is Shape.INTERNAL or bool(is_logged_field)
