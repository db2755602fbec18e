"""Append to the file of `--log`. A change is on disk there before its transaction begins."""

import os
import stat
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO

from ..._shared.spill import KeySet, Spool
from ..._shared.storage.database import CommandError
from ..._shared.text_files import Refused
from ..._shared.values.search import Stored
from .._log_name import new_log
from .._plan import Change, Plan
from .format import LONGEST_LINE, Torn, line_for, note_for, parse

_HELD_IN_A_LINE = 1000


def _for_its_owner(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _entries(plans: Spool[Plan]) -> Iterator[tuple[str, str]]:
    """Each line with its thread. A value that was 09:00 in New York all along gets one too, if
    another becomes just that: the undo would otherwise take it for a copy, and strip its zone."""
    becoming = KeySet[tuple[str, Stored]]()  # by thread
    for plan in plans:
        for found, outcome in zip(plan.decoded.found, plan.outcomes, strict=True):
            if isinstance(outcome, Change):
                becoming.add((plan.decoded.row.thread, outcome.new))
                if outcome.new[0] != found.text:  # the stock serializer copies the text alone
                    becoming.add((plan.decoded.row.thread, outcome.new[:1]))
    for plan in plans:
        row = plan.decoded.row
        for number, found in enumerate(plan.decoded.found):
            is_changed = isinstance(plan.outcomes[number], Change)
            if not is_changed and (row.thread, found.stored) in becoming:
                yield row.thread, line_for(row, number, found, found.stored)
    for plan in plans:
        row = plan.decoded.row
        for number, outcome in enumerate(plan.outcomes):
            if isinstance(outcome, Change):
                yield row.thread, line_for(row, number, plan.decoded.found[number], outcome.new)


def _notes(plans: Spool[Plan], lines: Counter[str]) -> Iterator[str]:
    """Each value that a changed thread holds with a zone. Any other has been stored since."""
    for thread, its_plans in groupby(plans, attrgetter("decoded.row.thread")):
        if thread not in lines:
            continue
        seen, held = KeySet[Stored](), list[Stored]()
        for found in (one for plan in its_plans for one in plan.decoded.found if one.key):
            if len(held) == _HELD_IN_A_LINE:
                yield note_for(thread, lines[thread], held=held)
                held = []
            if found.stored not in seen:
                seen.add(found.stored)
                held.append(found.stored)
        yield note_for(thread, lines[thread], held=held)


def _check_is_a_log(file: BinaryIO) -> None:
    """Refuse a file with any foreign line, because --undo would refuse all that we add to it."""
    file.seek(0)
    for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), b""), 1):
        try:
            with suppress(Torn):
                parse(line.decode(errors="replace"))
        except Refused as refusal:
            raise Refused(f"line {number} {refusal}. Name another file") from None


class LogWriter:
    """Appends to the given file, or to a new one that it makes for the first change."""

    def __init__(self, given: str | None, database: str) -> None:
        self.name, self._is_given, self._database = given, given is not None, database
        self._lines = Counter[str]()  # of the last batch, by thread
        if given is not None:
            self._path = os.path.realpath(os.path.expanduser(given))
            self._check_the_given_file()

    def _check_the_given_file(self) -> None:
        """Refuse at once a file that cannot be written, or that is something else."""
        with self._opened() as file:
            _check_is_a_log(file)
            for stream in (sys.stdout, sys.stderr):
                with suppress(OSError, ValueError):  # it may be no file
                    if os.path.sameopenfile(file.fileno(), stream.fileno()):
                        raise Refused("the command's output goes there too. Name another file")

    def _make_a_new_file(self) -> None:
        name = new_log()
        try:
            self._path = os.path.realpath(name)
            open(name, "xb", opener=_for_its_owner).close()
        except OSError as error:
            raise CommandError(
                f"cannot make the log {name} in the current folder: {error.strerror}. "
                "Give --log FILE"
            ) from None
        self.name = name
        # Now, because a run that is killed prints no summary.
        print(
            f"Logging each change to {name}, which --undo takes back.", file=sys.stderr, flush=True
        )

    def remove_if_made_here(self) -> None:
        if self.name is not None and not self._is_given:
            Path(self._path).unlink(missing_ok=True)
            self.name = None

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        """Open it anew for each batch, so that no line goes to a file that has been removed."""
        try:
            if os.path.exists(self._path) and not stat.S_ISREG(os.stat(self._path).st_mode):
                raise Refused("it is no regular file, so a change would not be safe on disk there")
            with open(self._path, "a+b", opener=_for_its_owner) as file:
                yield file
        except (OSError, Refused) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            way_out = "" if self._is_given else ". Give --log FILE"
            raise CommandError(f"cannot write --log {self.name}: {cause}{way_out}") from None

    def append(self, plans: Spool[Plan]) -> None:
        if self.name is None:
            self._make_a_new_file()
        with self._opened() as file:
            is_empty = not file.seek(0, os.SEEK_END)
            if not is_empty:
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":
                    file.write(b"\n")
            self._lines.clear()
            for thread, line in _entries(plans):
                self._lines[thread] += 1
                file.write(line.encode())
            file.writelines(line.encode() for line in _notes(plans, self._lines))
            file.flush()
            os.fsync(file.fileno())
            if is_empty and sys.platform != "win32":  # a new file's name is its folder's data
                folder = os.open(os.path.dirname(self._path), os.O_RDONLY)
                try:
                    os.fsync(folder)
                finally:
                    os.close(folder)

    def confirm(self) -> None:
        """Say that the last batch was committed. If this is lost, its rows still show that."""
        with self._opened() as file:
            for thread, lines in self._lines.items():
                file.write(note_for(thread, lines, committed=self._database).encode())
