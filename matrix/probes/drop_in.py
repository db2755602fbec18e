"""ZoneSerializer on one release: alone, in a graph that resumes, and beside the stock bytes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ..protocol import Facts, Request
from .support.values import MORNING, REPEATED, raw, through


def _outcome(serde: Any, value: object) -> object:
    try:
        return serde.dumps_typed(value)
    except Exception as error:
        return repr(error)


def observe(request: Request) -> Iterator[Facts]:
    try:
        from fixed.serializer import ZoneSerializer
    except ImportError as error:
        if type(error).__name__ != "UnsupportedReleaseError":
            raise
        yield {"drop_in": [{"not run": str(error)}]}
        return
    from .resume import pause_and_resume
    from .support.kinds import KINDS

    ours, stock = ZoneSerializer(), JsonPlusSerializer()
    alone_and_nested = [(one, form) for one in KINDS for form in (one, {"nested": one})]
    unlike = [
        one for one, form in alone_and_nested if _outcome(ours, form) != _outcome(stock, form)
    ]
    yield {"other bytes": [type(one).__name__ for one in unlike]}
    carriers = (through(ours), partial(pause_and_resume, serde=ours))
    yield {"drop_in": [raw(carry, value) for carry in carriers for value in (MORNING, REPEATED)]}
