"""Ask why values do not fit their zone. Their bytes cannot show it, so only the user can say."""

from collections import Counter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ..._shared.fields.names import pasteable
from ..._shared.summary.columns import Column
from ..._shared.summary.counts import MOST_GROUPS
from ..._shared.summary.table import Table
from ..._shared.values.search import Found
from ..._shared.words import counted, printable, short, shown_time
from ..._shared.zones.fit import assess
from .._answers import is_a_file
from .._reasons import How, Why

EACH_VALUE = 'see docs/migration-reference.md, "An answer for each value".'
_AS_IN_FOLLOWS = "that fits, at the same time of day and offset"


class _Question(NamedTuple):
    title: str
    option: str
    if_wall: str = "these times were made in the user's zone, and your code added days"
    if_instant: str = (
        "they arrived with this offset, as from a browser or a database session, "
        "or they are deadlines"
    )


_QUESTIONS = {
    Why.DRIFTED: _Question("Did these times drift, or arrive with their offset?", "--drifted"),
    Why.UTC_OR_DRIFT: _Question("Did these times drift, or arrive in UTC?", "--drifted-utc"),
    Why.DOES_NOT_FIT: _Question(
        "How did these times get the zone that you replace?",
        "--drifted",
        "the user named the time on the clock, and it was given the wrong zone",
        "the moment was right, and it was converted to the wrong zone",
    ),
}


class Questions:
    def __init__(self, table: Table, drifted: str | None) -> None:
        self._table, self._drifted = table, drifted
        self._following = Counter[Column]()  # how many values follow another
        # For each question, a value and what keep_wall and keep_instant make of it
        self.examples: dict[Why, tuple[str, str, str]] = {}

    def count(self, column: Column, follows: str | None) -> None:
        if follows:
            self._following[column] += 1

    def show(self, why: Why, found: Found, zone: ZoneInfo) -> None:
        if why in self.examples or why not in _QUESTIONS:
            return
        about = assess(found.text, zone)
        if "keep_wall" in about:  # recover may refuse, as at the very end of the year 9999
            wall, instant = str(about["keep_wall"]), str(about["keep_instant"])
            stored = f"{shown_time(found.text)} in {zone.key}"
            self.examples[why] = stored, shown_time(wall), shown_time(instant)

    def paragraphs(self) -> list[str]:
        return [self._ask(why) for why in _QUESTIONS if why in self.examples]

    def _ask(self, why: Why) -> str:
        question, (stored, wall, instant) = _QUESTIONS[why], self.examples[why]
        names = sorted(name for name, row in self._table.rows.by_name().items() if row.cells[why])
        fields = printable(", ".join(map(pasteable, names[:MOST_GROUPS])))
        if names[MOST_GROUPS:] or self._table.rows.past_the_limit.cells[why]:
            fields += " and more"
        values = counted(self._table.total([why]), "value")
        answer, how = question.option, "Add one of these"
        if is_a_file(self._drifted):  # beside which either option is refused
            answer, how = "the policy", f"Give each a line in {short(self._drifted)}"
        lines = [
            f"{question.title} They are in {fields}.",
            f"{self._following[why]:,} of {values} follow another {_AS_IN_FOLLOWS}. "
            "That is only a hint.",
            f"One of them is {stored}. {how}:",
            f"    {answer} keep_wall     gives {wall}",
            f"        if {question.if_wall}",
            f"    {answer} keep_instant  gives {instant}",
            f"        if {question.if_instant}",
            f"If there are both kinds, {EACH_VALUE}",
        ]
        if answer == "--drifted":
            lines.append("keep_instant takes values in UTC too, unless you give --drifted-utc.")
        return "\n".join(lines)

    def what_keep_wall_would_move(self) -> str:
        if not (moved := self._table.total([How.MENDED])):
            return ""
        alone = moved - self._following[How.MENDED]
        return (
            f"keep_wall would move {counted(moved, 'value')}, of which {alone:,} follow no other "
            f"{_AS_IN_FOLLOWS}.\nSuch a one may have arrived with its offset."
        )
