"""Go through a database in batches of whole threads, each with one short transaction."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Any, Protocol

from .._shared import signals
from .._shared.spill import Spool
from .._shared.storage.database import text
from .._shared.values.search import Search
from ._decoded import Thread
from ._log.write import LogWriter
from ._plan import Plan
from ._storage.rows import Conflict, Row, Rows, Threads

BATCH_BYTES = 4_000_000
_ATTEMPTS = 5  # at a thread that the application keeps changing


class Work(Protocol):
    """What differs between a migration and its undoing."""

    def searcher(self, thread: str) -> Callable[[Row], Search | None]:
        """What makes the search for each row of this thread, or None if it need not be decoded."""

    def plans(self, thread: Thread) -> Iterator[Plan]: ...

    def report_thread(self, thread: str, checkpoints: int) -> None:
        """Count a thread, once its changes are committed. `report` then gets each of its plans."""

    def report(self, plan: Plan) -> None: ...


@dataclass
class _Batch:
    counts: list[tuple[str, int]] = field(default_factory=list)  # for `report_thread`
    threads: list[Any] = field(default_factory=list)  # as the driver takes them back
    plans: Spool[Plan] = field(default_factory=Spool)
    has_changes: bool = False


@dataclass
class BatchRunner:
    rows: Rows
    work: Work
    write: bool
    log: LogWriter | None
    not_written: list[str]

    def all_threads(self) -> None:
        threads: Threads = None
        while True:
            done, conflict = self._one_batch(threads)
            if not done:
                return
            for thread in done if conflict else ():
                self.one_thread(thread)
            threads = ">", done[-1]

    def one_thread(self, thread: Any) -> bool:
        """Go through one thread, again after a conflict. Return whether the database has it."""
        for attempt in range(_ATTEMPTS):
            time.sleep(0.05 * attempt)
            done, conflict = self._one_batch(("=", thread))
            if not conflict:
                return bool(done)
        self.not_written.append(f"thread {thread!r} was not written, because {conflict}")
        return True

    def _one_batch(self, threads: Threads) -> tuple[list[Any], Conflict | None]:
        """Return the threads that were read, and what kept them from being written."""
        batch = self._plan(threads)
        log = self.log if batch.has_changes else None
        if self.write and batch.has_changes:
            if log:  # first, and with no lock held
                log.append(batch.plans)
            signals.stop_if_one_arrived()
            try:
                self.rows.replace(
                    [(plan.decoded.row, plan.new_data) for plan in part if plan.new_data]
                    for part in batch.plans.parts()
                )
            except Conflict as conflict:
                return batch.threads, conflict
        try:
            if log:
                log.confirm()
        finally:  # the changes are made, even if the log is full now
            self._report(batch)
        return batch.threads, None

    def _report(self, batch: _Batch) -> None:
        for counts in batch.counts:
            self.work.report_thread(*counts)
        for plan in batch.plans:
            self.work.report(plan)
        sys.stdout.flush()  # if the old texts cannot be printed, change no more of them

    def _plan(self, threads: Threads) -> _Batch:
        """Read and plan the next batch, without holding a lock."""
        batch, weight = _Batch(), 0
        with closing(self.rows.read(threads)) as all_rows:
            for stored_thread, its_rows in groupby(all_rows, attrgetter("stored_thread")):
                if weight > BATCH_BYTES:
                    break
                thread = Thread(text(stored_thread))
                new_search = self.work.searcher(thread.id)
                for row in its_rows:
                    thread.add(row, new_search(row))
                weight += thread.weight
                batch.threads.append(stored_thread)
                batch.counts.append((thread.id, thread.checkpoints))
                for plan in self.work.plans(thread):
                    batch.plans.add(plan, plan.decoded.weight)
                    batch.has_changes |= plan.new_data is not None
        return batch
