"""Tell a dict of ids, by its many keys or by a pattern, and spell each id `[*]` in a name."""

from .names import Field, Write
from .paths import ANY, Steps
from .patterns import WRITES, Pattern

FOLDS_AT = 20  # distinct keys at one place, in all threads together


def looks_like_an_id(key: object) -> bool:
    return type(key) is str and any(character.isdigit() for character in key)


def _renamed(field: Field, steps: Steps) -> Field:
    """Give it these steps. A write that their name would miss gets a prefix that takes it."""
    if steps == field.steps:
        return field
    if field.write is Write.ONE_ITEM:
        return Field(WRITES, (steps[0], *steps[2:]))
    if field.write is Write.NOT_BY_ID and steps[1] != field.steps[1]:
        return Field(WRITES, steps)
    return field._replace(steps=steps)


def folded_like(named: list[Pattern], field: Field) -> Field:
    """Beside `bookings[*].at`, call `bookings.a7.made` by the name `bookings[*].made`."""
    folded = field.steps[:1]
    for depth, key in enumerate(field.steps[1:-1], 1):
        leading_here = (one.steps for one in named if one.steps[:depth] == folded)
        their_keys = {steps[depth] for steps in leading_here if len(steps) > depth}
        if their_keys != {ANY}:  # if a pattern spells a key here, the user tells the keys apart
            folded += (key,)
        elif depth == 1 and field.write is Write.NOT_BY_ID and not looks_like_an_id(key):
            item = field.as_an_item
            as_an_item = folded_like(named, item)
            return field if as_an_item == item else as_an_item
        else:
            folded += (ANY,)
    return _renamed(field, folded + field.steps[len(folded) :])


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
        """Put `[*]` for each id."""
        folded = _renamed(field, self._steps(field.steps))
        has_lost_its_position = len(folded.steps) < len(field.steps)  # as a write of one item
        return self.fold(folded) if has_lost_its_position else folded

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
