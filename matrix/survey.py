"""One run of the matrix: which probes run where."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from . import environments, postgres, releases, verdicts
from .environments import Environment
from .probing import Observed, probe
from .processes import Failed, fan_out
from .protocol import Request
from .releases import PACKAGE, Lock
from .results import Results


def probe_grid(
    target: Environment | Lock, *more: str, request: Request | None = None, server: str = ""
) -> Observed:
    try:
        environment = environments.ensure(target) if isinstance(target, Lock) else target
        with postgres.scratch(environment, server) as database:
            names = ("grid", *more)
            seen = probe(environment, *names, request=request, database=database, seconds=600)
        if "grid" not in seen.facts:
            return seen
        # LangGraph reads this variable as it is imported, so these rows get their own process.
        variables = {"LANGGRAPH_STRICT_MSGPACK": "true"}
        strict = probe(environment, "strict_process", request=request, variables=variables)
        rows = seen.required["grid"] + strict.required["grid"]
        return Observed(seen.facts | {"grid": rows}, seen.failure)
    except Failed as error:
        return Observed(failure=str(error))


def probe_whole_grid(target: Environment | Lock, *, server: str = "") -> Observed:
    """Run the grid, also the parts that only the report needs."""
    return probe_grid(target, "impact", request={"every_form": True}, server=server)


def probes_for(lock: Lock) -> tuple[str, ...]:
    return ("scripts", "resume", "drop_in") if lock.pin("langgraph") else ("scripts", "drop_in")


def results_of(observed: Mapping[str, Observed], grid: Observed | None) -> Results:
    """Turn what each release observed, by version, into results."""
    rows = [verdicts.of_release(releases.lock(version), one) for version, one in observed.items()]
    pythons = (one.facts["python"] for one in observed.values() if "python" in one.facts)
    return Results(
        format=1,
        python=next(pythons, "unknown"),
        releases=rows,
        example=verdicts.example(rows, observed),
        reach=verdicts.of_reach(releases.lock("extras").pin(PACKAGE) or "", grid) if grid else None,
    )


def run_releases(
    versions: Sequence[str],
    workers: int,
    *,
    rows: bool = True,
    grid: bool = False,
    exchange: Request | None = None,
    server: str = "",
) -> tuple[dict[str, Observed], Observed | None]:
    """Start each release once. Return what each observed, and the grid if it was asked for.

    `rows` runs the probes behind a release's row of the report. `exchange` is what the judge wants
    every release to write and to read.
    """
    jobs: dict[str, Callable[[], Observed]] = {}
    if grid:  # first, because it takes longest and a bad server address should show at once
        jobs["grid"] = partial(probe_whole_grid, releases.lock("extras"), server=server)
    for lock in map(releases.lock, versions):
        names = [*(probes_for(lock) if rows else ()), *(["wire"] if exchange else ())]
        jobs[lock.name] = partial(probe, lock, *names, request=exchange)
    observed = fan_out("releases", jobs, workers)
    of_grid = observed.pop("grid", None)
    return observed, of_grid


def survey(versions: Sequence[str], workers: int, *, grid: bool) -> Results:
    """Measure the rows of these releases, and the grid if it is asked for."""
    return results_of(*run_releases(versions, workers, grid=grid))
