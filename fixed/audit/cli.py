"""The audit's command line."""

import argparse
import io
import os
import re
import shutil
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, redirect_stdout, suppress
from functools import partial
from typing import NoReturn
from urllib.parse import unquote

from ..containment import ContainmentError
from . import live, sqlite, zones
from .database import AuditError, Checkpoint, Database, FileChanged
from .decode import Search
from .fields import NotingSearch
from .report import Report, inert
from .scan import scan

NO_SUSPECTS, SUSPECTS, UNREADABLE = 0, 1, 2
_ATTEMPTS = 20  # at a SQLite file that keeps changing
_ADDRESS = re.compile(r"://|:\S+@|\b(host|dbname|user|password)\s*=")


def _complain(message: object) -> int:
    with suppress(Exception):  # the status must get out, even if the message cannot
        print(f"error: {inert(message)}", file=sys.stderr)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except (OSError, ValueError):  # Python would try again as it ends, and exit with 120
            with suppress(OSError):
                stream.close()
    return UNREADABLE


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # argparse repeats stray arguments, and one may be an address with a password.
        hidden = _ADDRESS.search(message)
        sys.exit(_complain("unexpected arguments. See --help" if hidden else message))


def _arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="langgraph-dst-audit",
        description="List the datetimes in a LangGraph checkpoint database that may have lost "
        "their zone. It never writes. Set LANGGRAPH_AES_KEY for encrypted checkpoints.",
        epilog="Exit status: 0 no suspects, 1 some, 2 something could not be read.",
    )
    add = parser.add_argument
    add("database", metavar="DB", help="a SQLite file or a PostgreSQL URI")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--zone", metavar="KEY", help="the IANA zone that your own records give for the values")
    either("--zones", metavar="FILE", help="a table with thread_id and zone columns, up to 1 GB")
    either("--z", "--zo", "--zon", dest="zone", help=argparse.SUPPRESS)  # not short for --zones
    repeatable = partial(add, action="append", default=[])
    repeatable("--thread", metavar="ID", help="only this thread; repeatable")
    repeatable("--field", metavar="PATTERN", help="only this path, as in 'plan[*].at'; repeatable")
    add("--live", action="store_true", help="leave out subgraph calls that have finished")
    add("--history", action="store_true", help="every checkpoint, not just the newest")
    add("--json", action="store_true", help="print one JSON object a line for each suspect")
    return parser.parse_args(argv)


def _connect(given: str, copy: bool) -> AbstractContextManager[Database]:
    if os.path.exists(given) or not _ADDRESS.search(given):
        return sqlite.connect(given, copy=copy)
    address = given.strip()
    if url := re.match(r"(?i)sqlite3?(?:\+\w+)?:///(.*)", address, re.DOTALL):
        # Settings hold both raw paths and quoted ones, with or without options after a "?".
        paths = [url[1], url[1].partition("?")[0], unquote(url[1].partition("?")[0])]
        return sqlite.connect(next(filter(os.path.exists, paths), paths[1]), copy=copy)
    if not re.match(r"(?i)postgres(ql)?(\+\w+)?://|\w+\s*=", address):
        raise AuditError("DB must be a file, sqlite:///PATH or postgresql://USER@HOST/DATABASE")
    try:
        from . import postgres
    except ImportError:
        raise AuditError(
            "PostgreSQL needs its driver: pip install 'psycopg[binary]', or this package's "
            "[postgres] extra"
        ) from None
    return postgres.connect(address)


def _audit(
    database: Database, thread: str | None, args: argparse.Namespace, report: Report
) -> bool:
    """Return whether there was any checkpoint."""
    checkpoints: Iterable[Checkpoint] = database.checkpoints(thread, args.history)
    terminal = sys.stderr.isatty()
    if terminal and not (report.as_json and sys.stdout.isatty()):  # a bar would tear the lines
        from tqdm import tqdm  # only here: importing it takes as long as 1,000 checkpoints

        total = database.count(thread, args.history)
        checkpoints = tqdm(checkpoints, total=total, unit=" checkpoints", leave=False)
    empty: set[bytes] = set()
    plain, noting = partial(Search, empty), partial(NotingSearch, report.selection)
    checkpoint = None
    for checkpoint in checkpoints:
        if args.live and live.has_finished(database, checkpoint):
            report.finished_calls += 1
            continue
        if checkpoint.thread != report.checkpoints.last_thread:
            empty.clear()
        report.checkpoints.add(checkpoint.thread)
        new_search = noting if report.selection.never_seen else plain
        for searched in scan(database, checkpoint, args.history, new_search):
            report.add(*searched)
        if not terminal and report.checkpoints.count % 20_000 == 0:
            print(f"{report.checkpoints.count:,} checkpoints read", file=sys.stderr)
    return checkpoint is not None


def _attempt(args: argparse.Namespace, report: Report, copy: bool) -> AuditError | None:
    """Read the database once, and return what kept the audit from being complete."""
    failure = None
    with tempfile.SpooledTemporaryFile(8_000_000, "w+") as held_back:
        try:
            with _connect(args.database, copy) as database, ExitStack() as stack:
                if isinstance(database, sqlite.SQLite):  # another attempt would repeat the lines
                    stack.enter_context(redirect_stdout(held_back))
                report.not_read = database.not_read
                threads = list(dict.fromkeys(args.thread)) or [None]
                empty = [one for one in threads if not _audit(database, one, args, report)]
                if args.thread and empty:
                    raise AuditError(f"this database has no thread {', '.join(map(repr, empty))}")
        except FileChanged as error:
            return error
        except AuditError as error:
            failure = error
        held_back.seek(0)
        shutil.copyfileobj(held_back, sys.stdout)
    if not failure and (unseen := report.selection.never_seen):
        return AuditError(
            f"--field: nothing is stored at {', '.join(map(repr, sorted(unseen)))}. "
            "Spell the path as a summary without --field does"
        )
    return failure


def _run(args: argparse.Namespace, new_report: Callable[[], Report]) -> int:
    for number in range(_ATTEMPTS):
        time.sleep(0.01 * number)
        report = new_report()
        failure = _attempt(args, report, copy=number > 0)  # a copy is at risk for less time
        if not isinstance(failure, FileChanged):
            break
    else:
        return _complain(failure)
    if report.checkpoints.count or not failure:
        print(report.summary(complete=not failure), file=sys.stderr if args.json else sys.stdout)
    sys.stdout.flush()
    if failure:
        return _complain(failure)
    return UNREADABLE if report.unreadable else SUSPECTS if report.fields else NO_SUSPECTS


def _start(args: argparse.Namespace, stack: ExitStack) -> int:
    if sys.stdout is None or sys.stderr is None:
        raise AuditError("an output stream is closed")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with suppress(ValueError):  # not in the main thread
        earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)  # to remove a copy
        stack.callback(signal.signal, signal.SIGTERM, earlier)
    stack.enter_context(warnings.catch_warnings())
    warnings.simplefilter("once", UserWarning)
    warnings.showwarning = lambda text, *_: print(f"warning: {inert(text)}", file=sys.stderr)
    try:
        zone = None if args.zone is None else zones.named(args.zone)
    except ContainmentError as error:
        raise AuditError(f"--{error}") from None
    zone_of = None
    if args.zones is not None:
        from .zone_table import ZoneTable  # only here: nothing else needs its packages

        zone_of = stack.enter_context(closing(ZoneTable(args.zones))).get
    return _run(args, partial(Report, zone, args.json, zone_of, args.field))


def main(argv: Sequence[str] | None = None) -> int:
    try:
        with ExitStack() as stack:
            return _start(_arguments(argv), stack)
    except KeyboardInterrupt:
        return _complain("interrupted, so the audit is incomplete")
    except AuditError as error:
        return _complain(error)
    except Exception as error:  # exit status 1 would say "suspects found"
        return _complain(f"the audit is incomplete: {type(error).__name__}: {error}")
