"""Tell people, or programs, what was found. Only counts and examples stay in memory."""

import json
import sys
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from . import zones
from .database import Checkpoint
from .decode import Found, Path, Search

EXAMPLES = 3
MOST_GROUPS = 30
MANUAL = 'docs/containment.md, "Migrate old threads"'
_to_json = json.JSONEncoder(default=str, check_circular=False).encode


def inert(text: object) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def dotted(path: Path) -> str:
    """Such as `plan.steps[0].at`, or `slots["two words"]`."""
    text = str(path[0]) if path else "(whole checkpoint)"
    for key in path[1:]:
        if type(key) is not str:
            text += f"[{key}]" if isinstance(key, int | float) else "[…]"
        else:
            text += f".{key}" if key.isidentifier() else f"[{json.dumps(key, ensure_ascii=False)}]"
    return text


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
    def __init__(self, zone: ZoneInfo | None, as_json: bool) -> None:
        self.zone, self.as_json = zone, as_json
        self.checkpoints = Group()
        self.fields: dict[str, Group] = {}
        self.unreadable: dict[str, Group] = {}
        self.json_wire = 0

    def add(self, checkpoint: Checkpoint, source: str, search: Search) -> None:
        for found in search.found:
            self.json_wire += found.json_wire
            if zones.is_suspect(found, self.zone):
                self._suspect(checkpoint, source, found)
        for path, problem in search.problems:
            group = _group(self.unreadable, problem)
            place = f"{_place(checkpoint, path)}, checkpoint {_short(checkpoint.id)}"
            if group.add(checkpoint.thread):
                group.examples.append(place)
            if self.as_json:
                print(f"unreadable ({inert(problem)}): {place}", file=sys.stderr)

    def _suspect(self, checkpoint: Checkpoint, source: str, found: Found) -> None:
        path = found.path
        about = zones.assess(found.text, self.zone) if self.zone else {}
        # A graph's input is stored under __start__, and belongs to the field that it names.
        name = path[1] if path[0] == "__start__" and path[1:] and type(path[1]) is str else path[0]
        group = _group(self.fields, str(name))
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
            row[0].ljust(width) + "".join(f"{cell:>12}" for cell in row[1 : 4 if self.zone else 3])
            for row in rows
        )
        table = [head]
        for line, group in zip(lines, self.fields.values(), strict=True):
            table += [line, *(f"    {example}" for example in group.examples)]
        return table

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
        for problem, group in self.unreadable.items():
            head = f"Could not read {_count(group.count, 'value')}: {inert(problem)}"
            parts.append("\n    ".join([head, *group.examples]))
        if self.json_wire:
            parts.append(
                f"Stored in the old `json` wire type: {_count(self.json_wire, 'datetime')}. "
                "Today's serializer reads each\nas None, suspect or not. "
                "Take a suspect's text from --json."
            )
        if suspects:
            ask = "" if self.zone else "\nIf your records give the zone, run again with --zone KEY."
            parts.append(
                "A suspect is not proof: a deliberate fixed offset is stored just like a lost zone."
                f"{ask}\nNext: call recover() inside the node that reads the value.\nSee {MANUAL}."
            )
        elif not self.zone:
            parts.append(
                "UTC values were not counted. For a zone such as London's, add --zone KEY."
            )
        return "\n\n".join(parts)
