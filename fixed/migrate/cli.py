"""The migration's command line."""

import argparse
import functools
from collections.abc import Sequence
from contextlib import AbstractContextManager
from zoneinfo import ZoneInfo

from .._shared import command
from .._shared.fields.patterns import Pattern
from .._shared.fields.selection import Selection
from .._shared.request import Request
from .._shared.storage import sqlite
from .._shared.storage.database import CommandError, Session
from .._shared.zones.fit import POLICIES
from .._shared.zones.zone_table import ZoneTable
from ._answers import Answers, is_a_file
from ._log.read import LogReader
from ._log_name import belongs_to_sqlite
from ._migration_job import MigrationJob
from ._storage.sqlite import connect_to_write
from ._summary.commands import CHOOSING_OPTIONS, NextCommands, program_as_started, spelled
from ._summary.questions import EACH_VALUE
from ._undo_job import UndoJob


def _arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = command.parser(
        "migrate",
        "Give the datetimes in a LangGraph checkpoint database their time zones back. Start with "
        "just DB and --zones: without --write, the command only shows what it would change, and "
        "prints the command to run next.",
        "The exit status is 0 if no suspect remains in the fields that you chose. It is 1 if some "
        "remain, or if a run without --write asks about a field. It is 2 if an option was refused, "
        "if something could not be read or written, or if a value in UTC has no zone to be "
        "compared with. docs/migration.md has the steps.",
    )
    parser.add_argument(
        "--drifted",
        metavar="POLICY|FILE",
        action="append",
        help="choose a policy, which says how to repair drifted values in the named fields. "
        "keep_wall keeps the time on the clock, so 09:00-05:00 in a New York July becomes 09:00. "
        "keep_instant keeps the moment, so it becomes 10:00. To choose for each value, give a file "
        "of JSON lines with the keys thread_id, value and policy (needs --field)",
    )
    parser.add_argument(
        "--drifted-utc",
        choices=POLICIES,
        action="append",
        help="like --drifted, but for drifted values that are stored in UTC, such as a London "
        "user's. A policy that you give to --drifted does not change those (needs --field)",
    )
    parser.add_argument(
        "--replace-zone",
        metavar="OLD",
        action="append",
        default=[],
        help="correct a wrong zone: named values that are stored with the zone OLD get their "
        "thread's zone instead (needs --field, can be repeated)",
    )
    parser.add_argument(
        "--write",
        action="store_true",
        help="really change the database. First name the fields to change with --field",
    )
    parser.add_argument(
        "--log",
        metavar="FILE",
        help="record each change in this file, so that it can be undone. The default is a new "
        "file in the current folder, such as changes.jsonl",
    )
    parser.add_argument(
        "--undo",
        metavar="FILE",
        help="take back the changes that this log records. Without --write, it only shows them",
    )
    args = parser.parse_args(argv)
    for name in ("drifted", "drifted_utc"):
        answer, *others = dict.fromkeys(getattr(args, name) or [None])
        if others:
            parser.error(
                f"{spelled(name)} is given with two different answers. Give only one. If values "
                f"need different policies, put them in one file of answers: {EACH_VALUE}"
            )
        setattr(args, name, answer)
    if args.undo is not None:
        for name in (*CHOOSING_OPTIONS, "log"):
            if getattr(args, name) not in (None, []):
                parser.error(f"--undo goes by its log alone, so leave out {spelled(name)}")
    elif args.zone is None and args.zones is None:
        parser.error("a zone is never guessed, so give --zone KEY or --zones FILE")
    for name in ("drifted", "drifted_utc"):
        if getattr(args, name) and not args.field:
            parser.error(f"{spelled(name)} changes a value's time, so name its field with --field")
    if args.drifted_utc and is_a_file(args.drifted):
        parser.error(
            "--drifted-utc goes only with --drifted keep_wall or keep_instant. With a file of "
            "answers, give each value in UTC a line"
        )
    if args.replace_zone and not args.field:
        parser.error("--replace-zone changes a stored zone, so name its field with --field")
    if not all(key.strip() for key in args.replace_zone):
        parser.error("--replace-zone needs a key, such as America/Chicago")
    may_choose = args.field or not all(Pattern.parse(one).only_bytes for one in args.excepted)
    args.write_refused = args.write and args.undo is None and not may_choose
    if args.write_refused:  # it runs as a preview, which lists the fields
        args.write = False
    return args


def _check_the_log(args: argparse.Namespace) -> None:
    file = command.sqlite_file(args.database)
    if file is not None and args.log is not None and belongs_to_sqlite(args.log, file):
        raise CommandError(
            f"--log {args.log} is one of the database's own files. Name another file"
        )


def _connect(write: bool, given: str, copy: bool) -> AbstractContextManager[Session]:
    if (file := command.sqlite_file(given)) is not None:
        if write:
            return connect_to_write(file)
        return sqlite.open_read_only(file, sqlite.SQLiteSession, copy)
    with command.importing_the_driver():
        from .._shared.storage import postgres
    return postgres.open_read_only(given.strip(), postgres.PostgreSQLSession)


def main(argv: Sequence[str] | None = None) -> int:
    args = _arguments(argv)
    # Once for all attempts, since either file may be a pipe.
    read_log, read_answers = functools.cache(LogReader), functools.cache(Answers)

    def new_job(zone: ZoneInfo | None, table: ZoneTable | None) -> MigrationJob | UndoJob:
        commands = NextCommands(program_as_started(), args)
        if args.undo is not None:
            return UndoJob(commands, read_log(args.undo))
        _check_the_log(args)
        selection = Selection(args.field, args.excepted, exact_positions=True)
        answers = read_answers(args.drifted, args.drifted_utc)
        return MigrationJob(commands, Request(selection, zone, table), answers)

    connect = functools.partial(_connect, args.write)
    return command.JobRunner("migration", args, connect, new_job, writes=args.write).run()
