"""The three files in a plain `langgraph dev`. Any call fills caches, so each gets a new server."""

import shutil
import uuid

import pytest
from helpers import NEW_YORK, REPEATED, ROOT, facets
from langgraph_sdk import get_sync_client
from servers import agent_server

KEY, TEXT = NEW_YORK.key, REPEATED.isoformat()
PAYLOAD = {"instant": TEXT, "zone": KEY, "fold": 1}
INTACT = list(facets(REPEATED))
ONLY_THE_TZDATA_PACKAGE = {"PYTHONTZPATH": ""}


@pytest.fixture
def first_call(tmp_path):
    """Start a server, and run one node. The servers of one test share a folder and a thread."""
    thread = str(uuid.uuid4())

    def call(node, given=None, saver="", **variables):
        with agent_server(tmp_path, "first_call_app.py", saver, **variables) as address:
            client = get_sync_client(url=address, api_key=None)
            client.threads.create(thread_id=thread, if_exists="do_nothing")
            update = {"node": node, "given": given}
            return client.runs.wait(thread, "app", input=update).get("answer")

    return call


def test_the_server_forbids_listing_the_zones_on_its_event_loop(first_call):
    """Without this rule, the other tests here would show nothing."""
    with pytest.raises(Exception, match="BlockingError"):
        first_call("list_zones")


def test_pack(first_call):
    assert first_call("call_pack", KEY) == PAYLOAD


def test_unpack_with_a_key_in_lower_case(first_call):
    assert first_call("call_unpack", PAYLOAD | {"zone": KEY.lower()}) == INTACT


def test_recover(first_call):
    assert first_call("call_recover", [TEXT, KEY]) == INTACT


def test_a_module_that_is_imported_inside_the_node(first_call, tmp_path):
    shutil.copy(ROOT / "fixed/containment.py", tmp_path / "late_copy.py")
    assert first_call("import_and_unpack", PAYLOAD) == INTACT


def test_unpack_without_the_systems_zone_files(first_call):
    assert first_call("call_unpack", PAYLOAD, **ONLY_THE_TZDATA_PACKAGE) == INTACT


def test_a_misspelt_key_gets_our_error_with_its_hint(first_call):
    with pytest.raises(Exception, match=r"ContainmentError.*Did you mean 'America/New_York'"):
        first_call("call_unpack", PAYLOAD | {"zone": "America/New_Yrok"})


def test_self_packing_is_written_and_read_by_an_async_saver(first_call):
    first_call("keep_model", KEY, saver="stock")
    assert first_call("show_model", saver="stock") == INTACT


@pytest.mark.parametrize(
    ("saver", "variables"),
    [
        ("with_zone_serializer", {}),
        ("with_zone_serializer", ONLY_THE_TZDATA_PACKAGE),
        ("with_guard", {}),
    ],
    ids=["ZoneSerializer", "ZoneSerializer without the system's files", "Guard"],
)
def test_a_datetime_is_written_and_read_by_an_async_saver(first_call, saver, variables):
    first_call("keep_datetime", KEY, saver, **variables)
    assert first_call("show_datetime", None, saver, **variables) == INTACT


def test_a_guard_that_is_imported_inside_the_node_names_a_loss(first_call, tmp_path):
    with pytest.raises(Exception, match="ZoneLossError"):
        first_call("import_and_guard", KEY)
    assert "fold of kept[1].keys()[0] (" in (tmp_path / "server.log").read_text()
