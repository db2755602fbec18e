"""Released names, whose code is in `_shared`."""

from .._shared.sqlite_lock import shared_lock as shared_lock
