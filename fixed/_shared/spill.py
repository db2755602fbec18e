"""A list, a dict and a set that move to disk, so that a very large thread takes no memory."""

import os
import pickle
import sqlite3
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO, Generic, TypeVar

K = TypeVar("K")
T = TypeVar("T")
OVERHEAD = 500  # bytes that a row, or a datetime in it, takes in memory beside the data
MOST_BYTES = 8_000_000
MOST_KEYS = 50_000


class Spool(Generic[T]):
    def __init__(self) -> None:
        self._recent: list[T] = []
        self._weight = 0
        self._file: IO[bytes] | None = None
        self._offsets: list[int] = []

    def add(self, item: T, weight: int) -> None:
        self._recent.append(item)
        self._weight += weight
        if self._weight > MOST_BYTES:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._offsets.append(self._file.seek(0, os.SEEK_END))
            pickle.dump(self._recent, self._file)
            self._recent, self._weight = [], 0

    def parts(self) -> Iterator[list[T]]:
        for offset in self._offsets:
            assert self._file
            self._file.seek(offset)
            yield pickle.load(self._file)
        yield self._recent

    def __iter__(self) -> Iterator[T]:
        for part in self.parts():
            yield from part


class Index(Generic[K, T]):
    """A dict whose keys `ascii` tells apart. None is no value."""

    def __init__(self) -> None:
        self._recent: dict[K, T] = {}
        self._older: sqlite3.Connection | None = None

    def get(self, key: K) -> T | None:
        value = self._recent.get(key)
        if value is None and self._older:
            query = "SELECT value FROM items WHERE key = ?"
            row = self._older.execute(query, [ascii(key)]).fetchone()
            value = row and pickle.loads(row[0])
        return value

    def put(self, key: K, value: T) -> None:
        self._recent[key] = value
        if len(self._recent) > MOST_KEYS:
            if self._older is None:
                self._older = sqlite3.connect("", check_same_thread=False)  # for the finalizer
                weakref.finalize(self, self._older.close)
                self._older.execute("CREATE TABLE items (key PRIMARY KEY, value) WITHOUT ROWID")
            items = ((ascii(key), pickle.dumps(value)) for key, value in self._recent.items())
            self._older.executemany("REPLACE INTO items VALUES (?, ?)", items)
            self._recent = {}


class KeySet(Index[K, bool]):
    def add(self, key: K) -> None:
        if key not in self._recent:
            self.put(key, True)

    def __contains__(self, key: K) -> bool:
        return key in self._recent or bool(self._older and self.get(key))
