"""The narrower pattern wins, so an `--except` that contains a `--field` means "leave the rest"."""

from functools import lru_cache

from .overlap import Nesting
from .paths import ParsedPath, Shape
from .patterns import WRITES, Pattern


class Rest:
    def __init__(self, fields: list[Pattern], exceptions: list[Pattern], nesting: Nesting) -> None:
        self._fields, self._nesting = fields, nesting
        self.exceptions = [one for one in exceptions if self.fields_inside(one)]
        self.exceptions_at = lru_cache(maxsize=4096)(self._exceptions_at)

    def fields_inside(self, exception: Pattern) -> list[Pattern]:
        return [one for one in self._fields if self._nesting.contains(exception, one)]

    def field_in_conflict(self, exception: Pattern) -> Pattern | None:
        """A --field that overlaps this --except, and is not narrower. Both commands refuse that."""
        nesting = self._nesting
        overlapping = (one for one in self._fields if nesting.overlap(exception, one))
        return next((one for one in overlapping if not nesting.is_wider(exception, one)), None)

    def _exceptions_at(self, parsed: ParsedPath) -> list[Pattern]:
        """The exceptions that leave this place out, since its path is not a --field's."""
        covering = [one for one in self.exceptions if one.covers(parsed)]
        if not covering or any(field.covers(parsed) for field in self._fields):
            return []
        if parsed.shape is not Shape.WRITE:
            return covering
        # A reducer may put a write's value at any position, or below further names.
        may_be_named = any(one.at_any_position().leads_through(parsed) for one in self._fields)
        exact = [one for one in covering if one.ends_at(parsed)]
        return [one for one in exact if one.node == WRITES or not may_be_named]

    def surely_holds(self, parsed: ParsedPath) -> bool:
        """For the audit, which compares no texts: a Send or the like may hold a copy anywhere."""
        here = self.exceptions_at(parsed)
        return any(parsed.shape is Shape.STATE or one.ends_at(parsed) for one in here)
