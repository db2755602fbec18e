"""What both commands need from an open checkpoint database, and what can go wrong."""

from collections.abc import Sequence
from typing import Protocol

# Channel, wire type and bytes. The channel is None for a blob that is a whole checkpoint.
Blob = tuple[str | None, str | None, bytes | None]


class CommandError(Exception):
    """The database cannot be read, or not to its end. The message is one line for the user."""


class FileChanged(CommandError):
    """What was read may be torn. Another attempt can succeed."""


class Unreadable(Exception):
    """One value cannot be read. The message names the problem, and never quotes stored data."""


class Session(Protocol):
    not_read: Sequence[str]  # other places that hold checkpoints

    def rows(self, query: str, values: Sequence[str]) -> list[tuple[str, ...]]:
        """Text columns from `checkpoints` or `{writes}`, with `{mark}` for each value."""


def text(value: object) -> str:
    """An id as text, whatever a row holds in its place."""
    if type(value) is str:
        return value
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)


def check_layout(columns: set[str]) -> None:
    if not columns:
        raise CommandError("this database has no LangGraph checkpoint tables")
    if not {"thread_id", "checkpoint_ns", "checkpoint_id"} <= columns:
        raise CommandError("its `checkpoints` table is not that of SqliteSaver or PostgresSaver")
