"""Spell the way to a value, and choose values by it."""

import functools
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from .decode import Search, ValuePath

_SEND_CHANNELS = ("__pregel_tasks", "pending_sends")
_SEND_ARGUMENT = re.compile(r"^(__pregel_tasks|pending_sends)(\[\*\])?\.arg\.")
_QUOTED_OR_PLAIN_NAME = re.compile(r'\[("(?:[^"\\]|\\.)*")\]|(?:^|\.)([^.[]+)')


def _spell(path: ValuePath, fold_positions: bool) -> str:
    text = str(path[0]) if path else "(whole checkpoint)"
    for key in path[1:]:
        if type(key) is str:
            text += f".{key}" if key.isidentifier() else f"[{json.dumps(key, ensure_ascii=False)}]"
        elif isinstance(key, int | float):
            text += "[*]" if fold_positions else f"[{key}]"
        else:
            text += "[…]"
    return text


def dotted(path: ValuePath) -> str:
    """Such as `plan.steps[0].at`, or `slots["two words"]`."""
    return _spell(path, fold_positions=False)


def _is_input(path: ValuePath) -> bool:
    """A graph's input is stored under __start__, and is a write to the channel that it names."""
    return path[:1] == ("__start__",) and len(path) > 1 and type(path[1]) is str


@functools.lru_cache(maxsize=1024)
def folded(path: ValuePath) -> str:
    """Such as `plan.steps[*].at`."""
    return _spell(path[1:] if _is_input(path) else path, fold_positions=True)


def _last_name(pattern: str) -> str:
    names = _QUOTED_OR_PLAIN_NAME.findall(pattern)
    quoted, plain = names[-1] if names else ("", "")
    with suppress(ValueError):
        return str(json.loads(quoted))
    return str(plain)


def _within(field: str, outer: str) -> bool:
    return field == outer or field.startswith((f"{outer}.", f"{outer}["))


class Selection:
    """The patterns of `--field`. One that no stored value has must not pass for a clean field."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = [re.sub(r"\[\d*\]", "[*]", pattern.strip()) for pattern in patterns]
        self.never_seen = set(self.patterns)  # under its whole spelling
        self._last_names = {pattern: _last_name(pattern) for pattern in self.patterns}
        self._seen_by_last_name: set[str] = set()
        self._seen_under_another_path: set[str] = set()

    def _by_last_name(self, path: ValuePath, source: str) -> list[str]:
        """The patterns whose last name is enough here, because the shape is not the state's.

        A write has the shape that its reducer takes, and a Send whatever its node takes.
        """
        if path[0] in _SEND_CHANNELS:
            return self.patterns
        if source == "state" and not _is_input(path):
            return []
        channel = str(path[1] if _is_input(path) else path[0])
        return [pattern for pattern in self.patterns if _within(pattern, channel)]

    def takes(self, path: ValuePath, source: str = "state") -> bool:
        if not self.patterns or any(_within(folded(path), one) for one in self.patterns):
            return True
        return any(self._last_names[one] in path for one in self._by_last_name(path, source))

    def may_lie_in(self, path: ValuePath, source: str = "state") -> bool:
        """Whether an unreadable value at this path could hide a chosen one."""
        if path in ((), ("__start__",), ("metadata",)) or self.takes(path, source):
            return True
        lies_above = any(_within(one, folded(path)) for one in self.patterns)
        return lies_above or bool(self._by_last_name(path, source))

    def note(self, path: ValuePath, source: str = "state") -> None:
        self.never_seen -= {folded(path), _SEND_ARGUMENT.sub("", folded(path))}
        for pattern in self.never_seen:
            if path[-1] != self._last_names[pattern]:
                continue
            if pattern in self._by_last_name(path, source):
                self._seen_by_last_name.add(pattern)
            elif not _within(pattern, folded(path)):
                self._seen_under_another_path.add(pattern)

    def unknown(self) -> set[str]:
        """A last name vouches for its pattern, unless another path with it suggests a typo."""
        return self.never_seen - (self._seen_by_last_name - self._seen_under_another_path)


class NotingSearch(Search):
    """Also tells a selection of every path that it meets, whatever is stored there."""

    meets_every_path = True

    def __init__(self, selection: Selection) -> None:
        super().__init__()
        self._note = selection.note

    def visit(self, value: Any, path: ValuePath, depth: int = 0, packed: bool = False) -> None:
        self._note(path, self.source)
        if type(value) is list and value:
            self._note((*path, 0), self.source)
        super().visit(value, path, depth, packed)

    def _fields(self, fields: dict[Any, Any], path: ValuePath, depth: int) -> None:
        for key in fields:
            self._note((*path, key), self.source)
        super()._fields(fields, path, depth)
