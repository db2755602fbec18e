"""Decide what becomes of each datetime of a thread that is to get its zone."""

import functools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from ..._shared.fields.paths import setting_of
from ..._shared.layout import OLD_SENDS
from ..._shared.request import Request
from ..._shared.spill import Index, KeySet
from ..._shared.summary.columns import LeftOut, Unjudged
from ..._shared.values.search import Found, RawBytes, Stored
from ..._shared.zones.fit import Standing, fit_of, is_in_plain_utc, is_suspect, needs_a_zone
from ...containment import ContainmentError, Policy, recover
from .._answers import Answers
from .._decoded import Decoded, Thread
from .._plan import Change, Counted, Left, NotJudged, Outcome, Plan, UnnamedCopy, plan
from .._reasons import How, Why
from .._storage.rows import Row
from .by_path import ByPath, Choice
from .by_value import ByValue
from .offer import pattern_that_settles

_IN_UTC = (Standing.FITS_IN_UTC, Standing.IN_UTC)


@functools.lru_cache(maxsize=1024)  # one value recurs in each checkpoint of its thread
def _in_zone(text: str, zone: ZoneInfo, policy: Policy) -> Stored:
    local = recover(datetime.fromisoformat(text), zone, on_mismatch=policy)
    return text if policy == "raise" else local.isoformat(), str(zone.key), local.fold


@functools.lru_cache(maxsize=1024)
def _time_and_offset(text: str) -> str:
    return datetime.fromisoformat(text).timetz().isoformat()


def _why_it_needs_an_answer(found: Found, zone: ZoneInfo) -> Why:
    if found.key is not None:
        return Why.DOES_NOT_FIT
    if fit_of(found.text, zone) is Standing.OTHER_OFFSET:
        return Why.OTHER_OFFSET
    return Why.DRIFTED if found.value.utcoffset() else Why.UTC_OR_DRIFT


@dataclass
class Rules:
    request: Request
    answers: Answers
    replaced_keys: frozenset[str]  # in lower case

    @functools.cached_property
    def by_path(self) -> ByPath:
        return ByPath(self.request.selection)


class MigrationPlanner:
    def __init__(self, rules: Rules, thread: Thread) -> None:
        self._rules, self._thread, self._selection = rules, thread, rules.request.selection
        self._zone = rules.request.zone_for(thread.id)
        self._is_orphan = self._zone is None and not thread.checkpoints
        self._by_value = ByValue(thread, self._zone, rules.by_path, rules.answers)

    def plan(self, decoded: Decoded) -> Plan:
        outcomes = [self._outcome(decoded.row, found) for found in decoded.found]
        may_lie_in, copies = self._selection.may_lie_in, self._rules.by_path.follows_copies
        source, setting, unreadable = decoded.row.source, decoded.setting, decoded.problems
        if decoded.raw_channels:
            raw = self._selection.raw_problems(decoded.raw_channels, source, setting)
            unreadable = unreadable + raw
        problems = [
            (path, problem)
            for path, problem in unreadable
            if not self._is_orphan and may_lie_in(path, source, setting, copies)
        ]
        texts = self._named_texts(decoded) if decoded.texts else []
        others = self._texts_and_bytes(decoded, texts) if texts or decoded.raw_bytes else ()
        stay_in_utc = self._count_named_utc(decoded, outcomes, texts)
        return plan(self._thread, decoded, outcomes, problems, others, stay_in_utc)

    def _named_texts(self, decoded: Decoded) -> list[Found]:
        takes, source, dicts = self._selection.takes_text, decoded.row.source, self._thread.dicts
        return [one for one in decoded.texts if takes(one.path, source, setting_of(one, dicts))]

    def _count_named_utc(
        self, decoded: Decoded, outcomes: list[Outcome], named_texts: list[Found]
    ) -> int:
        """Count the named values that stay in UTC, although their user's clock never is."""
        zone = self._zone
        if zone is None or not self._selection.fields:  # only --field says that it is on a clock
            return 0
        in_utc = [text for text in named_texts if not is_suspect(text, zone)]
        for found, outcome in zip(decoded.found, outcomes, strict=True):
            is_in_utc = outcome is None and is_in_plain_utc(found)
            if is_in_utc and self._by_value.is_at_a_named_path(decoded.row, found):
                in_utc.append(found)
        # Abidjan's clock is at UTC all year, so nothing is amiss there.
        return len([one for one in in_utc if zone.utcoffset(one.value)])

    def _texts_and_bytes(
        self, decoded: Decoded, named_texts: list[Found]
    ) -> Iterator[tuple[Found | RawBytes, Outcome]]:
        if not self._thread.checkpoints:  # no graph can read it
            return
        source, dicts = decoded.row.source, self._thread.dicts
        for text in named_texts:
            if is_suspect(text, self._zone):
                yield text, Left(Why.TEXT)
            elif needs_a_zone(text, self._zone):
                yield text, NotJudged(Unjudged.UTC)
        for raw in decoded.raw_bytes:
            place = raw.path, source, setting_of(raw, dicts)
            if self._selection.takes_bytes(*place):
                field = self._thread.field_names.of(raw, source)
                is_in_place = self._selection.expects_a_value_at(*place, field)
                yield raw, NotJudged(Unjudged.BYTES, in_place_of_a_value=is_in_place)
            elif self._selection.excepts_bytes(*place):
                yield raw, LeftOut.BYTES

    def _is_excepted(self, row: Row, not_named: Found) -> bool:
        """Whether --except leaves it out. Without any --field, nothing else can."""
        setting = setting_of(not_named, self._thread.dicts)
        selection = self._selection
        return not selection.fields or selection.calls_excepted(not_named.path, row.source, setting)

    def _is_to_be_replaced(self, found: Found) -> bool:
        if found.packed or not self._rules.replaced_keys:
            return False
        return (found.key or "").lower() in self._rules.replaced_keys

    def _is_candidate(self, found: Found) -> bool:
        if is_suspect(found, self._zone):
            return True
        if not self._is_to_be_replaced(found):
            return False
        zone = self._zone
        return (
            zone is None or found.key != zone.key or fit_of(found.text, zone) is not Standing.FITS
        )

    def _outcome(self, row: Row, found: Found) -> Outcome:
        if not self._is_candidate(found):
            return None if self._is_orphan else self._remark(row, found)
        if self._is_orphan:
            return Counted.ORPHAN
        choice = self._by_value.choose(row, found)
        if choice is Choice.UNNAMED and not self._is_excepted(row, found):
            return self._as_a_copy(row, found, is_suspect=True) or LeftOut.UNNAMED
        if choice in (Choice.EXCEPTED, Choice.UNNAMED):
            return LeftOut.EXCEPTED
        if choice is Choice.UNDECIDED and self._zone:
            by_path = self._by_value.choose_by_path(row, found)
            return Left(Why.IN_DOUBT, pattern_that_settles(found.path, by_path, self._selection))
        if row.channel == OLD_SENDS:
            return Left(Why.OLD_SEND)
        outcome = self._of_a_named_value(found)
        if not isinstance(outcome, Change) or outcome.how is How.FITS:
            return outcome
        return Left(Why.HELD_BACK) if found.text in self._texts_in_doubt else outcome

    def _as_a_copy(self, row: Row, unnamed: Found, *, is_suspect: bool) -> UnnamedCopy | None:
        if not self._by_value.copies_another_field(row, unnamed):
            return None
        return UnnamedCopy(is_suspect, self._by_value.zoned_original_of(unnamed))

    def _of_utc_without_a_zone(self, row: Row, found: Found) -> Outcome:
        choice = self._by_value.choose(row, found)
        if choice is Choice.UNNAMED and not self._is_excepted(row, found):
            return self._as_a_copy(row, found, is_suspect=False) or Counted.UNNAMED_UTC
        if choice in (Choice.EXCEPTED, Choice.UNNAMED):
            return None
        is_chosen = choice is Choice.NAMED or not self._selection.fields
        return NotJudged(Unjudged.UTC, is_chosen and self._rules.request.promises_zones)

    def _remark(self, row: Row, found: Found) -> Outcome:
        """What there is to say of a value that is no suspect."""
        if needs_a_zone(found, self._zone):
            return self._of_utc_without_a_zone(row, found)
        if self._zone and found.key not in (None, self._zone.key) and not found.packed:
            return Counted.OTHER_KEY if self._by_value.is_at_a_named_path(row, found) else None
        return None

    def _of_a_named_value(self, found: Found) -> Outcome:
        if found.json_wire:
            return Left(Why.JSON)
        if found.type != "datetime.datetime":
            return Left(Why.OTHER_CLASS)
        standing = self._zone and self._rules.request.standing(found, self._zone)
        if standing is Standing.DISPUTED:
            return Left(Why.DISPUTED)
        # The key may be right, and only this machine's zone data old.
        if found.zone_unusable and not self._is_to_be_replaced(found):
            return Left(Why.BAD_KEY)
        if self._zone is None:
            return Left(Why.NO_ZONE)
        if standing in _IN_UTC:
            return Left(Why.UTC)
        if standing is Standing.FITS:
            how = How.FITS if found.key is None else How.REPLACED
            return Change(_in_zone(found.text, self._zone, "raise"), how)
        return self._as_answered(found, self._zone)

    def _as_answered(self, found: Found, zone: ZoneInfo) -> Change | Left:
        why = _why_it_needs_an_answer(found, zone)
        policy = self._rules.answers.policy_for(self._thread.id, found, why)
        if policy == "keep_instant":
            with suppress(ContainmentError):  # it may leave the years 1 to 9999
                return Change(_in_zone(found.text, zone, policy), How.INSTANT_KEPT)
        follows = self._fitting_texts.get(_time_and_offset(found.text))
        if policy == "keep_wall":
            return Change(_in_zone(found.text, zone, policy), How.MENDED, follows=follows)
        return Left(why, follows=follows)

    @functools.cached_property
    def _fitting_texts(self) -> Index[str, str]:
        """For each time of day and offset, the earliest value that fits. It is only a hint."""
        texts = Index[str, str]()
        for _, found in self._thread.values():
            if found.value.tzinfo and fit_of(found.text, self._zone) is Standing.FITS:
                earliest = texts.get(time := _time_and_offset(found.text))
                if earliest is None or found.text < earliest:
                    texts.put(time, found.text)
        return texts

    @functools.cached_property
    def _texts_in_doubt(self) -> KeySet[str]:
        """The texts that must wait. If `due` moved, a listed `sub:when` would go unnoticed."""
        texts = KeySet[str]()
        for row, found in self._thread.values():
            if self._is_candidate(found) and self._by_value.choose(row, found) is Choice.UNDECIDED:
                texts.add(found.text)
        return texts
