"""Continue a thread in a fresh interpreter, which shares nothing with this one but the database.

One such process serves all savers, because starting it costs more than the rest of the grid's
resumes together. Answers come back pickled, which keeps both zone and fold.
"""

import functools
import multiprocessing
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

from .bytecode import share_bytecode


def _serve(pipe: Connection) -> None:
    share_bytecode()
    from .savers import open_saver

    while True:
        action, backend, asynchronous, serde_class, thread_id = pipe.recv()
        try:
            with open_saver(backend, asynchronous, serde_class and serde_class()) as thread:
                pipe.send((action(replace(thread, id=thread_id)), None))
        except Exception as error:
            pipe.send((None, f"{type(error).__name__}: {error}"))


@functools.cache
def _pipe() -> Connection:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs,)).start()
    return ours


def close() -> None:
    for child in multiprocessing.active_children():
        child.kill()
        child.join()


def call(action: Callable[[Any], Any], thread: Any) -> Any:
    serde_class = thread.serde and type(thread.serde)
    _pipe().send((action, thread.backend, thread.loop is not None, serde_class, thread.id))
    result, error = _pipe().recv()
    if error:
        raise RuntimeError(f"in the new process: {error}")
    return result
