"""Sort the threads that have a zone and a suspect by how soon each needs attention."""

from bisect import insort
from collections import Counter
from datetime import date
from enum import StrEnum
from zoneinfo import ZoneInfo

from .._shared.zones.fit import Standing, goes_wrong_on

LISTED = 20  # threads of each kind
_FITTING = (Standing.FITS, Standing.FITS_IN_UTC)


class Urgency(StrEnum):
    DRIFTED = "May have drifted"
    WILL_GO_WRONG = "Will go wrong"
    SAFE = "Safe for now"
    UNCLEAR = "In UTC, either on purpose or drifted"
    OTHER_OFFSET = "With another zone's offset"
    DISPUTED = "The two sources of zone data disagree"


def _upcoming_first(day: str) -> tuple[bool, str]:
    return day < date.today().isoformat(), day


class Triage:
    """Counts the threads of each urgency, and keeps the first few. They must arrive in order."""

    def __init__(self) -> None:
        self.counts: Counter[Urgency] = Counter()
        self.first: dict[Urgency, list[tuple[str, str]]] = {kind: [] for kind in Urgency}
        self._forget()

    def _forget(self) -> None:
        self._met: set[Standing] = set()
        self._soonest = ""  # day on which a value goes wrong
        self.may_hide_a_suspect = False  # such a thread is never called safe

    def add(self, standing: Standing, text: str, zone: ZoneInfo) -> None:
        self._met.add(standing)
        if standing in _FITTING and (day := goes_wrong_on(text, zone)):
            self._soonest = min(self._soonest or day, day, key=_upcoming_first)

    def end_thread(self, thread: str) -> None:
        if Standing.DRIFTED in self._met:
            self._file(Urgency.DRIFTED, "", thread)
        elif Standing.DISPUTED in self._met:
            self._file(Urgency.DISPUTED, "", thread)
        elif self._soonest:
            self._file(Urgency.WILL_GO_WRONG, self._soonest, thread)
        elif Standing.OTHER_OFFSET in self._met:
            self._file(Urgency.OTHER_OFFSET, "", thread)
        elif Standing.IN_UTC in self._met:
            self._file(Urgency.UNCLEAR, "", thread)
        elif self._met and not self.may_hide_a_suspect:
            self._file(Urgency.SAFE, "", thread)
        self._forget()

    def _file(self, kind: Urgency, day: str, thread: str) -> None:
        self.counts[kind] += 1
        insort(self.first[kind], (day, thread), key=lambda one: (_upcoming_first(one[0]), one[1]))
        del self.first[kind][LISTED:]
