"""What the audit needs from a checkpoint database, and the SQL that both kinds share."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

# Channel, wire type and bytes. The channel is None for a blob that is a whole checkpoint.
Blob = tuple[str | None, str | None, bytes | None]


class AuditError(Exception):
    """The database cannot be read, or not to its end. The message is one line for the user."""


class Checkpoint(NamedTuple):
    thread: str
    namespace: str
    id: str
    parent: str | None
    metadata: bytes | str | None  # JSON
    state: Sequence[Blob]
    writes: Sequence[Blob]


class Database(Protocol):
    def count(self, thread: str | None, history: bool) -> int: ...

    def checkpoints(self, thread: str | None, history: bool) -> Iterator[Checkpoint]:
        """Stream in primary-key order."""

    def parent(self, child: Checkpoint) -> Checkpoint | None:
        """With its writes in the order in which LangGraph applies them."""


PRIMARY_KEY_ORDER = "ORDER BY c.thread_id, c.checkpoint_ns, c.checkpoint_id"


def selection(thread: str | None, history: bool, mark: str) -> tuple[str, list[str]]:
    """A WHERE clause on `checkpoints c`, and its parameters. `mark` is the driver's placeholder."""
    conditions = ["1 = 1" if thread is None else f"c.thread_id = {mark}"]
    if not history:
        conditions.append(
            "c.checkpoint_id = (SELECT max(n.checkpoint_id) FROM checkpoints n "
            "WHERE n.thread_id = c.thread_id AND n.checkpoint_ns = c.checkpoint_ns)"
        )
    return "WHERE " + " AND ".join(conditions), [] if thread is None else [thread]


def by_key(mark: str) -> str:
    return f"WHERE thread_id = {mark} AND checkpoint_ns = {mark} AND checkpoint_id = {mark}"


def write_order(columns: set[str]) -> str:
    """Old releases have no task_path."""
    return "task_path, task_id, idx" if "task_path" in columns else "task_id, idx"


def check_layout(columns: set[str]) -> None:
    if not columns:
        raise AuditError("this database has no LangGraph checkpoint tables")
    if not {"thread_id", "checkpoint_ns", "checkpoint_id"} <= columns:
        raise AuditError("its `checkpoints` table is not that of SqliteSaver or PostgresSaver")
