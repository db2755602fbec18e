"""Write values to bytes, and read bytes that another serializer wrote.

An input is Python source, so that a failing one can be shown exactly as it ran.
"""

import datetime
import importlib
import time
from functools import partial
from importlib.resources import files
from typing import Any
from zoneinfo import ZoneInfo

from langgraph.checkpoint.serde import jsonplus

from .values import MORNING, Facts, Request, attempt, describe, through


def keyless(key: str) -> ZoneInfo:
    with files("tzdata").joinpath("zoneinfo", key).open("rb") as file:
        return ZoneInfo.from_file(file)


def _evaluate(source: str) -> Any:
    names: dict[str, Any] = {**vars(datetime), "ZoneInfo": ZoneInfo, "keyless": keyless}
    for module in ("pandas", "pendulum", "pytz", "dateutil.tz"):
        if f"{module}." in source:
            names[module.partition(".")[0]] = __import__(module)
    if "PydanticModel" in source:
        names["PydanticModel"] = importlib.import_module(".models", __package__).PydanticModel
    return eval(source, names)


def _inner(value: Any) -> Any:
    """The time inside a model, or inside the dict that strict mode leaves of one."""
    return value.get("at", value) if isinstance(value, dict) else getattr(value, "at", value)


def _write(serde: Any, source: str) -> dict[str, object]:
    value = _evaluate(source)
    sent = {"sent": describe(_inner(value))}
    try:
        kind, data = serde.dumps_typed(value)
    except Exception as error:
        return sent | {"raised": f"on write, {type(error).__name__}: {error}"}
    return sent | {"type": kind, "hex": data.hex()}


def _read(serde: Any, written: Request) -> dict[str, object]:
    if "raised" in written:
        return dict(written)
    stored = (written["type"], bytes.fromhex(written["hex"]))
    return {"sent": written["sent"], **attempt(lambda: _inner(serde.loads_typed(stored)))}


def _microseconds(serde: Any) -> float:
    """Processor time, so that the other jobs of a run count for little."""
    once, best = partial(through(serde), MORNING), float("inf")
    for _ in range(7):
        start = time.process_time()
        for _ in range(2000):
            once()
        best = min(best, time.process_time() - start)
    return best / 2000 * 1e6


def observe(request: Request) -> Facts:
    serde = jsonplus.JsonPlusSerializer()
    written = {source: _write(serde, source) for source in request.get("write", ())}
    yield "written", written
    yield (
        "read",
        {
            writer: {source: _read(serde, one) for source, one in batch.items()}
            for writer, batch in request.get("read", {}).items()
        },
    )
    if "zone" in request:  # a control: what this process's zone rules say
        yield "zone", attempt(partial(_evaluate, request["zone"]))
    if request.get("read_back"):
        readers = {
            "default": serde,
            "strict": jsonplus.JsonPlusSerializer(allowed_msgpack_modules=None),
            "JSON view": jsonplus.JsonPlusSerializer(
                __unpack_ext_hook__=jsonplus._msgpack_ext_hook_to_json
            ),
        }
        for name, reader in readers.items():
            yield name, {source: _read(reader, one) for source, one in written.items()}
        yield "microseconds", _microseconds(serde)
