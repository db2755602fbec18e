"""Turn observations into verdicts. An exit status alone never decides one."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

from packaging.version import Version

from .probing import Observed
from .processes import Failed
from .protocol import Script, Trip, kept
from .releases import PACKAGE, Lock
from .results import NO_SERVER, Cell, Example, GridCell, Place, Reach, Release, Results, Verdict
from .text import reason

RECORDED = (
    *(PACKAGE, "langgraph", "langgraph-checkpoint-sqlite", "langgraph-checkpoint-postgres"),
    *("langchain-core", "tzdata"),
)
Endings = Mapping[tuple[str, object], Verdict]  # by a script's last line and exit status
DROP_IN_PROMISED_FROM = Version("2.0.22")
NO_GRAPH = Cell(Verdict.NOT_RUN, "no langgraph of its time accepts this release")


def survived(trip: Trip) -> set[str]:
    """The facets of a value that arrived as they were sent."""
    if "got" not in trip:
        return set()
    return {facet for facet, value in trip["sent"].items() if (facet, value) in trip["got"].items()}


def outcome(trip: Trip) -> str:
    if "raised" in trip:
        return reason(trip["raised"], 160)
    if "got" not in trip:
        return Verdict.NOT_RUN.value
    got = trip["got"]
    if got["type"] == "NoneType":
        return "None"
    zone = f" ({got['zone']}, fold {got['fold']})" if "zone" in got else ""
    return reason(f"{got['type']} {got['text']}{zone}", 160)


def of_trip(trip: Trip) -> Cell:
    if "no server" in trip:
        return Cell(Verdict.NOT_RUN, NO_SERVER, no_server=True)
    if "not run" in trip:
        return Cell(Verdict.NOT_RUN, trip["not run"])
    if "raised" in trip:
        return Cell(Verdict.RAISED, outcome(trip))
    if kept(trip["sent"], trip["got"]):
        return Cell(Verdict.KEPT)
    if "type" not in survived(trip):
        return Cell(Verdict.CHANGED_TYPE, reason(trip["got"]["type"]))
    if "instant" in survived(trip):
        return Cell(Verdict.LOST)
    return Cell(Verdict.WRONG_INSTANT, outcome(trip))


def _script(ran: Script, endings: Endings) -> Cell:
    lines = ran["lines"] or ["no output"]
    if verdict := endings.get((lines[-1], ran["status"])):
        return Cell(verdict)
    causes = [line.removeprefix("cause: ") for line in lines if line.startswith("cause: ")]
    raise Failed(reason(causes[0] if causes else f"{lines[-1]}, exit status {ran['status']}"))


def of_repro(observed: Observed) -> Cell:
    endings: Endings = {("REPRODUCED", 0): Verdict.REPRODUCED, ("FIXED", 1): Verdict.FIXED}
    return _script(observed.required["repro"], endings)


def _graph(trips: list[Trip], if_kept: Verdict, if_lost: Verdict | None) -> Cell:
    """Decide a cell from its round trips. Without `if_lost`, a lost value is an error too."""
    if not trips:
        raise Failed("the probe sent no value")
    expected = (Verdict.KEPT, Verdict.LOST) if if_lost else (Verdict.KEPT,)
    found = [of_trip(trip).verdict for trip in trips]
    for trip, verdict in zip(trips, found, strict=True):
        if verdict not in expected:
            raise Failed(f"{verdict}: {outcome(trip)}")
    all_kept = all(verdict is Verdict.KEPT for verdict in found)
    return Cell(if_lost if if_lost and not all_kept else if_kept)


def _drop_in(lock: Lock, observed: Observed) -> Cell:
    trips = observed.required["drop_in"]
    refused = len(trips) == 1 and "not run" in trips[0]
    if refused and Version(lock.name) < DROP_IN_PROMISED_FROM:
        return of_trip(trips[0])
    if not refused and (kinds := observed.required["other bytes"]):
        raise Failed(reason(f"not the stock bytes for: {', '.join(dict.fromkeys(kinds))}"))
    return _graph(trips, Verdict.KEPT, None)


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
    contained: Endings = {("CONTAINMENT_OK", 0): Verdict.KEPT}
    graph = graph_packed = NO_GRAPH
    if lock.pin("langgraph"):
        graph = _or_error(
            lambda: _graph(observed.required["graph"], Verdict.FIXED, Verdict.REPRODUCED)
        )
        graph_packed = _or_error(
            lambda: _graph(observed.required["graph_packed"], Verdict.KEPT, None)
        )
    return Release(
        version=lock.name,
        serializer=_or_error(lambda: of_repro(observed)),
        containment=_or_error(lambda: _script(observed.required["containment"], contained)),
        graph=graph,
        graph_packed=graph_packed,
        installed=installed,
        drop_in=_or_error(lambda: _drop_in(lock, observed)),
    )


def example(rows: list[Release], observed: Mapping[str, Observed]) -> Example | None:
    for row in reversed(rows):
        if row.serializer.verdict is Verdict.REPRODUCED:
            seen = observed[row.version]
            return Example(row.version, seen.required["repro"]["lines"], seen.facts.get("branch"))
    return None


def of_grid(observed: Observed) -> list[GridCell]:
    grid = []
    for table, row, column, trips in observed.required["grid"]:
        cells = {form: of_trip(trip) for form, trip in trips.items()}
        grid.append(
            GridCell(
                table, row, cells["raw"], cells.get("packed"), column, cells.get("ZoneSerializer")
            )
        )
    return grid


def of_reach(version: str, observed: Observed) -> Reach:
    try:
        return Reach(
            version=version,
            installed=_installed(observed),
            grid=of_grid(observed),
            zones_by_minutes_off=dict(sorted(Counter(observed.required["drift"].values()).items())),
            reminder=observed.required["reminder"],
            reminder_packed=observed.required["reminder_packed"],
        )
    except Failed as error:
        return Reach(version, failure=str(error))


def _must_be_kept(place: Place, cells: Mapping[Place, Cell]) -> bool:
    if place.form == "ZoneSerializer" and place.table != "releases":
        # It mends only what the stock serializer returns as a datetime.
        return cells[replace(place, form="raw")].verdict is not Verdict.CHANGED_TYPE
    return place.table == "controls" or place.form in ("packed", "ZoneSerializer")


def errors(results: Results) -> list[str]:
    """What makes a run unfit as evidence: an error, or a workaround or a control that fails."""
    cells = dict(results.placed())
    return [
        f"{place}: {cell.verdict} {cell.reason}".strip()
        for place, cell in cells.items()
        if cell.verdict is Verdict.ERROR
        or (_must_be_kept(place, cells) and cell.verdict not in (Verdict.KEPT, Verdict.NOT_RUN))
    ]


def any_changed(committed: Results, fresh: Results) -> bool:
    """Whether a cell that was tested both times has another verdict now."""
    old, untested = dict(committed.placed()), {Verdict.ERROR, Verdict.NOT_RUN}
    pairs = ({old[place].verdict, cell.verdict} for place, cell in fresh.placed() if place in old)
    return any(len(pair) == 2 and not pair & untested for pair in pairs)


def compare(committed: Results, fresh: Results, *, whole: bool) -> tuple[list[str], list[str]]:
    """The differences, and the cells that were not compared for want of a PostgreSQL server."""
    old, new = dict(committed.placed()), dict(fresh.placed())
    before, after = ([row.version for row in side.releases] for side in (committed, fresh))
    added = [version for version in after if version not in before]
    gone = [version for version in before if whole and version not in after]
    differences = [f"{version}: a new release" for version in added]
    differences += [f"{version}: committed, but it has no lock" for version in gone]
    not_compared = []
    for place in (old | new) if whole else new:
        if place.table == "releases" and place.row in added + gone:
            continue
        pair = (old.get(place), new.get(place))
        was, now = (cell.verdict.value if cell else "absent" for cell in pair)
        if any(cell and cell.no_server for cell in pair):
            not_compared.append(str(place))
        elif was != now:
            differences.append(f"{place}: {was} -> {now}")
    return differences, not_compared
