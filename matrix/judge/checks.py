"""The judge's checks. Each takes a subject and the evidence, and gives one verdict.

"No worse" means that every facet of a value (type, wall clock, offset, instant, zone, fold)
that survives on the newest release survives on the candidate too.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Final

from ..processes import Failed
from ..protocol import Attempted, Read, Trip, Written
from ..results import NO_SERVER, Check, Judgement, Verdict
from ..text import reason
from ..verdicts import of_repro, of_trip, outcome, survived
from . import inputs
from .evidence import Evidence, Subject
from .patches import DoesNotApply

_MODES: Final = ("default", "strict")
Failure = tuple[str, str]  # the input, and what became of it


def _verdict(failures: list[Failure], holds: str, fails: str) -> Check:
    if not failures:
        return Check(Verdict.HOLDS, holds)
    source, result = min(failures, key=lambda failure: len(failure[0]))
    return Check(Verdict.FAILS, fails, reason(f"{source} -> {result}", 400))


def _worse(trip: Trip, today: Trip) -> bool:
    return not survived(trip) >= survived(today) or ("raised" in trip and "raised" not in today)


def _cells(subject: Subject) -> Iterator[tuple[str, Attempted]]:
    for table, row, column, trips in subject.seen["grid"].required["grid"]:
        for form, trip in trips.items():
            if "sent" in trip:
                place = " / ".join(filter(None, (table, row.replace("`", ""), column)))
                yield place + (" / packed" if form == "packed" else ""), trip


def the_bug(subject: Subject, evidence: Evidence) -> Check:
    script, mine = of_repro(subject.seen["own"]).verdict, dict(_cells(subject))
    lost, failures = 0, []
    for place, today in _cells(evidence.today):
        must_keep = of_trip(today).verdict is Verdict.LOST
        lost += must_keep
        trip = mine[place]
        if _worse(trip, today) or (must_keep and of_trip(trip).verdict is not Verdict.KEPT):
            failures.append((f"{today['sent']['text']} in {place}", outcome(trip)))
    summary = f"{len(failures)} grid cells lost or worse"
    if script is Verdict.FIXED:
        return _verdict(failures, f"FIXED, {lost} lost cells now kept", summary)
    printed = subject.seen["own"].required["repro"]["lines"]
    shown = [line for line in printed if line.startswith(("after_", "fold"))]
    return _verdict([("repro/repro.py", "; ".join(shown))], "", f"REPRODUCED, {summary}")


def every_transition(subject: Subject, evidence: Evidence) -> Check:
    sweep = subject.seen["sweep"].required["sweep"]
    tally = sweep["forms"]["raw datetime"]
    if not sweep["cases"]:
        raise Failed("the sweep found no transition")
    failures = [(tally["input"], outcome(tally["trip"]))] if tally["failures"] else []
    count, total = tally["failures"], sweep["cases"]
    return _verdict(
        failures, "", "every case" if count == total else f"{count:,} of {total:,} cases"
    )


def no_new_failure(subject: Subject, evidence: Evidence) -> Check:
    failures = [
        (source, f"{outcome(trip)}{' in strict mode' if mode == 'strict' else ''}")
        for mode in _MODES
        for source in inputs.EVERY
        if _worse(
            trip := subject.seen["own"].required[mode][source],
            evidence.today.seen["own"].required[mode][source],
        )
    ]
    kinds = dict.fromkeys(inputs.EVERY[source] for source, _ in failures)
    return _verdict(failures, "", ", ".join(kinds))


def _released(evidence: Evidence) -> Iterator[tuple[str, Written, dict[str, Read]]]:
    for version, observed in evidence.releases.items():
        try:
            yield version, observed.required["written"], observed.required["read"]
        except Failed as error:
            raise Failed(f"release {version}: {error}") from None


def upgrade(subject: Subject, evidence: Evidence) -> Check:
    mine, today = (one.seen["upgrade"].required["read"] for one in (subject, evidence.today))
    versions = [version for version, _, _ in _released(evidence)]
    failures = [
        (source, f"{outcome(trip)}, written by {version}")
        for version in reversed(versions)
        for source, trip in mine[version].items()
        if _worse(trip, today[version][source])
    ]
    return _verdict(failures, f"from {len(versions)} releases", "stored values read worse")


def _right_instant(trip: Trip) -> bool:
    return {"instant", "clock object"} <= survived(trip)


def _older_readers(subject: Subject, evidence: Evidence) -> dict[str, Read]:
    """What each msgpack release made of the subject's bytes."""
    readers = {
        version: read[subject.label]
        for version, written, read in _released(evidence)
        if written[inputs.MORNING].get("type") == "msgpack"
    }
    if not readers or not subject.seen["own"].required["written"]:
        raise Failed("no locked release reads msgpack")
    return readers


def rollback(subject: Subject, evidence: Evidence) -> Check:
    readers = _older_readers(subject, evidence)
    failures = [
        (source, f"{outcome(trip)}, read by {version}")
        for version, trips in reversed(readers.items())
        for source, trip in trips.items()
        if not _right_instant(trip)
    ]
    return _verdict(failures, f"to {len(readers)} releases", "a release misreads it")


def _keeps_instant(source: str, trip: Trip, fails: str) -> Check:
    return _verdict([] if _right_instant(trip) else [(source, outcome(trip))], "", fails)


def reader_lacks_zone(subject: Subject, evidence: Evidence) -> Check:
    written, observed = subject.seen["own"].required["written"], subject.seen["old rules"]
    if observed.required["zone"] is not None or inputs.NEW_ZONE not in written:
        raise Failed("the writer and the reader did not differ in their zones")
    trip = observed.required["read"]["own"][inputs.NEW_ZONE]
    return _keeps_instant(inputs.NEW_ZONE, trip, "no aware datetime of that instant")


def changed_rules(subject: Subject, evidence: Evidence) -> Check:
    before = subject.seen["old rules"].required["written"][inputs.RULES_CHANGED]["sent"]
    observed = subject.seen["upgrade"]
    if (observed.required["zone"] or before)["offset"] == before["offset"]:
        raise Failed("the two tzdata releases did not differ")
    trip = observed.required["read"]["old rules"][inputs.RULES_CHANGED]
    source = f"{inputs.RULES_CHANGED}, written as {before['text']}"
    return _keeps_instant(source, trip, "the instant moves")


def _is_iso_text(trip: Attempted) -> bool:
    return "got" in trip and trip["got"]["type"] == "str" and "text" in survived(trip)


def json_view(subject: Subject, evidence: Evidence) -> Check:
    trips = subject.seen["own"].required["JSON view"]
    failures = [
        (source, outcome(trips[source]))
        for source in inputs.STANDARD
        if not _is_iso_text(trips[source])
    ]
    return _verdict(failures, "", "not ISO text")


def upstream_tests(subject: Subject, evidence: Evidence) -> Check:
    needed, mine = (
        evidence.today.seen["tests"].required["tests"]["passed"],
        subject.seen["tests"].required["tests"],
    )
    if not needed:
        raise Failed("no test passes on the newest release")
    broken = sorted(set(needed).difference(mine["passed"]))
    failures = [(name, mine["failed"].get(name, "did not run")) for name in broken]
    return _verdict(failures, f"{len(needed)} pass", f"{len(broken)} of {len(needed)} broke")


CHECKS: dict[str, Callable[[Subject, Evidence], Check]] = {
    "the bug": the_bug,
    "every transition": every_transition,
    "no new failure": no_new_failure,
    "upgrade": upgrade,
    "rollback": rollback,
    "a reader that lacks the zone": reader_lacks_zone,
    "changed rules": changed_rules,
    "JSON view": json_view,
    "upstream's tests": upstream_tests,
}


def _notes(subject: Subject, evidence: Evidence) -> dict[str, list[str]]:
    """What no check decides. A probe that failed is reported by its check, not here."""
    better, not_fixed, no_server, left_out = [], [], set(), []
    with suppress(Failed):
        mine = dict(_cells(subject))
        for place, today in _cells(evidence.today):
            if of_trip(today).verdict in (Verdict.CHANGED_TYPE, Verdict.RAISED):
                if of_trip(mine[place]).verdict is Verdict.KEPT:
                    better.append(f"keeps {place}")
                else:
                    not_fixed.append(place)
        grid = subject.seen["grid"].required["grid"]
        no_server = {column or table for table, _, column, one in grid if "no server" in one["raw"]}
    with suppress(Failed):
        readers = _older_readers(subject, evidence).values()
        if zoned := sum("zone" in survived(trips[inputs.MORNING]) for trips in readers):
            better.append(f"{zoned} of {len(readers)} msgpack releases read its zone too")
    with suppress(Failed):
        left_out = subject.seen["tests"].required["tests"]["left out"]
    notes = {
        "Does better than required": better,
        "Not fixed, and not required to be": not_fixed,
        f"Not run, with {NO_SERVER}": sorted(no_server),
        "Outside the package, so skipped": [reason(name) for name in subject.skipped],
        "Left out, because it flushes the Redis on localhost": left_out,
    }
    return {title: items for title, items in notes.items() if items}


def judge(subject: Subject, evidence: Evidence) -> Judgement:
    if subject.refusal:
        verdict = Verdict.NOT_RUN if isinstance(subject.refusal, DoesNotApply) else Verdict.ERROR
        refused = Check(verdict, example=reason(str(subject.refusal)))
        return Judgement(subject.name, dict.fromkeys(CHECKS, refused))
    checks = {}
    for name, check in CHECKS.items():
        try:
            checks[name] = check(subject, evidence)
        except Failed as error:
            checks[name] = Check(Verdict.ERROR, example=reason(str(error)))
    written = subject.seen["own"].facts.get("written", {}).get(inputs.MORNING)
    size = len(written["hex"]) // 2 if written and "hex" in written else None
    return Judgement(subject.name, checks, size, _notes(subject, evidence))


def judge_all(evidence: Evidence) -> list[Judgement]:
    return [judge(subject, evidence) for subject in (evidence.today, *evidence.candidates)]
