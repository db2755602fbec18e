"""Released names, whose code is in `_shared`."""

from .._shared.database import Unreadable as Unreadable
from .._shared.decode import DELTA_SNAPSHOT as DELTA_SNAPSHOT
from .._shared.decode import LAST_OBJECT as LAST_OBJECT
from .._shared.decode import MAX_DEPTH as MAX_DEPTH
from .._shared.decode import METHOD as METHOD
from .._shared.decode import NUMPY as NUMPY
from .._shared.decode import POSITIONAL as POSITIONAL
from .._shared.decode import Ext as Ext
from .._shared.decode import Found as Found
from .._shared.decode import Search as Search
from .._shared.decode import ValuePath as ValuePath
from .._shared.decode import load as load
from .._shared.decode import overwrites as overwrites

Path = ValuePath
