"""ZoneSerializer on one release: alone, and in a graph that pauses and resumes."""

from collections.abc import Iterator
from functools import partial

from ..protocol import Facts, Request
from .support.values import MORNING, REPEATED, raw, through


def observe(request: Request) -> Iterator[Facts]:
    try:
        from fixed.serializer import ZoneSerializer
    except ImportError as error:
        if type(error).__name__ != "UnsupportedReleaseError":
            raise
        yield {"drop_in": [{"not run": str(error)}]}
        return
    from .resume import pause_and_resume

    carriers = (through(ZoneSerializer()), partial(pause_and_resume, serde=ZoneSerializer()))
    yield {"drop_in": [raw(carry, value) for carry in carriers for value in (MORNING, REPEATED)]}
