"""Write values to bytes, and read bytes that another serializer wrote."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from zoneinfo import ZoneInfoNotFoundError

from langgraph.checkpoint.serde import jsonplus

from ..protocol import Attempted, Facts, Raised, Read, Request, Stored, Written
from .support.sources import evaluate
from .support.values import MORNING, attempt, describe, through


def _inner(value: Any) -> Any:
    """The time inside a model, or inside the dict that strict mode leaves of one."""
    return value.get("at", value) if isinstance(value, dict) else getattr(value, "at", value)


def _write(serde: Any, source: str) -> Stored | Raised:
    value = evaluate(source)
    sent = describe(_inner(value))
    try:
        kind, data = serde.dumps_typed(value)
    except Exception as error:
        return {"sent": sent, "raised": f"on write, {type(error).__name__}: {error}"}
    return {"sent": sent, "type": kind, "hex": data.hex()}


def _read_one(serde: Any, written: Stored | Raised) -> Attempted:
    if "raised" in written:
        return written
    stored = (written["type"], bytes.fromhex(written["hex"]))
    return attempt(written["sent"], lambda: _inner(serde.loads_typed(stored)))


def _read(serde: Any, batch: Written) -> Read:
    return {source: _read_one(serde, written) for source, written in batch.items()}


def _microseconds(serde: Any) -> float:
    """Processor time, so that the other jobs of a run count for little."""
    send = through(serde)
    rounds: list[float] = []
    while len(rounds) < 25 and sum(rounds) < 1:
        start = time.process_time()
        for _ in range(200):
            send(MORNING)
        rounds.append(time.process_time() - start)
    return min(rounds) / 200 * 1e6


def observe(request: Request) -> Iterator[Facts]:
    serializer = jsonplus.JsonPlusSerializer
    serde = serializer()
    written = {source: _write(serde, source) for source in request.get("write", ())}
    yield {"written": written}
    yield {"read": {who: _read(serde, batch) for who, batch in request.get("read", {}).items()}}
    if "zone" in request:  # a control: what this process's zone rules say
        try:
            yield {"zone": describe(evaluate(request["zone"]))}
        except ZoneInfoNotFoundError:
            yield {"zone": None}
    if request.get("read_back"):
        yield {"default": _read(serde, written)}
        with suppress(Exception):  # the line above shows what cannot be written or read
            yield {"microseconds": _microseconds(serde)}
        # Older releases lack these two readers, so they come last, and the newer one after.
        to_json = jsonplus._msgpack_ext_hook_to_json
        yield {"JSON view": _read(serializer(__unpack_ext_hook__=to_json), written)}
        yield {"strict": _read(serializer(allowed_msgpack_modules=None), written)}
