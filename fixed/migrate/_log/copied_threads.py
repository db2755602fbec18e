"""Find the logged thread that a row was copied from. A copy keeps the rest of its primary key."""

from functools import cached_property, lru_cache, partial

from ..._shared.spill import OVERHEAD, Index, K, Spool
from ..._shared.values.search import Stored
from .._storage.rows import Row, Rows
from .attempts import ThreadLog
from .format import ZoneKey, key_of, row_in, row_of
from .read import LogReader

_RowKey = tuple[object, ...]


class _Originals(Index[K, dict[ZoneKey, str]]):
    """For each zone, one logged thread that got it."""

    def add(self, key: K, zone: ZoneKey, thread: str) -> None:
        if zone not in (by_zone := self.get(key) or {}):
            self.put(key, by_zone | {zone: thread})


class CopiedThreads:
    def __init__(self, reader: LogReader, rows: Rows) -> None:
        self._reader, self._rows = reader, rows
        self._log_of = lru_cache(maxsize=16)(partial(ThreadLog, reader, database=rows.identity))

    @cached_property
    def _originals(self) -> tuple[_Originals[_RowKey], _Originals[str]]:
        """Find them by a row's key, and by the thread of a copy."""
        by_row, by_thread = _Originals[_RowKey](), _Originals[str]()
        of_other_threads = Spool[tuple[str, _RowKey]]()

        @lru_cache(maxsize=1024)
        def zones_given(thread: str) -> set[ZoneKey]:
            return {key_of(entry.new) for _, entry in self._log_of(thread).changes()}

        for entry in self._reader.all_entries():
            if entry.new != entry.old and not entry.is_printed:
                by_row.add(row_in(entry.id), key_of(entry.new), entry.thread)
        for thread, *row in self._rows.shared_keys():  # also those stored since the change
            for zone in zones_given(thread):
                by_row.add(tuple(row), zone, thread)
            if not zones_given(thread):
                of_other_threads.add((thread, tuple(row)), OVERHEAD)
        for thread, key in of_other_threads:
            for zone, original in (by_row.get(key) or {}).items():
                by_thread.add(thread, zone, original)
        return by_row, by_thread

    def may_be_a_copy(self, row: Row) -> bool:
        by_row, by_thread = self._originals
        return bool(by_thread.get(row.thread) or by_row.get(row_of(row)))

    def has_it_from_a_change(self, row: Row, value: Stored) -> bool:
        """Whether the value came along, after the log had changed the original thread."""
        by_row, by_thread = self._originals
        of_the_row = by_row.get(row_of(row))
        original = (of_the_row or by_thread.get(row.thread) or {}).get(key_of(value))
        if original is None or original == row.thread:
            return False
        # Two threads that go on from one checkpoint give their own writes the same keys.
        log, is_copied = self._log_of(original), bool(of_the_row) and row.source == "state"
        return log.is_from_a_change(value) or (is_copied and log.is_new_in_a_given_zone(value))
