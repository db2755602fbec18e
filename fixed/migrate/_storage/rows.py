"""What the migration needs from a checkpoint database."""

import hashlib
from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from ..._shared.spill import OVERHEAD

# Rows are chosen by comparing their thread with one, as in ("=", "ada") or (">", "ada").
Threads = tuple[str, Any] | None


class Row(NamedTuple):
    table: str
    key: tuple[Any, ...]  # its primary key. Empty if it cannot be written
    stored_thread: Any  # as the driver takes it back
    thread: str
    namespace: str
    id: str | None  # a PostgreSQL blob belongs to many checkpoints
    channel: str | None  # None for a whole checkpoint
    kind: str | None
    data: bytes | None

    @property
    def weight(self) -> int:
        return len(self.data or b"") + OVERHEAD

    @property
    def source(self) -> str:
        return "write" if self.table.endswith("writes") else "state"

    @property
    def is_replaceable(self) -> bool:
        """Whether LangGraph may store a task's next interrupt, answer or error in its place."""
        return self.source == "write" and str(self.key[-1]).startswith("-")


class Conflict(Exception):
    """Nothing was written, because the application got in the way. It may work next time."""


CHANGED_MEANWHILE = "its rows kept changing. Run again"


def identity_of(*address: object) -> str:
    return hashlib.sha256(ascii(address).encode()).hexdigest()[:16]


class Rows(Protocol):
    identity: str  # which tells this database from a copy of it, such as a rehearsal's

    @property
    def may_have_committed(self) -> bool:
        """Whether a commit was tried. One that fails may have arrived all the same."""

    def read(self, threads: Threads) -> Generator[Row]:
        """Every row that holds a value, one thread after the other."""

    def shared_keys(self) -> Iterator[tuple[str, ...]]:
        """The thread, table and further key of each row of state whose key another thread has."""

    def replace(self, changes: Iterable[list[tuple[Row, bytes]]]) -> None:
        """Give each row its new bytes in one transaction, or raise Conflict."""
