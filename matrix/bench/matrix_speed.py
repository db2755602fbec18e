"""The matrix beside the usual noxfile, and what the grid and the judge add."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

from .. import commands, environments, index, releases, verdicts
from ..judge import checks, evidence
from ..processes import Failed, run
from ..results import Results, Verdict
from ..survey import survey
from .meter import Cost, measure

JOBS, SAMPLE = 2, 6


def _baseline(scratch: Path) -> float:
    """Seconds per release, on an even sample of those that run a graph."""
    able = [v for v in releases.versions() if releases.lock(v).pin("langgraph")]
    sample = [able[(2 * n + 1) * len(able) // (2 * SAMPLE)] for n in range(SAMPLE)]
    for version in sample:
        index.pip("wheel", "--no-deps", "-w", scratch, "-r", releases.LOCKS / f"{version}.txt")
    env = {**os.environ, "SAMPLE": " ".join(sample), "WHEELS": str(scratch)}
    noxfile = Path(__file__).with_name("baseline.py")

    def work() -> None:
        command = [
            sys.executable,
            "-m",
            "nox",
            "-f",
            str(noxfile),
            "--envdir",
            str(scratch / "nox"),
        ]
        if (done := run(command, seconds=1800, env=env)).failure:
            raise Failed(f"the baseline failed: {done.stderr[-300:]}")

    return measure(work, lambda _: False).seconds / SAMPLE


def _cost(work: Callable[[], Results], cache: Path) -> Cost:
    def checked() -> None:
        if errors := verdicts.errors(work()):
            raise Failed(f"a run with an error is no measurement: {errors[0]}")

    with patch.dict(os.environ, LANGGRAPH_DST_CACHE=str(cache)):
        return measure(checked, lambda _: True)


def _rows(grid: bool = False) -> Results:
    return survey(releases.versions(), JOBS, grid=grid)


def _verdict() -> Results:
    source = commands.stored_candidates()["fixed/upstream.patch"]
    judgements = checks.judge_all(evidence.gather({"candidate": source}, JOBS))
    if judgements[-1].having(Verdict.NOT_RUN):
        raise Failed("fixed/upstream.patch no longer applies")
    return Results(1, "", [], judgements=judgements)


def compare() -> Iterator[str]:
    count = len(releases.versions())
    # Where the environments normally are: on another disk, uv would copy what it normally links.
    environments.cache().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=environments.cache()) as folder:
        scratch = Path(folder)
        _cost(lambda: commands.full_run(JOBS), scratch / "download")  # fetch everything, untimed
        baseline = _baseline(scratch)
        yield f"baseline, {SAMPLE} releases: {baseline:.2f} s per release"
        new, reused = (_cost(_rows, scratch / "rows") for _ in range(2))
        for name, cost in (("new", new), ("reused", reused)):
            each = cost.seconds / count
            yield f"{count} releases, {name}: {each:.2f} s each, {baseline / each:.1f}×"
        added = _cost(lambda: _rows(grid=True), scratch / "grid").seconds - new.seconds
        yield f"the grid adds {added:.1f} s: {added / new.seconds:.0%} of the releases alone, new"
        for name in ("new", "reused"):
            full = _cost(lambda: commands.full_run(JOBS), scratch / "full")
            yield f"full run, {name} environments: {full.seconds:.0f} s, {full.megabytes:.0f} MB"
        verdict = _cost(_verdict, scratch / "full").seconds
        yield f"one candidate: {verdict:.0f} s, {verdict / full.seconds:.2f}× a full run, reused"
