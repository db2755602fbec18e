"""What `--field` and `--except` say about a place, whatever value is stored there."""

import functools
from enum import Enum, auto
from typing import NamedTuple

from ..._shared.fields.paths import ParsedPath, Shape, parse_path
from ..._shared.fields.patterns import WRITES, Likeness, Pattern
from ..._shared.fields.selection import Selection, is_excepted
from ..._shared.values.search import Setting, ValuePath


class Choice(Enum):
    NAMED = auto()
    EXCEPTED = auto()
    UNNAMED = auto()
    UNDECIDED = auto()  # the path leaves it to the text. If that cannot tell, the value is listed


class PathChoice(NamedTuple):
    parsed: ParsedPath
    choice: Choice
    in_named_channel: bool
    # The rest counts only if the text cannot tell either.
    settled: Choice | None = None  # by a pattern such as __interrupt__[*].value.when
    likeness: Likeness = Likeness.NONE
    has_all_names: bool = False  # of a --field, in a write. No lesser likeness changes a value
    may_be_excepted: bool = False
    may_land_in_a_field: bool = False  # as a write, whole or as one item, at whichever position
    stays_if_in_doubt: bool = False  # by an --except that is wider than a --field


def _covers(patterns: list[Pattern], parsed: ParsedPath) -> bool:
    return any(one.covers(parsed) for one in patterns)


def _likeness(patterns: list[Pattern], parsed: ParsedPath) -> Likeness:
    return max((one.likeness(parsed) for one in patterns), default=Likeness.NONE)


class ByPath:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self.everything_is_named = not selection.fields
        self.follows_copies = self.everything_is_named or any(
            field.names_state for field in selection.fields
        )
        self.at = functools.lru_cache(maxsize=8192)(self._choose)

    def _choose(self, path: ValuePath, source: str, setting: Setting) -> PathChoice:
        parsed = parse_path(path, source, setting)
        fields, exceptions = self._selection.fields, self._selection.exceptions
        in_channel = not fields or any(
            one.names_state and one.is_on_channel(parsed) for one in fields
        )
        if not fields and not exceptions:
            return PathChoice(parsed, Choice.NAMED, in_channel)
        # Once a --field names the state, a pattern such as __resume__.at goes into `settled`.
        any_state = any(one.names_state for one in fields)
        naming = [one for one in fields if one.names_state or not any_state]
        protecting = [one for one in exceptions if one.names_state or not any_state]
        if any(is_excepted(parsed, one) for one in protecting):
            return PathChoice(parsed, Choice.EXCEPTED, in_channel)
        is_write = parsed.shape is Shape.WRITE
        may_be_excepted = parsed.shape is not Shape.STATE and self._may_be_excepted(parsed)
        if self._is_named(parsed, naming) and not (may_be_excepted and is_write):
            return PathChoice(parsed, Choice.NAMED, in_channel)
        has_own_shape = parsed.shape is Shape.INTERNAL or (is_write and in_channel)
        stays = self._stays_if_in_doubt(parsed)
        if not has_own_shape or not self.follows_copies:
            return PathChoice(parsed, Choice.UNNAMED, in_channel, stays_if_in_doubt=stays)
        likeness = self._by_names(parsed)
        if may_be_excepted:
            likeness = min(likeness, Likeness.PERHAPS)
        return PathChoice(
            parsed,
            Choice.UNDECIDED,
            in_channel,
            settled=self._settled(parsed),
            likeness=likeness,
            has_all_names=is_write and likeness is Likeness.WHOLE,
            may_be_excepted=may_be_excepted,
            may_land_in_a_field=is_write and self._may_land_in_a_field(parsed),
            stays_if_in_doubt=stays,
        )

    def _is_named(self, parsed: ParsedPath, fields: list[Pattern]) -> bool:
        if self.everything_is_named:
            return parsed.shape is not Shape.INTERNAL
        if parsed.shape is Shape.WRITE and not parsed.names:  # as in a write to `times[*]`
            without_position = [one for one in fields if not one.has_position]
            if _likeness(without_position, parsed) is Likeness.END:
                return True
        return _covers(fields, parsed)

    def _by_names(self, parsed: ParsedPath) -> Likeness:
        """How far its names agree with a --field. For `legs[1].at`, `at` does not tell the leg."""
        if self.everything_is_named:
            return Likeness.END
        return max(
            min(one.likeness(parsed), Likeness.PERHAPS)
            if one.has_position
            else one.likeness(parsed)
            for one in self._selection.fields
        )

    def _may_be_excepted(self, parsed: ParsedPath) -> bool:
        """Whether an --except may mean it, as `trips[*].flight.at` may a write of `{"at": …}`."""
        exceptions = self._selection.exceptions
        if _likeness(exceptions, parsed) >= Likeness.END:
            return True
        if any(one.has_position and one.at_any_position().covers(parsed) for one in exceptions):
            return True
        is_spelled_out = self._by_names(parsed) is Likeness.WHOLE or any(
            one.names_state and one.covers(parsed) and one.ends_at(parsed)
            for one in self._selection.fields
        )
        return _likeness(exceptions, parsed) is Likeness.PERHAPS and not is_spelled_out

    def _may_land_in_a_field(self, write: ParsedPath) -> bool:
        fields = [one.at_any_position() for one in self._selection.fields]
        as_an_item = write._replace(below=(0, *write.below), content=(0, *write.content))
        return _covers(fields, write) or _covers(fields, as_an_item)

    def _stays_if_in_doubt(self, parsed: ParsedPath) -> bool:
        """Whether a wider --except answers for this place.

        A subgraph may have been passed the named value. So there it takes the subgraph's prefix.
        """
        answering = self._selection.rest.exceptions_at(parsed)
        callers = parsed.setting.callers
        if callers and parsed.shape is not Shape.INTERNAL:
            return any(one.node in (callers[-1], WRITES) for one in answering)
        return bool(answering)

    def _settled(self, parsed: ParsedPath) -> Choice | None:
        if _covers([one for one in self._selection.exceptions if not one.names_state], parsed):
            return Choice.EXCEPTED
        if _covers([one for one in self._selection.fields if not one.names_state], parsed):
            return Choice.NAMED
        return None
