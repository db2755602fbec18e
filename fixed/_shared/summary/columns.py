"""The kinds of value that a summary's table counts. Each command adds columns of its own."""

from enum import Enum
from itertools import count

_positions = count()


class Column(Enum):
    """A kind of value that the table counts. A subclass lists its columns from left to right."""

    def __init__(self, title: str, meaning: str, needs_a_look: bool = False) -> None:
        self.title, self.meaning, self.position = title, meaning, next(_positions)
        self.needs_a_look = needs_a_look  # so it makes the better example

    __hash__ = object.__hash__  # Enum's own is written in Python, and each value needs one


class Unjudged(Column):
    """What prevents exit status 0 until its thread has a zone, or until it is excepted."""

    UTC = (
        "unjudged UTC",
        "Its thread has no zone, and London's winter time is stored just like UTC.",
    )
    BYTES = "raw bytes", "Stored as raw bytes."


class LeftOut(Column):
    UNNAMED = "unnamed", "Left out by --field"
    EXCEPTED = "excepted", "Left out by --except"
    BYTES = "excepted bytes", "Left out by --except, and not read"
