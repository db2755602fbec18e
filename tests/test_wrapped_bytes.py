"""A serializer that compresses or encrypts gets no all-clear. Own bytes need --except."""

import base64
import re
import zlib

import ormsgpack
import pytest
from audit_helpers import MORNING, every_field, postgres_only, store
from helpers import MORNING as ZONED
from helpers import NEW_YORK, table_in, thread
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from paused_app import App

from fixed.serializer import ZoneSerializer
from matrix.probes.support.paths import State, chain, look

ZONE, FIELD = ("--zone", NEW_YORK.key), ("--field", "value")
IMAGE = b"\x89PNG" + bytes(range(256))
WRAPPINGS = {
    "compressed": lambda data: ("msgpack", zlib.compress(data)),
    "it begins like a list": lambda data: ("msgpack", b"\x91\x01" + zlib.compress(data)),
    "as json": lambda data: ("json", zlib.compress(data)),
    "a suffix": lambda data: ("bytes+zlib", zlib.compress(data)),
    "bytes": lambda data: ("bytes", zlib.compress(data)),
    "bytes in msgpack": lambda data: ("msgpack", ormsgpack.packb(zlib.compress(data))),
    "an envelope": lambda data: ("msgpack", ormsgpack.packb({"z": zlib.compress(data)})),
    "base64": lambda data: ("msgpack", ormsgpack.packb([1, base64.b64encode(data).decode()])),
}
CANNOT_BE_TOLD = ["bytes", "bytes in msgpack", "an envelope", "base64"]


class Wrapping(JsonPlusSerializer):
    def __init__(self, name, applies=lambda value: True):
        super().__init__()
        self.name, self.applies = name, applies

    def dumps_typed(self, value):
        stock = super().dumps_typed(value)
        return WRAPPINGS[self.name](stock[1]) if self.applies(value) else stock


def only_large(value):
    """As a serializer does that goes by size."""
    return isinstance(value, list) and len(value) > 5


@pytest.fixture(params=["audit", "preview", "write"])
def command(request, db, audit, migrate):
    run, *options = {"audit": [audit], "preview": [migrate], "write": [migrate, "--write"]}[
        request.param
    ]

    def call(*more):
        if options and not {"--field", "--except"} & set(more):
            more = *more, *every_field(db)
        status, text, error = run(db.address, *ZONE, *options, *more)
        return status, text + error

    return call


def assert_refused(command, *options):
    status, text = command(*options)
    assert status == 2
    assert re.search("serializer.* compress", text)
    assert "nothing is stored at" not in text
    assert "No suspect" not in text


@pytest.mark.parametrize("name", WRAPPINGS)
def test_one_that_wraps_every_value_is_named(db, command, name):
    db.saver.serde = Wrapping(name)
    store(db, [{"at": MORNING}])
    assert_refused(command)
    assert_refused(command, *FIELD, "--thread", "1")
    assert_refused(command, "--field", "value[*].at", "--except", "value[*].other")


@postgres_only
@pytest.mark.parametrize("name", ["bytes", "bytes in msgpack"])
def test_so_is_one_that_leaves_none_as_it_is(db, command, name):
    db.saver.serde = Wrapping(name, lambda value: value is not None)
    store(db, [MORNING])
    assert_refused(command)


@postgres_only
def test_so_is_one_inside_the_encrypted_serializer(db, command, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 16)
    db.saver.serde = EncryptedSerializer.from_pycryptodome_aes(Wrapping("an envelope"))
    store(db, [MORNING])
    assert_refused(command)


@postgres_only
def test_so_is_one_that_only_later_threads_have(db, command):
    store(db, "plain", "0")
    db.saver.serde = Wrapping("an envelope")
    store(db, [MORNING])
    assert_refused(command)
    assert command("--thread", "0")[0] == 0


@postgres_only
@pytest.mark.parametrize("name", [one for one in WRAPPINGS if one not in CANNOT_BE_TOLD])
def test_so_is_one_that_wraps_only_large_values(db, command, name):
    db.saver.serde = Wrapping(name, only_large)
    store(db, [MORNING] * 9)
    assert_refused(command)
    assert_refused(command, *FIELD)


@postgres_only
@pytest.mark.parametrize("name", ["bytes", "bytes in msgpack"])
def test_where_it_cannot_be_told_from_an_image_a_named_channel_is_unreadable(db, command, name):
    db.saver.serde = Wrapping(name, only_large)
    store(db, [MORNING] * 9)
    assert_refused(command, *FIELD)
    assert_refused(command, "--field", "value[*].at")
    assert "as raw bytes" in command()[1]


@postgres_only
def test_a_path_that_an_envelope_may_hide_is_not_called_empty(db, command):
    db.saver.serde = Wrapping("an envelope", lambda value: len(repr(value)) > 300)
    store(db, [{"at": MORNING}] * 9)
    assert_refused(command, "--field", "value[*].at")


@postgres_only
def test_a_send_is_never_raw_bytes(db, command):
    db.saver.serde = Wrapping("bytes", lambda value: "Send(" in repr(value))
    App({"due": None}, sent={"book": MORNING}).pause(db.saver)
    assert_refused(command, "--field", "due")


@postgres_only
def test_the_undo_cannot_see_a_copy_in_there_either(db, migrate, log):
    store(db, [MORNING] * 9)
    assert migrate(db.address, *ZONE, *FIELD, "--write", "--log", log)[0] == 0
    db.saver.serde = Wrapping("bytes", only_large)
    store(db, [ZONED] * 9)
    assert migrate(db.address, "--undo", log, "--write")[0] == 2


@pytest.mark.parametrize("encrypted", [False, True])
@pytest.mark.parametrize(
    "own", [IMAGE, bytearray(IMAGE), memoryview(IMAGE), {"a": [IMAGE]}], ids=lambda one: type(one)
)
def test_an_applications_own_bytes_pass_once_they_are_excepted(
    db, command, monkeypatch, own, encrypted
):
    db.saver.serde = ZoneSerializer()
    if encrypted:
        monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 16)
        db.saver.serde = EncryptedSerializer.from_pycryptodome_aes(ZoneSerializer())
    graph = chain(lambda _: {}, lambda _: {}).compile(db.saver)
    graph.invoke({"value": {"at": ZONED, "photo": IMAGE}, "seen": own}, thread())
    photo = ("--except", "value.photo")
    assert [command(*options)[0] for options in (photo, FIELD)] == [2, 2]
    assert command(*photo, *FIELD)[0] == command(*photo, "--except", "seen")[0] == 0


def test_so_are_those_of_an_entrypoint(db, command):
    @entrypoint(checkpointer=db.saver)
    def main(image):
        return task(lambda: image)().result()

    main.invoke(IMAGE, thread())
    status, text = command()
    assert status == 2
    assert command(*(word for name in table_in(text) for word in ("--except", name)))[0] == 0


def test_what_langgraph_stores_to_start_a_node_is_no_envelope(db, command):
    builder = StateGraph(State).add_node("late", look, defer=True).add_node("a", lambda _: {})
    builder.add_node("b", lambda _: {}).add_edge(START, "a").add_edge("a", "late")
    graph = builder.compile(db.saver, interrupt_before=["late"])
    graph.invoke({"value": 1}, thread())
    graph.invoke(Command(goto="b"), thread())
    status, text = command()
    assert status == 0
    assert "raw bytes" not in text


def test_the_bytes_in_a_message_are_counted_each_time(db, audit):
    store(db, [HumanMessage("", additional_kwargs={"photo": IMAGE})] * 3)
    assert table_in(audit(db.address)[1])["value[*].additional_kwargs.photo"]["raw bytes"] == 3


@postgres_only
@pytest.mark.parametrize(("written", "status"), [({"z": IMAGE}, 2), ({"at": ZONED}, 0)])
def test_an_older_release_starts_a_node_by_another_channel(db, command, written, status):
    """An application may have a channel of such a name too, so only raw bytes count there."""
    db.saver.serde = ZoneSerializer()
    config = store(db, None).get_state(thread()).config
    db.saver.put_writes(config, [("start:node", written)], "task")
    assert command()[0] == status
