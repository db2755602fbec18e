"""What a migration and an undo share: the reading, the batches and the replacing."""

import argparse
from functools import partial

from .._shared import command
from .._shared.storage.database import Session
from .._shared.storage.sqlite import SQLiteSession
from .._shared.summary.counts import Tally
from ._batches import BatchRunner
from ._storage.rows import Rows
from ._storage.sqlite import SQLiteRows
from ._summary.commands import NextCommands
from ._summary.text import Summary, Verb


def rows_of(database: Session, args: argparse.Namespace) -> Rows:
    if isinstance(database, SQLiteSession):
        return SQLiteRows(database, str(command.sqlite_file(args.database)))
    from ._storage.postgres import PostgreSQLRows  # only here: SQLite needs no driver

    return PostgreSQLRows(database, args.write)


def _checkpoints(database: Session, threads: list[str]) -> int:
    query = "SELECT count(*) FROM checkpoints"
    if not threads:
        return int(database.rows(query, [])[0][0])
    return sum(int(database.rows(query + " WHERE thread_id = {mark}", [t])[0][0]) for t in threads)


class BatchJob:
    def __init__(self, commands: NextCommands, verb: Verb) -> None:
        self._commands, self._args = commands, commands.args
        self._summary = Summary(verb, self._args.write, self._args.json)
        self._not_written: list[str] = []

    @property
    def tally(self) -> Tally:
        return self._summary.tally

    def _go_through(self, database: Session, batches: BatchRunner, threads: list[str]) -> list[str]:
        total = partial(_checkpoints, database, threads)
        with command.progress(self.tally, total, self._args.json) as count:
            self._count_checkpoint = count
            if not threads:
                batches.all_threads()
            return [thread for thread in threads if not batches.one_thread(thread)]

    def report_thread(self, thread: str, checkpoints: int) -> None:
        for _ in range(checkpoints):
            self._count_checkpoint(thread)

    def _with_reminder(self, next_steps: list[str]) -> list[str]:
        return [self._commands.reminder, *next_steps] if self._commands.reminder else next_steps

    def doubt(self) -> str | None:
        if not self._not_written:
            return None
        more = len(self._not_written) - 1
        return self._not_written[0] + (f". So it is with {more:,} more" if more else "")
