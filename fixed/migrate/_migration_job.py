"""One run of the migration, from its options to its summary."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from .._shared import command
from .._shared.fields.paths import Shape, parse_path
from .._shared.request import Request
from .._shared.storage.database import Session
from .._shared.summary import caveats
from .._shared.summary.columns import LeftOut
from .._shared.summary.counts import Group, group_for
from .._shared.values.search import TEXT, Found, RawBytes, Search
from .._shared.words import short
from ._batches import BatchRunner
from ._choice.planner import MigrationPlanner, Rules
from ._choice.typos import has_no_typo, typo, warn_of_unknown_zones
from ._decoded import Thread
from ._job import BatchJob, rows_of
from ._log.write import LogWriter
from ._plan import Change, Counted, Left, Outcome, Plan
from ._reasons import Why
from ._storage.rows import Row
from ._summary import next_steps as steps
from ._summary.commands import NextCommands
from ._summary.text import CHANGE
from ._summary.unnamed_fields import UnnamedFields

_OTHER_KEYS = "Stored with another zone than their thread's, which only --replace-zone changes."
_UNNAMED = (LeftOut.UNNAMED, Counted.UNNAMED_UTC, Counted.UNNAMED_BYTES)
_NO_FIELD = (
    "--write needs --field or --except, since a value can fit its thread's zone and belong to "
    "another. So this was only a preview"
)


def _is_in_the_state(row: Row, value: Found | RawBytes) -> bool:
    return parse_path(value.path, row.source, value.setting).shape is Shape.STATE


class MigrationJob(BatchJob):
    def __init__(self, commands: NextCommands, request: Request) -> None:
        super().__init__(commands, CHANGE)
        self._request, self._selection = request, request.selection
        replaced = frozenset(key.strip().lower() for key in self._args.replace_zone)
        self._rules = Rules(request, self._args.drifted, replaced)
        self._other_keys: dict[str, Group] = {}
        self._orphans = Group()
        self._changed_the_state = self._met_text = False
        self._log: LogWriter | None = None
        self._unnamed = UnnamedFields(self._summary.table.rows, self._selection)
        self._policies: str | None = None  # explained by one of the values that need one
        self._zone_for = lru_cache(maxsize=1)(request.zone_for)

    def work(self, database: Session, threads: list[str]) -> list[str]:
        warn_of_unknown_zones(self._args.replace_zone)
        command.read_colons(self._selection, database)
        rows = rows_of(database, self._args)
        if self._args.write or threads:  # a preview of all threads meets every pattern anyway
            self._summary.write &= has_no_typo(self._selection, threads, rows)
        if self._summary.write:
            self._log = LogWriter(self._args.log, rows.identity)
        batches = BatchRunner(rows, self, self._summary.write, self._log, self._not_written)
        try:
            missing = self._go_through(database, batches, threads)
        finally:
            if self._log and not rows.may_have_committed:
                self._log.remove_if_made_here()
            elif self._log and self._args.log is None:
                self.tally.new_log = self._log.name
        if not typo(self._selection, self.tally):
            command.warn_of_idle_exceptions(self._selection, self.tally)
        return missing

    def searcher(self, thread: str) -> Callable[[Row], Search]:
        empty: set[bytes] = set()
        return lambda _: self._selection.new_search(empty)

    def plans(self, thread: Thread) -> Iterator[Plan]:
        return map(MigrationPlanner(self._rules, thread).plan, thread.rows)

    def report_thread(self, thread: str, checkpoints: int) -> None:
        super().report_thread(thread, checkpoints)
        if checkpoints and self._zone_for(thread) is None:
            self.tally.threads_without_zone += 1

    def report(self, plan: Plan) -> None:
        row, tally = plan.decoded.row, self.tally
        zone = self._zone_for(row.thread)
        self._summary.add(plan, zone)
        for found in plan.decoded.found:
            tally.json_wire += found.json_wire
        for value, outcome, field in plan.told:
            if isinstance(outcome, Change):
                self._changed_the_state = self._changed_the_state or _is_in_the_state(row, value)
            elif outcome in _UNNAMED:
                self._unnamed.add(field, value, zone)
            elif isinstance(value, Found):
                self._note(value, outcome, row.thread)

    def _note(self, found: Found, outcome: Outcome, thread: str) -> None:
        self._met_text |= found.type == TEXT
        if isinstance(outcome, Left) and outcome.why in (Why.DRIFTED, Why.DOES_NOT_FIT):
            zone = self._zone_for(thread)
            if zone and not self._policies and not self._args.drifted:
                self._policies = steps.both_policies(found, zone)
        elif outcome is Counted.OTHER_KEY:
            group_for(self._other_keys, str(found.key)).add(thread)
        elif outcome is Counted.ORPHAN:
            self._orphans.add(thread)

    def doubt(self) -> str | None:
        if self._args.write_refused:
            return _NO_FIELD
        return super().doubt() or typo(self._selection, self.tally)

    def summary(self, complete: bool) -> str:
        remarks = caveats.not_counted(self.tally, self._request)
        if self._other_keys:
            keys = (f"  {short(key)}: {n.amount('value')}" for key, n in self._other_keys.items())
            remarks.insert(0, "\n".join([_OTHER_KEYS, *keys]))
        if self._orphans.count:
            remarks.append(
                f"Left out, because no graph can read them: {self._orphans.amount('suspect')} "
                "with no checkpoint and no zone."
            )
        next_steps = self._with_reminder(self._next_steps(complete)) + self._unnamed.question()
        where = " in those fields" if self._selection.is_narrowed else ""
        return self._summary.text(complete, remarks, next_steps, f"No suspect remains{where}.")

    def _next_steps(self, complete: bool) -> list[str]:
        commands, summary, has_fields = self._commands, self._summary, bool(self._args.field)
        if self._args.write_refused:
            return [steps.name_the_fields(commands)]
        log = self._log.name if self._log else None
        found = steps.after_a_write(commands, log)
        if not complete:
            return found
        policies = self._policies if has_fields else None
        texts = summary.table.total([Why.TEXT])
        if summary.write and (self._args.thread or policies):
            found.append(steps.preview_again(commands, log, policies))
        if not summary.write and self.tally.remaining > texts:
            found.append(
                steps.write(commands, policies) if has_fields else steps.name_the_fields(commands)
            )
        if texts and texts == self.tally.remaining:
            found.append(steps.audit_what_is_live(commands))
        is_at_an_end = summary.write or not self.tally.remaining
        if has_fields and is_at_an_end and not self._met_text:  # which the test would not read
            only_outside = bool(summary.changed) and not self._changed_the_state
            test = self._unnamed.done_test(changed_only_outside_the_state=only_outside)
            found.append(steps.check_for_done(commands, test))
        return found
