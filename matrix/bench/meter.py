"""Measure the time and the peak memory of a piece of work."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(work: Callable[[], object], counted: Callable[[psutil.Process], bool]) -> Cost:
    """Memory is the resident size, summed over those of this process tree that are `counted`."""
    done, peak = threading.Event(), 0

    def sample() -> None:
        nonlocal peak
        while not done.wait(0.1):
            total = 0
            for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
                with suppress(psutil.Error):
                    total += process.memory_info().rss if counted(process) else 0
            peak = max(peak, total)

    sampler = threading.Thread(target=sample)
    start = time.perf_counter()
    sampler.start()
    try:
        work()
        seconds = time.perf_counter() - start
    finally:
        done.set()
        sampler.join()
    return Cost(seconds, peak / 1e6)
