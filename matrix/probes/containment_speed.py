"""Time pack + serialize + unpack beside the published form."""

import gc
import timeit
from functools import partial

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from .sweep import FORMS
from .values import MORNING, REPEATED, Facts, Request, through


def observe(request: Request) -> Facts:
    gc.enable()
    send = through(JsonPlusSerializer())
    for label, value in (("09:00", MORNING), ("the second 01:30", REPEATED)):
        best = dict.fromkeys(FORMS, float("inf"))
        for _ in range(25):  # in turns, so that a busy moment costs each form alike
            for name, form in FORMS.items():
                seconds = timeit.timeit(partial(form, send, value), number=4000)
                best[name] = min(best[name], seconds / 4000 * 1e6)
        yield label, best
