"""What the user asked about: which values, and in which zone."""

from typing import NamedTuple
from zoneinfo import ZoneInfo

from .fields.selection import Selection
from .values.search import Found
from .zones.fit import Standing, fit_of
from .zones.zone_table import ZoneTable


class Request(NamedTuple):
    selection: Selection
    zone: ZoneInfo | None = None
    table: ZoneTable | None = None  # gives each thread a zone of its own, in place of `zone`

    @property
    def has_zones(self) -> bool:
        return bool(self.zone or self.table)

    def zone_for(self, thread: str) -> ZoneInfo | None:
        return self.table.get(thread) if self.table else self.zone

    @property
    def promises_zones(self) -> bool:
        """Whether the user chose fields, and gave a table that should have their threads' zones."""
        return bool(self.table) and self.selection.is_narrowed

    def standing(self, found: Found, zone: ZoneInfo) -> Standing:
        """Decide it for both commands. Only --field says that UTC is a time on a clock."""
        fit = fit_of(found.text, zone)
        if self.selection.fields or found.value.utcoffset() or fit is Standing.DISPUTED:
            return fit
        return Standing.FITS_IN_UTC if fit is Standing.FITS else Standing.IN_UTC
