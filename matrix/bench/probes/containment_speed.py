"""Time pack + serialize + unpack beside XBSTACK's workaround, in microseconds."""

import gc
import timeit
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ...probes.support.values import MORNING, REPEATED, through
from ...probes.sweep import FORMS
from ...protocol import Facts, Request


def best_times(actions: Mapping[str, Callable[[], object]], number: int) -> dict[str, float]:
    gc.enable()
    best = dict.fromkeys(actions, float("inf"))
    for _ in range(25):  # in turns, so that a busy moment costs each action alike
        for name, action in actions.items():
            best[name] = min(best[name], timeit.timeit(action, number=number) / number * 1e6)
    return best


def observe(request: Request) -> Iterator[Facts]:
    send = through(JsonPlusSerializer())
    actions = {
        f"{label}, {name}": partial(FORMS[name], send, value)
        for label, value in (("09:00", MORNING), ("the second 01:30", REPEATED))
        for name in FORMS
    }
    yield {"figures": best_times(actions, 4000)}
