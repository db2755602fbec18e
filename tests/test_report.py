"""Verdicts and rendering, for outcomes that no release has yet."""

from dataclasses import replace

import pytest
from helpers import MORNING, ROOT

from matrix import results, verdicts
from matrix.probes.support.values import raw
from matrix.probing import Observed
from matrix.releases import lock
from matrix.report import document, reach
from matrix.results import Cell, Verdict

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
        lambda n, row: replace(row, serializer=FIXED, graph=FIXED) if n >= first else row
    )
    lines = document.render(fixed).splitlines()
    since, newest = (row.version for row in fixed.releases[first:])
    assert lines[1].startswith(f"**First fixed in {since}.** **Reproduced on {first} of")
    assert f"| {since} – {newest} | fixed | fixed | kept | kept |" in lines[:15]


def test_errors_everywhere_still_fit_one_comment_and_their_text_stays_text():
    def broken(n, row):
        error = Cell(Verdict.ERROR, f"{n} `x` | </details>\n# @someone \x1b[2J" + "x" * 300)
        return replace(
            row, **{("serializer", "graph", "containment", "graph_packed")[n % 4]: error}
        )

    text = document.render(with_rows(broken))
    assert len(document.opening(with_rows(broken)).splitlines()) <= 15
    assert len(text) < 65536
    assert "error: `` 0 `x` | </details> # @someone \\x1b[2Jxxx" in text


def test_a_saver_that_behaves_differently_gets_its_own_column():
    def odd(cell):
        hit = (cell.row, cell.column) == ("`get_state`", "SQLite async")
        return replace(cell, raw=Cell(Verdict.KEPT)) if hit else cell

    text = reach.grid(with_grid(odd).reach)
    assert "| raw: SQLite async | packed: SQLite async |" in text
    assert "| `get_state` | **lost** | kept | kept | kept |" in text


@pytest.mark.parametrize(("table", "form"), [("controls", "raw"), ("stores", "packed")])
def test_a_lost_control_or_packed_value_is_an_error(table, form):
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
