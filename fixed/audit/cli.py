"""The audit's command line."""

import argparse
import io
import os
import re
import signal
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NoReturn
from urllib.parse import unquote

from ..containment import ContainmentError
from . import sqlite, zones
from .database import AuditError, Checkpoint, Database
from .report import Report, inert
from .scan import scan

NO_SUSPECTS, SUSPECTS, UNREADABLE = 0, 1, 2
_ADDRESS = re.compile(r"://|:\S+@|\b(host|dbname|user|password)\s*=")


def _complain(message: object) -> int:
    print(f"error: {inert(message)}", file=sys.stderr)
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
    add("--zone", metavar="KEY", help="the IANA zone that your own records give for the values")
    add("--thread", metavar="ID", help="only this thread")
    add("--history", action="store_true", help="every checkpoint, not just the newest")
    add("--json", action="store_true", help="print one JSON object a line for each suspect")
    return parser.parse_args(argv)


def _connect(given: str) -> AbstractContextManager[Database]:
    if os.path.exists(given) or not _ADDRESS.search(given):
        return sqlite.connect(given)
    address = given.strip()
    if url := re.match(r"(?i)sqlite3?(?:\+\w+)?:///(.*)", address, re.DOTALL):
        # Settings hold both raw paths and quoted ones, with or without options after a "?".
        paths = [url[1], url[1].partition("?")[0], unquote(url[1].partition("?")[0])]
        return sqlite.connect(next(filter(os.path.exists, paths), paths[1]))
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


def _audit(database: Database, thread: str | None, history: bool, report: Report) -> None:
    checkpoints: Iterable[Checkpoint] = database.checkpoints(thread, history)
    terminal = sys.stderr.isatty()
    if terminal and not (report.as_json and sys.stdout.isatty()):  # a bar would tear the lines
        from tqdm import tqdm  # only here: importing it takes as long as 1,000 checkpoints

        total = database.count(thread, history)
        checkpoints = tqdm(checkpoints, total=total, unit=" checkpoints", leave=False)
    for checkpoint in checkpoints:
        report.checkpoints.add(checkpoint.thread)
        for searched in scan(database, checkpoint, history):
            report.add(*searched)
        if not terminal and report.checkpoints.count % 20_000 == 0:
            print(f"{report.checkpoints.count:,} checkpoints read", file=sys.stderr)
    if thread is not None and not report.checkpoints.count:
        raise AuditError(f"this database has no thread {thread!r}")


def _run(args: argparse.Namespace) -> int:
    try:
        report = Report(None if args.zone is None else zones.named(args.zone), args.json)
    except ContainmentError as error:
        return _complain(f"--{error}")
    failure = ""
    try:
        with _connect(args.database) as database:
            _audit(database, args.thread, args.history, report)
    except (AuditError, UnicodeError) as error:
        failure = str(error)
    if report.checkpoints.count or not failure:
        print(report.summary(complete=not failure), file=sys.stderr if args.json else sys.stdout)
    sys.stdout.flush()
    if failure:
        return _complain(failure)
    return UNREADABLE if report.unreadable else SUSPECTS if report.fields else NO_SUSPECTS


def main(argv: Sequence[str] | None = None) -> int:
    args = _arguments(argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a temporary copy is removed
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(args)
    except KeyboardInterrupt:
        return _complain("interrupted, so the audit is incomplete")
    except BrokenPipeError:  # as with `| head`. Python would complain again when it flushes
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return UNREADABLE
