"""What the audit and the migration both count, and what keeps either from an all-clear."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol
from zoneinfo import ZoneInfo

from . import zones
from .decode import Found, Search, ValuePath
from .fields import Selection, dotted, folded

EXAMPLES = 3
MOST_GROUPS = 30
_to_json = json.JSONEncoder(default=str, check_circular=False).encode


class Place(Protocol):
    """A checkpoint, or a row of one."""

    @property
    def thread(self) -> str: ...
    @property
    def namespace(self) -> str: ...
    @property
    def id(self) -> str | None: ...


def printable(text: object) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def short(text: object) -> str:
    line = printable(text)
    return line if len(line) <= 80 else line[:79] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def where(place: Place, path: ValuePath) -> str:
    namespace = f" ({short(place.namespace)})" if place.namespace else ""
    return f"thread {short(place.thread)}{namespace}: {short(dotted(path))}"


def print_json(place: Place, source: str, found: Found, more: dict[str, object]) -> None:
    line = {
        "thread_id": place.thread,
        "checkpoint_ns": place.namespace,
        "checkpoint_id": place.id,
        "path": dotted(found.path),
        "value": found.text,
        "type": found.type,
        "source": source,
        "reads_as_none": found.json_wire,
    }
    sys.stdout.write(_to_json(line | more) + "\n")


@dataclass
class Group:
    count: int = 0
    misfits: int = 0
    threads: int = 0
    last_thread: str | None = None
    examples: list[str] = field(default_factory=list)

    def add(self, thread: str) -> bool:
        """Count one, and say whether to show it: the first of each of the first few threads."""
        self.count += 1
        if thread == self.last_thread:  # threads arrive in order
            return False
        self.threads, self.last_thread = self.threads + 1, thread
        return len(self.examples) < EXAMPLES


def group_for(groups: dict[str, Group], name: str) -> Group:
    if name not in groups and len(groups) >= MOST_GROUPS:
        name = "(others)"
    return groups.get(name) or groups.setdefault(name, Group())


def total(groups: dict[str, Group]) -> int:
    return sum(group.count for group in groups.values())


class Tally:
    """`zone_of` gives each thread a zone of its own, in place of `zone`."""

    def __init__(
        self,
        zone: ZoneInfo | None,
        as_json: bool,
        zone_of: Callable[[str], ZoneInfo | None] | None = None,
        patterns: Sequence[str] = (),
    ) -> None:
        self.zone, self.as_json, self._zone_of = zone, as_json, zone_of
        self._with_zones = bool(zone or zone_of)
        self.selection = Selection(patterns)
        self.checkpoints = Group()
        self.fields: dict[str, Group] = {}  # the suspects that remain
        self.unreadable: dict[str, Group] = {}
        self.json_wire = 0
        self._thread: str | None = None
        self._utc_without_zone = Group()
        # What was left out
        self.not_read: Sequence[str] = ()
        self.finished_calls = self.outside_selection = self.threads_without_zone = 0
        self._left_out: dict[str, Group] = {}

    def _count(self, place: Place, source: str, search: Search) -> list[Found]:
        """Count all but the chosen suspects, and return those."""
        if place.thread != self._thread:
            self._thread = place.thread
            if self._zone_of:
                self.zone = self._zone_of(place.thread)
                self.threads_without_zone += self.zone is None
        for path, problem in search.problems:
            if self.selection.may_lie_in(path, source):
                self._count_unreadable(place, path, problem)
        chosen = []
        for found in search.found:
            self.json_wire += found.json_wire
            if not zones.is_suspect(found, self.zone):
                if self._needs_a_zone(found, source) and self._utc_without_zone.add(place.thread):
                    self._utc_without_zone.examples.append(where(place, found.path))
            elif self.selection.takes(found.path, source):
                chosen.append(found)
            else:
                self.outside_selection += 1
                group_for(self._left_out, folded(found.path)).add(place.thread)
        return chosen

    def _count_unreadable(self, place: Place, path: ValuePath, problem: str) -> None:
        group = group_for(self.unreadable, problem)
        example = where(place, path) + (f", checkpoint {short(place.id)}" if place.id else "")
        if group.add(place.thread):
            group.examples.append(example)
        if self.as_json:
            print(f"unreadable ({printable(problem)}): {example}", file=sys.stderr)

    def _needs_a_zone(self, found: Found, source: str) -> bool:
        """In a chosen field, only the thread's zone can tell whether UTC is a lost zone."""
        if self.zone or not self._zone_of or not self.selection.patterns:
            return False
        is_utc = found.value.tzinfo is not None and not found.zone_stored
        return is_utc and self.selection.takes(found.path, source)

    def doubt(self) -> str | None:
        """Why a run that read everything is still no answer."""
        if unknown := sorted(self.selection.unknown()):
            return (
                f"--field: nothing is stored at {', '.join(map(repr, unknown))}. "
                "Spell the path as a summary without --field does"
            )
        if (utc := self._utc_without_zone).count:
            return (
                f"a UTC value in a chosen field may be a lost zone, and --zones gives no zone for "
                f"{counted(utc.threads, 'thread')} with one ({'; '.join(utc.examples)}). "
                "List each, with the zone UTC if it has no other"
            )
        return None

    def _scope(self) -> str:
        read = self.checkpoints
        return f"{counted(read.count, 'checkpoint')} of {counted(read.threads, 'thread')}"

    def _not_counted(self) -> list[str]:
        """The paragraphs on what could not be read, and on what was not looked at."""
        paragraphs = []
        for problem, group in self.unreadable.items():
            head = f"Could not read {counted(group.count, 'value')}: {printable(problem)}"
            paragraphs.append("\n    ".join([head, *group.examples]))
        if self.json_wire:
            paragraphs.append(
                f"Stored in the old `json` wire type: {counted(self.json_wire, 'datetime')}. "
                "Today's serializer reads each\nas None, suspect or not. "
                "Take a suspect's text from --json."
            )
        lines = [
            "UTC values were not counted, unless their zone is at UTC for part of the year."
            if self._with_zones
            else "UTC values were not counted. For a zone such as London's, add --zone KEY.",
            "Nor were naive ones, or datetimes stored as text, as by a pydantic field's "
            "serializer. ZoneGuard finds those.",
        ]
        if self._zone_of:
            threads = counted(self.threads_without_zone, "thread")
            lines.append(f"Not listed in --zones, so audited without a zone: {threads}.")
        if self.outside_selection:
            lines.append(f"Left out by --field: {counted(self.outside_selection, 'suspect')}.")
            lines += [f"    {short(name)}: {one.count:,}" for name, one in self._left_out.items()]
        if self.finished_calls:
            calls = counted(self.finished_calls, "checkpoint")
            lines.append(f"Left out by --live: {calls} of finished subgraph calls.")
        if self.not_read:
            places = short(", ".join(self.not_read))
            lines.append(f"Not read, though it may hold checkpoints: {places}.")
        return [*paragraphs, "\n".join(lines)]

    def summary(self, complete: bool) -> str:
        raise NotImplementedError
