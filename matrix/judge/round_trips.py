"""Find the round trips in the evidence that both the checks and the notes look at."""

from collections.abc import Iterator

from ..processes import Failed
from ..protocol import Attempted, Read, Trip, Written
from ..results import Place, Verdict
from ..verdicts import of_trip
from . import inputs
from .evidence import Evidence, Subject


def is_kept(trip: Trip | None) -> bool:
    return trip is not None and of_trip(trip).verdict is Verdict.KEPT


def must_be_mended(baseline: Attempted) -> bool:
    """Whether the base loses a plain datetime here. A fix need not keep pendulum's subclass."""
    return of_trip(baseline).verdict is Verdict.LOST and baseline["sent"]["type"] == "datetime"


def grid_of(subject: Subject) -> dict[Place, Attempted]:
    """The cells that ran, without those that only the report's grid has."""
    return {
        Place(table, row, column, form): trip
        for table, row, column, trips in subject.seen["grid"].required["grid"]
        for form, trip in trips.items()
        if "sent" in trip and (form == "raw" or (form == "packed" and table != "paths"))
    }


def short_name(place: Place) -> str:
    form = None if place.form == "raw" else place.form
    return str(Place(place.table, place.row.replace("`", ""), place.column, form))


def released(evidence: Evidence) -> Iterator[tuple[str, Written, dict[str, Read]]]:
    """Each release, what it wrote, and what it made of each subject's bytes."""
    for version, observed in evidence.releases.items():
        try:
            yield version, observed.required["written"], observed.required["read"]
        except Failed as error:
            raise Failed(f"release {version}: {error}") from None


def older_readers(subject: Subject, evidence: Evidence) -> dict[str, Read]:
    """What each msgpack release made of the subject's bytes."""
    readers = {
        version: read[subject.label]
        for version, written, read in released(evidence)
        if written[inputs.MORNING].get("type") == "msgpack"
    }
    if not readers or not subject.seen["own"].required["written"]:
        raise Failed("no locked release reads msgpack")
    return readers
