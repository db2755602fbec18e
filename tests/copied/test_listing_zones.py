"""The first call lists the zone keys, wherever and whenever it happens."""

import asyncio
import threading
import zoneinfo
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from helpers import MORNING, ROOT, facets, python

from fixed import containment
from fixed.containment import ContainmentError, unpack

# Only the list of keys can correct the letter case.
PAYLOAD = {"instant": MORNING.isoformat(), "zone": "america/new_york", "fold": 0}
list_zones = zoneinfo.available_timezones


@pytest.fixture
def list_with(monkeypatch):
    """Forget the keys, and have them listed by the given function."""
    monkeypatch.setattr(containment, "_KEYS", {})
    containment._list_keys.cache_clear()
    yield lambda function: monkeypatch.setattr(zoneinfo, "available_timezones", function)
    containment._list_keys.cache_clear()


def not_on_an_event_loop(function):
    """The rule of `langgraph dev`. `tests/backends` runs the server itself."""

    def guarded():
        with suppress(RuntimeError):  # there is no loop in this thread
            asyncio.get_running_loop()
            raise Exception("Blocking call")
        return function()

    return guarded


def unpack_on_an_event_loop():
    async def node():
        return unpack(PAYLOAD)

    return asyncio.run(node())


def test_first_calls_that_overlap_all_get_their_zone(list_with):
    all_are_listing = threading.Barrier(4, timeout=120)

    def wait_then_list():
        all_are_listing.wait()
        return list_zones()

    list_with(not_on_an_event_loop(wait_then_list))
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(unpack_on_an_event_loop) for _ in range(4)]
    assert [facets(call.result()) for call in calls] == [facets(MORNING)] * 4


def test_a_failure_to_list_reaches_the_caller_and_the_next_call_lists_again(list_with):
    def unreadable():
        raise PermissionError("tzdata/zones")

    list_with(not_on_an_event_loop(unreadable))
    with pytest.raises(PermissionError, match="tzdata/zones"):
        unpack_on_an_event_loop()
    list_with(not_on_an_event_loop(list_zones))
    assert facets(unpack_on_an_event_loop()) == facets(MORNING)


def test_missing_zone_data_is_named_on_an_event_loop_and_found_once_it_is_there(list_with):
    list_with(not_on_an_event_loop(set))
    with pytest.raises(ContainmentError, match="no zone data"):
        unpack_on_an_event_loop()
    list_with(not_on_an_event_loop(list_zones))
    assert facets(unpack_on_an_event_loop()) == facets(MORNING)


def test_the_first_call_works_where_no_thread_can_start(list_with, monkeypatch):
    def refuse(thread):
        """As Python 3.12.1 does once the main thread has ended."""
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    list_with(list_zones)
    assert facets(unpack(PAYLOAD)) == facets(MORNING)


@pytest.mark.parametrize(
    "start",
    [
        "atexit.register(job)",
        "threading.Thread(target=lambda: threading.main_thread().join() or job()).start()",
    ],
    ids=["in atexit", "in a scheduler's thread"],
)
def test_the_import_and_the_first_call_work_after_the_main_thread_has_ended(start):
    script = f"""
import atexit, threading

def job():
    from containment import unpack
    print(unpack({PAYLOAD}).tzinfo)

{start}
"""
    assert python("-c", script, cwd=ROOT / "fixed").stdout == "America/New_York\n"
