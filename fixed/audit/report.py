"""Tell people, or programs, what was found. Only counts and examples stay in memory."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from . import zones
from .database import Checkpoint
from .decode import Found, Path, Search
from .fields import Selection, folded
from .fields import dotted as dotted
from .triage import Standing, Triage

EXAMPLES = 3
MOST_GROUPS = 30
MANUAL = 'docs/containment.md, "Migrate old threads"'
_to_json = json.JSONEncoder(default=str, check_circular=False).encode


def inert(text: object) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def _short(text: object) -> str:
    line = inert(text)
    return line if len(line) <= 80 else line[:79] + "…"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _place(checkpoint: Checkpoint, path: Path) -> str:
    namespace = f" ({_short(checkpoint.namespace)})" if checkpoint.namespace else ""
    return f"thread {_short(checkpoint.thread)}{namespace}: {_short(dotted(path))}"


def _advice(about: dict[str, object]) -> str:
    if "refused" in about:
        return f"{'fits' if about['fits'] else 'does not fit'}; recover refuses: {about['refused']}"
    if not about["fits"]:
        return (
            f"does not fit, so it may have drifted already; recover gives {about['keep_instant']} "
            f"with keep_instant, {about['keep_wall']} with keep_wall"
        )
    day = about["goes_wrong_on"]
    when = f"goes wrong on {day}" if day else f"stays right for {zones.YEARS_AHEAD} years"
    return f"fits; recover gives {about['recovered']}, fold {about['fold']}; adding days {when}"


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


def _group(groups: dict[str, Group], name: str) -> Group:
    if name not in groups and len(groups) >= MOST_GROUPS:
        name = "(others)"
    return groups.get(name) or groups.setdefault(name, Group())


class Report:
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
        self.fields: dict[str, Group] = {}
        self.unreadable: dict[str, Group] = {}
        self.triage = Triage()
        self.json_wire = 0
        # What was left out
        self.not_read: Sequence[str] = ()
        self.finished_calls = self.outside_selection = self.threads_without_zone = 0
        self._thread: str | None = None

    def _begin_thread(self, thread: str) -> None:
        self.triage.end_thread(self._thread or "")
        self._thread = thread
        if self._zone_of:
            self.zone = self._zone_of(thread)
            self.threads_without_zone += self.zone is None

    def add(self, checkpoint: Checkpoint, source: str, search: Search) -> None:
        if checkpoint.thread != self._thread:
            self._begin_thread(checkpoint.thread)
        for found in search.found:
            self.json_wire += found.json_wire
            if zones.is_suspect(found, self.zone):
                if not self.selection.patterns or self.selection.takes(found.path):
                    self._suspect(checkpoint, source, found)
                else:
                    self.outside_selection += 1
        for path, problem in search.problems:
            if not self.selection.may_lie_in(path):
                continue
            self.triage.unreadable()
            group = _group(self.unreadable, problem)
            place = f"{_place(checkpoint, path)}, checkpoint {_short(checkpoint.id)}"
            if group.add(checkpoint.thread):
                group.examples.append(place)
            if self.as_json:
                print(f"unreadable ({inert(problem)}): {place}", file=sys.stderr)

    def _suspect(self, checkpoint: Checkpoint, source: str, found: Found) -> None:
        path = found.path
        about = zones.assess(found.text, self.zone) if self.zone else {}
        if self.zone:
            self.triage.suspect(bool(about["fits"]), zones.goes_wrong_on(found.text, self.zone))
        group = _group(self.fields, folded(path))
        group.misfits += about.get("fits") is False
        if group.add(checkpoint.thread) and not self.as_json:
            advice = f"\n      {inert(_advice(about))}" if about else ""
            group.examples.append(f"{_place(checkpoint, path)} = {_short(found.text)}{advice}")
        if self.as_json:
            line = {
                "thread_id": checkpoint.thread,
                "checkpoint_ns": checkpoint.namespace,
                "checkpoint_id": checkpoint.id,
                "path": dotted(path),
                "value": found.text,
                "type": found.type,
                "source": source,
                "reads_as_none": found.json_wire,
            }
            sys.stdout.write(_to_json(line | about) + "\n")

    def _table(self) -> list[str]:
        rows = [["state field", "suspects", "threads", "do not fit"]]
        rows += [
            [_short(name), f"{group.count:,}", f"{group.threads:,}", f"{group.misfits:,}"]
            for name, group in self.fields.items()
        ]
        width = max(len(row[0]) for row in rows)
        head, *lines = (
            row[0].ljust(width)
            + "".join(f"{cell:>12}" for cell in row[1 : 4 if self._with_zones else 3])
            for row in rows
        )
        table = [head]
        for line, group in zip(lines, self.fields.values(), strict=True):
            table += [line, *(f"    {example}" for example in group.examples)]
        return table

    def _threads_by_urgency(self) -> list[str]:
        self.triage.end_thread(self._thread or "")
        lines = []
        for kind in Standing:
            count, first = self.triage.counts[kind], self.triage.first[kind]
            order = ", soonest first" if kind is Standing.WILL_GO_WRONG and count > 1 else ""
            lines.append(f"{kind}: {_count(count, 'thread')}{order}")
            lines += [f"    {day}{day and '  '}thread {_short(thread)}" for day, thread in first]
            if count > len(first):
                lines.append(f"    and {count - len(first):,} more, which --json lists")
        return lines

    def _not_counted(self) -> list[str]:
        if not self._with_zones:
            lines = ["UTC values were not counted. For a zone such as London's, add --zone KEY."]
        else:
            lines = [
                "UTC values were not counted, unless their zone is at UTC for part of the year."
            ]
        lines.append(
            "Nor were naive ones, or datetimes stored as text, as by a pydantic field's "
            "serializer. ZoneGuard finds those."
        )
        if self._zone_of:
            threads = _count(self.threads_without_zone, "thread")
            lines.append(f"Not listed in --zones, so audited without a zone: {threads}.")
        if self.outside_selection:
            lines.append(f"Left out by --field: {_count(self.outside_selection, 'suspect')}.")
        if self.finished_calls:
            calls = _count(self.finished_calls, "checkpoint")
            lines.append(f"Left out by --live: {calls} of finished subgraph calls.")
        if self.not_read:
            lines.append(
                f"Not read, though it may hold checkpoints: {_short(', '.join(self.not_read))}."
            )
        return lines

    def summary(self, complete: bool) -> str:
        suspects = sum(group.count for group in self.fields.values())
        skipped = sum(group.count for group in self.unreadable.values())
        read = self.checkpoints
        scope = f"{_count(read.count, 'checkpoint')} of {_count(read.threads, 'thread')}"
        if skipped or not complete:
            parts = [f"INCOMPLETE: {_count(suspects, 'suspect')} in what could be read of {scope}."]
        else:
            parts = [f"{_count(suspects, 'suspect') if suspects else 'No suspects'} in {scope}."]
        if suspects and not self.as_json:
            parts.append("\n".join(self._table()))
        if suspects and self._with_zones:
            parts.append("\n".join(self._threads_by_urgency()))
        for problem, group in self.unreadable.items():
            head = f"Could not read {_count(group.count, 'value')}: {inert(problem)}"
            parts.append("\n    ".join([head, *group.examples]))
        if self.json_wire:
            parts.append(
                f"Stored in the old `json` wire type: {_count(self.json_wire, 'datetime')}. "
                "Today's serializer reads each\nas None, suspect or not. "
                "Take a suspect's text from --json."
            )
        parts.append("\n".join(self._not_counted()))
        if suspects:
            ask = (
                ""
                if self._with_zones
                else "\nIf your records give the zone, run again with --zone KEY."
            )
            parts.append(
                "A suspect is not proof: a deliberate fixed offset is stored just like a lost zone."
                f"{ask}\nNext: call recover() inside the node that reads the value.\nSee {MANUAL}."
            )
        return "\n\n".join(parts)
