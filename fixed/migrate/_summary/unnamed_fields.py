"""The fields that were neither named nor excepted, and may have been forgotten."""

from collections.abc import Iterable
from enum import Enum
from functools import lru_cache
from itertools import islice
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ..._shared.fields.folding import folded_like
from ..._shared.fields.names import Field, Write, pasteable
from ..._shared.fields.overlap import Nesting, is_as_wide, path_contains
from ..._shared.fields.paths import ANY
from ..._shared.fields.patterns import Pattern
from ..._shared.fields.selection import Selection
from ..._shared.summary.counts import MOST_GROUPS
from ..._shared.summary.field_rows import FieldRow, FieldRows
from ..._shared.values.search import Found
from ..._shared.words import printable
from ..._shared.zones.fit import Standing, fit_of


class _Mark(Enum):
    """What an unnamed value shows. The summary gives the first of these that a field has."""

    DRIFTED = "may have drifted"
    DRIFTED_OR_UTC = "may have drifted, or is in UTC on purpose"
    DISPUTED = "may have drifted, by one source of zone data"
    NO_ZONE = "is in a thread without a zone, where no drift can show"
    OTHER_OFFSET = "has an offset that its zone does not use"
    FITS = "fits its zone today"
    FITS_OR_UTC = "fits its zone today, or is in UTC on purpose"
    COPIED = "has a zone, but its copy in a Send, an interrupt, an answer or a result has none"

    __hash__ = object.__hash__  # Enum's own is written in Python, and each value needs one


def _mark(found: Found, zone: ZoneInfo | None) -> _Mark:
    if zone is None:
        return _Mark.NO_ZONE
    fit, is_utc = fit_of(found.text, zone), not found.value.utcoffset()
    if fit is Standing.FITS:
        return _Mark.FITS_OR_UTC if is_utc else _Mark.FITS
    if fit is Standing.OTHER_OFFSET:
        return _Mark.OTHER_OFFSET
    if is_utc:
        return _Mark.DRIFTED_OR_UTC
    return _Mark.DRIFTED if fit is Standing.DRIFTED else _Mark.DISPUTED


def _first_mark(row: FieldRow) -> _Mark | None:
    return next((one for one in _Mark if one in row.marks), None)


class Forgotten(NamedTuple):
    asked: dict[str, _Mark]  # by the pattern that answers for the field
    has_more: bool

    @property
    def is_asking(self) -> bool:
        return bool(self.asked) or self.has_more

    def question(self) -> str:
        lines = [
            f"    {printable(pasteable(pattern))}  {mark.value}"
            for pattern, mark in self.asked.items()
        ]
        if self.has_more:
            lines.append("    and more, which the next preview asks about")
        title = "Did you forget these fields? Give each to --field, or else to --except:"
        return "\n".join([title, *lines]) if lines else ""


class UnnamedFields:
    def __init__(self, rows: FieldRows, selection: Selection) -> None:
        self._rows, self._selection = rows, selection
        self._overflow = FieldRows()  # a field that the table has no room for needs a name too
        self.nesting = Nesting()  # as the rows so far have shown it
        self._name = lru_cache(maxsize=4096)(self._spelled_like_the_named)

    def add(self, field: Field, found: Found, zone: ZoneInfo | None) -> None:
        self._note(field, _mark(found, zone))

    def add_for_its_copy(self, field: Field) -> None:
        self._note(field, _Mark.COPIED)

    def _spelled_like_the_named(self, field: Field) -> Field:
        """Beside `sub:days[*].at`, call the caller's write `days.at` by the name `days[*].at`.

        As an --except, either would take the subgraph's writes, but only the second gives way.
        """
        named = self._selection.fields
        if field.write is Write.NOT_BY_ID:
            item = field.as_an_item
            on_state = (one.at_any_position() for one in named if one.names_state)
            in_an_item = (one for one in on_state if one.steps[1:2] == (ANY,))
            if any(path_contains(one, item.pattern) for one in in_an_item):
                return item
        return folded_like(named, field)

    def _note(self, field: Field, mark: _Mark) -> None:
        field = self._name(field)
        row = self._rows.of(field)
        if row is self._rows.past_the_limit:
            row = self._overflow.of(field)
        row.marks.add(mark)

    def _takes_named_values(self, exception: Pattern, field: Pattern) -> bool:
        """Whether it would take its share of a --field that it overlaps, by path or by prefix."""
        is_only_in_a_wider_graph = not self.nesting.contains(field, exception)
        return is_as_wide(exception, field) or (
            is_only_in_a_wider_graph and path_contains(field, exception)
        )

    def _answerable(self, name: Pattern) -> Pattern:
        """Widen a field's name until, as an --except, it gives way to each --field that it meets.

        Beside `--field 'legs[1]'`, `legs[*].at` would win over `legs[1].at`, and `legs[*]` not.
        """
        nesting = self.nesting
        met = [field for field in self._selection.fields if nesting.overlap(name, field)]
        cut_into = [field for field in met if not nesting.contains(name, field)]
        if cut_into and any(self._takes_named_values(name, field) for field in met):
            return self._answerable(nesting.around_both(name, cut_into[0]))
        return name

    def _is_answered(self, name: Pattern) -> bool:
        """Whether the user gave this very name to --field, or left it out with a wider --except.

        A write can be unnamed under such a name, if its text shows it to be a sibling's copy.
        """
        nesting, selection = self.nesting, self._selection
        in_its_graph = (one for one in selection.rest.exceptions if one.node in (None, name.node))
        if any(path_contains(wider, name) for wider in in_its_graph):
            return True
        inside = (field for field in selection.fields if nesting.contains(name, field))
        return any(not nesting.is_wider(name, field) for field in inside)

    def _would_settle(self, name: Pattern, listed: list[Pattern]) -> bool:
        """Whether its answer would take values in doubt along. Their own question comes first."""
        return any(self.nesting.overlap(name, one) and is_as_wide(name, one) for one in listed)

    def forgotten(self, in_doubt: Iterable[str]) -> Forgotten:
        rows = self._overflow.by_pattern() | self._rows.by_pattern()
        marks = {one: mark for one, row in rows.items() if (mark := _first_mark(row))}
        listed = list(map(Pattern.parse, in_doubt))
        to_ask: dict[str, _Mark] = {}
        for field in sorted(marks, key=lambda one: list(_Mark).index(marks[one])):
            name = self._answerable(field)
            if not self._is_answered(name) and not self._would_settle(name, listed):
                to_ask.setdefault(name.text, marks[field])
        has_more = len(to_ask) > MOST_GROUPS or bool(self._overflow.past_the_limit.marks)
        return Forgotten(dict(islice(to_ask.items(), MOST_GROUPS)), has_more)
