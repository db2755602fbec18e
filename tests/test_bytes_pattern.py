"""Leaving out bytes leaves out only bytes."""

import re
import shlex

import pytest
from audit_helpers import MORNING, postgres_only, rows, sqlite_only, store, store_channels
from helpers import MORNING as ZONED
from helpers import NEW_YORK, commands_in, facets, ready_exceptions, table_in, thread
from langchain_core.messages import ToolMessage
from langgraph.func import entrypoint, task
from paused_app import App, all_facets
from test_wrapped_bytes import Wrapping, only_large

from fixed.serializer import ZoneSerializer

ZONE = ("--zone", NEW_YORK.key)
PDF = b"%PDF-1.7"


@pytest.fixture
def tools(db):
    artifacts = [PDF, {"start": MORNING}]
    store(db, [ToolMessage("", tool_call_id="1", artifact=one) for one in artifacts])


@pytest.mark.parametrize("field", ["value[*].artifact.start", "value"])
def test_the_datetime_below_another_tools_pdf_is_migrated(db, audit, migrate, tools, field):
    options = [*ZONE, "--field", field]
    exceptions = ["--except", "__bytes__:value[*].artifact"]
    for run in (audit, migrate):
        text = run(db.address, *options)[1]
        assert ready_exceptions(text) == exceptions
        assert re.search(r"serializer compresses.*\n.*__bytes__", text)
        assert run(db.address, *options, *exceptions)[::2] == (1, "")
    assert migrate(db.address, *options, *exceptions, "--write")[0] == 0
    db.saver.serde = ZoneSerializer()
    pdf, event = db.saver.get_tuple(thread()).checkpoint["channel_values"]["value"]
    assert (pdf.artifact, facets(event.artifact["start"])) == (PDF, facets(ZONED))
    for run in (audit, migrate):
        assert ready_exceptions(run(db.address, *options)[2]) == exceptions
        assert run(db.address, *options, *exceptions)[::2] == (0, "")


def test_so_is_one_in_a_tasks_result(db, migrate):
    @entrypoint(checkpointer=db.saver)
    def main(_):
        task(lambda: PDF)().result()
        task(lambda: {"start": MORNING})().result()

    main.invoke(1, thread())
    options = [*ZONE, "--field", "__return__.start"]
    exceptions = ready_exceptions(migrate(db.address, *options)[1])
    assert exceptions == ["--except", "__bytes__:__return__"]
    status, text, _ = migrate(db.address, *options, *exceptions, "--write")
    assert status == 0
    assert text.startswith("Changed 1 value")


@pytest.mark.parametrize("pattern", ["__bytes__:sub:legs[*]", "sub:__bytes__:legs[*]"])
def test_it_works_below_a_subgraphs_prefix(db, audit, migrate, pattern):
    (app := App({"legs": []}, passed={"legs": [PDF, {"at": MORNING}]})).pause(db.saver)
    options = [*ZONE, "--field", "legs[*].at"]
    assert ready_exceptions(audit(db.address, *options)[1])[1] == "__bytes__:sub:legs[*]"
    assert migrate(db.address, *options, "--except", pattern, "--write")[0] == 0
    assert all_facets(app.resume(db.saver)) == {"sub.legs.1.at": facets(ZONED)}
    App({"legs": [PDF]}).pause(db.saver, "the caller's own")
    assert migrate(db.address, *options, "--except", pattern)[0] == 2


def test_it_takes_no_bytes_further_down(db, audit, migrate):
    store(db, [PDF, {"start": PDF}])
    for run in (audit, migrate):
        status, text, _ = run(db.address, *ZONE, "--except", "__bytes__:value[*]")
        assert (status, ready_exceptions(text)[1]) == (2, "__bytes__:value[*].start")


def test_none_is_printed_for_bytes_where_a_field_ends(db, audit, migrate):
    store(db, {"due": PDF, "scan": PDF})
    for run in (audit, migrate):
        status, text, error = run(db.address, *ZONE, "--field", "value.due")
        assert status == 2
        assert ready_exceptions(text) == ["--except", "__bytes__:value.scan"]
        assert "may be hiding the value at value.due" in error


@postgres_only
@pytest.mark.parametrize("wrapping", ["bytes", "bytes in msgpack"])
@pytest.mark.parametrize("large", ["state", "write"])
def test_nor_for_a_whole_channel_that_a_field_enters(db, audit, migrate, wrapping, large):
    db.saver.serde = Wrapping(wrapping, only_large)
    one, many = {"trips": [{"start": MORNING}]}, {"trips": [{"start": MORNING}] * 9}
    App(one).pause(db.saver, "small")
    (App(many) if large == "state" else App(one, write=many)).pause(db.saver, "large")
    options = [*ZONE, "--field", "trips[*].start"]
    for run, *write in ([audit], [migrate], [migrate, "--write"]):
        status, text, error = run(db.address, *options, *write)
        assert status == 2
        assert "__bytes__" not in text + error
        assert "may be hiding the value at trips." in text


@pytest.mark.parametrize(
    ("channel", "field", "pattern"),
    [
        ("trips", "trips[*].start", "trips"),
        ("trips", "trips", "trips"),
        ("trips", "trips[*].start", "sub:trips"),
        ("trips", "trips[*].start", "__writes__:trips"),
        ("my.trips", "my.trips[*].start", "my.trips"),
        ("my:trips", "my:trips[*].start", "my:trips"),
    ],
)
@pytest.mark.usefixtures("password_in_the_variable")
def test_and_one_that_is_typed_is_refused(db, audit, migrate, channel, field, pattern):
    store_channels(db, {channel: [{"start": MORNING}]})
    store_channels(db, {channel: PDF}, "2")
    before, options = rows(db), [*ZONE, "--field", field]
    for run, *write in ([audit], [migrate], [migrate, "--write"]):
        status, text, error = run(db.address, *options, f"--except=__bytes__:{pattern}", *write)
        assert (status, rows(db)) == (2, before)
        assert f"'__bytes__:{pattern}' takes a whole channel that a --field enters" in error
        assert "No suspect" not in text

    (write,) = commands_in(migrate(db.address, *options)[1])
    assert migrate(*shlex.split(write)[1:])[0] == 2
    db.saver.serde = ZoneSerializer()
    (trip,) = db.saver.get_tuple(thread()).checkpoint["channel_values"][channel]
    assert facets(trip["start"]) == facets(ZONED)


def test_also_before_a_write_that_has_met_the_field_only_in_a_send(db, migrate):
    App({"due": None}, sent={"book": {"legs": {"start": MORNING}}}).pause(db.saver)
    store_channels(db, {"legs": PDF}, "2")
    before = rows(db)
    options = [*ZONE, "--field", "legs.start", "--except", "__bytes__:legs", "--write"]
    assert (migrate(db.address, *options)[0], rows(db)) == (2, before)


@pytest.mark.parametrize("pattern", ["__bytes__:value[*].artifact", "value[*].artifact"])
def test_excepted_bytes_are_counted(db, audit, migrate, tools, pattern):
    for run, *options in ([audit, "--history"], [migrate]):
        as_raw = table_in(run(db.address, *ZONE, *options)[1])["value[*].artifact"]["raw bytes"]
        text = run(db.address, *ZONE, *options, "--except", pattern)[1]
        assert table_in(text)["value[*].artifact"]["excepted bytes"] == as_raw
        assert f"Left out by --except, and not read: {as_raw} raw values." in text


def test_one_item_that_is_appended_is_no_whole_channel(db, audit, migrate):
    App({"trips": [PDF, {"start": MORNING}]}, write={"trips": PDF}).pause(db.saver)
    options = [*ZONE, "--field", "trips[*].start"]
    for run in (audit, migrate):
        assert ready_exceptions(run(db.address, *options)[1]) == ["--except", "__bytes__:trips[*]"]
    assert migrate(db.address, *options, "--except", "__bytes__:trips[*]", "--write")[0] == 0


def test_a_whole_channel_that_no_field_enters_is_offered(db, audit, migrate):
    store_channels(db, {"scan": PDF})
    for run in (audit, migrate):
        assert ready_exceptions(run(db.address, *ZONE)[1]) == ["--except", "__bytes__:scan"]


def test_bytes_that_only_another_thread_has_bring_no_warning(db, audit, migrate):
    store(db, {"due": MORNING})
    store(db, {"scan": PDF}, "2")
    options = [*ZONE, "--field", "value", "--except", "__bytes__:value.scan", "--thread", "1"]
    for run in (audit, migrate):
        assert run(db.address, *options)[::2] == (1, "")


@pytest.mark.parametrize("exception", ["__typo__", "__error__", "__bytes__:value[*].artifact"])
def test_a_write_whose_exceptions_choose_no_field_is_refused(db, migrate, tools, exception):
    before = rows(db)
    status, text, error = migrate(db.address, *ZONE, "--except", exception, "--write")
    assert (status, rows(db)) == (2, before)
    assert "chooses no field" in error
    assert "--write" not in text
    status, _, error = migrate(db.address, *ZONE, "--except", exception)
    assert (status, "warning: --except" in error) == (1, "__bytes__" not in exception)


def test_one_on_langgraphs_own_channel_is_a_choice_if_it_matches(db, migrate):
    App({"due": MORNING}, asked={"at": 1}).pause(db.saver)
    assert migrate(db.address, *ZONE, "--except", "__interrupt__", "--write")[0] == 0


@sqlite_only
def test_a_pattern_for_bytes_is_no_field(db, audit, migrate, tools):
    for run in (audit, migrate):
        status, _, error = run(db.address, *ZONE, "--field", "__bytes__:value[*].artifact")
        assert status == 2
        assert "Give it to --except" in error


@sqlite_only
def test_the_advice_on_text_names_no_exception_that_would_be_refused(db, migrate):
    store(db, {"due": MORNING.isoformat()})
    assert "--except" not in migrate(db.address, *ZONE, "--field", "value.due")[1]
    assert "--except: value.due" in migrate(db.address, *ZONE, "--field", "value")[1]
    assert migrate(db.address, *ZONE, "--field", "value", "--except", "value.due")[0] == 0
    store(db, {"due": MORNING}, "a datetime that it would hide")
    assert "--except" not in migrate(db.address, *ZONE, "--field", "value")[1]
