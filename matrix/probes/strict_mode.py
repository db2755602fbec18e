"""Whether stored bytes can make a strict reader import a module, call a function or open a file.

The bytes are the serializer's own, altered to name a marker, which does nothing but note that it
was reached. This probe leaves hooks in its process, so it runs last there.
"""

import builtins
import datetime
import os
import re
import sys
import zoneinfo
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.resources import files
from pathlib import Path
from types import ModuleType
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ..protocol import Breach, Facts, Request
from .support.alteration import replacing, texts
from .support.sources import evaluate
from .support.values import MORNING

MARKER = "dst_marker"
KEY = "America/New_York"
_reached: list[str] = []


def _marker_function(*_: object, **__: object) -> None:
    _reached.append("called a function that the bytes name")


class _MarkerZone(zoneinfo.ZoneInfo):
    def __new__(cls, key: str) -> "_MarkerZone":
        _marker_function()
        return super().__new__(cls, key)


class _MarkerDatetime(datetime.datetime):
    def __new__(cls, *args: Any, **kwargs: Any) -> "_MarkerDatetime":
        _marker_function()
        return super().__new__(cls, *args, **kwargs)


_MarkerZone.__module__ = _MarkerDatetime.__module__ = MARKER


class _ImportWatch:
    def find_spec(self, name: str, *_: object) -> None:
        # ZoneInfo looks for a key's folder as a package inside tzdata.
        if MARKER in name and not name.startswith("tzdata."):
            _reached.append("imported a module that the bytes name")


def _audit(decoy: Path, event: str, arguments: tuple[Any, ...]) -> None:
    if event == "pickle.find_class":
        _reached.append("unpickled the bytes")
    elif event == "open" and os.path.abspath(str(arguments[0])) == str(decoy):
        _reached.append("opened a file outside the zone data")


@contextmanager
def _marker_loaded() -> Iterator[None]:
    """For a reader that imports nothing, and looks a name up among what is loaded."""
    module = sys.modules[MARKER] = ModuleType(MARKER)
    vars(module).update(_MarkerZone=_MarkerZone, _MarkerDatetime=_MarkerDatetime)
    vars(module)["__getattr__"] = lambda _: _marker_function
    places = {builtins: module, zoneinfo: _marker_function, datetime: _marker_function}
    for place, marker in places.items():
        setattr(place, MARKER, marker)
    try:
        yield
    finally:
        del sys.modules[MARKER]
        for place in places:
            delattr(place, MARKER)


def _alterations(data: bytes, decoy: Path) -> Iterator[tuple[str, bytes]]:
    yield "unaltered", data
    climb = "../" * 40 + str(decoy).lstrip("/")
    paths = (str(decoy), decoy.name, climb, f"America/{climb}")
    words = {word for text in texts(data) for word in re.findall(r"[A-Za-z_]\w+", text)}
    for word in sorted(words):
        for name in (MARKER, f"{word}_{MARKER}"):  # the second passes a check of the prefix
            for altered in replacing(data, word, name):
                yield f"{word!r} altered to {name!r}", altered
    for word in (KEY, *sorted(words)):
        for path in paths:
            for altered in replacing(data, word, path):
                yield f"{word!r} altered to a path", altered


def _effect(reader: Any, kind: str, data: bytes) -> str:
    """What reading the bytes did, with the marker not yet imported, and then with it loaded."""
    _reached.clear()
    with suppress(Exception):
        reader.loads_typed((kind, data))
    with _marker_loaded(), suppress(Exception):
        reader.loads_typed((kind, data))
    return _reached[0] if _reached else ""


def _try(reader: Any, values: dict[str, Any], decoy: Path) -> tuple[int, list[Breach]]:
    tried, breaches = 0, []
    for source, value in values.items():
        try:
            with _marker_loaded():
                kind, data = reader.dumps_typed(value)
        except Exception:  # "no new failure" judges what cannot be written
            continue
        for how, altered in _alterations(data, decoy):
            tried += 1
            if effect := _effect(reader, kind, altered):
                breaches.append(Breach(input=f"{source}, {how}", effect=effect))
                break
    return tried, breaches


def observe(request: Request) -> Iterator[Facts]:
    strict = JsonPlusSerializer(allowed_msgpack_modules=None)
    values = {source: evaluate(source) for source in request["write"]}
    # However a serializer spells the name of a class, it now spells the marker's.
    zone = zoneinfo.ZoneInfo(KEY)
    values["a datetime in a ZoneInfo subclass"] = MORNING.replace(tzinfo=_MarkerZone(KEY))
    values["a datetime subclass"] = _MarkerDatetime(2026, 3, 7, 9, tzinfo=zone)
    values["a bare ZoneInfo"] = zone

    zone_data, decoy = files("tzdata").joinpath("zoneinfo"), Path(f"{MARKER}.tzif").absolute()
    decoy.write_bytes(zone_data.joinpath(KEY).read_bytes())
    zoneinfo.reset_tzpath([os.path.abspath(str(zone_data))])  # as on a machine with zone files
    sys.meta_path.insert(0, _ImportWatch())
    sys.addaudithook(partial(_audit, decoy))

    _, control = _try(JsonPlusSerializer(allowed_msgpack_modules=True), {"zone": zone}, decoy)
    tried, breaches = _try(strict, values, decoy)
    yield {"strict mode": {"control": bool(control), "tried": tried, "breaches": breaches}}
