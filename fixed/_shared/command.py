"""What the audit's and the migration's command lines share: arguments, retries and exit status."""

import argparse
import gc
import io
import os
import re
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    redirect_stdout,
    suppress,
)
from dataclasses import dataclass
from functools import partial
from typing import Generic, NoReturn, Protocol, TypeVar
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from ..containment import ContainmentError, __version__
from . import signals
from .fields.selection import Selection
from .layout import OLD_SENDS_KEY, callers_in
from .storage.database import Blob, CommandError, FileChanged, Session
from .summary import caveats
from .summary.counts import Tally
from .values import foreign_serializer
from .values.channels import is_of_channel
from .words import printable
from .zones.fit import zone_named
from .zones.zone_table import ZoneTable

S = TypeVar("S", bound=Session)
S_contra = TypeVar("S_contra", bound=Session, contravariant=True)
NO_SUSPECTS, SUSPECTS, UNREADABLE = 0, 1, 2
_ATTEMPTS = 20  # at a SQLite file that keeps changing
_ADDRESS = re.compile(r"://|:\S+@|\b(host|dbname|user|password)\s*=")


def _complain(message: object) -> int:
    with suppress(Exception):  # the status must get out, even if the message cannot
        print(f"error: {printable(message)}", file=sys.stderr)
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


def parser(name: str, description: str, epilog: str) -> argparse.ArgumentParser:
    description += (
        " A suspect is a stored datetime that may have lost its zone, such as "
        "2027-01-12T09:00-05:00. It fits if its thread's zone has that offset on that date, as New "
        "York does in January. It is called drifted if the zone uses that offset, but not on that "
        "date, as with -05:00 in a New York July. A field is named if you give it to --field, as "
        "in --field due."
    )
    epilog += " If your checkpoints are encrypted, put the key in the variable LANGGRAPH_AES_KEY."
    made = _Parser(
        prog=f"langgraph-dst-{name}", description=description, epilog=epilog, allow_abbrev=False
    )
    made.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    made.add_argument("database", metavar="DB", help="a SQLite file or a PostgreSQL URI")
    either = made.add_mutually_exclusive_group().add_argument
    either("--zone", metavar="KEY", help="the zone of all threads, such as America/New_York")
    either(
        "--zones",
        metavar="FILE",
        help="a CSV file that gives each thread its zone, in the columns thread_id and zone "
        "(at most 1 GB)",
    )
    repeatable = partial(made.add_argument, action="append", default=[])
    repeatable("--thread", metavar="ID", help="look only at this thread (can be repeated)")
    repeatable(
        "--field",
        metavar="PATTERN",
        help="name a field that holds times in the user's own zone, such as due or 'plan[*].at', "
        "where [*] is every item. The other fields are then left out (can be repeated)",
    )
    repeatable(
        "--except",
        metavar="PATTERN",
        dest="excepted",
        help="leave out a field, such as created_at. If it overlaps a --field, the narrower of "
        "the two wins (can be repeated)",
    )
    made.add_argument(
        "--json",
        action="store_true",
        help="print one line of JSON for each suspect, and send the summary to stderr",
    )
    return made


def sqlite_file(given: str) -> str | None:
    """The file that DB names. None means PostgreSQL."""
    if os.path.exists(given) or not _ADDRESS.search(given):
        return given
    if url := re.match(r"(?i)sqlite3?(?:\+\w+)?:///(.*)", given.strip(), re.DOTALL):
        # Settings hold both raw paths and quoted ones, with or without options after a "?".
        paths = [url[1], url[1].partition("?")[0], unquote(url[1].partition("?")[0])]
        return next(filter(os.path.exists, paths), paths[1])
    if not re.match(r"(?i)postgres(ql)?(\+\w+)?://|\w+\s*=", given.strip()):
        raise CommandError("DB must be a file, sqlite:///PATH or postgresql://USER@HOST/DATABASE")
    return None


@contextmanager
def importing_the_driver() -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise CommandError(
            "PostgreSQL needs its driver: pip install 'psycopg[binary]', or this package's "
            "[postgres] extra"
        ) from None


@contextmanager
def progress(
    tally: Tally, total: Callable[[], int], as_json: bool
) -> Iterator[Callable[[str], None]]:
    """Yield the function that counts one checkpoint of a thread."""
    bar = None
    if sys.stderr.isatty() and not (as_json and sys.stdout.isatty()):  # it tears the lines
        from tqdm import tqdm  # only here: importing it takes as long as 1,000 checkpoints

        bar = tqdm(total=total(), unit=" checkpoints", leave=False)

    def count(thread: str) -> None:
        tally.checkpoints.add(thread)
        if bar is not None:
            bar.update()
        elif tally.checkpoints.count % 20_000 == 0:
            print(f"{tally.checkpoints.count:,} checkpoints read", file=sys.stderr)

    with nullcontext() if bar is None else bar:
        yield count


def _check_ids_match(table: ZoneTable, database: Session) -> None:
    threads = [one for (one,) in database.rows("SELECT DISTINCT thread_id FROM checkpoints", [])]
    if threads and not any(map(table.get, threads)):
        raise CommandError(
            f"--zones gives a zone to no thread of this database. It has ids such as "
            f"{table.first_thread()!r}, and the database has {threads[0]!r}"
        )


def resolve_patterns(selection: Selection, database: Session, blobs: Generator[Blob]) -> None:
    """Before any value is chosen, look up what the meaning of a pattern depends on.

    The user's own channel wins over a node's prefix if its name has a colon, and over the old Sends
    if it is called `pending_sends`. Of two subgraphs, the one that runs inside is the narrower.
    """
    if selection.has_prefixes:
        query = "SELECT DISTINCT channel FROM {writes} WHERE channel LIKE {mark}"
        for (channel,) in database.rows(query, ["%:%"]):
            selection.meet_channel(channel)
    if selection.names_pending_sends:
        with closing(blobs):
            if not any(is_of_channel(blob, OLD_SENDS_KEY) for blob in blobs):
                selection.take_pending_sends_for_sends()
    if selection.depends_on_nesting:
        query = "SELECT DISTINCT checkpoint_ns FROM checkpoints WHERE checkpoint_ns LIKE {mark}"
        selection.meet_subgraphs(callers_in(one) for (one,) in database.rows(query, ["%|%"]))


def warn_of_idle_exceptions(selection: Selection, tally: Tally) -> None:
    for pattern in selection.idle_exceptions():
        warnings.warn(caveats.not_found("--except", [pattern.text], tally), stacklevel=1)


class Job(Protocol[S_contra]):
    """One attempt at a database."""

    @property
    def tally(self) -> Tally: ...

    def work(self, database: S_contra, threads: list[str]) -> list[str]:
        """Go through these threads, or through all. Return those that the database lacks."""

    def doubt(self) -> str | None:
        """Why a run that read everything is still no answer."""

    def summary(self, complete: bool) -> str: ...


@dataclass
class JobRunner(Generic[S]):
    name: str
    args: argparse.Namespace
    connect: Callable[[str, bool], AbstractContextManager[S]]  # given DB, and whether to copy it
    new_job: Callable[[ZoneInfo | None, ZoneTable | None], Job[S]]
    writes: bool = False
    _job: Job[S] | None = None

    def run(self) -> int:
        try:
            with signals.remembered(), ExitStack() as stack:
                _prepare_process(stack)
                return self._run(stack)
        except KeyboardInterrupt:
            cause = f"interrupted, so the {self.name} is incomplete"
        except BrokenPipeError as error:
            cause = self._cut_off(error)
        except (CommandError, ContainmentError) as error:
            cause = str(error)
        except Exception as error:  # exit status 1 would say "suspects found"
            cause = f"the {self.name} is incomplete: {type(error).__name__}: {error}"
        if self._job and (log := self._job.tally.new_log):
            cause += f". Its changes are in the log {log}, which --undo takes back"
        return _complain(cause)

    def _cut_off(self, error: OSError) -> str:
        """A write may be complete although its output is not."""
        cause = f"the output was cut off ({error.strerror})"
        if not self.writes:
            return cause
        return f"{cause}. To see whether you are done, run the same command without --write"

    def _run(self, stack: ExitStack) -> int:
        args = self.args
        zone = None if args.zone is None else zone_named(args.zone, "--zone")
        table = None if args.zones is None else stack.enter_context(closing(ZoneTable(args.zones)))
        for number in range(_ATTEMPTS):
            time.sleep(0.01 * number)
            job = self._job = self.new_job(zone, table)
            with suppress(FileChanged):
                failure = self._attempt(job, table, copy=number > 0)  # a copy is quicker to take
                break
        else:
            raise CommandError("the file changed while it was read. Run again, or audit a backup")
        signals.stop_if_one_arrived()
        tally = job.tally
        if failure and not tally.checkpoints.count:  # there is nothing to sum up
            raise CommandError(failure)
        summary = job.summary(complete=not failure)
        try:
            print(summary, file=sys.stderr if args.json else sys.stdout)
            sys.stdout.flush()
        except OSError as error:
            raise CommandError(failure or self._cut_off(error)) from None
        if failure:
            return _complain(failure)
        if tally.cannot_judge:
            return _complain(caveats.unjudged(tally))
        return UNREADABLE if tally.unreadable else NO_SUSPECTS if tally.is_settled else SUSPECTS

    def _attempt(self, job: Job[S], table: ZoneTable | None, copy: bool) -> str | None:
        """Go through the database once, and return what kept that from being complete."""
        tally, threads = job.tally, list(dict.fromkeys(self.args.thread))
        with _output_held_back(self._may_be_repeated()):
            try:
                with self.connect(self.args.database, copy) as database:
                    tally.not_read = database.not_read
                    if sqlite_file(self.args.database) is None:
                        tally.is_wrapped = foreign_serializer.shows_in(database, threads)
                    if missing := job.work(database, threads):
                        names = ", ".join(map(repr, missing))
                        raise CommandError(f"this database has no thread {names}")
                    if table and tally.threads_without_zone >= tally.checkpoints.threads:
                        _check_ids_match(table, database)
            except FileChanged:
                raise
            except CommandError as error:
                return str(error)
        return foreign_serializer.FOUND if tally.is_wrapped else job.doubt()

    def _may_be_repeated(self) -> bool:
        """Whether it may need another attempt, as a SQLite file that is only read can."""
        return not self.writes and sqlite_file(self.args.database) is not None


@contextmanager
def _output_held_back(wanted: bool) -> Iterator[None]:
    """Print only once the block has succeeded, so that another attempt repeats no line."""
    with tempfile.SpooledTemporaryFile(8_000_000, "w+") as held_back:
        with redirect_stdout(held_back) if wanted else nullcontext():
            yield
        held_back.seek(0)
        shutil.copyfileobj(held_back, sys.stdout)


def _prepare_process(stack: ExitStack) -> None:
    if sys.stdout is None or sys.stderr is None:
        raise CommandError("an output stream is closed")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A batch holds many objects and no cycle, so looking for cycles as often as usual is wasted.
    stack.callback(gc.set_threshold, *gc.get_threshold())
    gc.set_threshold(100_000)
    stack.enter_context(warnings.catch_warnings())
    warnings.simplefilter("once", UserWarning)
    warnings.showwarning = lambda text, *_: print(f"warning: {printable(text)}", file=sys.stderr)
