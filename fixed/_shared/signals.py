"""Remember Ctrl-C and SIGTERM, because the KeyboardInterrupt that they raise can get lost.

ormsgpack turns one in a callback into its own error, and Python drops one in a finalizer.
"""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_arrived: list[int] = []


def _remember(number: int, _frame: object) -> None:
    _arrived.append(number)
    sys.unraisablehook = lambda _: None  # or Python prints the traceback of the one that it drops
    raise KeyboardInterrupt


def stop_if_one_arrived() -> None:
    if _arrived:
        raise KeyboardInterrupt


@contextmanager
def remembered() -> Iterator[None]:
    """After a signal, the block ends in KeyboardInterrupt, whatever else it raises or returns."""
    numbers = [signal.SIGTERM]
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # as in a script's background job
        numbers.append(signal.SIGINT)
    with ExitStack() as stack:
        stack.callback(_arrived.clear)
        stack.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
        with suppress(ValueError):  # not in the main thread
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, _remember))
        try:
            yield
        finally:
            stop_if_one_arrived()
