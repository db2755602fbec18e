"""Verdicts and rendering, for outcomes that no release has yet."""

import re
from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from helpers import MORNING, REPEATED, ROOT, degraded

from matrix import results, verdicts
from matrix.probes import behaviour, sweep
from matrix.probes.support.values import raw
from matrix.probing import Observed
from matrix.releases import Lock, lock
from matrix.report import candidates, document, reach
from matrix.results import Cell, Check, Verdict

COMMITTED = results.load(ROOT / "matrix/results.json")
FIXED = Cell(Verdict.FIXED)


def with_rows(change):
    return replace(COMMITTED, releases=[change(n, row) for n, row in enumerate(COMMITTED.releases)])


def with_grid(change):
    return replace(
        COMMITTED, reach=replace(COMMITTED.reach, grid=list(map(change, COMMITTED.reach.grid)))
    )


def test_the_opening_names_the_first_fixed_release():
    first = len(COMMITTED.releases) - 2
    fixed = with_rows(
        lambda n, row: (
            replace(row, serializer=FIXED, graph=FIXED, drop_in=Cell(Verdict.KEPT))
            if n >= first
            else row
        )
    )
    lines = document.render(fixed).splitlines()
    since, newest = (row.version for row in fixed.releases[first:])
    assert lines[1].startswith(f"**First fixed in {since}.** **Reproduced on {first} of")
    assert f"| {since} – {newest} | fixed | fixed | kept | kept | kept |" in lines[:15]
    assert len(document.opening(fixed).splitlines()) <= 16


def test_errors_everywhere_still_fit_one_comment_and_their_text_stays_text():
    def broken(n, row):
        error = Cell(Verdict.ERROR, f"{n} `x` | </details>\n# @someone \x1b[2J" + "x" * 300)
        return replace(
            row, **{("serializer", "graph", "containment", "graph_packed")[n % 4]: error}
        )

    text = document.render(with_rows(broken))
    assert len(document.opening(with_rows(broken)).splitlines()) <= 16
    assert len(text) < 65536
    assert "error: `` 0 `x` | </details> # @someone \\x1b[2Jxxx" in text


def test_a_saver_that_behaves_differently_gets_its_own_column():
    def odd(cell):
        hit = (cell.row, cell.column) == ("`get_state`", "SQLite async")
        return replace(cell, raw=Cell(Verdict.WRONG_INSTANT)) if hit else cell

    text = reach.grid(with_grid(odd).reach)
    assert "| raw: SQLite async | packed: SQLite async |" in text
    assert "| kept | kept | wrong instant | kept | kept |" in text


@pytest.mark.parametrize(
    ("table", "form"),
    [("controls", "raw"), ("stores", "packed"), ("paths", "drop_in"), ("shapes", "drop_in")],
)
def test_a_lost_control_or_a_measure_that_fails_is_an_error(table, form):
    lost = with_grid(lambda c: replace(c, **{form: Cell(Verdict.LOST)}) if c.table == table else c)
    assert verdicts.errors(COMMITTED) == []
    assert verdicts.errors(lost)[0].startswith(table)


def test_a_changed_set_of_releases_is_a_difference():
    fewer, newest = replace(COMMITTED, releases=COMMITTED.releases[:-1]), COMMITTED.releases[-1]
    assert verdicts.compare(fewer, COMMITTED, whole=True)[0] == [f"{newest.version}: a new release"]
    assert verdicts.compare(COMMITTED, fewer, whole=True)[0] == [
        f"{newest.version}: committed, but it has no lock"
    ]


@pytest.mark.parametrize(
    ("carry", "verdict"),
    [
        (lambda value: value, Verdict.KEPT),
        (lambda value: value.replace(fold=1), Verdict.LOST),
        (lambda value: value.isoformat(), Verdict.CHANGED_TYPE),
        (lambda value: value.replace(tzinfo=None), Verdict.WRONG_INSTANT),
        (lambda value: 1 / 0, Verdict.RAISED),
    ],
)
def test_each_fate_of_a_value_has_its_verdict(carry, verdict):
    assert verdicts.of_trip(raw(carry, MORNING)).verdict is verdict


@pytest.mark.parametrize(("lines", "status"), [([], 1), ([], 0), (["REPRODUCED"], 1)])
def test_an_exit_status_alone_is_no_verdict(lines, status):
    row = verdicts.of_release(
        lock("2.0.0"), Observed({"repro": {"lines": lines, "status": status}})
    )
    assert {cell.verdict for cell in row.cells.values()} == {Verdict.ERROR}


KEPT, LOST, TEXT = (raw(carry, MORNING) for carry in (lambda value: value, degraded, str))
REFUSED = {"not run": "too old"}


@pytest.mark.parametrize(
    ("name", "trips", "verdict"),
    [
        ("graph", [KEPT, KEPT], Verdict.FIXED),
        ("graph", [KEPT, LOST], Verdict.REPRODUCED),
        ("graph", [LOST, KEPT], Verdict.REPRODUCED),
        ("graph", [LOST, TEXT], Verdict.ERROR),
        ("graph", [REFUSED], Verdict.ERROR),
        ("graph_packed", [KEPT, KEPT], Verdict.KEPT),
        ("graph_packed", [KEPT, LOST], Verdict.ERROR),
        ("drop_in", [KEPT, KEPT], Verdict.KEPT),
        ("drop_in", [KEPT, LOST], Verdict.ERROR),
        ("drop_in", [REFUSED], Verdict.ERROR),  # it is promised from 2.0.22
    ],
)
def test_a_release_gets_a_good_verdict_only_if_every_value_earns_it(name, trips, verdict):
    observed = Observed({name: trips, "other bytes": []})
    row = verdicts.of_release(Lock("2.0.22", "langgraph==1"), observed)
    assert getattr(row, name).verdict is verdict


def test_a_failed_containment_script_or_grid_is_an_error():
    failed = {"containment": {"lines": ["CONTAINMENT_FAILED"], "status": 1}}
    row = verdicts.of_release(lock("2.0.0"), Observed(failed))
    assert row.containment.verdict is Verdict.ERROR
    no_grid = replace(COMMITTED, reach=verdicts.of_reach("1", Observed(failure="it crashed")))
    assert verdicts.errors(no_grid) == ["grid: error it crashed"]


def test_only_two_tested_verdicts_make_a_change():
    for verdict, changed in ((Verdict.FIXED, True), (Verdict.ERROR, False)):
        rows = with_rows(lambda n, row, v=verdict: row if n else replace(row, serializer=Cell(v)))
        assert verdicts.any_changed(COMMITTED, rows) is changed


def test_the_opening_recommends_only_a_candidate_that_holds_every_check():
    today, passing, *_ = COMMITTED.judgements
    assert "passes all" in document.opening(COMMITTED)
    assert "**Still broken:** dict key" in document.opening(COMMITTED)
    (line,) = (line for line in document.opening(COMMITTED).splitlines() if "passes all" in line)
    assert f"Python {COMMITTED.python}. **Not checked:**" in line
    unfinished = replace(passing, checks=passing.checks | {"upgrade": Check(Verdict.NOT_RUN)})
    opening = document.opening(replace(COMMITTED, judgements=[today, unfinished]))
    assert "passes all" not in opening
    assert "Still broken" not in opening


@pytest.mark.parametrize(
    ("carry", "failures", "idle_folds"),
    [
        (lambda value: value, 0, 0),
        (lambda value: value.replace(tzinfo=ZoneInfo.no_cache(value.tzinfo.key)), 0, 0),
        (lambda value: value.replace(fold=0), 1, 1),
        (lambda value: value.replace(fold=1), 2, 0),
        (lambda value: value.replace(microsecond=0), 1, 0),
        (lambda value: 1 / 0, 4, 0),
    ],
)
def test_the_sweep_forgives_only_a_fold_without_effect(carry, failures, idle_folds):
    tally = {"failures": 0, "idle_folds": 0}
    for value in (MORNING, MORNING.replace(fold=1), REPEATED, MORNING.replace(microsecond=1)):
        sweep._count(tally, value, carry)
    assert (tally["failures"], tally["idle_folds"]) == (failures, idle_folds)


@pytest.mark.parametrize(
    ("carry", "failures", "in_gaps"),
    [
        (lambda value: sweep.xbstacks_workaround(lambda sent: sent | lost(sent), value), 1, 1),
        (degraded, 3, 1),
        (lambda value: value + timedelta(minutes=1), 3, 0),
    ],
)
def test_the_sweep_counts_apart_a_time_in_a_gap_that_keeps_its_instant(carry, failures, in_gaps):
    tally = {"failures": 0, "in_gaps": 0, "idle_folds": 0}
    for value in (MORNING, REPEATED, behaviour.IN_A_GAP):
        sweep._count(tally, value, carry)
    assert (tally["failures"], tally["in_gaps"]) == (failures, in_gaps)


def lost(packed):
    return {"instant": degraded(packed["instant"])}


def test_a_question_that_raised_shows_the_exception():
    assert behaviour._ask("value", MORNING, lambda _: {}["tz"]) == "KeyError: 'tz'"


def test_each_failing_candidate_has_a_line_with_its_worst_input():
    rebuilt, narrowed = (one for one in document.opening(COMMITTED).split("\n") if "fails" in one)
    assert 'no longer be stored: `PydanticModel(at="2026-03-07T09:00:00Z") -> on write' in rebuilt
    assert "another instant, though only if the zone's rules change" in narrowed
    for line in (rebuilt, narrowed):
        assert re.search(r"our rebuild.*\): \*\*fixes the reported bug\*\*, but fails", line)
    assert ["own tests" in line for line in (rebuilt, narrowed)] == [True, False]


@pytest.mark.parametrize("verdict", [Verdict.FAILS, Verdict.ERROR, Verdict.NOT_RUN])
def test_what_that_line_says_follows_the_verdicts(verdict):
    rebuilt = COMMITTED.judgements[2]
    changed = {
        "the bug": Check(verdict),
        "no new failure": Check(Verdict.FAILS, example="time(9) -> on write", harm=Verdict.RAISED),
        "its own tests": Check(Verdict.HOLDS),
    }
    line = candidates.worst_failure(replace(rebuilt, checks=rebuilt.checks | changed))
    assert re.fullmatch(r"fails \d of 14 checks. At worst it raises: `time\(9\) -> on write`", line)


def test_only_a_real_candidate_is_told_that_it_adds_no_tests():
    assert "no tests" not in document.render(COMMITTED)
    baseline, _, rebuilt, _ = COMMITTED.judgements
    text = candidates.side_by_side([baseline, replace(rebuilt, name="theirs.patch")])
    assert text.count("adds no tests") == 2


def test_the_page_says_that_pendulum_and_pandas_fail_only_in_strict_mode():
    page = document.render(COMMITTED)
    assert re.search(r"in strict mode only: [^|]*pendulum, pandas", page)
    assert "pendulum value, outside strict mode" in page
