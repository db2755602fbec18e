"""A user's channel may be called pending_sends, as LangGraph's old list of Sends was."""

import shutil
from datetime import timedelta

import pytest
from audit_helpers import MORNING, sqlite_only, store_channels
from helpers import MORNING as ZONED
from helpers import NEW_YORK, facets, table_in, thread
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.types import Send
from test_released import RELEASED, dump

from fixed.serializer import ZoneSerializer

ZONE = ("--zone", NEW_YORK.key)
EARLIER = MORNING - timedelta(days=1)


def store_old_send(db, value, name="old"):
    """A checkpoint of format 2, whose Sends lie beside its channels."""
    checkpoint = empty_checkpoint() | {"v": 2, "pending_sends": [Send("book", {"at": value})]}
    db.saver.put({"configurable": {"thread_id": name, "checkpoint_ns": ""}}, checkpoint, {}, {})


def threads_listed(run, db, *options):
    return {one["thread_id"] for one in run(db.address, *ZONE, *options, "--json")[1]}


def test_an_outbox_changes_only_if_it_is_named(db, migrate, audit):
    store_channels(db, {"due": MORNING, "pending_sends": [{"due": MORNING}]})

    def outbox():
        db.saver.serde = ZoneSerializer()
        values = db.saver.get_tuple(thread()).checkpoint["channel_values"]
        return facets(values["pending_sends"][0]["due"])

    assert list(table_in(audit(db.address)[1])) == ["due", "pending_sends[*].due"]
    assert migrate(db.address, *ZONE, "--field", "due", "--write")[0] == 0
    assert outbox() == facets(MORNING)
    assert migrate(db.address, *ZONE, "--field", "__pregel_tasks", "--write")[0] == 2
    assert migrate(db.address, *ZONE, "--field", "pending_sends[*].due", "--write")[0] == 0
    assert outbox() == facets(ZONED)


@sqlite_only
def test_the_name_means_the_old_sends_only_where_no_channel_has_it(db, migrate, audit):
    store_old_send(db, MORNING)
    for run in (audit, migrate):
        for field in ("pending_sends[*].arg.at", "book:pending_sends", "__pregel_tasks"):
            assert threads_listed(run, db, "--field", field) == {"old"}
        assert run(db.address, *ZONE, "--json")[1][0]["path"] == "pending_sends[0].arg.at"
    store_channels(db, {"pending_sends": [{"due": EARLIER}]}, "outbox")
    for run in (audit, migrate):
        assert threads_listed(run, db, "--field", "pending_sends") == {"outbox"}
        assert threads_listed(run, db, "--field", "__pregel_tasks[*].arg.at") == {"old"}
        assert threads_listed(run, db, "--except", "pending_sends") == {"old"}
        assert threads_listed(run, db, "--field", "pending_sends", "--thread", "old") == set()


@pytest.mark.parametrize("record", ["log.jsonl", "printed.jsonl"])
def test_what_0_5_0_changed_in_both_can_be_undone(migrate, tmp_path, record):
    file = shutil.copy(RELEASED / "a067940/migrated.sqlite", tmp_path)
    assert migrate(file, "--undo", RELEASED / "a067940" / record, "--write")[0] == 0
    assert dump(file) == dump(RELEASED / "a067940/before.sqlite")
