"""One `--field` or `--except`, and how it stands to a place."""

import re
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

from ..layout import WRAPPERS, is_internal
from .paths import ANY, ParsedPath, Shape, Steps, names_in, steps_of

WRITES = "__writes__"  # in place of a node: only in writes, and only this very path
BYTES = "__bytes__"  # before or after any other prefix: only raw bytes, and only this very path
_BYTES = re.compile(rf"^([^:\[]*:)?\s*{BYTES}\s*:")
_NODE = re.compile(r'((?:[^:\[]|\[[^\]:"]*\])+):(.*)', re.DOTALL)


class Likeness(IntEnum):
    """How far the names of a value in a write or a Send agree with `days[*].taxi.at`."""

    NONE = 0  # booked
    PERHAPS = 1  # flight.at, item.at, or no name at all
    END = 2  # at
    WHOLE = 3  # taxi.at, in a write to days


def agree(steps: Steps, wanted: Steps) -> bool:
    """Whether a path and a pattern agree, as far as the shorter one goes."""
    return all(other is ANY or one == other for one, other in zip(steps, wanted, strict=False))


@dataclass(frozen=True)
class Pattern:
    text: str
    node: str | None
    steps: Steps
    only_bytes: bool = False

    @classmethod
    def parse(cls, text: str, with_node: bool = True) -> Self:
        text = text.strip()
        node, path = None, _BYTES.sub(r"\1", text)
        only_bytes = path != text
        if with_node and (prefixed := _NODE.fullmatch(path)):
            node, path = prefixed[1].strip(), prefixed[2]
        return cls(text, node, steps_of(path.strip()), only_bytes)

    @property
    def names_state(self) -> bool:
        """Whether it names state. If not, it settles values that have a shape of their own."""
        return self.node != WRITES and not is_internal(self.steps[0])

    @property
    def has_position(self) -> bool:
        return any(type(step) is int for step in self.steps)

    @property
    def last_name(self) -> object:
        return names_in(self.steps)[-1]

    def ends_like(self, path: Steps) -> bool:
        """Whether the path ends in its last name, or for `slots[*]` in an item of that.

        The channel's own items are an exception, since a write may be one of them.
        """
        name_at = max(at for at, step in enumerate(self.steps) if type(step) is str)
        tail = len(self.steps) - name_at if name_at else 1
        return len(path) >= tail and path[-tail] == self.last_name

    def at_any_position(self) -> Self:
        return replace(self, steps=tuple(ANY if type(s) is int else s for s in self.steps))

    def on_channel(self, name: str) -> Self:
        return replace(self, steps=(name, *self.steps[1:]))

    def reaches(self, parsed: ParsedPath) -> bool:
        """Whether the prefix allows this place."""
        if self.node == WRITES:
            return parsed.shape is Shape.WRITE
        return self.node in (None, parsed.setting.sent_to, *parsed.setting.callers)

    def is_on_channel(self, parsed: ParsedPath) -> bool:
        return self.reaches(parsed) and self.steps[: len(parsed.channel)] == parsed.channel

    def _ways_to(self, parsed: ParsedPath) -> list[Steps]:
        """The spellings of this place that agree with the pattern, as far as both go."""
        if not self.reaches(parsed):
            return []
        ways = parsed.spellings
        if self.node and self.node == parsed.setting.sent_to and parsed.is_in_a_send:
            ways.append(parsed.content)  # a Send's argument is its node's state
        return [way for way in ways if way and agree(way, self.steps)]

    def leads_through(self, parsed: ParsedPath) -> bool:
        """Whether the place is on the way to what the pattern names, or within that."""
        return bool(self._ways_to(parsed))

    def ends_at(self, parsed: ParsedPath) -> bool:
        return any(len(way) == len(self.steps) for way in self._ways_to(parsed))

    def is_exactly_at(self, parsed: ParsedPath) -> bool:
        """Whether it ends at this place, or at the one that a write of one item is bound for."""
        if parsed.shape is Shape.WRITE and self.node != WRITES:
            as_an_item = parsed._replace(below=(0, *parsed.below))
            return self.ends_at(as_an_item) or (self.ends_at(parsed) and self.covers(parsed))
        is_in_a_result = parsed.below and parsed.channel[0] not in WRAPPERS
        if is_in_a_result and self.steps == parsed.channel:  # such as an item of a returned list
            return False
        return self.ends_at(parsed)

    def covers(self, parsed: ParsedPath) -> bool:
        """Whether the path alone shows that the pattern names this value."""
        if self.node == WRITES:
            return self.ends_at(parsed)
        if parsed.shape is Shape.WRITE and self.has_position:  # an appended item is always at 0
            return False
        if self.takes_a_name_for_an_id(parsed) and not parsed.setting.by_id:
            return False
        return any(len(way) >= len(self.steps) for way in self._ways_to(parsed))

    def takes_a_name_for_an_id(self, parsed: ParsedPath) -> bool:
        """Whether its first `[*]` meets a key of a write, which may be an id or an item's field."""
        starts_with_any = self.steps[len(parsed.channel) :][:1] == (ANY,)
        return parsed.shape is Shape.WRITE and starts_with_any and bool(names_in(parsed.below[:1]))

    def likeness(self, parsed: ParsedPath) -> Likeness:
        is_write = parsed.shape is Shape.WRITE
        if not self.names_state or not (self.is_on_channel if is_write else self.reaches)(parsed):
            return Likeness.NONE
        names, wanted = parsed.names, names_in(self.steps)
        whole = len(wanted) - len(parsed.channel) if is_write else len(wanted)
        if not whole:  # as in a write to `times[*]`
            return Likeness.PERHAPS if names else Likeness.END
        # A pattern may name a container, so more names may follow its last one.
        for count in range(min(len(names), len(wanted)), 0, -1):
            if names[:count] == wanted[-count:]:
                return Likeness.WHOLE if count >= whole else Likeness.END
        return Likeness.PERHAPS if not names or self.last_name in names else Likeness.NONE
