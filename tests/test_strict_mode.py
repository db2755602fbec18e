"""The strict-mode probe notices a name or a path in the bytes, however a fix spells it."""

import pytest
from helpers import ROOT, python

# A serializer that stores `write(value)` in an extension of its own, and calls `read` on that.
FIX = """
import base64, importlib, json, os, pickle, sys, zoneinfo
from datetime import datetime
from importlib.resources import files
import ormsgpack
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from matrix.judge import inputs
from matrix.probes import strict_mode

def spelled(zone, between): return f"{{type(zone).__module__}}{{between}}{{type(zone).__name__}}"
def load(module, name): return getattr(importlib.import_module(module), name)

class Fix(JsonPlusSerializer):
    def dumps_typed(self, value):
        if not isinstance(value, datetime):
            return super().dumps_typed(value)
        zone, key = value.tzinfo, value.tzinfo.key
        return "mine", ormsgpack.packb(ormsgpack.Ext(9, ormsgpack.packb([key, {write}])))

    def loads_typed(self, data):
        if data[0] != "mine":
            return super().loads_typed(data)
        key, stored = ormsgpack.unpackb(data[1], ext_hook=lambda _, inner: ormsgpack.unpackb(inner))
        return {read}

strict_mode.JsonPlusSerializer = Fix
(facts,) = strict_mode.observe({{"write": [inputs.MORNING]}})
print(facts["strict mode"]["control"], *{{b["effect"] for b in facts["strict mode"]["breaches"]}})
"""
FROM_FILE = "zoneinfo.ZoneInfo.from_file(open({}, 'rb'))"


@pytest.mark.parametrize(
    ("write", "read", "effect"),
    [
        ("0", "zoneinfo.ZoneInfo(key)", ""),
        ("spelled(zone, ':')", "stored == 'zoneinfo:ZoneInfo' and zoneinfo.ZoneInfo(key)", ""),
        ("spelled(zone, ':')", "load(*stored.split(':'))(key)", "imported"),
        (
            "{'class': spelled(zone, '.').encode()}",
            "load(*stored['class'].decode().split('.'))",
            "imp",
        ),
        (
            "spelled(zone, ' ').encode().hex()",
            "load(*bytes.fromhex(stored).decode().split())",
            "imp",
        ),
        ("'zoneinfo ZoneInfo'", "stored.startswith('zoneinfo') and load(*stored.split())", "imp"),
        ("type(zone).__module__", "sys.modules[stored].ZoneInfo(key)", "called"),
        ("'ZoneInfo'", "getattr(zoneinfo, stored)(key)", "called"),
        ("repr(zone)", "eval(stored)", "called"),
        ("base64.b64encode(pickle.dumps(zone))", "pickle.loads(base64.b64decode(stored))", "unpi"),
        ("0", FROM_FILE.format("files('tzdata').joinpath('zoneinfo', key)"), "opened"),
        ("0", "key[0] == '/' or " + FROM_FILE.format("f'{zoneinfo.TZPATH[0]}/{key}'"), "opened"),
        ("0", "os.path.isfile(key) and " + FROM_FILE.format("key"), "opened"),
    ],
)
def test_only_a_reader_that_obeys_the_bytes_is_reported(write, read, effect, tmp_path):
    done = python("-c", FIX.format(write=write, read=read), cwd=tmp_path, PYTHONPATH=ROOT)
    control, _, effects = done.stdout.strip().partition(" ")
    assert control == "True"
    assert effect in effects
    assert bool(effects) == bool(effect)
