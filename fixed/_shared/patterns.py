"""One `--field` or `--except`, and how it stands to a place."""

import re
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

from .paths import ANY, SENDS, Shape, Spot, Steps, is_langgraphs_own, names_in, steps_of

WRITES = "__writes__"  # in place of a node: only in writes, and only this very path
_NODE = re.compile(r'((?:[^:\[]|\[[^\]:"]*\])+):(.*)', re.DOTALL)


class Likeness(IntEnum):
    """Of a value's names, in a shape of its own, to a pattern such as `days[*].taxi.at`."""

    NONE = 0  # booked
    PERHAPS = 1  # flight.at, item.at, or no name at all
    END = 2  # at
    WHOLE = 3  # taxi.at, in a write to days


def _agree(steps: Steps, wanted: Steps) -> bool:
    """As far as the shorter one goes."""
    return all(other is ANY or one == other for one, other in zip(steps, wanted, strict=False))


@dataclass(frozen=True)
class Pattern:
    text: str
    node: str | None
    steps: Steps

    @classmethod
    def parse(cls, text: str, with_node: bool = True) -> Self:
        text = text.strip()
        if with_node and (prefixed := _NODE.fullmatch(text)):
            return cls(text, prefixed[1].strip(), steps_of(prefixed[2].strip()))
        return cls(text, None, steps_of(text))

    @property
    def names_state(self) -> bool:
        """If not, it is there to settle values that have a shape of their own."""
        return self.node != WRITES and not is_langgraphs_own(self.steps)

    @property
    def has_position(self) -> bool:
        return any(type(step) is int for step in self.steps)

    @property
    def last_name(self) -> object:
        return names_in(self.steps)[-1]

    def at_any_position(self) -> Self:
        return replace(self, steps=tuple(ANY if type(s) is int else s for s in self.steps))

    def reaches(self, spot: Spot) -> bool:
        """Whether the prefix allows this place."""
        if self.node == WRITES:
            return spot.shape is Shape.WRITE
        return self.node in (None, spot.setting.sent_to, *spot.setting.callers)

    def is_on_channel(self, spot: Spot) -> bool:
        return self.reaches(spot) and self.steps[: len(spot.channel)] == spot.channel

    def _ways_to(self, spot: Spot) -> list[Steps]:
        """The spellings of this place that agree with the pattern, as far as both go."""
        if not self.reaches(spot):
            return []
        ways = spot.spellings
        if self.node and self.node == spot.setting.sent_to and spot.channel == (SENDS,):
            ways.append(spot.content)  # a Send's argument is its node's state
        return [way for way in ways if way and _agree(way, self.steps)]

    def leads_through(self, spot: Spot) -> bool:
        """Whether the place is on the way to what the pattern names, or within that."""
        return bool(self._ways_to(spot))

    def ends_at(self, spot: Spot) -> bool:
        return any(len(way) == len(self.steps) for way in self._ways_to(spot))

    def covers(self, spot: Spot) -> bool:
        """Whether the path alone shows that the pattern names this value."""
        if self.node == WRITES:
            return self.ends_at(spot)
        if spot.shape is Shape.WRITE and self.has_position:  # an appended item is always at 0
            return False
        if self.takes_a_name_for_an_id(spot) and not spot.setting.by_id:
            return False
        return any(len(way) >= len(self.steps) for way in self._ways_to(spot))

    def takes_a_name_for_an_id(self, spot: Spot) -> bool:
        """In a write to `trips`, `[*]` may have met an id, or the field of a single trip."""
        starts_with_any = self.steps[len(spot.channel) :][:1] == (ANY,)
        return spot.shape is Shape.WRITE and starts_with_any and bool(names_in(spot.below[:1]))

    def likeness(self, spot: Spot) -> Likeness:
        is_write = spot.shape is Shape.WRITE
        if not self.names_state or not (self.is_on_channel if is_write else self.reaches)(spot):
            return Likeness.NONE
        names, wanted = spot.names, names_in(self.steps)
        whole = len(wanted) - len(spot.channel) if is_write else len(wanted)
        if not whole:  # as in a write to `times[*]`
            return Likeness.PERHAPS if names else Likeness.END
        # A pattern may name a container, so more names may follow its last one.
        for count in range(min(len(names), len(wanted)), 0, -1):
            if names[:count] == wanted[-count:]:
                return Likeness.WHOLE if count >= whole else Likeness.END
        return Likeness.PERHAPS if not names or self.last_name in names else Likeness.NONE
