"""One run of the migration, from its options to its summary."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import lru_cache

from .._shared import command
from .._shared.request import Request
from .._shared.storage.database import Blob, Session
from .._shared.summary import caveats
from .._shared.summary.counts import Group, group_for
from .._shared.values.search import Found, Search
from .._shared.words import short
from ._answers import Answers
from ._batches import BatchRunner
from ._choice.planner import MigrationPlanner, Rules
from ._choice.typos import chooses_fields, has_no_typo, typo, warn_of_unknown_zones
from ._decoded import Thread
from ._job import BatchJob, rows_of
from ._log.write import LogWriter
from ._plan import Counted, Plan
from ._storage.rows import Row, Rows
from ._summary import next_steps as steps
from ._summary.commands import NextCommands
from ._summary.guidance import Guidance
from ._summary.text import CHANGE

_OTHER_KEYS = "Stored with another zone than their thread's, which only --replace-zone changes."
_STAY_IN_UTC = (
    "In UTC at a named field, in a zone that is never at UTC: {}.\n"
    "They lost no zone, so they stay in UTC, and days that are added to them ignore the user's "
    'clock.\nA node can convert them: see docs/migration.md, "Inside a node".'
)
_NO_FIELD = (
    "--write needs --field or --except, since a value can fit its thread's zone and belong to "
    "another. So this was only a preview"
)
_NO_CHOICE = ". An --except that matches nothing, or only bytes, chooses no field"


def _every_blob(rows: Rows) -> Generator[Blob]:
    with closing(rows.read(None)) as all_rows:
        yield from ((row.channel, row.kind, row.data) for row in all_rows)


class MigrationJob(BatchJob):
    def __init__(self, commands: NextCommands, request: Request, answers: Answers) -> None:
        super().__init__(commands, CHANGE)
        self._request, self._selection = request, request.selection
        replaced = frozenset(key.strip().lower() for key in self._args.replace_zone)
        self._rules = Rules(request, answers, replaced)
        self._guidance = Guidance(commands, self._summary, request, answers)
        self._is_refused: bool = self._args.write_refused  # for want of a choice of fields
        self._other_keys: dict[str, Group] = {}
        self._orphans, self._in_utc = Group(), Group()
        self._log: LogWriter | None = None
        self._zone_for = lru_cache(maxsize=1)(request.zone_for)

    def work(self, database: Session, threads: list[str]) -> list[str]:
        warn_of_unknown_zones(self._args.replace_zone)
        rows = rows_of(database, self._args)
        command.resolve_patterns(self._selection, database, _every_blob(rows))
        self._check_the_patterns(rows, threads)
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
        self.tally.awaits_answers = self._guidance.forgotten.is_asking and not self._summary.write
        return missing

    def _check_the_patterns(self, rows: Rows, threads: list[str]) -> None:
        """Turn a write with a faulty choice of fields into a preview, which lists the fields."""
        if self._args.write or threads:  # a preview of all threads meets every pattern anyway
            self._summary.write &= has_no_typo(self._selection, threads, rows)
        if self._summary.write and not chooses_fields(self._selection, threads, rows):
            self._summary.write, self._is_refused = False, True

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
        self._guidance.unnamed.nesting.subgraphs.add(plan.decoded.setting.callers)
        for found in plan.decoded.found:
            tally.json_wire += found.json_wire
        if plan.stay_in_utc:
            self._in_utc.add(row.thread, plan.stay_in_utc)
        for value, outcome, field in plan.told:
            if not isinstance(value, Found):
                continue
            if type(outcome) is not Counted or outcome is Counted.UNNAMED_UTC:
                self._guidance.note(row.thread, value, field, outcome, zone)
            elif outcome is Counted.OTHER_KEY:
                group_for(self._other_keys, str(value.key)).add(row.thread)
            elif outcome is Counted.ORPHAN:
                self._orphans.add(row.thread)

    def doubt(self) -> str | None:
        if self._is_refused:
            return _NO_FIELD + (_NO_CHOICE if self._args.excepted else "")
        return super().doubt() or typo(self._selection, self.tally)

    def summary(self, complete: bool) -> str:
        remarks = caveats.not_counted(self.tally, self._request)
        if self._other_keys:
            keys = (f"  {short(key)}: {n.amount('value')}" for key, n in self._other_keys.items())
            remarks.insert(0, "\n".join([_OTHER_KEYS, *keys]))
        if self._in_utc.count:
            remarks.insert(0, _STAY_IN_UTC.format(self._in_utc.amount("value")))
        if self._orphans.count:
            remarks.append(
                f"Left out, because no graph can read them: {self._orphans.amount('suspect')} "
                "with no checkpoint and no zone."
            )
        next_steps = self._with_reminder(self._next_steps(complete))
        where = " in those fields" if self._selection.is_narrowed else ""
        return self._summary.text(complete, remarks, next_steps, f"No suspect remains{where}.")

    def _next_steps(self, complete: bool) -> list[str]:
        if self._is_refused:
            return [steps.name_the_fields(self._commands)]
        log = self._log.name if self._log else None
        way_back = steps.way_back(self._commands, log)
        return way_back + (self._guidance.paragraphs(log) if complete else [])
