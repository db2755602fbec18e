"""The name of the field that a value counts under. It can be given to `--field` or `--except`."""

import functools
import json
import re
from enum import Enum, auto
from typing import NamedTuple

from ..layout import WRAPPERS, without_input
from ..shell import shell_word
from ..spill import KeySet
from ..values.search import Callers, Channel, Found, RawBytes, Setting, ValuePath
from .paths import ANY, Shape, Steps, parse_path, setting_of, spell, steps_of
from .patterns import Pattern

_QUOTED_KEY = re.compile(r'\["(?:[^"\\]|\\.)*"\]')


class Write(Enum):
    """A write in which a pattern's `[*]` does not stand for every key."""

    ONE_ITEM = auto()  # of a list. It is recognised by its keys, so none may be folded
    NOT_BY_ID = auto()  # its first key may be an id, or the field of one item

    __hash__ = object.__hash__  # Enum's own is written in Python, and each value needs one


class Field(NamedTuple):
    prefix: str | None
    steps: Steps  # its channel, and then keys and ANY
    write: Write | None = None

    @property
    def name(self) -> str:
        start = f"{self.prefix}:" if self.prefix else ""
        return start + spell(self.steps, fold_positions=True)

    @property
    def as_an_item(self) -> "Field":
        """Its name, if it is in a write, and that write is one item of a list."""
        return Field(self.prefix, (self.steps[0], ANY, *self.steps[1:]), Write.ONE_ITEM)

    @property
    def pattern(self) -> Pattern:
        """What its name means as an option, also if its channel's name has a colon."""
        return Pattern(self.name, self.prefix, steps_of(spell(self.steps, fold_positions=True)))


class _Names(NamedTuple):
    own: Field
    as_an_item: Field | None = None  # if it is in a write, and that is one item of a list
    is_item_of_the_state: bool = False
    is_internal: bool = False


def _at_any_position(channel: object, below: Steps) -> Steps:
    return str(channel), *(step if type(step) is str else ANY for step in below)


@functools.lru_cache(maxsize=4096)
def _names(path: ValuePath, source: str, setting: Setting) -> _Names:
    parsed = parse_path(path, source, setting)
    if parsed.shape is Shape.INTERNAL:
        channel, *below = parsed.spellings[-1] if parsed.channel[0] in WRAPPERS else path
        steps = _at_any_position(channel, tuple(below))
        return _Names(Field(setting.sent_to, steps), is_internal=True)
    steps = _at_any_position(without_input(path)[0], parsed.content)
    is_in_a_list = bool(parsed.content) and isinstance(parsed.content[0], int)
    if parsed.shape is Shape.STATE or is_in_a_list:
        is_item = parsed.shape is Shape.STATE and is_in_a_list
        return _Names(Field(None, steps), is_item_of_the_state=is_item)
    own = Field(None, steps, None if setting.by_id else Write.NOT_BY_ID)
    return _Names(own, own.as_an_item)


class FieldNames:
    """Names the fields of one thread. A copy in a subgraph counts under its caller's field."""

    def __init__(self, dicts: set[Channel]) -> None:
        self._dicts = dicts  # whose state is a dict. The caller keeps adding to them
        self._texts: KeySet[tuple[Callers, Steps, str]] = KeySet()  # in each field of each graph
        self._list_items: KeySet[tuple[Callers, Steps]] = KeySet()  # the fields in lists of state

    def note(self, value: Found | RawBytes, source: str) -> None:
        names, callers = _names(value.path, source, value.setting), value.setting.callers
        if isinstance(value, Found):
            self._texts.add((callers, names.own.steps, value.text))
        if names.is_item_of_the_state:
            self._list_items.add((callers, names.own.steps))

    def of(self, value: Found | RawBytes, source: str) -> Field:
        setting = setting_of(value, self._dicts)
        names, callers = _names(value.path, source, setting), setting.callers
        field = names.own
        if names.as_an_item and (callers, names.as_an_item.steps) in self._list_items:
            field = names.as_an_item
        if not callers or names.is_internal:
            return field
        owner = self._owner(field, value.text, callers) if isinstance(value, Found) else callers
        return field._replace(prefix=owner[-1]) if owner else field

    def _owner(self, field: Field, text: str, callers: Callers) -> Callers:
        """The outermost graph that has this text in this field."""
        graphs = (callers[:depth] for depth in range(len(callers)))
        return next((one for one in graphs if (one, field.steps, text) in self._texts), callers)


def pasteable(name: str) -> str:
    """Escape, as JSON does, the characters in a name's keys that a terminal would not show."""

    def escaped(key: re.Match[str]) -> str:
        return "".join(one if one.isprintable() else json.dumps(one)[1:-1] for one in key[0])

    return _QUOTED_KEY.sub(escaped, name)


def as_option(option: str, name: str) -> str:
    return f"{option} {shell_word(pasteable(name))}"
