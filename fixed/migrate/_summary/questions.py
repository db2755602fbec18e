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
from .._answers import Answers, is_a_file
from .._reasons import NEED_AN_ANSWER, How, Why

EACH_VALUE = 'see docs/migration-reference.md, "An answer for each value".'


class _Question(NamedTuple):
    title: str
    option: str
    if_wall: str = (
        "these times were on the user's clock, with its zone or only its offset, "
        "and your code added days"
    )
    if_instant: str = (
        "they arrived on another clock and no days were added since, or they are deadlines"
    )
    if_neither: str = (
        "If a time arrived on another clock, as from a browser or a database session, and then had "
        "days added, no policy is\nreliable, and the wrong hour may even fit. A node must set that "
        "time from the user's records."
    )


_QUESTIONS = {
    Why.DRIFTED: _Question("Did these times drift, or arrive with their offset?", "--drifted"),
    Why.UTC_OR_DRIFT: _Question("Did these times drift, or arrive in UTC?", "--drifted-utc"),
    Why.DOES_NOT_FIT: _Question(
        "How did these times get the zone that you replace?",
        "--drifted",
        "the user named the time on the clock, and it was given the wrong zone",
        "the moment was right, and it was converted to the wrong zone",
        "If it was converted to the wrong zone and then had days added, no policy is reliable.\n"
        "A node must set that time from the user's records.",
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
            f"{self._following[why]:,} of {values} have the time of day and offset of a value "
            "that fits. That only hints at added days.",
            f"One of them is {stored}. {how}:",
            f"    {answer} keep_wall     gives {wall}",
            f"        if {question.if_wall}",
            f"    {answer} keep_instant  gives {instant}",
            f"        if {question.if_instant}",
            f"If there are both kinds, {EACH_VALUE}",
            question.if_neither,
        ]
        if answer == "--drifted" and why is Why.DOES_NOT_FIT and Why.DRIFTED in self.examples:
            lines.append("One --drifted answers both questions. Different answers take a file.")
        return "\n".join(lines)

    def what_keep_wall_would_move(self) -> str:
        if not (moved := self._table.total([How.MENDED])):
            return ""
        alone = moved - self._following[How.MENDED]
        return (
            f"keep_wall would move {counted(moved, 'value')}, of which {alone:,} show no trace of "
            "added days, and may have arrived with their offset.\nSuch a trace is a value in the "
            "same thread that fits its zone, and has the same time of day and offset."
        )

    def unmatched_lines(self, answers: Answers) -> str:
        if not answers.has_a_file or not self._table.total(NEED_AN_ANSWER):
            return ""
        return (
            f"Lines of {short(self._drifted)} that match no stored suspect in these threads: "
            f"{answers.unmatched_lines:,} of {answers.lines:,}.\n"
            'Copy each "value" from --json as text, since a timestamptz, pandas or JavaScript '
            "changes its offset.\nA line also stops matching once its value has been written."
        )
