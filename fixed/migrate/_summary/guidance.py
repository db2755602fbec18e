"""Choose the steps that a migration's summary prints, from the values that it has met."""

from functools import cached_property
from zoneinfo import ZoneInfo

from ..._shared.fields.names import Field
from ..._shared.request import Request
from ..._shared.summary.columns import LeftOut
from ..._shared.values.search import Found
from .._answers import Answers
from .._plan import Change, Counted, Left, Outcome, UnnamedCopy
from .._reasons import Why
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

    def note(
        self, thread: str, found: Found, field: Field, outcome: Outcome, zone: ZoneInfo | None
    ) -> None:
        if self._answers.has_a_file:
            self._answers.meet_suspect(thread, found.text)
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

    @cached_property
    def forgotten(self) -> Forgotten:
        return self.unnamed.forgotten(self._summary.settling)

    def paragraphs(self, log: str | None) -> list[str]:
        """All that follows the way back."""
        summary = self._summary
        if not summary.write and not self._args.field:
            return [steps.name_the_fields(self._commands)] if summary.tally.remaining else []
        found = [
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
        awaits_a_policy = on_a_policy and not self._answers.has_a_file
        if on_fields or self._summary.settling or awaits_a_policy:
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
        return steps.audit_what_is_live(self._commands)
