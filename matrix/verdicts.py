"""Turn observations into verdicts. An exit status alone never decides one."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from .probing import Observed
from .processes import Failed
from .releases import PACKAGE, Lock
from .results import NO_SERVER, Cell, Example, GridCell, Reach, Release, Results, Verdict
from .text import reason

Trip = Mapping[str, Any]  # "sent", and "got" or "raised"
RECORDED = (
    *(PACKAGE, "langgraph", "langgraph-checkpoint-sqlite", "langgraph-checkpoint-postgres"),
    *("langchain-core", "tzdata"),
)
NO_GRAPH = Cell(Verdict.NOT_RUN, "no langgraph of its time accepts this release")


def survived(trip: Trip) -> set[str]:
    """The facets of a value that arrived as they were sent."""
    got = trip.get("got", {})
    return {facet for facet, value in trip["sent"].items() if facet in got and got[facet] == value}


def outcome(trip: Trip) -> str:
    if "raised" in trip:
        return reason(trip["raised"], 160)
    got = trip["got"]
    zone = f" ({got['zone']}, fold {got['fold']})" if "zone" in got else ""
    return reason(f"{got['type']} {got['text']}{zone}", 160)


def of_trip(trip: Trip) -> Cell:
    if "no server" in trip or "not run" in trip:
        return Cell(Verdict.NOT_RUN, trip.get("not run", NO_SERVER))
    if "raised" in trip:
        return Cell(Verdict.RAISED, outcome(trip))
    if trip["got"] == trip["sent"]:
        return Cell(Verdict.KEPT)
    if "type" not in survived(trip):
        return Cell(Verdict.CHANGED_TYPE, reason(trip["got"]["type"]))
    if "instant" in survived(trip):
        return Cell(Verdict.LOST)
    return Cell(Verdict.WRONG_INSTANT, outcome(trip))


def _script(ran: Mapping[str, Any], endings: Mapping[tuple[str, int], Verdict]) -> Cell:
    lines = ran["lines"] or ["no output"]
    if verdict := endings.get((lines[-1], ran["status"])):
        return Cell(verdict)
    causes = [line.removeprefix("cause: ") for line in lines if line.startswith("cause: ")]
    raise Failed(reason(causes[0] if causes else f"{lines[-1]}, exit status {ran['status']}"))


def of_repro(observed: Observed) -> Cell:
    endings = {("REPRODUCED", 0): Verdict.REPRODUCED, ("FIXED", 1): Verdict.FIXED}
    return _script(observed["repro"], endings)


def _graph(trips: list[Trip], kept: Verdict, lost: Verdict | None) -> Cell:
    for trip in trips:
        verdict = of_trip(trip).verdict
        if verdict is not Verdict.KEPT and not (lost and verdict is Verdict.LOST):
            raise Failed(f"{verdict}: {outcome(trip)}")
    all_kept = all(of_trip(trip).verdict is Verdict.KEPT for trip in trips)
    return Cell(lost if lost and not all_kept else kept)


def _or_error(decide: Callable[[], Cell]) -> Cell:
    try:
        return decide()
    except Failed as error:
        return Cell(Verdict.ERROR, str(error))


def _installed(observed: Observed) -> dict[str, str]:
    found = observed.facts.get("installed", {})
    return {name: found[name] for name in RECORDED if name in found}


def of_release(lock: Lock, observed: Observed) -> Release:
    installed = _installed(observed)
    if installed and installed.get(PACKAGE) != lock.name:
        wrong = f"{PACKAGE} {installed.get(PACKAGE, 'none')} is installed in place of {lock.name}"
        observed = Observed(failure=reason(wrong))
    contained = {("CONTAINMENT_OK", 0): Verdict.KEPT}
    graph = graph_packed = NO_GRAPH
    if lock.pin("langgraph"):
        graph = _or_error(lambda: _graph(observed["graph"], Verdict.FIXED, Verdict.REPRODUCED))
        graph_packed = _or_error(lambda: _graph(observed["graph_packed"], Verdict.KEPT, None))
    return Release(
        version=lock.name,
        serializer=_or_error(lambda: of_repro(observed)),
        containment=_or_error(lambda: _script(observed["containment"], contained)),
        graph=graph,
        graph_packed=graph_packed,
        installed=installed,
    )


def example(rows: list[Release], observed: Mapping[str, Observed]) -> Example | None:
    for row in reversed(rows):
        if row.serializer.verdict is Verdict.REPRODUCED:
            seen = observed[row.version]
            return Example(row.version, seen["repro"]["lines"], seen.facts.get("branch"))
    return None


def of_grid(observed: Observed) -> list[GridCell]:
    return [
        GridCell(table, row, column=column, **{form: of_trip(t) for form, t in trips.items()})
        for table, row, column, trips in observed["grid"]
    ]


def of_reach(version: str, observed: Observed) -> Reach:
    try:
        return Reach(
            version=version,
            installed=_installed(observed),
            grid=of_grid(observed),
            zones_by_minutes_off=dict(sorted(Counter(observed["drift"].values()).items())),
            reminder=observed["reminder"],
            reminder_packed=observed["reminder_packed"],
        )
    except Failed as error:
        return Reach(version, failure=str(error))


def errors(results: Results) -> list[str]:
    """What makes a run unfit as evidence: an error, or a packed value or a control not kept."""
    return [
        f"{name}: {cell.verdict} {cell.reason}".strip()
        for name, cell in results.cells()
        if cell.verdict is Verdict.ERROR
        or (
            (name.startswith("controls / ") or name.endswith(" / packed"))
            and cell.verdict not in (Verdict.KEPT, Verdict.NOT_RUN)
        )
    ]


def compare(committed: Results, fresh: Results, *, whole: bool) -> tuple[list[str], list[str]]:
    """The differences, and the cells that were not compared for want of a PostgreSQL server."""
    old, new = dict(committed.cells()), dict(fresh.cells())
    before, after = ([row.version for row in side.releases] for side in (committed, fresh))
    added = [version for version in after if version not in before]
    gone = [version for version in before if whole and version not in after]
    differences = [f"{version}: a new release" for version in added]
    differences += [f"{version}: committed, but it has no lock" for version in gone]
    not_compared = []
    for name in (old | new) if whole else new:
        if name.partition(" / ")[0] in added + gone:
            continue
        pair = (old.get(name), new.get(name))
        was, now = (cell.verdict.value if cell else "absent" for cell in pair)
        if Cell(Verdict.NOT_RUN, NO_SERVER) in pair:
            not_compared.append(name)
        elif was != now:
            differences.append(f"{name}: {was} -> {now}")
    return differences, not_compared
