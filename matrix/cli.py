"""The command line: arguments, signals and exit statuses."""

import argparse
import io
import os
import signal
import sys
import threading
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import NoReturn

if sys.platform == "win32":
    print("The matrix needs Linux or macOS. On Windows, run it in WSL.", file=sys.stderr)
    sys.exit(125)

from . import commands, postgres, releases
from .processes import CannotTest, Failed
from .releases import ROOT
from .text import printable


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # argparse repeats arguments, and one may hold a password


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
    add("--version", action="store_true", help="show this program's version number and exit")
    return parser


def _own_version() -> str:
    if not releases.IN_CHECKOUT:
        return metadata.version("langgraph-dst")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return str(project["version"])


@contextmanager
def _using_server(uri: str | None) -> Iterator[None]:
    """Hand the URI on as the variable, and leave a calling program's variables as they were."""
    before = os.environ.get(postgres.VARIABLE)
    if uri:
        os.environ[postgres.VARIABLE] = uri
    try:
        yield
    finally:
        os.environ.pop(postgres.VARIABLE, None)
        if before is not None:
            os.environ[postgres.VARIABLE] = before


def _run(parser: _Parser, args: argparse.Namespace) -> int:
    if args.version:
        print(parser.prog, _own_version())
        return 0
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
            raise CannotTest(f"cannot write to {printable(str(args.output))}")
    workers = args.jobs or min(os.cpu_count() or 1, 8)
    if args.candidate:
        return commands.judge(args.candidate, workers, args.output)
    if args.check:
        return commands.check(only, workers, require_postgres=args.require_postgres)
    return commands.regenerate(only, workers, args.output)


@contextmanager
def _kill_unwinds_like_ctrl_c() -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:  # heed nohup
        numbers.append(signal.SIGHUP)
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            for number in numbers:
                earlier = signal.signal(number, signal.default_int_handler)
                restore.callback(signal.signal, number, earlier)
        yield


def _last_words(line: str) -> None:
    with suppress(Exception):
        print(line, file=sys.stderr)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except (OSError, ValueError):  # Python would try again as it ends, and exit with 120
            with suppress(OSError):
                stream.close()


def guarded(command: Callable[[], int]) -> int:
    """Run a command so that any failure is one line, and never has a verdict's status."""
    try:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        with _kill_unwinds_like_ctrl_c():
            status = command()
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        _last_words("Interrupted.")
        return 130
    except (CannotTest, Failed, OSError) as error:
        _last_words(f"error: {printable(str(error))}")
    except Exception as error:
        _last_words(f"error: unexpected {type(error).__name__}: {printable(str(error))}")
    return commands.COULD_NOT_TEST


def main(argv: Sequence[str] | None = None) -> int:
    def command() -> int:
        parser = _parser()
        args = parser.parse_args(argv)
        with _using_server(args.postgres):
            return _run(parser, args)

    return guarded(command)
