"""Find the fields that hold true instants in UTC, which `keep_wall` must not take for drift.

In London, `08:00Z` in June may be either. In New York it can only have been meant, so a thread
there shows what the application stores in that field.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import date
from zoneinfo import ZoneInfo

from ..._shared.fields.paths import setting_of
from ..._shared.request import Request
from ..._shared.values.search import Found, Search
from ..._shared.zones.fit import has_no_use_for_utc, is_at_utc_part_time
from .._decoded import Thread
from .._storage.rows import Row
from .by_path import ByPath, Choice
from .by_value import ByValue


def is_bare_utc(found: Found) -> bool:
    has_a_zone = found.zone_stored or found.zone_unusable
    return found.value.tzinfo is not None and not found.value.utcoffset() and not has_a_zone


def _can_show_it(zone: ZoneInfo | None) -> bool:
    return zone is not None and has_no_use_for_utc(zone, date.today().year)


class TrueUTC:
    def __init__(self, request: Request) -> None:
        self._request, self._selection = request, request.selection
        self._by_path = ByPath(self._selection)
        self._by_field = {one: ByPath(self._selection, one) for one in self._selection.patterns}
        self.shown_by: dict[str, str] = {}  # for each such --field, a thread that shows it

    def is_worth_a_search(self, threads: list[str]) -> bool:
        """Whether UTC can have drifted in one of these threads, and another zone can tell."""
        if (table := self._request.table) is None:
            return False
        zones = table.zones()
        to_migrate = set(filter(None, map(table.get, threads))) if threads else zones
        return any(map(is_at_utc_part_time, to_migrate)) and any(map(_can_show_it, zones))

    def searcher(self, thread: str) -> Callable[[Row], Search | None]:
        if not _can_show_it(self._request.zone_for(thread)):
            return lambda _: None
        empty: set[bytes] = set()
        return lambda _: Search(empty, self._selection.names_channel)

    def search(self, threads: Iterable[Thread]) -> None:
        for thread in threads:
            if zone := self._request.zone_for(thread.id):
                for field in self._fields_shown_in(thread, zone):
                    self.shown_by.setdefault(field, thread.id)
            if len(self.shown_by) == len(self._by_field):
                return

    def _fields_shown_in(self, thread: Thread, zone: ZoneInfo) -> Iterator[str]:
        def is_meant(found: Found) -> bool:
            return is_bare_utc(found) and has_no_use_for_utc(zone, found.value.year)

        by_all = ByValue(thread, zone, self._by_path)
        by_each = self.choosers(thread, zone, self._by_field.keys() - self.shown_by.keys())
        for decoded in thread.rows:
            row = decoded.row
            for found in filter(is_meant, decoded.found):
                if by_all.choose(row, found) is Choice.NAMED:
                    for field, by_value in by_each.items():
                        if by_value.choose(row, found) is Choice.NAMED:
                            yield field
            for text in filter(is_meant, decoded.texts):
                setting = setting_of(text, thread.dicts)
                if self._selection.takes_text(text.path, row.source, setting):
                    for field, by_value in by_each.items():
                        if by_value.choose_by_path(row, text).choice is Choice.NAMED:
                            yield field

    def choosers(
        self, thread: Thread, zone: ZoneInfo | None, fields: Iterable[str]
    ) -> dict[str, ByValue]:
        """For each of these fields, what would be chosen if it were the only --field."""
        return {field: ByValue(thread, zone, self._by_field[field]) for field in fields}
