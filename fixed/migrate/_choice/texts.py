"""Where a thread holds each stored text, which is how a copy is recognised."""

from enum import Enum, auto
from itertools import takewhile

from ..._shared.fields.names import Field
from ..._shared.fields.paths import ParsedPath, Steps
from ..._shared.layout import graphs_in
from ..._shared.spill import Index, KeySet
from ..._shared.values.search import Found
from ..._shared.zones.fit import kept_by_a_move
from .._storage.rows import Row

_Text = tuple[object, ...]  # a stored text, with its key if it has one, or what a move keeps of it


class Seen(Enum):
    NAMED_IN_STATE = auto()
    OTHER_IN_STATE = auto()
    OTHER_IN_NAMED_CHANNEL = auto()
    OTHER_IN_WRITE = auto()


def _text(found: Found) -> _Text:
    return found.stored[:2]


def _stands_for(found: Found) -> set[_Text]:
    """Its text with and without its key, since a value with a zone can have copies without one."""
    return {_text(found), (found.text,)}


def _around_both(one: list[str], other: list[str]) -> list[str]:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return [part for part, _ in pairs]


class Texts:
    def __init__(self) -> None:
        self._seen: KeySet[tuple[Seen, _Text]] = KeySet()
        # The innermost graph that encloses all named places of a text
        self._named: Index[_Text, list[str]] = Index()
        self._others: KeySet[tuple[str, Steps, _Text]] = KeySet()  # by namespace and channel
        # Whether a named channel's state has these names at a named path
        self._names: Index[tuple[Steps, Steps], bool] = Index()
        # An unnamed field of the state that has this text with a zone, and so is no suspect
        self._zoned_originals: Index[str, Field] = Index()

    def add(self, seen: Seen, found: Found) -> None:
        for text in _stands_for(found):
            self._seen.add((seen, text))

    def has(self, seen: Seen, found: Found) -> bool:
        return (seen, _text(found)) in self._seen

    def add_named(self, row: Row, found: Found) -> None:
        """Note a named text. With a key, 09:00-04:00 also stands for an earlier 09:00-05:00."""
        for text in _stands_for(found) | (kept_by_a_move(found.text) if found.key else set()):
            earlier, here = self._named.get(text), graphs_in(row.namespace)
            self._named.put(text, here if earlier is None else _around_both(earlier, here))

    def is_named(self, found: Found) -> bool:
        return self._named.get(_text(found)) is not None

    def was_named(self, found: Found) -> bool:
        """Whether a named value may have had this text before it was moved."""
        return any(self._named.get(one) is not None for one in kept_by_a_move(found.text))

    def is_named_outside(self, row: Row, found: Found, *, or_was: bool) -> bool:
        """Whether the text is at a named path outside the subgraph that this row belongs to."""
        texts = {_text(found)} | (kept_by_a_move(found.text) if or_was else set())
        here = graphs_in(row.namespace)
        return any(
            one is not None and one[: len(here)] != here for one in map(self._named.get, texts)
        )

    def add_other(self, row: Row, parsed: ParsedPath, found: Found) -> None:
        for text in _stands_for(found):
            self._others.add((row.namespace, parsed.channel, text))

    def is_other_in_a_caller(self, row: Row, parsed: ParsedPath, found: Found) -> bool:
        """Whether a graph above this row's has the text unnamed, in the same channel."""
        here = graphs_in(row.namespace)
        above = ("|".join(here[:depth]) for depth in range(len(here)))
        return any((one, parsed.channel, _text(found)) in self._others for one in above)

    def add_zoned_original(self, found: Found, field: Field) -> None:
        self._zoned_originals.put(found.text, field)

    def zoned_original_of(self, copy: Found) -> Field | None:
        return self._zoned_originals.get(copy.text)

    def add_names(self, parsed: ParsedPath, *, is_named: bool) -> None:
        earlier = self._names.get((parsed.channel, parsed.names))
        self._names.put((parsed.channel, parsed.names), bool(earlier) or is_named)

    def is_sibling(self, parsed: ParsedPath) -> bool:
        """Whether the state of its channel has these very names, and only at unnamed paths."""
        return self._names.get((parsed.channel, parsed.names)) is False
