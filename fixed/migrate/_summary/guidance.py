"""Choose the steps that a migration's summary prints, from the values that it has met."""

from functools import cached_property, lru_cache
from zoneinfo import ZoneInfo

from ..._shared.fields.names import Field, pasteable
from ..._shared.fields.paths import ANY, Shape, parse_path, spell
from ..._shared.fields.patterns import Pattern
from ..._shared.request import Request
from ..._shared.summary.columns import LeftOut
from ..._shared.summary.counts import MOST_GROUPS
from ..._shared.values.search import Found, Setting, ValuePath
from .._answers import Answers
from .._plan import Change, Counted, Left, Outcome, UnnamedCopy
from .._reasons import Why
from .._storage.rows import Row
from . import next_steps as steps
from .commands import NextCommands
from .decisions import to_decide
from .questions import Questions
from .text import Summary
from .unnamed_fields import Forgotten, UnnamedFields


class Guidance:
    def __init__(
        self, commands: NextCommands, summary: Summary, request: Request, answers: Answers
    ) -> None:
        self._commands, self._args = commands, commands.args
        self._summary, self._selection = summary, request.selection
        self._zone_for_all, self._answers = request.zone, answers
        self.unnamed = UnnamedFields(summary.tally.rows, request.selection)
        self._questions = Questions(summary.table, self._args.drifted)
        self._other_positions: set[str] = set()
        self._note_position_once = lru_cache(maxsize=4096)(self._note_position)

    def note(
        self, row: Row, found: Found, field: Field, outcome: Outcome, zone: ZoneInfo | None
    ) -> None:
        if self._answers.has_a_file:
            self._answers.meet_suspect(row.thread, found.text)
        if isinstance(outcome, Change):
            self._questions.count(outcome.how, outcome.follows)
        elif isinstance(outcome, Left):
            self._questions.count(outcome.why, outcome.follows)
            if zone and self._args.field:  # without which no answer is taken
                self._questions.show(outcome.why, found, zone)
        elif isinstance(outcome, UnnamedCopy) and outcome.zoned_original:
            self.unnamed.add_for_its_copy(outcome.zoned_original)
        elif outcome is LeftOut.UNNAMED or outcome is Counted.UNNAMED_UTC:
            self.unnamed.add(field, found, zone)
            if row.source == "state":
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
        return self.unnamed.forgotten(self._summary.settling)

    def paragraphs(self, log: str | None) -> list[str]:
        """All that follows the way back."""
        summary = self._summary
        if not summary.write and not self._args.field:
            return [steps.name_the_fields(self._commands)] if summary.tally.remaining else []
        found = [
            self.forgotten.mention(),
            *to_decide(summary.table, self._selection, self._questions.examples),
            self._questions.unmatched_lines(self._answers),
            *self._questions.paragraphs(),
            *(self._after_a_write(log) if summary.write else self._after_a_preview()),
        ]
        return [one for one in found if one]

    def _after_a_preview(self) -> list[str | None]:
        """No write is offered while a question is open, so that the user sees each answer work."""
        commands, on_fields = self._commands, self.forgotten.question()
        on_a_policy = bool(self._questions.examples)
        would_move = self._questions.what_keep_wall_would_move()
        # The records may never tell of a value, so one without a line does not hold the write up.
        if on_fields or (on_a_policy and not self._answers.has_a_file):
            preview = steps.preview_with_the_answers(commands, asks_about_fields=bool(on_fields))
            return [would_move, on_fields, f"{steps.ONLY_WHAT_IS_SETTLED}\n{preview}"]
        has_work = self._summary.changed or on_a_policy
        write = steps.write(commands, with_answers=on_a_policy) if has_work else None
        return [would_move, write, self._test_for_done()]

    def _after_a_write(self, log: str | None) -> list[str | None]:
        commands, rest = self._commands, None
        if self._args.thread or self._questions.examples:
            rest = steps.preview_again(commands, log, self._zone_for_all)
        test, question = self._test_for_done(), self.forgotten.question()
        if question and (steps.has_a_policy(commands) or not test):
            question += f"\n{steps.preview_with_the_answers(commands, asks_about_fields=True)}"
        return [rest, test, question]

    def _test_for_done(self) -> str | None:
        summary = self._summary
        if not (texts := summary.table.total([Why.TEXT])):
            return steps.check_for_done(self._commands) if summary.write else None
        if texts < summary.tally.remaining or self.forgotten.is_asking:  # no audit would ask
            return None
        swallowed = self._selection.field_inside
        positions = [one for one in self._other_positions if not swallowed(Pattern.parse(one))]
        return steps.audit_what_is_live(self._commands, sorted(positions))
