"""Continue a thread in another process, which shares no value with this one but the database's.

It is forked before anything is serialized, which spares it the imports. One such process serves
all savers. Answers come back pickled, which keeps both zone and fold.
"""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from .savers import Thread, open_saver

_ours, _theirs = multiprocessing.Pipe()


def _serve() -> None:
    while True:
        action, backend, asynchronous, serde_class, thread_id = _theirs.recv()
        try:
            with open_saver(backend, asynchronous, serde_class()) as thread:
                _theirs.send((action(replace(thread, id=thread_id)), None))
        except Exception as error:
            _theirs.send((None, f"{type(error).__name__}: {error}"))


@contextmanager
def started() -> Iterator[None]:
    child = multiprocessing.get_context("fork").Process(target=_serve)
    child.start()
    _theirs.close()  # so that the child's death is an error here, and no endless wait
    try:
        yield
    finally:
        child.kill()
        child.join()


def call(action: Callable[[Thread], Any], thread: Thread) -> Any:
    _ours.send((action, thread.backend, thread.loop is not None, type(thread.serde), thread.id))
    result, error = _ours.recv()
    if error:
        raise RuntimeError(f"in the new process: {error}")
    return result
