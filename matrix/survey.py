"""One run of the matrix: which probes run where."""

from collections.abc import Callable, Sequence
from functools import partial

from . import environments, postgres, releases, verdicts
from .environments import Environment
from .probing import Observed, probe
from .processes import Failed, fan_out
from .releases import PACKAGE, Lock
from .results import Results


def probe_grid(target: Environment | Lock, *more: str) -> Observed:
    try:
        environment = environments.ensure(target) if isinstance(target, Lock) else target
        with postgres.scratch(environment) as database:
            return probe(environment, "grid", *more, database=database, seconds=600)
    except Failed as error:
        return Observed(failure=str(error))


def survey(versions: Sequence[str], workers: int, *, grid: bool) -> tuple[Results, Observed]:
    """The rows of these releases, and the grid. The grid's observations serve the judge too."""
    locks, extras = [releases.lock(version) for version in versions], releases.lock("extras")
    jobs: dict[str, Callable[[], Observed]] = {}
    if grid:  # first, because it takes longest and a bad server address should show at once
        jobs["grid"] = partial(probe_grid, extras, "impact")
    for lock in locks:
        names = ("scripts", "resume") if lock.pin("langgraph") else ("scripts",)
        jobs[lock.name] = partial(probe, lock, *names)
    observed = fan_out("releases", jobs, workers)
    rows = [verdicts.of_release(lock, observed[lock.name]) for lock in locks]
    results = Results(
        format=1,
        python=next(
            (o.facts["python"] for o in observed.values() if "python" in o.facts), "unknown"
        ),
        releases=rows,
        example=verdicts.example(rows, observed),
        reach=verdicts.of_reach(extras.pin(PACKAGE) or "", observed["grid"]) if grid else None,
    )
    return results, observed.get("grid", Observed())
