"""Choose a thread's named values, and their copies, which are known by their text."""

from collections.abc import Iterator
from datetime import UTC, datetime
from enum import Enum, auto
from functools import cached_property
from itertools import takewhile
from zoneinfo import ZoneInfo

from .._shared import zones
from .._shared.decode import Found
from .._shared.paths import Shape
from .._shared.patterns import Likeness
from .._shared.zones import Fit
from ._claims import Claim, Claims, Says
from ._decoded import Thread
from ._rows import Row
from ._spill import Index


class Choice(Enum):
    CHOSEN = auto()
    IN_DOUBT = auto()
    UNNAMED = auto()
    EXCEPTED = auto()


_AS_SAID = {Says.NAMED: Choice.CHOSEN, Says.UNNAMED: Choice.UNNAMED, Says.EXCEPTED: Choice.EXCEPTED}


def _namespace(row: Row) -> list[str]:
    return row.namespace.split("|") if row.namespace else []


def _around_both(one: list[str], other: list[str]) -> list[str]:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return [part for part, _ in pairs]


def _as_before_a_move(value: datetime) -> list[tuple[str, object]]:
    """A move keeps either of the two."""
    since_epoch = value - datetime(1970, 1, 1, tzinfo=UTC)
    return [("wall clock", value.replace(tzinfo=None)), ("instant", since_epoch)]


class _Texts:
    """Where a thread holds each text. One with a key also stands for the bare text."""

    def __init__(self) -> None:
        self._index = Index()

    def add(self, where: object, found: Found) -> None:
        self._index.put(where, found.stored[:1])
        self._index.put(where, found.stored[:2])

    def has(self, where: object, found: Found) -> bool:
        return bool(self._index.get(where, found.stored[:2]))

    def add_named(self, row: Row, found: Found) -> None:
        keys: list[object] = [found.stored[:1], found.stored[:2]]
        for key in keys + (_as_before_a_move(found.value) if found.key else []):
            earlier, here = self._index.get("named", key), _namespace(row)
            common = here if earlier is None else _around_both(earlier, here)
            self._index.put("named", key, value=common)

    def is_named(self, found: Found) -> bool:
        return self._index.get("named", found.stored[:2]) is not None

    def was_named(self, found: Found) -> bool:
        """Whether a named value may have had this text before an earlier run moved it."""
        return any(self._index.get("named", k) is not None for k in _as_before_a_move(found.value))

    def is_named_outside(self, row: Row, found: Found, formerly: bool) -> bool:
        """For each text, the index has the innermost namespace around all its named places."""
        keys: list[object] = [found.stored[:2], *(_as_before_a_move(found.value) * formerly)]
        here, around = _namespace(row), (self._index.get("named", key) for key in keys)
        return any(one is not None and one[: len(here)] != here for one in around)

    def add_names(self, claim: Claim) -> None:
        is_named = claim.says is Says.NAMED
        self._index.put("names", is_named, claim.spot.channel, claim.spot.names)

    def is_sibling(self, claim: Claim) -> bool:
        """Whether the state of its channel has these very names, and only at unnamed paths."""
        names = claim.spot.channel, claim.spot.names
        return bool(
            self._index.get("names", False, *names) and not self._index.get("names", True, *names)
        )


class Chooser:
    """The thread is read again only if it has a value that its path does not decide."""

    def __init__(self, thread: Thread, zone: ZoneInfo | None, claims: Claims) -> None:
        self._thread, self._zone, self._claims = thread, zone, claims

    def claim(self, row: Row, found: Found) -> Claim:
        claim = self._claims.at(found.path, row.source, found.setting)
        if found.setting.by_id and claim.spot.channel[0] in self._thread.lists:
            return self._claims.at(found.path, row.source, found.setting._replace(by_id=False))
        return claim

    def choose(self, row: Row, found: Found) -> Choice:
        claim = self.claim(row, found)
        if claim.says is Says.OPEN:
            if claim.spot.shape is Shape.WRITE:
                return self._in_a_write(found, claim, self._texts)
            return self._in_langgraphs_own(found, claim, self._texts)
        if claim.says is Says.UNNAMED and self._may_have_been_passed_in(row, found, claim):
            return Choice.IN_DOUBT
        return _AS_SAID[claim.says]

    def _claimed(self) -> Iterator[tuple[Row, Found, Claim]]:
        for row, found in self._thread.values():
            if found.value.tzinfo and not found.packed:
                yield row, found, self.claim(row, found)

    @cached_property
    def _texts(self) -> _Texts:
        texts = _Texts()
        for row, found, claim in self._claimed():
            in_state = claim.spot.shape is Shape.STATE
            if in_state and claim.in_named_channel:
                texts.add_names(claim)
            if claim.says is Says.NAMED:
                texts.add_named(row, found)
                if in_state:
                    texts.add("named in state", found)
            elif claim.says is not Says.OPEN:
                texts.add("other in state" if in_state else "other in write", found)
                texts.add(("other at", row.namespace, claim.spot.channel), found)
                if in_state and claim.in_named_channel:
                    texts.add("other in named channel", found)
        # A DeltaChannel keeps its state in writes, and a pending write is about to be state.
        for row, found, claim in self._claimed():
            if claim.says is Says.OPEN and claim.spot.shape is Shape.WRITE:
                if self._in_a_write(found, claim, texts) is Choice.CHOSEN:
                    texts.add_named(row, found)
                elif not texts.has("named in state", found):
                    texts.add("other in write", found)
        return texts

    def _may_be_an_old_text(self, found: Found, texts: _Texts) -> bool:
        return self._may_have_moved(found) and texts.was_named(found)

    def _may_have_moved(self, found: Found) -> bool:
        """Only another offset of the thread's zone is ever moved, or a value with a key."""
        if self._zone is None or found.key:
            return True
        return zones.fit(found.text, self._zone) is not Fit.OTHER_OFFSET

    def _in_a_write(self, found: Found, claim: Claim, texts: _Texts) -> Choice:
        is_other, is_sibling = texts.has("other in state", found), texts.is_sibling(claim)
        is_alike = claim.likeness >= Likeness.END
        if texts.has("named in state", found) and not is_other and not is_sibling:
            return Choice.CHOSEN
        only_other = is_other and not texts.is_named(found)
        # With the right names, a value from another channel may be on its way into this one.
        if only_other and (not is_alike or texts.has("other in named channel", found)):
            return Choice.UNNAMED
        if claim.settled:
            return _AS_SAID[claim.settled]
        if is_alike and not only_other:
            return Choice.CHOSEN
        if claim.likeness is not Likeness.NONE:
            return Choice.IN_DOUBT
        is_suggestive = texts.is_named(found) or self._may_be_an_old_text(found, texts)
        return Choice.IN_DOUBT if is_suggestive and not (is_other or is_sibling) else Choice.UNNAMED

    def _in_langgraphs_own(self, found: Found, claim: Claim, texts: _Texts) -> Choice:
        is_named, is_written = texts.is_named(found), texts.has("other in write", found)
        is_other = texts.has("other in state", found)
        if is_named and not is_other and not is_written:
            return Choice.CHOSEN
        if is_other and not is_named:
            return Choice.UNNAMED
        if claim.settled:
            return _AS_SAID[claim.settled]
        is_alike = claim.likeness >= Likeness.END
        if is_written and not is_named:
            return Choice.IN_DOUBT if is_alike else Choice.UNNAMED
        if is_named or self._may_be_an_old_text(found, texts):
            return Choice.IN_DOUBT
        if is_alike and (self._claims.everything_is_named or self._only_gains_a_zone(found)):
            return Choice.CHOSEN
        return Choice.UNNAMED if claim.likeness is Likeness.NONE else Choice.IN_DOUBT

    def _only_gains_a_zone(self, found: Found) -> bool:
        return not found.key and bool(self._zone and zones.fit(found.text, self._zone) is Fit.FITS)

    def _may_have_been_passed_in(self, row: Row, found: Found, claim: Claim) -> bool:
        """By its subgraph's caller, unless that has it too, in the same channel and not named."""
        if not claim.spot.setting.callers or not self._claims.follows_copies:
            return False
        if not self._texts.is_named_outside(row, found, formerly=self._may_have_moved(found)):
            return False
        here = _namespace(row)
        above = ("|".join(here[:depth]) for depth in range(len(here)))
        return not any(
            self._texts.has(("other at", one, claim.spot.channel), found) for one in above
        )
