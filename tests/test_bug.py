"""The bug and the containment, side by side. The raw tests run on a release that has the bug."""

import pickle
from datetime import datetime, timedelta

import pytest
from helpers import MORNING, NEW_YORK, REPEATED, facets, python, reload

from fixed.containment import pack, unpack
from matrix.probes.resume import pause_and_resume

DAY = timedelta(days=1)


@pytest.fixture
def raw(buggy):
    def carry(value, function="reload"):
        code = (
            "import pickle; from helpers import reload\n"
            "from matrix.probes.resume import pause_and_resume\n"
            f"print(pickle.dumps({function}(pickle.loads({pickle.dumps(value)}))).hex())"
        )
        done = python("-c", code, executable=buggy.python, PYTHONPATH="tests")
        return pickle.loads(bytes.fromhex(done.stdout))

    return carry


class TestSerializerRoundTrip:
    def test_raw_value_loses_its_zone_but_stays_equal(self, raw):
        assert raw(MORNING) == MORNING
        assert facets(raw(MORNING)) == ("2026-03-07T09:00:00-05:00", None, 0)

    def test_packed_value_keeps_it(self):
        assert facets(unpack(reload(pack(MORNING)))) == facets(MORNING)


class TestSpringForward:
    def test_raw_value_is_an_hour_late_the_next_day(self, raw):
        assert str((raw(MORNING) + DAY).astimezone(NEW_YORK)) == "2026-03-08 10:00:00-04:00"

    def test_packed_value_stays_at_nine(self):
        assert facets(unpack(reload(pack(MORNING))) + DAY) == facets(MORNING + DAY)

    def test_packed_value_inside_the_gap_does_not_move(self):
        value = datetime(2026, 3, 8, 2, 30, tzinfo=NEW_YORK)
        assert facets(unpack(reload(pack(value)))) == facets(value)


class TestFallBack:
    def test_raw_value_loses_its_fold_and_is_not_even_equal(self, raw):
        assert facets(raw(REPEATED)) == ("2026-11-01T01:30:00-05:00", None, 0)
        assert raw(REPEATED) != REPEATED

    @pytest.mark.parametrize("fold", [0, 1])
    def test_packed_value_keeps_the_two_hours_apart(self, fold):
        value = REPEATED.replace(fold=fold)
        assert facets(unpack(reload(pack(value)))) == facets(value)


@pytest.mark.parametrize("value", [MORNING, REPEATED])
class TestCheckpointAndResume:
    def test_raw_value_reaches_the_resumed_node_degraded(self, value, raw):
        assert facets(raw(value, "pause_and_resume")) == (value.isoformat(), None, 0)

    def test_packed_value_reaches_it_whole(self, value):
        assert facets(unpack(pause_and_resume(pack(value)))) == facets(value)
