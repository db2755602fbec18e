"""Choose the steps that a migration's summary prints, from the values that it has met."""

from functools import lru_cache
from zoneinfo import ZoneInfo

from ..._shared.fields.names import Field, pasteable
from ..._shared.fields.paths import ANY, Shape, parse_path, spell
from ..._shared.fields.patterns import Pattern
from ..._shared.request import Request
from ..._shared.summary.columns import LeftOut
from ..._shared.summary.counts import MOST_GROUPS
from ..._shared.values.search import Found, Setting, ValuePath
from .._plan import Counted, Left, Outcome
from .._reasons import Why
from . import next_steps as steps
from .commands import NextCommands
from .decisions import to_decide
from .text import Summary
from .unnamed_fields import UnnamedFields

_NEED_A_POLICY = (Why.DRIFTED, Why.DOES_NOT_FIT)
_MAY_YET_NEED_ONE = (Why.IN_DOUBT, Why.HELD_BACK, Why.NO_ZONE, Why.DISPUTED)


class Guidance:
    def __init__(
        self, commands: NextCommands, summary: Summary, request: Request, shown_by: dict[str, str]
    ) -> None:
        """`shown_by` is filled by the search for true instants in UTC: a thread for each field."""
        self._commands, self._args, self._summary = commands, commands.args, summary
        self._table, self._selection, self._shown_by = request.table, request.selection, shown_by
        self.unnamed = UnnamedFields(summary.tally.rows)
        self._policies: str | None = None  # explained by one of the values that need one
        self._needs_a_policy_for_utc = False
        self._fields_with_true_utc: set[str] = set()  # in which a value was left for that reason
        self._other_positions: set[str] = set()
        self._note_position_once = lru_cache(maxsize=4096)(self._note_position)

    def note(
        self, found: Found, source: str, field: Field, outcome: Outcome, zone: ZoneInfo | None
    ) -> None:
        if outcome is LeftOut.UNNAMED or outcome is Counted.UNNAMED_UTC:
            self.unnamed.add(field, found, zone)
            if source == "state":
                self._note_position_once(found.path, found.setting)
        elif isinstance(outcome, Left):
            if outcome.field:
                self._fields_with_true_utc.add(outcome.field)
            if outcome.why in _NEED_A_POLICY and zone and self._offers_policies:
                self._policies = self._policies or steps.both_policies(found, zone)
                self._needs_a_policy_for_utc |= not found.value.utcoffset()

    @property
    def _offers_policies(self) -> bool:
        return bool(self._args.field) and not self._args.drifted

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

    def paragraphs(self, log: str | None) -> list[str]:
        """All that follows the way back. It also tells the tally if a preview asks a question."""
        summary, commands = self._summary, self._commands
        if not summary.write and not self._args.field:
            return [steps.name_the_fields(commands)] if summary.tally.remaining else []
        mention, question = self.unnamed.forgotten(self._selection.fields, summary.settling)
        summary.tally.awaits_answers = bool(question) and not summary.write
        policies = self._policies
        if policies and self._needs_a_policy_for_utc:
            policies += f"\n{steps.SENT_IN_UTC}"

        found = to_decide(summary.table, self._selection, _NEED_A_POLICY if policies else ())
        if self._fields_with_true_utc:
            found += self._utc_or_drift(log, is_asking=bool(question))
        if summary.write and (self._leaves_out_threads or policies):
            found.append(steps.preview_again(commands, log, policies))
        if not summary.write and (summary.changed or policies):
            found.append(steps.write(commands, policies))
        test = self._test_for_done(is_asking=bool(question))
        if question and not test:
            question += f"\n{steps.preview_with_the_answers(commands)}"
        return [one for one in (mention, *found, test, question) if one]

    @property
    def _leaves_out_threads(self) -> bool:
        threads = self._args.thread
        return bool(threads) and not (self._table and self._table.has_only(threads))

    def _utc_or_drift(self, log: str | None, *, is_asking: bool) -> list[str]:
        summary, fields = self._summary, sorted(self._fields_with_true_utc)
        found = [steps.utc_or_drift({one: self._shown_by[one] for one in fields})]
        would_change = summary.changed and not summary.write
        is_waiting = is_asking or summary.table.total(_MAY_YET_NEED_ONE)
        if would_change or is_waiting or not summary.tally.has_an_answer:
            return found
        log = log or self._args.log
        if not self._leaves_out_threads:
            found.append(steps.preview_keep_instant(self._commands, log))
        elif not summary.write:  # a write's summary has that step already
            found.append(steps.preview_again(self._commands, log, None))
        return found

    def _test_for_done(self, *, is_asking: bool) -> str | None:
        summary = self._summary
        if not (texts := summary.table.total([Why.TEXT])):
            return steps.check_for_done(self._commands) if summary.write else None
        if texts < summary.tally.remaining or is_asking:  # the audit would not ask
            return None
        swallowed = self._selection.field_inside
        positions = [one for one in self._other_positions if not swallowed(Pattern.parse(one))]
        return steps.audit_what_is_live(self._commands, sorted(positions))
