"""Put stored text and counts into lines, for a terminal or as JSON."""

import json
import sys
from typing import Protocol

from .decode import Found, ValuePath
from .paths import dotted

_to_json = json.JSONEncoder(default=str, check_circular=False).encode


class Place(Protocol):
    """A checkpoint, or a row of one."""

    @property
    def thread(self) -> str: ...
    @property
    def namespace(self) -> str: ...
    @property
    def id(self) -> str | None: ...


def printable(text: object) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def short(text: object) -> str:
    line = printable(text)
    return line if len(line) <= 80 else line[:79] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def where(place: Place, path: ValuePath) -> str:
    namespace = f" ({short(place.namespace)})" if place.namespace else ""
    return f"thread {short(place.thread)}{namespace}: {short(dotted(path))}"


def print_unreadable(problem: str, location: str) -> None:
    print(f"unreadable ({printable(problem)}): {location}", file=sys.stderr)


def print_json(place: Place, source: str, found: Found, more: dict[str, object]) -> None:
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
