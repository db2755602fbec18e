"""What the audit needs from a checkpoint database, and the SQL that both kinds share."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from .._shared.storage.database import Blob, Session


class Checkpoint(NamedTuple):
    thread: str
    namespace: str
    id: str
    parent: str | None
    metadata: bytes | str | None  # JSON
    state: Sequence[Blob]
    writes: Iterable[Blob]  # a list, unless they are too heavy to hold at once


class Database(Session, Protocol):
    def count(self, thread: str | None, history: bool) -> int: ...

    def checkpoints(self, thread: str | None, history: bool) -> Iterator[Checkpoint]:
        """Stream in primary-key order."""

    def parent(self, child: Checkpoint) -> Checkpoint | None:
        """Read its parent, with the writes in the order in which LangGraph applies them."""


PRIMARY_KEY_ORDER = "ORDER BY c.thread_id, c.checkpoint_ns, c.checkpoint_id"


def selection(thread: str | None, history: bool, mark: str) -> tuple[str, list[str]]:
    """A WHERE clause on `checkpoints c`, and its parameters. `mark` is the driver's placeholder."""
    conditions = ["1 = 1" if thread is None else f"c.thread_id = {mark}"]
    if not history:
        conditions.append(
            # A uuid column has no max(). Without coalesce, a NULL in a key would hide its row.
            "c.checkpoint_id = coalesce((SELECT n.checkpoint_id FROM checkpoints n "
            "WHERE n.thread_id = c.thread_id AND n.checkpoint_ns = c.checkpoint_ns "
            "ORDER BY n.checkpoint_id DESC LIMIT 1), c.checkpoint_id)"
        )
    return "WHERE " + " AND ".join(conditions), [] if thread is None else [thread]


def by_key(mark: str) -> str:
    return f"WHERE thread_id = {mark} AND checkpoint_ns = {mark} AND checkpoint_id = {mark}"


def write_order(columns: set[str]) -> str:
    """The columns that give LangGraph's order of writes. Old releases have no task_path."""
    return "task_path, task_id, idx" if "task_path" in columns else "task_id, idx"
