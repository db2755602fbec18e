"""The audit's command line."""

import argparse
from collections.abc import Sequence
from functools import partial

from . import _command, live
from ._command import NO_SUSPECTS as NO_SUSPECTS
from ._command import SUSPECTS as SUSPECTS
from ._command import UNREADABLE as UNREADABLE
from .database import Database
from .decode import Search
from .fields import NotingSearch
from .report import Report
from .scan import scan


def _arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _command.parser(
        "audit",
        "List the datetimes in a LangGraph checkpoint database that may have lost their zone. "
        "It never writes.",
        "Exit status: 0 no suspects, 1 some, 2 something could not be read.",
    )
    flag = partial(parser.add_argument, action="store_true")
    flag("--live", help="leave out subgraph calls that have finished")
    flag("--history", help="every checkpoint, not just the newest")
    return parser.parse_args(argv)


def _audit(
    args: argparse.Namespace, database: Database, thread: str | None, report: Report
) -> bool:
    empty: set[bytes] = set()
    plain, noting = partial(Search, empty), partial(NotingSearch, report.selection)
    checkpoint = None
    with _command.progress(report, partial(database.count, thread, args.history)) as count:
        for checkpoint in database.checkpoints(thread, args.history):
            if args.live and live.has_finished(database, checkpoint):
                report.finished_calls += 1
                if report.selection.never_seen:  # a field that only stands there is no typo
                    list(scan(database, checkpoint, args.history, noting))
                continue
            if checkpoint.thread != report.checkpoints.last_thread:
                empty.clear()
            count(checkpoint.thread)
            new_search = noting if report.selection.never_seen else plain
            for searched in scan(database, checkpoint, args.history, new_search):
                report.add(*searched)
    return checkpoint is not None


def main(argv: Sequence[str] | None = None) -> int:
    args = _arguments(argv)
    return _command.Command("audit", args, Report, partial(_audit, args)).run()
