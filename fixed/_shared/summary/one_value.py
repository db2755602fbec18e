"""Tell where one value is: in words, or as a line of `--json`."""

import json
import sys
from typing import Protocol

from ..fields.paths import dotted
from ..values.search import Found, ValuePath
from ..words import printable, short

_to_json = json.JSONEncoder(default=str, check_circular=False).encode


class StoredIn(Protocol):
    """A checkpoint, or a row of one."""

    @property
    def thread(self) -> str: ...
    @property
    def namespace(self) -> str: ...
    @property
    def id(self) -> str | None: ...


def where(place: StoredIn, path: ValuePath) -> str:
    namespace = f" ({short(place.namespace)})" if place.namespace else ""
    return f"thread {short(place.thread)}{namespace}: {short(dotted(path))}"


def print_unreadable(problem: str, location: str) -> None:
    print(f"unreadable ({printable(problem)}): {location}", file=sys.stderr)


def print_json(place: StoredIn, source: str, found: Found, more: dict[str, object]) -> None:
    line = {
        "thread_id": place.thread,
        "checkpoint_ns": place.namespace,
        "checkpoint_id": place.id,
        "path": dotted(found.path),
        "value": found.text,
        "type": found.type,
        "source": source,
        "reads_as_none": found.json_wire,
    }
    sys.stdout.write(_to_json(line | more) + "\n")
