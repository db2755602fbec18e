"""The fields that were neither named nor excepted, and the test for "done" that they give."""

from enum import Enum
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ..._shared.fields.names import Field, pasteable
from ..._shared.fields.patterns import Pattern
from ..._shared.fields.selection import Selection
from ..._shared.summary.counts import MOST_GROUPS
from ..._shared.summary.field_rows import FieldRow, FieldRows
from ..._shared.values.search import Found, RawBytes
from ..._shared.words import printable
from ..._shared.zones.fit import Standing, fit_of


class _Mark(Enum):
    """What an unnamed value shows. The summary asks about the first of these that a field has."""

    DRIFTED = "has drifted"
    DRIFTED_OR_UTC = "may have drifted, or is in UTC on purpose"
    DISPUTED = "may have drifted, by one source of zone data"
    NO_ZONE = "is in a thread without a zone, where no drift can show"
    HARMLESS = ""


def _mark(value: Found | RawBytes, zone: ZoneInfo | None) -> _Mark:
    if isinstance(value, RawBytes):
        return _Mark.HARMLESS
    if zone is None:
        return _Mark.NO_ZONE
    fit = fit_of(value.text, zone)
    if fit not in (Standing.DRIFTED, Standing.DISPUTED):
        return _Mark.HARMLESS
    if not value.value.utcoffset():
        return _Mark.DRIFTED_OR_UTC
    return _Mark.DRIFTED if fit is Standing.DRIFTED else _Mark.DISPUTED


def _is_open(row: FieldRow) -> bool:
    return bool(row.marks - {_Mark.HARMLESS})


class DoneTest(NamedTuple):
    """The options of a preview that exits 0 once the migration is done."""

    fields: list[str]
    exceptions: list[str]


class UnnamedFields:
    def __init__(self, rows: FieldRows, selection: Selection) -> None:
        self._rows, self._selection = rows, selection

    def add(self, field: Field, value: Found | RawBytes, zone: ZoneInfo | None) -> None:
        self._rows.of(field).marks.add(_mark(value, zone))

    def done_test(self, *, changed_only_outside_the_state: bool) -> DoneTest:
        """Except each harmless field, so that the test also finds one that nobody thought of.

        Where that would hide a named or an open field, it names those instead. So it does after a
        write that changed no state: a `Send` or a write can pass for a copy of an excepted value.
        """
        rows, selection = self._rows.by_name(), self._selection
        open_names = [pasteable(name) for name in sorted(rows) if _is_open(rows[name])]
        harmless = [
            pasteable(name) for name in sorted(rows) if rows[name].marks == {_Mark.HARMLESS}
        ]
        taken = [name for name, row in rows.items() if not row.is_left_out]
        watched = [*selection.fields, *map(Pattern.parse, open_names + taken)]
        # Beside --field, an exception on LangGraph's own channels hides no copy. Alone, it does.
        may_hide = harmless + [one.text for one in selection.exceptions if not one.names_state]
        hiding = {one for one in may_hide if any(map(Pattern.parse(one).overlaps, watched))}
        given = [one.text for one in selection.exceptions]
        if (hiding or changed_only_outside_the_state) and not _is_open(self._rows.past_the_limit):
            return DoneTest([*selection.patterns, *open_names], given)
        return DoneTest([], [one for one in dict.fromkeys(given + harmless) if one not in hiding])

    def question(self) -> list[str]:
        rows = {name: row for name, row in self._rows.by_name().items() if _is_open(row)}
        names = sorted(rows, key=lambda name: (_Mark.DRIFTED not in rows[name].marks, name))
        lines = []
        for name in names[:MOST_GROUPS]:
            mark = next(one for one in _Mark if one in rows[name].marks)
            partly = "" if rows[name].is_left_out else ". Part of it is named, and --except wins"
            lines.append(f"    {printable(pasteable(name))}  {mark.value}{partly}")
        if names[MOST_GROUPS:] or _is_open(self._rows.past_the_limit):
            lines.append("    and more, which a preview without --field counts")
        title = "Did you forget these fields? Give each to --field, or else to --except:"
        return ["\n".join([title, *lines])] if lines else []
