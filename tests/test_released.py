"""What users stored still opens. `released/` holds samples as each released commit wrote them."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from helpers import REPEATED, ROOT, facets
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from fixed.containment import unpack
from fixed.serializer import ZoneSerializer

RELEASED = ROOT / "tests/released"
BEFORE, MIGRATED = RELEASED / "93a1de0/before.sqlite", RELEASED / "93a1de0/migrated.sqlite"
MEND = ("--zone", "America/New_York", "--field", "value", "--drifted", "keep_wall", "--write")


def dump(file):
    with closing(sqlite3.connect(f"file:{file}?immutable=1", uri=True)) as connection:
        return list(connection.iterdump())


def test_the_migration_still_writes_those_records(migrate, log):
    file = shutil.copy(BEFORE, log.parent)
    printed = migrate(file, *MEND, "--json", "--log", log)[1]
    assert dump(file) == dump(MIGRATED)
    gained = [one.pop("follows") for one in printed if one["outcome"] == "left"]
    assert set(gained) == {None}
    as_printed = "".join(f"{json.dumps(one)}\n" for one in printed)
    assert as_printed == (RELEASED / "93a1de0/changes.jsonl").read_text()
    logs = (one.read_text() for one in (log, RELEASED / "cf59c56/log.jsonl"))
    ours, released = (re.sub(r'"committed":"\w{16}"', "a database", one) for one in logs)
    assert ours == released


@pytest.mark.parametrize(
    "record", ["93a1de0/changes.jsonl", "094e72f/log.jsonl", "cf59c56/log.jsonl"]
)
def test_each_record_can_be_undone(migrate, tmp_path, record):
    file = shutil.copy(MIGRATED, tmp_path)
    assert migrate(file, "--undo", RELEASED / record, "--write")[0] == 0
    assert dump(file) == dump(BEFORE)


def test_zone_serializers_bytes_open_and_are_still_what_it_writes():
    stored = "msgpack", (RELEASED / "cc7e77d/zone_serializer.msgpack").read_bytes()
    zoned, naive, (in_a_set,), message = values = ZoneSerializer().loads_typed(stored)
    sent = REPEATED.replace(microsecond=250)
    for value in (zoned, in_a_set, message.additional_kwargs["at"]):
        assert facets(value) == facets(sent)
    assert facets(naive) == facets(sent.replace(tzinfo=None))
    assert ZoneSerializer().dumps_typed(values) == stored


def test_a_packed_payload_opens():
    stored = JsonPlusSerializer().loads_typed(
        ("msgpack", (RELEASED / "b1295c4/packed.msgpack").read_bytes())
    )
    assert facets(unpack(stored)) == facets(REPEATED.replace(microsecond=250))
