"""Released names, whose code is in `_shared`."""

from .._shared.zones import YEARS_AHEAD as YEARS_AHEAD
from .._shared.zones import assess as assess
from .._shared.zones import goes_wrong_on as goes_wrong_on
from .._shared.zones import is_seasonal as is_seasonal
from .._shared.zones import is_suspect as is_suspect
from .._shared.zones import named as named
