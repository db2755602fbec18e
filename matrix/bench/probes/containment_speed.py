"""Time pack + serialize + unpack beside XBSTACK's workaround, in microseconds."""

import gc
import timeit
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from ...probes.support.values import MORNING, REPEATED
from ...probes.sweep import carrier
from ...protocol import Facts, Request


def best_times(actions: Mapping[str, Callable[[], object]], number: int) -> dict[str, float]:
    gc.enable()
    best = dict.fromkeys(actions, float("inf"))
    for _ in range(25):  # in turns, so that a busy moment costs each action alike
        for name, action in actions.items():
            best[name] = min(best[name], timeit.timeit(action, number=number) / number * 1e6)
    return best


def observe(request: Request) -> Iterator[Facts]:
    actions = {
        f"{label}, {name}": partial(carrier(name), value)
        for label, value in (("09:00", MORNING), ("the second 01:30", REPEATED))
        for name in ("pack and unpack", "published form")
    }
    yield {"figures": best_times(actions, 4000)}
