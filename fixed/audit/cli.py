"""The audit's command line."""

import argparse
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from zoneinfo import ZoneInfo

from .._shared import command
from .._shared.fields.selection import NotingSearch, Selection
from .._shared.layout import KNOWN_INTERNAL
from .._shared.request import Request
from .._shared.storage import sqlite
from .._shared.storage.database import Blob
from .._shared.summary import caveats
from .._shared.zones.zone_table import ZoneTable
from . import live
from .database import Database
from .report import Report
from .scan import scan
from .sqlite import SQLite


def _arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = command.parser(
        "audit",
        "List the datetimes in a LangGraph checkpoint database that may have lost their time zone. "
        "The audit never changes the database.",
        "The exit status is 0 if there are no suspects, and 1 if there are some. It is 2 if an "
        "option was refused, or if something could not be read, or if a value in UTC has no "
        "--zone to be compared with. docs/audit.md has the details.",
    )
    flag = partial(parser.add_argument, action="store_true")
    flag("--live", help="also leave out the checkpoints of subgraph calls that have finished")
    flag("--history", help="read every checkpoint, and not only the newest one of each thread")
    return parser.parse_args(argv)


def _connect(given: str, copy: bool) -> AbstractContextManager[Database]:
    if (file := command.sqlite_file(given)) is not None:
        return sqlite.open_read_only(file, SQLite, copy)
    with command.importing_the_driver():
        from .._shared.storage import postgres
        from .postgres import PostgreSQL
    return postgres.open_read_only(given.strip(), PostgreSQL)


def _every_blob(database: Database) -> Generator[Blob]:
    for checkpoint in database.checkpoints(None, history=True):
        yield from checkpoint.state
        yield from checkpoint.writes


class _Audit:
    def __init__(
        self, args: argparse.Namespace, zone: ZoneInfo | None, table: ZoneTable | None
    ) -> None:
        self._args = args
        self.tally = Report(Request(Selection(args.field, args.excepted), zone, table), args.json)

    def work(self, database: Database, threads: list[str]) -> list[str]:
        command.resolve_patterns(self.tally.selection, database, _every_blob(database))
        missing = [thread for thread in threads if not self._read(database, thread)]
        if not threads:
            self._read(database, None)
        if not missing:
            self._look_for_patterns_elsewhere(database)
        self._excuse_what_langgraph_has_consumed()
        command.warn_of_idle_exceptions(self.tally.selection, self.tally)
        return missing

    def _look_for_patterns_elsewhere(self, database: Database) -> None:
        """A pattern that matches in another thread, or in history, is no typo."""
        args, selection = self._args, self.tally.selection

        def read_while(is_wanted: Callable[[], object], history: bool) -> None:
            for checkpoint in database.checkpoints(None, history) if is_wanted() else ():
                list(scan(database, checkpoint, history, partial(NotingSearch, selection)))
                if not is_wanted():
                    break

        if args.thread:
            read_while(lambda: selection.never_seen, args.history)
        if not args.history:
            read_while(selection.unmatched, history=True)

    def _excuse_what_langgraph_has_consumed(self) -> None:
        """Only warn of a --field such as an answered `__interrupt__`, if another one matches."""
        selection = self.tally.selection
        unknown = selection.unknown()
        if unknown.issuperset(selection.patterns):
            return
        for field in selection.fields:
            if field.text in unknown and field.steps[0] in KNOWN_INTERNAL:
                warnings.warn(caveats.not_found("--field", [field.text], self.tally), stacklevel=1)
                selection.never_seen.discard(field.text)

    def _read(self, database: Database, thread: str | None) -> bool:
        """Audit one thread, or all. Return whether it met a checkpoint."""
        args, report = self._args, self.tally
        empty: set[bytes] = set()
        new_search = partial(report.selection.new_search, empty)
        checkpoint, total = None, partial(database.count, thread, args.history)
        with command.progress(report, total, args.json) as count:
            for checkpoint in database.checkpoints(thread, args.history):
                if args.live and live.has_finished(database, checkpoint):
                    report.finished_calls += 1
                    if report.selection.never_seen:  # a field that only stands there is no typo
                        list(scan(database, checkpoint, args.history, new_search))
                    continue
                if checkpoint.thread != report.checkpoints.last_thread:
                    empty.clear()
                count(checkpoint.thread)
                for searched in scan(database, checkpoint, args.history, new_search):
                    report.add(*searched)
        return checkpoint is not None

    def doubt(self) -> str | None:
        return self.tally.doubt()

    def summary(self, complete: bool) -> str:
        return self.tally.summary(complete)


def main(argv: Sequence[str] | None = None) -> int:
    args = _arguments(argv)
    return command.JobRunner("audit", args, _connect, partial(_Audit, args)).run()
