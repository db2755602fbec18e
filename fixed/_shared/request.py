"""What the user asked about: which values, and in which zone."""

from collections.abc import Callable
from typing import NamedTuple
from zoneinfo import ZoneInfo

from .decode import Found
from .selection import Selection

ZoneOf = Callable[[str], ZoneInfo | None]


class Request(NamedTuple):
    selection: Selection
    zone: ZoneInfo | None = None
    zone_of: ZoneOf | None = None  # gives each thread a zone of its own, in place of `zone`

    @property
    def has_zones(self) -> bool:
        return bool(self.zone or self.zone_of)

    def zone_for(self, thread: str) -> ZoneInfo | None:
        return self.zone_of(thread) if self.zone_of else self.zone

    @property
    def promises_zones(self) -> bool:
        """Whether the user chose fields, and gave a table that should have their threads' zones."""
        return bool(self.zone_of) and self.selection.is_narrowed

    def may_be_utc_on_purpose(self, found: Found) -> bool:
        """Only --field says that a value is a time on a clock, and no mere instant."""
        return not found.value.utcoffset() and not self.selection.fields
