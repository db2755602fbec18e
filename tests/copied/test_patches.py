"""Whatever an application has patched, ZoneSerializer stores what the stock serializer would."""

import functools
import pickle
import runpy
import shutil
import types
import zlib
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

import numpy
import ormsgpack
import pytest
from helpers import MORNING, REPEATED, ROOT, degraded, facets, python, reload
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.serde import jsonplus
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from fixed import serializer
from fixed.guard import ZoneGuard, ZoneLossError
from fixed.serializer import ZoneSerializer

STOCK, OURS = JsonPlusSerializer(), ZoneSerializer()  # made before any patch
DUMPS, LOADS = JsonPlusSerializer.dumps_typed, JsonPlusSerializer.loads_typed
ENCODE, DEFAULT = jsonplus._msgpack_enc, jsonplus._msgpack_default


@dataclass
class Data:
    at: Any


class Guard(ZoneGuard, ZoneSerializer):
    pass


@pytest.fixture
def warnings(caplog):
    serializer._warn_once.cache_clear()
    return lambda: [one.getMessage() for one in caplog.records if one.name == serializer.__name__]


def wrap_bytes(patch, write, read, suffix=""):
    def dumps_typed(self, obj):
        kind, data = DUMPS(self, obj)
        return kind + suffix, write(data)

    def loads_typed(self, stored):
        return LOADS(self, (stored[0].removesuffix(suffix), read(stored[1])))

    patch(JsonPlusSerializer, "dumps_typed", dumps_typed)
    patch(JsonPlusSerializer, "loads_typed", loads_typed)


def scramble(data):
    return bytes(byte ^ 0x5A for byte in data)


def encryption(patch):
    wrap_bytes(patch, scramble, scramble, "+xor")


def compression(patch):
    wrap_bytes(patch, zlib.compress, zlib.decompress)


def redacted(value):
    if isinstance(value, list):
        return [redacted(one) for one in value]
    return HumanMessage("redacted", id="1") if isinstance(value, HumanMessage) else value


def redaction(patch):
    patch(JsonPlusSerializer, "dumps_typed", lambda self, obj: DUMPS(self, redacted(obj)))


def redaction_in_the_encoder(patch):
    patch(jsonplus, "_msgpack_enc", lambda obj: ENCODE(redacted(obj)))


def redaction_behind_a_proxy(patch):
    class Proxy:
        """Like wrapt's, it passes for its function in all but its type."""

        __class__ = types.FunctionType

        def __getattr__(self, name):
            return getattr(ENCODE, name)

        def __call__(self, obj):
            return ENCODE(redacted(obj))

    patch(jsonplus, "_msgpack_enc", Proxy())


def redaction_in_another_library(patch):
    def packb(obj, **options):
        return ormsgpack.packb(redacted(obj), **options)

    patch(jsonplus, "ormsgpack", types.SimpleNamespace(**vars(ormsgpack) | {"packb": packb}))


def datetimes_as_text(patch):
    patch(jsonplus, "_msgpack_default", lambda o: str(o) if type(o) is datetime else DEFAULT(o))


def pickle_fallback(patch):
    def dumps_typed(self, obj):
        try:
            return DUMPS(self, obj)
        except TypeError:
            return "pickle", pickle.dumps(obj)

    patch(JsonPlusSerializer, "dumps_typed", dumps_typed)


def numpy_numbers(patch):
    patch(jsonplus, "_option", jsonplus._option | ormsgpack.OPT_SERIALIZE_NUMPY)


SECRET = HumanMessage("a secret")


@pytest.mark.parametrize(
    ("install", "beside"),
    [
        (encryption, SECRET),
        (compression, SECRET),
        (redaction, SECRET),
        (redaction_in_the_encoder, SECRET),
        (redaction_behind_a_proxy, SECRET),
        (redaction_in_another_library, SECRET),
        (datetimes_as_text, None),
        (numpy_numbers, numpy.int32(7)),
    ],
)
def test_it_stores_the_patchs_bytes_and_warns_once(monkeypatch, warnings, install, beside):
    install(monkeypatch.setattr)
    for value in (None, b"bytes", [beside], [beside, MORNING, Data(REPEATED)], [beside, MORNING]):
        assert warnings() == [] or MORNING in value
        assert OURS.dumps_typed(value) == ZoneSerializer().dumps_typed(value)
        assert OURS.dumps_typed(value) == STOCK.dumps_typed(value)
        assert repr(reload(value, OURS)) == repr(reload(value))
    (warning,) = warnings()
    assert "zones are lost" in warning
    assert "a subclass of ZoneSerializer" in warning
    for guard in (ZoneGuard(), Guard()):
        assert guard.dumps_typed([beside]) == STOCK.dumps_typed([beside])
        with pytest.raises(ZoneLossError, match="would lose"):
            guard.dumps_typed([beside, MORNING])


def test_unreadable_bytes_of_a_type_that_only_the_patch_stores_get_the_warning(
    monkeypatch, warnings
):
    numpy_numbers(monkeypatch.setattr)
    wrap_bytes(monkeypatch.setattr, lambda data: b"\xc1" + data, lambda data: data[1:])
    assert reload([numpy.int32(7)], OURS) == [7]
    assert len(warnings()) == 1


@pytest.mark.parametrize("install", [redaction, numpy_numbers, pickle_fallback])
def test_a_value_that_the_patch_leaves_alone_keeps_its_zone(monkeypatch, warnings, install):
    install(monkeypatch.setattr)
    assert facets(reload([Data({REPEATED})], OURS)[0].at.pop()) == facets(REPEATED)
    assert warnings() == []


def test_a_patchs_pickle_is_stored_and_keeps_the_zone_by_itself(monkeypatch, warnings):
    pickle_fallback(monkeypatch.setattr)
    kind, data = OURS.dumps_typed([1j, REPEATED])
    assert (kind, facets(pickle.loads(data)[1])) == ("pickle", facets(REPEATED))
    assert warnings() == []


def test_another_pickler_is_used(monkeypatch):
    monkeypatch.setattr(jsonplus, "pickle", types.SimpleNamespace(dumps=lambda _: b"theirs"))
    assert ZoneSerializer(pickle_fallback=True).dumps_typed(1j) == ("pickle", b"theirs")


def test_a_tracer_sees_the_real_object_once_and_zones_are_kept(monkeypatch, warnings):
    seen, value = [], [SECRET, REPEATED]
    tracer = functools.wraps(DUMPS)(lambda self, obj: seen.append(obj) or DUMPS(self, obj))
    monkeypatch.setattr(JsonPlusSerializer, "dumps_typed", tracer)
    assert facets(reload(value, OURS)[1]) == facets(REPEATED)
    assert [id(one) for one in seen] == [id(value)]
    assert warnings() == []


def test_a_value_that_can_be_read_only_once_goes_to_the_patch(monkeypatch, warnings):
    class Once:
        def __init__(self):
            self.rows = iter([1, 2])

        def _asdict(self):
            return {"rows": list(self.rows), "at": MORNING}

    redaction(monkeypatch.setattr)
    assert OURS.dumps_typed(Once()) == STOCK.dumps_typed(Once())
    assert len(warnings()) == 1


def test_the_guard_does_not_take_a_patchs_pickle_on_trust(monkeypatch):
    def dumps_typed(_, obj):
        return "pickle", pickle.dumps(obj.astimezone(timezone.utc))

    monkeypatch.setattr(JsonPlusSerializer, "dumps_typed", dumps_typed)
    with pytest.raises(ZoneLossError, match="America/New_York"):
        ZoneGuard(pickle_fallback=True).dumps_typed(MORNING)


def test_a_subclass_gets_both():
    class Compressing(ZoneSerializer):
        def dumps_typed(self, obj):
            kind, data = super().dumps_typed(obj)
            return kind, zlib.compress(data)

        def loads_typed(self, stored):
            return super().loads_typed((stored[0], zlib.decompress(stored[1])))

    assert facets(reload(REPEATED, Compressing())) == facets(REPEATED)


BEFORE_THE_IMPORT = """
from datetime import datetime
from zoneinfo import ZoneInfo
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer as Stock
dumps, loads = Stock.dumps_typed, Stock.loads_typed
Stock.dumps_typed = lambda self, obj: ("backwards", dumps(self, obj)[1][::-1])
Stock.loads_typed = lambda self, stored: loads(self, ("msgpack", stored[1][::-1]))
from serializer import ZoneSerializer
serde, value = ZoneSerializer(), datetime(2026, 3, 7, 9, tzinfo=ZoneInfo("America/New_York"))
print(serde.dumps_typed(value) == Stock().dumps_typed(value))
print(serde.loads_typed(serde.dumps_typed(value)))
Stock.dumps_typed, Stock.loads_typed = dumps, loads
print(serde.loads_typed(serde.dumps_typed(value)).tzinfo)
"""


def test_a_patch_may_come_before_the_import_and_go_again(tmp_path):
    shutil.copy(ROOT / "fixed/serializer.py", tmp_path)
    done = python("-c", BEFORE_THE_IMPORT, cwd=tmp_path)
    assert done.stdout.splitlines() == ["True", str(degraded(MORNING)), "America/New_York"]
    assert done.stderr.count("zones are lost") == 1


def test_the_import_needs_no_proof_beside_a_patch(monkeypatch):
    encryption(monkeypatch.setattr)
    assert "ZoneSerializer" in runpy.run_path(str(ROOT / "fixed/serializer.py"))
