"""Spell the way to a stored value, and tell what kind of place it leads to."""

import functools
import json
import re
from collections.abc import Container, Hashable
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from ..layout import OLD_SENDS, OLD_SENDS_KEY, SENDS, WRAPPERS, is_internal, without_input
from ..values.search import PLAIN, Channel, Found, RawBytes, Setting, ValuePath, shared_setting

ANY = ...  # the step that is spelled [*]
Steps = tuple[Hashable, ...]

_STEP = re.compile(r'\[("(?:[^"\\]|\\.)*")\]|\[(-?\d+)\]|\[([*…]?)\]|\.([^.[]+)|(.+)', re.DOTALL)


def spell(path: ValuePath, fold_positions: bool) -> str:
    text = str(path[0]) if path else "(whole checkpoint)"
    if text == OLD_SENDS:
        text = OLD_SENDS_KEY
    for key in path[1:]:
        if type(key) is str:
            text += f".{key}" if key.isidentifier() else f"[{json.dumps(key, ensure_ascii=False)}]"
        elif isinstance(key, int | float):
            text += "[*]" if fold_positions else f"[{key}]"
        else:
            text += "[*]" if key is ANY else "[…]"
    return text


def dotted(path: ValuePath) -> str:
    """Spell a path with its positions, such as `plan.steps[0].at` or `slots["two words"]`."""
    return spell(path, fold_positions=False)


def _step(match: re.Match[str]) -> Hashable:
    quoted, position, star, name, _ = match.groups()
    if quoted:
        with suppress(ValueError):
            return str(json.loads(quoted))
    if position:
        return int(position)
    return ANY if star is not None else name or match[0]


@functools.lru_cache(maxsize=1024)
def steps_of(spelling: str) -> Steps:
    """Take a path or a pattern apart. It is the reverse of `spell`."""
    first, *rest = map(_step, _STEP.finditer(f".{spelling}"))
    return SENDS if first == OLD_SENDS else first, *rest


def names_in(steps: Steps) -> Steps:
    return tuple(step for step in steps if type(step) is str)


class Shape(Enum):
    STATE = auto()
    WRITE = auto()  # or an input. It has the shape that the channel's reducer takes
    INTERNAL = auto()  # in one of LangGraph's own channels: a Send, an interrupt, a task's result


class ParsedPath(NamedTuple):
    shape: Shape
    channel: Steps  # several steps if its name has a dot, as it would be in a pattern
    below: Steps
    content: Steps  # `below`, without LangGraph's wrapping
    setting: Setting

    @property
    def names(self) -> Steps:
        return names_in(self.content)

    @property
    def is_in_a_send(self) -> bool:
        return self.channel == (SENDS,)

    @property
    def spellings(self) -> list[Steps]:
        """The paths that mean this place. A Send is alone in a write, and else in a list."""
        if self.shape is not Shape.INTERNAL:
            return [self.channel + self.below, self.channel + self.content]
        alone = _after_positions(self.below)
        return [self.channel + self.below, self.channel + alone, (*self.channel, ANY, *alone)]


def _after_positions(steps: Steps) -> Steps:
    while steps and type(steps[0]) is int:
        steps = steps[1:]
    return steps


@functools.lru_cache(maxsize=4096)
def parse_path(path: ValuePath, source: str, setting: Setting = PLAIN) -> ParsedPath:
    in_channel = without_input(path)
    is_write = source != "state" or in_channel is not path
    channel, below = steps_of(str(in_channel[0])), in_channel[1:]
    if is_internal(channel[0]):
        content = _after_positions(below)
        is_wrapped = content[:1] == (WRAPPERS.get(str(channel[0])),)
        return ParsedPath(
            Shape.INTERNAL, channel, below, content[1:] if is_wrapped else content, setting
        )
    if setting.overwritten:  # it becomes the state as it is
        return ParsedPath(Shape.STATE, channel, below, below[1:], setting)
    return ParsedPath(Shape.WRITE if is_write else Shape.STATE, channel, below, below, setting)


def may_hide_any_copy(unreadable: ValuePath, source: str) -> bool:
    """Whether it is a whole checkpoint or an internal channel, where a copy can have any name."""
    return not unreadable or parse_path(unreadable, source).shape is Shape.INTERNAL


def setting_of(found: Found | RawBytes, dicts: Container[Channel]) -> Setting:
    """A value's setting, in which a write is by id only if its channel's state is a dict.

    In a write to a list, `{"flight": {"at": …}}` looks the same, and is one item.
    """
    if not (setting := found.setting).by_id:
        return setting
    channel = without_input(found.path)[0]
    is_a_dict = (setting.callers, channel) in dicts
    return shared_setting(setting.callers, setting.sent_to, setting.overwritten, is_a_dict)
