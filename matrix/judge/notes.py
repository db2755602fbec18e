"""What no check decides. A probe that failed is reported by its check, not here."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from ..processes import Failed
from ..results import NO_SERVER, NOT_FIXED
from ..text import reason
from ..verdicts import survived
from . import inputs
from .evidence import Evidence, Subject
from .round_trips import grid_of, is_kept, must_be_mended, older_readers, short_name

BETTER = "Does better than required"
Notes = Iterator[tuple[str, str]]  # title and item


def _grid(subject: Subject, evidence: Evidence) -> Notes:
    mine = grid_of(subject)
    for place, baseline in grid_of(evidence.baseline).items():
        if not is_kept(baseline) and not must_be_mended(baseline):
            if is_kept(mine.get(place)):
                mode = ", outside strict mode" if place.table == "shapes" else ""
                yield BETTER, f"keeps {short_name(place)}{mode}"
            else:
                yield NOT_FIXED, short_name(place)
    for table, _, column, trips in subject.seen["grid"].required["grid"]:
        if "no server" in trips["raw"]:
            yield f"Not run, with {NO_SERVER}", column or table


def _values(subject: Subject, evidence: Evidence) -> Notes:
    own, baseline = subject.seen["own"].required, evidence.baseline.seen["own"].required
    for source, kind in inputs.EVERY.items():
        if kind in inputs.OTHER_ZONES and "zone" not in survived(own["default"][source]):
            yield NOT_FIXED, kind
    if is_kept(own["default"][inputs.NAIVE_FOLD]):
        yield BETTER, "keeps the fold of a naive datetime"
    else:
        yield NOT_FIXED, "the fold of a naive datetime"
    for source, kind in inputs.WITHOUT_ZONE.items():
        same = own["written"][source] == baseline["written"][source]
        yield f"With fold 0, {'keeps' if same else 'changes'} today's bytes for", kind


def _idle_folds(subject: Subject, evidence: Evidence) -> Notes:
    if count := subject.seen["sweep"].required["sweep"]["forms"]["raw datetime"]["idle_folds"]:
        yield "Resets a fold of 1 where it has no effect, which is sound", f"{count:,} cases"


def _readers(subject: Subject, evidence: Evidence) -> Notes:
    readers = older_readers(subject, evidence).values()
    if zoned := sum("zone" in survived(trips[inputs.MORNING]) for trips in readers):
        yield BETTER, f"{zoned} of {len(readers)} msgpack releases read its zone too"


def _left_out(subject: Subject, evidence: Evidence) -> Notes:
    for name in subject.skipped:
        yield "Outside the package, so skipped", reason(name)
    for observed in filter(None, (subject.seen["tests"], subject.seen.get("own tests"))):
        for name in observed.required["tests"]["left out"]:
            yield "Left out, because it flushes the Redis on localhost", reason(name)


def of(subject: Subject, evidence: Evidence) -> dict[str, list[str]]:
    notes: dict[str, list[str]] = defaultdict(list)
    for find in (_grid, _values, _idle_folds, _readers, _left_out):
        with suppress(Failed):
            for title, item in find(subject, evidence):
                if item not in notes[title]:
                    notes[title].append(item)
    return dict(notes)
