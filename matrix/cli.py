"""The command line: arguments, signals and exit statuses."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

if sys.platform == "win32":
    sys.exit("The matrix needs Linux or macOS. On Windows, run it in WSL.")

from . import commands, postgres, releases
from .processes import CannotTest
from .releases import ROOT
from .text import inert


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(inert(message))  # argparse repeats arguments, and one may hold a password


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, got {text!r}")
    return int(text)


def _parser() -> _Parser:
    parser = _Parser(
        prog="langgraph-dst-matrix",
        description="Run the reproduction and the containment on every langgraph-checkpoint "
        "release, and write RESULTS.md.",
        epilog="Exit status: 0 done, 1 a difference or a failed check, 2 bad arguments, "
        "125 something could not be tested.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--only", action="append", default=[], metavar="VERSION", help="repeatable; or 'latest'")
    add("--jobs", type=_positive, metavar="N", help="probes at a time (default: cores, up to 8)")
    add("--output", type=Path, metavar="DIR", help="write the results to this folder")
    add("--check", action="store_true", help="write nothing; compare with the committed results")
    add("--candidate", metavar="SRC", help="judge a fix: a patch, checkout, wheel or git URL")
    add("--postgres", metavar="URI", help=f"use this server (default: ${postgres.VARIABLE})")
    add("--require-postgres", action="store_true", help="fail if there is no PostgreSQL")
    return parser


def _move_out_of_process_list(uri: str) -> None:
    """Start again with the URI in the environment, where other users cannot read its password."""
    os.environ[postgres.VARIABLE] = uri
    rest = [word for word in sys.orig_argv if not word.startswith("--postgres=")]
    while "--postgres" in rest:
        del rest[(place := rest.index("--postgres")) : place + 2]
    if rest != sys.orig_argv:
        os.execv(sys.executable, [sys.executable, *rest[1:]])


def _run(argv: Sequence[str] | None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    if args.postgres:
        _move_out_of_process_list(args.postgres)
    if args.candidate is not None and (args.only or args.check or not args.candidate.strip()):
        parser.error("--candidate needs a source, and goes with neither --only nor --check")
    if args.check and args.output:
        parser.error("--check writes nothing, so it does not go with --output")
    if args.only and args.output and args.output.resolve() in (ROOT, ROOT / "matrix"):
        parser.error("--only must leave the committed results alone: choose another --output")
    if not releases.versions():
        raise CannotTest("there are no locks. Write them with: nox -s refresh")
    try:
        only = releases.select(args.only)
    except LookupError as error:
        parser.error(str(error))
    if args.require_postgres and not postgres.available():
        raise CannotTest(f"there is no PostgreSQL. {postgres.HOW_TO_GET}")
    if args.output:  # find out now, not after the run
        args.output.mkdir(parents=True, exist_ok=True)
        if not os.access(args.output, os.W_OK):
            raise CannotTest(f"cannot write to {inert(str(args.output))}")
    workers = args.jobs or min(os.cpu_count() or 1, 8)
    if args.candidate:
        return commands.judge(args.candidate, workers, args.output)
    if args.check:
        return commands.check(only, workers)
    return commands.regenerate(only, workers, args.output)


def guarded(command: Callable[[], int]) -> int:
    """Run a command so that a kill unwinds like Ctrl-C, and a known failure is one message."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) is signal.SIG_DFL:  # heed nohup
            signal.signal(number, signal.default_int_handler)
    try:
        return command()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except (CannotTest, OSError) as error:
        print("error:", *map(inert, str(error).splitlines()), file=sys.stderr)
        return commands.COULD_NOT_TEST


def main(argv: Sequence[str] | None = None) -> int:
    return guarded(lambda: _run(argv))
