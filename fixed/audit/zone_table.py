"""Released names, whose code is in `_shared`."""

from .._shared.zone_table import MOST_BYTES as MOST_BYTES
from .._shared.zone_table import ZoneTable as ZoneTable
