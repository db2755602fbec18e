"""The judge's checks. Each takes a subject and the evidence, and gives one verdict.

"No worse" means that every facet of a value (type, wall clock, offset, instant, zone, fold)
that survives on the candidate's base survives on the candidate too.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Final

from ..processes import Failed
from ..protocol import Attempted, Skipped, Trip
from ..results import Changes, Check, Judgement, Verdict
from ..text import reason
from ..verdicts import of_repro, outcome, survived
from . import bases, inputs, notes
from .evidence import Evidence, Subject
from .patches import DoesNotApply
from .round_trips import grid_of, is_kept, must_be_mended, older_readers, released, short_name

_MODES: Final = ("default", "strict")
Failure = tuple[str, str]  # the input, and what became of it


def _verdict(failures: list[Failure], holds: str, fails: str) -> Check:
    if not failures:
        return Check(Verdict.HOLDS, holds)
    source, result = min(failures, key=lambda failure: len(failure[0]))
    return Check(Verdict.FAILS, fails, reason(f"{source} -> {result}", 400))


def _worse(trip: Trip, today: Trip) -> bool:
    return not survived(trip) >= survived(today) or ("raised" in trip and "raised" not in today)


def _grid_failures(subject: Subject, today: Subject) -> tuple[int, list[Failure]]:
    """How many cells are lost today, and those that the subject does not mend or makes worse."""
    mine, lost, failures = grid_of(subject), 0, []
    for place, before in grid_of(today).items():
        must_keep = must_be_mended(before)
        lost += must_keep
        trip: Trip = mine.get(place) or Skipped({"not run": ""})
        if "sent" not in trip or _worse(trip, before) or (must_keep and not is_kept(trip)):
            failures.append((f"{before['sent']['text']} in {short_name(place)}", outcome(trip)))
    return lost, failures


def _grid_works(subject: Subject, evidence: Evidence) -> Check:
    """A cell that does not work on the base could show no fault of the subject's."""
    for place, trip in grid_of(evidence.today).items():
        is_control = place.table == "controls" or place.form == "packed"
        if (is_control and not is_kept(trip)) or (place.table == "paths" and "raised" in trip):
            raise Failed(f"{short_name(place)} does not work on its base: {outcome(trip)}")
    return Check(Verdict.HOLDS)


def the_bug(subject: Subject, evidence: Evidence) -> Check:
    if of_repro(subject.seen["own"]).verdict is Verdict.FIXED:
        lost, failures = _grid_failures(subject, evidence.today)
        if not failures:
            _grid_works(subject, evidence)
        summary = f"{len(failures)} grid cells lost or worse"
        return _verdict(failures, f"FIXED, {lost} lost cells now kept", summary)
    summary = "REPRODUCED"
    with suppress(Failed):  # the script is enough, where the grid cannot run
        summary += f", {len(_grid_failures(subject, evidence.today)[1])} grid cells lost or worse"
    _versions, *printed, _verdict_line = subject.seen["own"].required["repro"]["lines"]
    return _verdict([("repro/repro.py", "; ".join(printed))], "", summary)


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


def same_behaviour(subject: Subject, evidence: Evidence) -> Check:
    answers = subject.seen["own"].required["answers"]
    if not answers:
        raise Failed("the probe asked nothing")
    failures = [
        (one["input"], f"{one['question']} is {one['restored']}, not {one['sent']}")
        for one in answers
        if one["restored"] != one["sent"]
    ]
    return _verdict(failures, "", "another zone object, equality or arithmetic")


def no_new_failure(subject: Subject, evidence: Evidence) -> Check:
    own, today = subject.seen["own"], evidence.today.seen["own"]
    failures: list[Failure] = []
    for mode in _MODES:
        if failures and mode not in today.facts:  # an old base lacks strict mode. This is enough
            break
        for source in inputs.EVERY:
            trip = own.required[mode][source]
            if _worse(trip, today.required[mode][source]):
                where = " in strict mode" if mode == "strict" else ""
                failures.append((source, f"{outcome(trip)}{where}"))
    kinds = dict.fromkeys(inputs.EVERY[source] for source, _ in failures)
    return _verdict(failures, "", ", ".join(kinds))


def strict_mode_holds(subject: Subject, evidence: Evidence) -> Check:
    seen = subject.seen["own"].required["strict mode"]
    failures = [(breach["input"], breach["effect"]) for breach in seen["breaches"]]
    if not failures and not (seen["control"] and seen["tried"]):
        raise Failed("the altered bytes did not reach the marker even outside strict mode")
    return _verdict(failures, "this is no security review", "stored bytes choose code or a file")


def upgrade(subject: Subject, evidence: Evidence) -> Check:
    mine, today = (one.seen["upgrade"].required["read"] for one in (subject, evidence.today))
    versions = [version for version, _, _ in released(evidence)]
    failures = [
        (source, f"{outcome(trip)}, written by {version}")
        for version in reversed(versions)
        for source, trip in mine[version].items()
        if _worse(trip, today[version][source])
    ]
    return _verdict(failures, f"from {len(versions)} releases", "stored values read worse")


def _right_instant(trip: Trip) -> bool:
    return {"instant", "clock object"} <= survived(trip)


def rollback(subject: Subject, evidence: Evidence) -> Check:
    readers = older_readers(subject, evidence)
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
        raise Failed("no test passes on its base")
    broken = sorted(set(needed).difference(mine["passed"]))
    failures = [(name, mine["failed"].get(name, "did not run")) for name in broken]
    return _verdict(failures, f"{len(needed)} pass", f"{len(broken)} of {len(needed)} broke")


def own_tests(subject: Subject, evidence: Evidence) -> Check:
    if "own tests" not in subject.seen:
        return Check(Verdict.HOLDS, "none to run")
    mine = subject.seen["own tests"].required["tests"]
    of_base = evidence.today.seen["tests"].required["tests"]
    failures = [
        (name, why) for name, why in mine["failed"].items() if name not in of_base["failed"]
    ]
    if not failures:
        for name, why in mine["uncollected"].items():
            raise Failed(f"{name} cannot be imported: {why}")
    new = set(mine["passed"]).difference(of_base["passed"])
    return _verdict(failures, f"{len(new)} pass", f"{len(failures)} fail, {len(new)} pass")


CHECKS: dict[str, Callable[[Subject, Evidence], Check]] = {
    "the bug": the_bug,
    "every transition": every_transition,
    "same behaviour": same_behaviour,
    "no new failure": no_new_failure,
    "strict mode holds": strict_mode_holds,
    "upgrade": upgrade,
    "rollback": rollback,
    "a reader that lacks the zone": reader_lacks_zone,
    "changed rules": changed_rules,
    "JSON view": json_view,
    "upstream's tests": upstream_tests,
    "its own tests": own_tests,
}
_FAILED_BY_THE_BUG = (the_bug, every_transition, same_behaviour)


def _run(
    check: Callable[[Subject, Evidence], Check], subject: Subject, evidence: Evidence
) -> Check:
    try:
        return check(subject, evidence)
    except Failed as error:
        return Check(Verdict.ERROR, example=reason(str(error)))


def _decide(name: str, subject: Subject, evidence: Evidence) -> Check:
    """What an older base cannot do either is not the candidate's fault."""
    check, newest = CHECKS[name], bases.newest()
    result = _run(check, subject, evidence)
    if result.verdict is Verdict.HOLDS or evidence.today.name == newest:
        return result
    if result.verdict is Verdict.FAILS and check in _FAILED_BY_THE_BUG:
        return result
    on_base = _grid_works if check is the_bug else check
    if _run(on_base, evidence.today, evidence).verdict is not result.verdict:
        return result
    why = f"it cannot run on {evidence.today.name}, so rebase onto {newest}"
    return Check(Verdict.NOT_RUN, f"rebase onto {newest}", why)


def judge(subject: Subject, evidence: Evidence) -> Judgement:
    if subject.refusal:
        verdict = Verdict.NOT_RUN if isinstance(subject.refusal, DoesNotApply) else Verdict.ERROR
        refused = Check(verdict, example=reason(str(subject.refusal), 600))
        return Judgement(subject.name, dict.fromkeys(CHECKS, refused))
    evidence, facts = evidence.for_subject(subject), subject.seen["own"].facts
    written = facts.get("written", {}).get(inputs.MORNING)
    return Judgement(
        subject.name,
        checks={name: _decide(name, subject, evidence) for name in CHECKS},
        bytes_per_value=len(written["hex"]) // 2 if written and "hex" in written else None,
        notes=notes.of(subject, evidence),
        base=evidence.today.name,
        changes=Changes(**facts["changes"]) if "changes" in facts else None,
    )


def judge_all(evidence: Evidence) -> list[Judgement]:
    return [judge(subject, evidence) for subject in (evidence.today, *evidence.candidates)]
