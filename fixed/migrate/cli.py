"""The migration's command line."""

import argparse
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial

from ..audit import _command
from ..audit.database import Database
from ..audit.sqlite import SQLite
from . import _sqlite
from ._batches import Migration
from ._plan import Planner
from ._rows import Rows
from ._summary import Summary


def _arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _command.parser(
        "migrate",
        "Give the datetimes in a LangGraph checkpoint database their zones back, as ZoneSerializer "
        "would have stored them. Without --write, it only shows what it would do.",
        "Exit status: 0 no suspect remains, 1 some do, 2 something could not be read or written.",
    )
    parser.add_argument(
        "--drifted",
        choices=["keep_wall", "keep_instant"],
        help="mend a value whose offset its zone has at another time of year; needs --field",
    )
    parser.add_argument("--write", action="store_true", help="change the database")
    args = parser.parse_args(argv)
    if args.zone is None and args.zones is None:
        parser.error("a zone is never guessed, so give --zone KEY or --zones FILE")
    if args.drifted and not args.field:
        parser.error("--drifted changes a value's time, so name its field with --field")
    return args


def _connect_to_write(given: str, copy: bool) -> AbstractContextManager[Database]:
    file = _command.sqlite_file(given)
    return _command.connect(given, copy) if file is None else _sqlite.connect_to_write(file)


def _rows(database: Database, write: bool) -> Rows:
    if isinstance(database, SQLite):
        return _sqlite.SQLiteRows(database)
    from ._postgres import PostgreSQLRows  # only here: SQLite needs no driver

    return PostgreSQLRows(database, write)


def _migrate(
    args: argparse.Namespace, database: Database, thread: str | None, summary: Summary
) -> bool:
    planner = Planner(summary.selection, args.drifted)
    with _command.progress(summary, partial(database.count, thread, True)) as count:
        migration = Migration(_rows(database, args.write), planner, summary, count, args.write)
        if thread is None:
            migration.all_threads()
            return True
        return migration.one_thread(thread)


def main(argv: Sequence[str] | None = None) -> int:
    args = _arguments(argv)
    connect = _connect_to_write if args.write else _command.connect
    new_summary = partial(Summary, write=args.write)
    return _command.Command("migration", args, new_summary, partial(_migrate, args), connect).run()
