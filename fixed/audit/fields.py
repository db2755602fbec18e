"""Spell the way to a value, and choose values by it."""

import functools
import json
import re
from collections.abc import Iterable
from typing import Any

from .decode import Path, Search

# A pending Send carries the state that its node will get, so a field counts there too.
_SEND_ARGUMENT = re.compile(r"^(__pregel_tasks|pending_sends)(\[\*\])?\.arg\.")


def _spell(path: Path, fold_positions: bool) -> str:
    text = str(path[0]) if path else "(whole checkpoint)"
    for key in path[1:]:
        if type(key) is str:
            text += f".{key}" if key.isidentifier() else f"[{json.dumps(key, ensure_ascii=False)}]"
        elif isinstance(key, int | float):
            text += "[*]" if fold_positions else f"[{key}]"
        else:
            text += "[…]"
    return text


def dotted(path: Path) -> str:
    """Such as `plan.steps[0].at`, or `slots["two words"]`."""
    return _spell(path, fold_positions=False)


@functools.lru_cache(maxsize=1024)
def folded(path: Path) -> str:
    """Such as `plan.steps[*].at`."""
    # A graph's input is stored under __start__, and belongs to the field that it names.
    is_input = path[:1] == ("__start__",) and len(path) > 1 and type(path[1]) is str
    return _spell(path[1:] if is_input else path, fold_positions=True)


def _within(field: str, outer: str) -> bool:
    return field == outer or field.startswith((f"{outer}.", f"{outer}["))


class Selection:
    """The patterns of `--field`. One that no stored value has must not pass for a clean field."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = [re.sub(r"\[\d*\]", "[*]", pattern.strip()) for pattern in patterns]
        self.never_seen = set(self.patterns)

    def takes(self, path: Path) -> bool:
        spellings = (folded(path), _SEND_ARGUMENT.sub("", folded(path)))
        chosen = (_within(field, one) for field in spellings for one in self.patterns)
        return not self.patterns or any(chosen)

    def may_lie_in(self, path: Path) -> bool:
        """Whether an unreadable value at this path could hide a chosen one."""
        if path in ((), ("__start__",), ("metadata",)) or self.takes(path):
            return True
        return any(_within(one, folded(path)) for one in self.patterns)

    def note(self, path: Path) -> None:
        self.never_seen.discard(folded(path))


class NotingSearch(Search):
    """Also tells a selection of every path that it meets, whatever is stored there."""

    meets_every_path = True

    def __init__(self, selection: Selection) -> None:
        super().__init__()
        self._note = selection.note

    def visit(self, value: Any, path: Path, depth: int = 0, packed: bool = False) -> None:
        self._note(path)
        if type(value) is list and value:
            self._note((*path, 0))
        super().visit(value, path, depth, packed)

    def _fields(self, fields: dict[Any, Any], path: Path, depth: int) -> None:
        for key in fields:
            self._note((*path, key))
        super()._fields(fields, path, depth)
