"""Go through a database in batches of whole threads, each with one short transaction."""

import pickle
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any

from ..audit.decode import Search
from ..audit.fields import NotingSearch
from ._plan import Plan, Planner
from ._rows import Conflict, Rows, Threads
from ._summary import Summary

BATCH_BYTES = 4_000_000
_BYTES_PER_ROW = 500  # what a row weighs beside its data
_ATTEMPTS = 5  # at a thread that the application keeps changing


class _Batch:
    """The plans for some threads. Those of a very large thread wait in a temporary file."""

    def __init__(self, file: IO[bytes]) -> None:
        self.threads: list[Any] = []
        self.weight = 0
        self.has_changes = False
        self._file, self._parts_in_file = file, 0
        self._plans: list[Plan] = []

    def add(self, plan: Plan) -> None:
        self._plans.append(plan)
        self.has_changes |= plan.new_data is not None
        self.weight += len(plan.row.data or b"") + _BYTES_PER_ROW * (1 + len(plan.search.found))
        if self.weight > 2 * BATCH_BYTES * (self._parts_in_file + 1):
            pickle.dump(self._plans, self._file)
            self._plans, self._parts_in_file = [], self._parts_in_file + 1

    def parts(self) -> Iterator[list[Plan]]:
        self._file.seek(0)
        yield from (pickle.load(self._file) for _ in range(self._parts_in_file))
        yield self._plans


@dataclass
class Migration:
    rows: Rows
    planner: Planner
    summary: Summary
    count_checkpoint: Callable[[str], None]
    write: bool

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
        """Return whether the database has it."""
        for attempt in range(_ATTEMPTS):
            time.sleep(0.05 * attempt)
            done, conflict = self._one_batch(("=", thread))
            if not conflict:
                return bool(done)
        self.summary.not_written.append(f"thread {thread!r} was not written, because {conflict}")
        return True

    def _one_batch(self, threads: Threads) -> tuple[list[Any], Conflict | None]:
        """Return the threads that were read, and what kept them from being written."""
        with tempfile.SpooledTemporaryFile(1) as file:
            batch = self._plan(threads, _Batch(file))
            if self.write and batch.has_changes:
                try:
                    self.rows.replace(
                        [(plan.row, plan.new_data) for plan in part if plan.new_data]
                        for part in batch.parts()
                    )
                except Conflict as conflict:
                    return batch.threads, conflict
            for plan in chain.from_iterable(batch.parts()):
                self.summary.add(plan)
                if plan.row.table == "checkpoints" and plan.row.channel is None:
                    self.count_checkpoint(plan.row.thread)
            sys.stdout.flush()  # if the old texts cannot be printed, change no more of them
        return batch.threads, None

    def _plan(self, threads: Threads, batch: _Batch) -> _Batch:
        """No lock is held meanwhile."""
        selection = self.planner.selection
        with closing(self.rows.read(threads)) as rows:
            for row in rows:
                if not batch.threads or row.stored_thread != batch.threads[-1]:
                    if batch.weight > BATCH_BYTES:
                        break
                    batch.threads.append(row.stored_thread)
                    zone, empty = self.summary.zone_for(row.thread), set[bytes]()
                search = NotingSearch(selection) if selection.never_seen else Search(empty)
                batch.add(self.planner.plan(row, zone, search))
        return batch
