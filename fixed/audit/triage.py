"""Sort the threads that have a zone and a suspect by how soon each needs attention."""

from bisect import insort
from collections import Counter
from datetime import date
from enum import StrEnum

LISTED = 20  # threads of each kind


class Standing(StrEnum):
    DRIFTED = "Drifted already"
    WILL_GO_WRONG = "Will go wrong"
    SAFE = "Safe for now"
    UNCLEAR = "In UTC, either on purpose or drifted"
    OTHER_OFFSET = "With another zone's offset"
    DISPUTED = "The two sources of zone data disagree"


def _upcoming_first(day: str) -> tuple[bool, str]:
    return day < date.today().isoformat(), day


class Triage:
    """Threads arrive in order, so only the current one and the first few of each kind are kept."""

    def __init__(self) -> None:
        self.counts: Counter[Standing] = Counter()
        self.first: dict[Standing, list[tuple[str, str]]] = {kind: [] for kind in Standing}
        self._forget()

    def _forget(self) -> None:
        self._has_suspect = self._misfit = self._unreadable = self._unclear = False
        self._other_offset = self._disputed = False
        self._soonest = ""

    def suspect(self, fits: bool, goes_wrong_on: str | None) -> None:
        self._has_suspect = True
        self._misfit |= not fits
        if goes_wrong_on:
            self._soonest = min(self._soonest or goes_wrong_on, goes_wrong_on, key=_upcoming_first)

    def unclear(self) -> None:
        """A UTC value that does not fit the zone may be a mere instant, such as a `created_at`."""
        self._unclear = True

    def other_offset(self) -> None:
        self._other_offset = True

    def disputed(self) -> None:
        self._disputed = True

    def unreadable(self) -> None:
        """Such a thread is never called safe."""
        self._unreadable = True

    def end_thread(self, thread: str) -> None:
        if self._misfit:
            self._file(Standing.DRIFTED, "", thread)
        elif self._disputed:
            self._file(Standing.DISPUTED, "", thread)
        elif self._soonest:
            self._file(Standing.WILL_GO_WRONG, self._soonest, thread)
        elif self._other_offset:
            self._file(Standing.OTHER_OFFSET, "", thread)
        elif self._unclear:
            self._file(Standing.UNCLEAR, "", thread)
        elif self._has_suspect and not self._unreadable:
            self._file(Standing.SAFE, "", thread)
        self._forget()

    def _file(self, kind: Standing, day: str, thread: str) -> None:
        self.counts[kind] += 1
        insort(self.first[kind], (day, thread), key=lambda one: (_upcoming_first(one[0]), one[1]))
        del self.first[kind][LISTED:]
