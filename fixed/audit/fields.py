"""Released names, whose code is in `_shared`."""

from .._shared.paths import dotted as dotted
from .._shared.paths import folded as folded
from .._shared.selection import NotingSearch as NotingSearch
from .._shared.selection import Selection as Selection
