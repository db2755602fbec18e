"""The fields that were neither named nor excepted, and may have been forgotten."""

from collections.abc import Iterable
from dataclasses import replace
from enum import Enum
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ..._shared.fields.folding import folded_like
from ..._shared.fields.names import Field, as_option, pasteable
from ..._shared.fields.patterns import Pattern
from ..._shared.fields.selection import Selection
from ..._shared.summary.counts import MOST_GROUPS
from ..._shared.summary.field_rows import FieldRow, FieldRows
from ..._shared.values.search import Callers, Found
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


def _shown(pattern: Pattern) -> str:
    return printable(pasteable(pattern.text))


class Forgotten(NamedTuple):
    partly_named: dict[Pattern, str]  # each with what it shows
    asked: dict[Pattern, str]
    has_more: bool

    @property
    def is_asking(self) -> bool:
        return bool(self.asked) or self.has_more

    def mention(self) -> str:
        lines = [f"  {_shown(one)}  {remark}" for one, remark in self.partly_named.items()]
        title = "You named only a part of these fields, and the rest stays as it is:"
        return "\n".join([title, *lines[:MOST_GROUPS]]) if lines else ""

    def question(self) -> str:
        lines = [f"    {_shown(one)}  {remark}" for one, remark in self.asked.items()]
        if self.has_more:
            lines.append("    and more, which the next preview asks about")
        title = "Did you forget these fields? Give each to --field, or else to --except:"
        return "\n".join([title, *lines]) if lines else ""


class UnnamedFields:
    def __init__(self, rows: FieldRows, selection: Selection) -> None:
        self._rows, self._selection = rows, selection
        self._overflow = FieldRows()  # a field that the table has no room for needs a name too
        self.subgraphs: set[Callers] = set()  # of all rows so far, which shows how they are nested
        self._name = lru_cache(maxsize=4096)(lambda one: folded_like(selection.fields, one))

    def add(self, field: Field, found: Found, zone: ZoneInfo | None) -> None:
        self._note(field, _mark(found, zone))

    def add_for_its_copy(self, field: Field) -> None:
        self._note(field, _Mark.COPIED)

    def _note(self, field: Field, mark: _Mark) -> None:
        field = self._name(field)
        row = self._rows.of(field)
        if row is self._rows.past_the_limit:
            row = self._overflow.of(field)
        row.marks.add(mark)

    def _encloses(self, outer: str | None, inner: str | None) -> bool:
        """Whether a pattern with the one prefix also reaches into the graph of the other."""
        if outer is None or outer == inner:
            return True
        below = (chain[chain.index(outer) :] for chain in self.subgraphs if outer in chain)
        return any(inner in chain for chain in below)

    def _swallows(self, exception: Pattern, field: Pattern) -> bool:
        """Whether this --except would take all that the --field names, at least in one graph."""
        one, other = exception.node, field.node
        share_a_graph = self._encloses(one, other) or self._encloses(other, one)
        return share_a_graph and exception.is_as_wide_as(field)

    def _contains(self, exception: Pattern, field: Pattern) -> bool:
        """Whether it would do so in every graph."""
        in_its_graph = replace(exception, node=field.node).contains(field)
        return in_its_graph and self._encloses(exception.node, field.node)

    def forgotten(self, in_doubt: Iterable[str]) -> Forgotten:
        """Ask only about a field that --except can answer without taking a named one along."""
        rows = self._overflow.by_pattern() | self._rows.by_pattern()
        marks = {one: mark for one, row in rows.items() if (mark := _first_mark(row))}
        may_be_named_next = list(map(Pattern.parse, in_doubt))
        partly_named, to_ask = {}, []
        for one in sorted(marks, key=lambda one: list(_Mark).index(marks[one])):
            if named := [field for field in self._selection.fields if self._swallows(one, field)]:
                partly_named[one] = marks[one].value + self._how_to_take_both(one, named)
            elif not any(self._swallows(one, field) for field in may_be_named_next):
                to_ask.append(one)
        shown = to_ask[:MOST_GROUPS]
        asked = {one: marks[one].value + self._warning(one, shown) for one in shown}
        has_more = shown != to_ask or bool(self._overflow.past_the_limit.marks)
        return Forgotten(partly_named, asked, has_more)

    def _how_to_take_both(self, rest: Pattern, named: list[Pattern]) -> str:
        """For the caller's own `start`, beside `--field rebook:start`."""
        inner = [one for one in named if one.node != rest.node and self._contains(rest, one)]
        if not inner:
            return ""
        return f". {as_option('--field', rest.text)} takes both this and {_shown(inner[0])}"

    def _warning(self, asked: Pattern, shown: list[Pattern]) -> str:
        taken = [other for other in shown if other != asked and self._contains(asked, other)]
        if not taken:
            return ""
        outer, inner = _shown(asked), _shown(taken[0])
        return f"\n        It includes {inner}. To change only {inner}, leave {outer} unanswered."
