"""Which changes of a thread were committed here. A line says so, or a stored row shows it."""

from collections.abc import Iterator

from ..._shared.fields.paths import dotted
from ..._shared.spill import Index
from ..._shared.values.search import Stored
from .._decoded import Thread
from .attempts import Attempt, Earliest, ThreadLog
from .format import ValueId, exact_id


class Commits:
    def __init__(self, log: ThreadLog, thread: Thread) -> None:
        self.first_to: Earliest[Stored] = Earliest()  # the committed entry that gave each value
        self._by_id: Index[ValueId, list[tuple[int, Stored, Stored]]] = Index()  # number, old, new
        for number, entry in log.changes():
            attempt = log.attempt_of(number)
            if entry.is_printed or (attempt and attempt.is_confirmed):
                self.first_to.note(entry.new, number)
            earlier = self._by_id.get(entry.id) or []
            self._by_id.put(entry.id, [*earlier, (number, entry.old, entry.new)])
        shown: set[Attempt | None] = {None}  # for entries of no attempt, any row has to do
        for number, new in self._shown_by(thread, replaceable=False):
            self.first_to.note(new, number)
            shown.add(log.attempt_of(number))
        # The application itself may have put the new value in an interrupt's row.
        for number, new in self._shown_by(thread, replaceable=True):
            if log.attempt_of(number) in shown:
                self.first_to.note(new, number)

    def _shown_by(self, thread: Thread, *, replaceable: bool) -> Iterator[tuple[int, Stored]]:
        """Follow each stored value back through the changes of its place."""
        for decoded in thread.rows:
            for at, found in enumerate(decoded.found):
                if decoded.row.is_replaceable != replaceable:
                    break
                value, id_ = found.stored, exact_id(decoded.row, at, dotted(found.path))
                for number, old, new in reversed(self._by_id.get(id_) or []):
                    if new == value:
                        yield number, new
                        value = old
