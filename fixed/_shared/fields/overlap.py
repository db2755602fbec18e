"""How two patterns stand to each other: one may contain the other, or share a part with it."""

from itertools import dropwhile

from ..layout import is_internal
from ..values.search import Callers
from .paths import ANY, Steps, spell
from .patterns import WRITES, Pattern, agree


def _plain_steps(pattern: Pattern) -> Steps:
    """Its steps, without the position that a Send or an interrupt may be spelled with."""
    channel, *below = pattern.steps
    if is_internal(channel):
        return channel, *dropwhile(lambda step: type(step) is not str, below)
    return pattern.steps


def _lists_entered(pattern: Pattern) -> int:
    """`__resume__[*]` means any answer, and `__resume__[*][*]` only what lies inside one."""
    return max(len(pattern.steps) - len(_plain_steps(pattern)), 1)


def _steps_of_both(one: Pattern, other: Pattern) -> tuple[Steps, Steps]:
    if one.has_position:
        return one.steps, other.steps
    return _plain_steps(one), _plain_steps(other)


def is_as_wide(one: Pattern, other: Pattern) -> bool:
    """Whether it takes each of the other's steps, as far as both go, in whichever graph."""
    ours, theirs = _steps_of_both(one, other)
    if one.node == WRITES:
        return other.node == WRITES and len(ours) == len(theirs) and agree(theirs, ours)
    # In a write, a first `[*]` need not take a key.
    if other.node == WRITES and (len(ours) > len(theirs) or ours[1:2] == (ANY,)):
        return False
    return agree(theirs, ours)


def path_contains(one: Pattern, other: Pattern) -> bool:
    """Whether it would take all that the other takes, if both had the same prefix."""
    ours, theirs = _steps_of_both(one, other)
    if ours == theirs and _lists_entered(one) > _lists_entered(other):
        return False
    return len(ours) <= len(theirs) and is_as_wide(one, other)


def paths_overlap(one: Pattern, other: Pattern) -> bool:
    """Whether they could take one value, if both had the same prefix."""
    if one.names_state != other.names_state:  # then one of them only settles listed values
        return False
    ours, theirs = _plain_steps(one), _plain_steps(other)
    if WRITES in (one.node, other.node) and len(ours) != len(theirs):
        return False
    return all(a == b or ANY in (a, b) for a, b in zip(ours, theirs, strict=False))


class Nesting:
    """Compares patterns with their prefixes, by which subgraphs were seen to run inside which."""

    def __init__(self) -> None:
        self.subgraphs: set[Callers] = set()

    def _encloses(self, outer: str | None, inner: str | None) -> bool:
        """Whether a pattern with the one prefix also reaches into the graph of the other."""
        if outer is None or outer == inner:
            return True
        below = (chain[chain.index(outer) :] for chain in self.subgraphs if outer in chain)
        return any(inner in chain for chain in below)

    def contains(self, one: Pattern, other: Pattern) -> bool:
        return path_contains(one, other) and self._encloses(one.node, other.node)

    def is_wider(self, one: Pattern, other: Pattern) -> bool:
        """Whether it contains the other, and more."""
        return self.contains(one, other) and not self.contains(other, one)

    def overlap(self, one: Pattern, other: Pattern) -> bool:
        share_a_graph = self._encloses(one.node, other.node) or self._encloses(other.node, one.node)
        return share_a_graph and paths_overlap(one, other)

    def around_both(self, one: Pattern, other: Pattern) -> Pattern:
        """Widen the one until it contains the other, which it overlaps."""
        # The other's prefix would not do: an inner graph may also run outside the outer one.
        node = one.node if self._encloses(one.node, other.node) else None
        pairs = zip(_plain_steps(one), _plain_steps(other), strict=False)
        steps = tuple(ours if ours == theirs else ANY for ours, theirs in pairs)
        start = f"{node}:" if node else ""
        return Pattern(start + spell(steps, fold_positions=False), node, steps)
