"""Tell people, or programs, what was changed and what was left."""

from collections.abc import Iterator
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ..._shared.fields.names import Field, as_option
from ..._shared.summary import caveats, raw_bytes
from ..._shared.summary.columns import Column, LeftOut
from ..._shared.summary.counts import MOST_GROUPS, Tally
from ..._shared.summary.one_value import print_json, print_unreadable
from ..._shared.summary.table import Table
from ..._shared.values.search import Found, Stored
from ..._shared.words import counted, short, shown_time
from .._plan import Change, Counted, Left, NotJudged, Outcome, Plan, UnnamedCopy
from .._reasons import NEED_AN_ANSWER, OF_A_FIELD, How, Why
from .._storage.rows import Row


class Verb(NamedTuple):
    done: str
    planned: str


CHANGE, RESTORE = Verb("changed", "would change"), Verb("restored", "would restore")
_WHERE_TO_LOOK = "--json lists every value. docs/migration-reference.md explains each kind."


def _shown(stored: Stored) -> str:
    key = f"[{short(stored[1], 32)}]" if len(stored) == 3 else ""
    return shown_time(stored[0]) + key


def _example(found: Found, new: Stored | None, zone: ZoneInfo | None) -> str:
    """Show a value and what becomes of it. A migration adds the thread's zone."""
    text = _shown(found.stored)
    if new and (new[0] != found.text or not zone):
        text += f" -> {_shown(new[:1] if zone else new)}"
    return f"{text}  {zone.key}" if zone else text


class Summary:
    def __init__(self, verb: Verb, write: bool, as_json: bool) -> None:
        self.tally, self.write = Tally(), write
        self.table = Table(self.tally.rows)
        self._verb, self._as_json = verb, as_json
        self.settling: dict[str, None] = {}  # the patterns of the values in doubt, in order

    @property
    def changed(self) -> int:
        return self.table.total(How)

    @property
    def left(self) -> int:
        return self.table.total(Why)

    @property
    def _change(self) -> str:
        return self._verb.done if self.write else self._verb.planned

    @property
    def _leave(self) -> str:
        return "Left" if self.write else "Would leave"

    def add(self, plan: Plan, zone: ZoneInfo | None) -> None:
        row = plan.decoded.row
        for path, problem in plan.problems:
            location = self.tally.count_unreadable(row, path, problem)
            if self._as_json:
                print_unreadable(problem, location)
        self.tally.raw_bytes += len(plan.decoded.raw_bytes)
        for value, outcome, field in plan.told:
            if type(outcome) is Counted:  # which has no column
                continue
            if isinstance(outcome, NotJudged):
                self.tally.count_unjudged(outcome.kind, row, value.path)
                self.tally.lacks_a_promised_zone |= outcome.lacks_a_promised_zone
                example = self.table.add(field, row.thread, outcome.kind)
                if example and isinstance(value, Found):
                    example.text = shown_time(value.text)
                if outcome.in_place_of_a_value:
                    raw_bytes.note_in_place_of_a_value(self.tally.rows, field)
            elif isinstance(value, Found):
                self._add_judged(row, value, field, outcome, zone)
            elif outcome is LeftOut.BYTES:
                self.table.add(field, row.thread, outcome)

    def _add_judged(
        self, row: Row, found: Found, field: Field, outcome: Outcome, zone: ZoneInfo | None
    ) -> None:
        if type(outcome) is UnnamedCopy and outcome.is_suspect:
            outcome = LeftOut.UNNAMED
        if type(outcome) is LeftOut:
            self._count(row, found, field, outcome, zone)
        if isinstance(outcome, Change):
            self.tally.remaining += not self.write
            self._count(row, found, field, outcome, zone)
            if self._as_json:
                print_json(row, row.source, found, self._about_a_change(found, outcome))
            outcome = outcome.then_left
        if isinstance(outcome, Left):
            self._add_left(row, found, field, outcome, zone)

    def _add_left(
        self, row: Row, found: Found, field: Field, left: Left, zone: ZoneInfo | None
    ) -> None:
        self.tally.remaining += 1
        self._count(row, found, field, left.why, zone)
        if left.pattern and len(self.settling) <= MOST_GROUPS:
            self.settling[left.pattern] = None
        if self._as_json:
            about: dict[str, object] = {"zone": zone and zone.key, "outcome": "left"}
            about["reason"] = left.why.meaning
            if left.pattern:
                about["pattern"] = left.pattern
            if left.why in NEED_AN_ANSWER:
                about["follows"] = left.follows
            print_json(row, row.source, found, about)

    def _count(
        self, row: Row, found: Found, field: Field, what: Column | Change, zone: ZoneInfo | None
    ) -> None:
        column, new = (what.how, what.new) if isinstance(what, Change) else (what, None)
        moves = new is not None and new[0] != found.text
        if example := self.table.add(field, row.thread, column, moves):
            example.text = _example(found, new, zone)

    def _about_a_change(self, found: Found, change: Change) -> dict[str, object]:
        text, key, fold = (*change.new, None, None)[:3]
        about: dict[str, object] = {"zone": key, "outcome": self._change}
        about |= {"new_value": text, "fold": fold}
        if change.how is How.A_COPY:
            about["copy"] = True
        return about | dict(zip(("old_zone", "old_fold"), found.stored[1:], strict=False))

    def _explain(self, column: Column) -> Iterator[str]:
        if type(column) is How:
            yield f"{self._change.capitalize()}: {column.meaning}."
            return
        threads = "" if column in OF_A_FIELD else f" {self.table.threads_in(column)}"
        yield f"{self._leave}: {column.meaning}.{threads}"
        if column is Why.IN_DOUBT:
            for pattern in list(self.settling)[:MOST_GROUPS]:
                yield f"To change them: {as_option('--field', pattern)}"
                yield f"To leave them:  {as_option('--except', pattern)}"
            if len(self.settling) > MOST_GROUPS:
                yield "There are more such options, which --json lists."

    def is_whole(self, complete: bool) -> bool:
        return complete and self.tally.has_an_answer

    def is_all_clear(self, complete: bool) -> bool:
        return self.is_whole(complete) and self.tally.is_settled

    def text(
        self, complete: bool, remarks: list[str], next_steps: list[str], all_clear: str
    ) -> str:
        changed, extent = counted(self.changed, "value"), caveats.extent(self.tally)
        head = f"{self._change.capitalize()} {changed} in {extent}. {self._leave} {self.left:,}."
        parts = [head if self.is_whole(complete) else f"INCOMPLETE: {head}"]
        if self.table.columns:
            parts += [self.table.text(), self.table.legend(self._explain)]
        parts += remarks
        if self.left and (self.write or not self.changed):
            parts.append(_WHERE_TO_LOOK)
        parts += next_steps
        if self.is_all_clear(complete):
            parts.append(all_clear)
        return "\n\n".join(parts)
