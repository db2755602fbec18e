"""Released names, whose code is in `_shared`."""

from .._shared.postgres_address import parse as parse
