"""Tell a dict of ids by its many keys, and spell each of them `[*]` in a field's name."""

from .names import Field, Write
from .paths import ANY, Steps
from .patterns import WRITES

FOLDS_AT = 20  # distinct keys at one place, in all threads together


class Folding:
    def __init__(self) -> None:
        self._keys: dict[Steps, set[str]] = {}  # by the way to their dict
        self._dicts_of_ids: set[Steps] = set()

    def _steps(self, steps: Steps) -> Steps:
        folded = steps[:1]
        for step in steps[1:]:
            folded += (ANY if folded in self._dicts_of_ids else step,)
        return folded

    def fold(self, field: Field) -> Field:
        """Put `[*]` for each id. A write that this name would miss gets a prefix that takes it."""
        steps = self._steps(field.steps)
        if steps == field.steps:
            return field
        if field.write is Write.ONE_ITEM:
            return self.fold(Field(WRITES, (steps[0], *steps[2:])))
        if field.write is Write.NOT_BY_ID and steps[1] != field.steps[1]:
            return Field(WRITES, steps)
        return field._replace(steps=steps)

    def meet(self, folded: Field, *, in_new_dicts_too: bool = True) -> bool:
        """Count its keys. Return whether that has shown a further dict of ids."""
        for depth, step in enumerate(folded.steps[1:], 1):
            way = folded.steps[:depth]
            if type(step) is not str or not (in_new_dicts_too or way in self._keys):
                continue
            keys = self._keys.setdefault(way, set())
            keys.add(step)
            if len(keys) >= FOLDS_AT:
                self._dicts_of_ids.add(way)
                self._dicts_of_ids = set(map(self._steps, self._dicts_of_ids))
                self._keys = {}
                return True
        return False
