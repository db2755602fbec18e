"""Choose the steps that a migration's summary prints, from the values that it has met."""

from functools import cached_property, lru_cache
from zoneinfo import ZoneInfo

from ..._shared.fields.names import Field, pasteable
from ..._shared.fields.paths import ANY, Shape, parse_path, spell
from ..._shared.fields.patterns import Pattern
from ..._shared.fields.selection import Selection
from ..._shared.summary.columns import LeftOut
from ..._shared.summary.counts import MOST_GROUPS
from ..._shared.values.search import Found, Setting, ValuePath
from .._plan import Change, Counted, Left, Outcome
from .._reasons import Why
from . import next_steps as steps
from .commands import NextCommands
from .decisions import to_decide
from .questions import Questions
from .text import Summary
from .unnamed_fields import Forgotten, UnnamedFields


class Guidance:
    def __init__(self, commands: NextCommands, summary: Summary, selection: Selection) -> None:
        self._commands, self._args = commands, commands.args
        self._summary, self._selection = summary, selection
        self.unnamed = UnnamedFields(summary.tally.rows)
        self._questions = Questions(summary.table, self._args.drifted)
        self._other_positions: set[str] = set()
        self._note_position_once = lru_cache(maxsize=4096)(self._note_position)

    def note(
        self, found: Found, source: str, field: Field, outcome: Outcome, zone: ZoneInfo | None
    ) -> None:
        if isinstance(outcome, Change):
            self._questions.count(outcome.how, outcome.follows)
        elif isinstance(outcome, Left):
            self._questions.count(outcome.why, outcome.follows)
            if zone and self._args.field:  # without which no answer is taken
                self._questions.show(outcome.why, found, zone)
        elif outcome is Counted.UNNAMED_OUTSIDE_THE_STATE:
            self.unnamed.add(field, found, zone, is_outside_the_state=True)
        elif outcome is LeftOut.UNNAMED or outcome is Counted.UNNAMED_UTC:
            self.unnamed.add(field, found, zone)
            if source == "state":
                self._note_position_once(found.path, found.setting)

    def _note_position(self, path: ValuePath, setting: Setting) -> None:
        """Beside `legs[1].at`, note `legs[0].at`, which the audit takes unless it is excepted."""
        parsed = parse_path(path, "state", setting)
        if parsed.shape is not Shape.STATE or len(self._other_positions) >= MOST_GROUPS:
            return
        for field in self._selection.fields:
            if field.has_position and field.at_any_position().covers(parsed):
                pairs = zip(parsed.channel + parsed.content, field.steps, strict=False)
                place = tuple(ANY if named is ANY else step for step, named in pairs)
                prefix = f"{field.node}:" if field.node else ""
                self._other_positions.add(pasteable(prefix + spell(place, fold_positions=False)))

    @cached_property
    def forgotten(self) -> Forgotten:
        return self.unnamed.forgotten(self._selection.fields, self._summary.settling)

    def paragraphs(self, log: str | None) -> list[str]:
        """All that follows the way back."""
        summary, commands, asked = self._summary, self._commands, self._questions.examples
        if not summary.write and not self._args.field:
            return [steps.name_the_fields(commands)] if summary.tally.remaining else []
        found = [
            self.forgotten.mention(),
            *to_decide(summary.table, self._selection, asked),
            *self._questions.paragraphs(),
        ]
        if summary.write and (self._args.thread or asked):
            found.append(steps.preview_again(commands, log))
        if not summary.write and (summary.changed or asked):
            found.append(self._questions.what_keep_wall_would_move())
            found.append(steps.write(commands, with_answers=bool(asked)))
        test, question = self._test_for_done(), self.forgotten.question()
        if question and (self._args.drifted_utc or not test):
            question += f"\n{steps.preview_with_the_answers(commands)}"
        return [one for one in (*found, test, question) if one]

    def _test_for_done(self) -> str | None:
        summary = self._summary
        if not (texts := summary.table.total([Why.TEXT])):
            return steps.check_for_done(self._commands) if summary.write else None
        if texts < summary.tally.remaining or self.forgotten.is_asking:  # no audit would ask
            return None
        swallowed = self._selection.field_inside
        positions = [one for one in self._other_positions if not swallowed(Pattern.parse(one))]
        return steps.audit_what_is_live(self._commands, sorted(positions))
