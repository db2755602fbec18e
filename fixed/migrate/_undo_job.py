"""One run of the undo, from its log to its summary."""

from collections.abc import Callable, Iterator

from .._shared.fields.selection import Selection
from .._shared.storage.database import CommandError, Session
from .._shared.summary import caveats
from .._shared.values.search import Search
from .._shared.words import counted
from ._batches import BatchRunner
from ._decoded import Thread
from ._job import BatchJob, rows_of
from ._log.attempts import ThreadLog
from ._log.copied_threads import CopiedThreads
from ._log.read import LogReader
from ._log.undo import UndoPlanner
from ._plan import Plan
from ._reasons import Why
from ._storage.rows import Row
from ._summary import next_steps as steps
from ._summary.commands import NextCommands
from ._summary.decisions import to_decide
from ._summary.text import RESTORE


class UndoJob(BatchJob):
    def __init__(self, commands: NextCommands, reader: LogReader) -> None:
        super().__init__(commands, RESTORE)
        self._reader = reader
        self._met_a_logged_thread = False

    def work(self, database: Session, threads: list[str]) -> list[str]:
        rows = rows_of(database, self._args)
        self._database, self._copied_threads = rows.identity, CopiedThreads(self._reader, rows)
        batches = BatchRunner(rows, self, self._args.write, None, self._not_written)
        missing = self._go_through(database, batches, threads)
        if self._reader.first_thread is not None and not self._has_a_logged_thread(database):
            raise CommandError(
                "this database has none of the log's threads, such as "
                f"{self._reader.first_thread!r}. Is it another database's log?"
            )
        return missing

    def _has_a_logged_thread(self, database: Session) -> bool:
        if Why.COPIED_THREAD in self._summary.table.columns:
            return True
        if self._met_a_logged_thread or not self._args.thread:
            return self._met_a_logged_thread
        stored = database.rows("SELECT DISTINCT thread_id FROM checkpoints", [])
        return any(self._reader.has(thread) for (thread,) in stored)

    def searcher(self, thread: str) -> Callable[[Row], Search | None]:
        is_logged, empty = self._reader.has(thread), set[bytes]()
        self._met_a_logged_thread |= is_logged
        may_be_a_copy = self._copied_threads.may_be_a_copy
        return lambda row: Search(empty) if is_logged or may_be_a_copy(row) else None

    def plans(self, thread: Thread) -> Iterator[Plan]:
        log = ThreadLog(self._reader, thread.id, self._database)
        return map(UndoPlanner(log, thread, self._copied_threads).plan, thread.rows)

    def report(self, plan: Plan) -> None:
        self._summary.add(plan, None)

    def doubt(self) -> str | None:
        return super().doubt() or self._lost_lines()

    def _lost_lines(self) -> str | None:
        if (number := self._reader.torn_printed_line) is None:
            return None
        return (
            f"line {number:,} of the log was cut short. --json prints after the commit, so that "
            "run may have made changes that the log lacks. Only the backup has their old values"
        )

    def summary(self, complete: bool) -> str:
        lines = ["A result that was converted to UTC, to text or to another zone is not found."]
        if self.tally.raw_bytes:  # an undo has no --except, so these cannot prevent exit 0
            lines.append(f"Not read: {counted(self.tally.raw_bytes, 'value')} stored as raw bytes.")
        if self._reader.torn_lines:
            lines.append(f"Cut short, and skipped: {counted(self._reader.torn_lines, 'line')}.")
        remarks = [*caveats.unreadable(self.tally), "\n".join(lines + caveats.not_read(self.tally))]
        where = " in those threads" if self._args.thread else ""
        all_clear = f"No change of this log remains{where}."
        return self._summary.text(complete, remarks, self._next_steps(), all_clear)

    def _next_steps(self) -> list[str]:
        decisions = to_decide(self._summary.table, Selection([], []))
        if not self._summary.changed:
            return decisions
        if self._args.write:
            repeat = (
                "If the application was running, repeat this once the runs it had begun are over."
            )
            return [repeat, *decisions]
        return decisions + self._with_reminder([steps.carry_out_the_undo(self._commands)])
