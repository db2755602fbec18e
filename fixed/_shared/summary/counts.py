"""The counts that decide the exit status. Only those and a few examples stay in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..values.search import ValuePath
from ..words import counted, short
from .columns import Unjudged
from .field_rows import FieldRows
from .one_value import StoredIn, where

EXAMPLES = 3
MOST_GROUPS = 30
OTHERS = "(others)"


@dataclass
class Group:
    count: int = 0
    threads: int = 0
    last_thread: str | None = None
    examples: list[str] = field(default_factory=list)

    def add(self, thread: str, count: int = 1) -> bool:
        """Count, and say whether to show it: the first of each of the first few threads."""
        self.count += count
        if thread == self.last_thread:  # threads arrive in order
            return False
        self.threads, self.last_thread = self.threads + 1, thread
        return len(self.examples) < EXAMPLES

    def amount(self, noun: str) -> str:
        return f"{counted(self.count, noun)} in {counted(self.threads, 'thread')}"


def group_for(groups: dict[str, Group], name: str) -> Group:
    if name not in groups and len(groups) >= MOST_GROUPS:
        name = OTHERS
    return groups.get(name) or groups.setdefault(name, Group())


class Tally:
    def __init__(self) -> None:
        self.checkpoints = Group()
        self.remaining = 0  # suspects, which make the exit status 1
        self.awaits_answers = False  # and so does a preview's question
        self.rows = FieldRows()
        self.unreadable: dict[str, Group] = {}
        self.is_wrapped = False  # the serializer wraps values, so some may only seem to be read
        self.json_wire = self.raw_bytes = 0
        self.unjudged: dict[Unjudged, Group] = {}
        self.lacks_a_promised_zone = False  # for a UTC value. That outweighs any suspect
        self.new_log: str | None = None  # which an error names, if there is no summary to do so
        # What was left out
        self.not_read: Sequence[str] = ()
        self.finished_calls = self.threads_without_zone = 0

    def count_unreadable(self, place: StoredIn, path: ValuePath, problem: str) -> str:
        """Count a value that could not be read, and return where it is."""
        group = group_for(self.unreadable, problem)
        example = where(place, path) + (f", checkpoint {short(place.id)}" if place.id else "")
        if group.add(place.thread):
            group.examples.append(example)
        return example

    def count_unjudged(self, kind: Unjudged, place: StoredIn, path: ValuePath) -> None:
        group = self.unjudged.get(kind) or self.unjudged.setdefault(kind, Group())
        if group.add(place.thread):
            group.examples.append(where(place, path))

    @property
    def cannot_judge(self) -> bool:
        """Whether unjudged values decide the exit status. Beside suspects, that stays 1."""
        return bool(self.unjudged) and (not self.remaining or self.lacks_a_promised_zone)

    @property
    def is_settled(self) -> bool:
        return not self.remaining and not self.awaits_answers

    @property
    def has_an_answer(self) -> bool:
        return not self.unreadable and not self.cannot_judge
