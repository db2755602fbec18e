"""The judge's checks. Each takes a subject and the evidence, and gives one verdict.

"No worse" means that every facet of a value (type, wall clock, offset, instant, zone, fold)
that survives on the candidate's base survives on the candidate too.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Final, NamedTuple

from ..processes import Failed
from ..protocol import Attempted, Facts, Skipped, Trip
from ..results import Check, Judgement, Verdict
from ..text import reason
from ..verdicts import of_repro, of_trip, outcome, survived
from . import bases, inputs, notes
from .evidence import Evidence, Look, Subject
from .patches import DoesNotApply
from .round_trips import grid_of, is_kept, must_be_mended, older_readers, released, short_name

_MODES: Final = ("default", "strict")
_IN_MODE = {"default": "", "strict": " in strict mode"}
_LISTENED_TO: dict[Look, str] = {"own": "on a round trip", "upgrade": "on reading old bytes"}
_IMPORT = "import langgraph.checkpoint.serde.jsonplus"
_Function = Callable[[Subject, Evidence], Check]
CHECKS: dict[str, _Function] = {}  # in the order of this file
_ON_AN_OLDER_BASE: dict[str, tuple[bool, _Function | None]] = {}


class Failure(NamedTuple):
    input: str
    result: str  # what became of it
    harm: Verdict | None = None  # if it was a round trip


def _failed(source: str, trip: Trip, where: str = "") -> Failure:
    return Failure(source, f"{outcome(trip)}{where}", of_trip(trip).verdict)


def _check(
    name: str, *, shows_the_bug: bool = False, can_run: _Function | None = None
) -> Callable[[_Function], _Function]:
    """Register a check. It is not run for a candidate whose older base ends it the same way.

    Every base fails a check that `shows_the_bug`, so failing it is never excused. `can_run` is what
    to try on the base in place of the check itself.
    """

    def register(function: _Function) -> _Function:
        CHECKS[name], _ON_AN_OLDER_BASE[name] = function, (shows_the_bug, can_run)
        return function

    return register


def _verdict(failures: list[Failure], holds: str, fails: str) -> Check:
    if not failures:
        return Check(Verdict.HOLDS, holds)
    # The smallest input, but an exception is never hidden behind a smaller one.
    shown = min(failures, key=lambda one: (one.harm is not Verdict.RAISED, len(one.input)))
    return Check(Verdict.FAILS, fails, reason(f"{shown.input} -> {shown.result}", 400), shown.harm)


def _worse(trip: Trip, baseline: Trip) -> bool:
    return not survived(trip) >= survived(baseline) or (
        "raised" in trip and "raised" not in baseline
    )


def _grid_failures(subject: Subject, baseline: Subject) -> tuple[int, list[Failure]]:
    """How many cells the baseline loses, and those that the subject leaves lost or makes worse."""
    mine, lost, failures = grid_of(subject), 0, []
    for place, before in grid_of(baseline).items():
        must_keep = must_be_mended(before)
        lost += must_keep
        trip: Trip = mine.get(place) or Skipped({"not run": ""})
        if "sent" not in trip or _worse(trip, before) or (must_keep and not is_kept(trip)):
            failures.append(_failed(f"{before['sent']['text']} in {short_name(place)}", trip))
    return lost, failures


def _grid_works(subject: Subject, evidence: Evidence) -> Check:
    """Check that the base's cells work, since a broken one could show no fault of the subject's."""
    for place, trip in grid_of(evidence.baseline).items():
        is_control = place.table == "controls" or place.form == "packed"
        if (is_control and not is_kept(trip)) or (place.table == "paths" and "raised" in trip):
            raise Failed(f"{short_name(place)} does not work on its base: {outcome(trip)}")
    return Check(Verdict.HOLDS)


@_check("the bug", shows_the_bug=True, can_run=_grid_works)
def the_bug(subject: Subject, evidence: Evidence) -> Check:
    if of_repro(subject.seen["own"]).verdict is Verdict.FIXED:
        lost, failures = _grid_failures(subject, evidence.baseline)
        if not failures:
            _grid_works(subject, evidence)
        summary = f"{len(failures)} grid cells lost or worse"
        return _verdict(failures, f"FIXED, {lost} lost cells now kept", summary)
    summary = "REPRODUCED"
    with suppress(Failed):  # the script is enough, where the grid cannot run
        summary += (
            f", {len(_grid_failures(subject, evidence.baseline)[1])} grid cells lost or worse"
        )
    _versions, *printed, _verdict_line = subject.seen["own"].required["repro"]["lines"]
    return _verdict([Failure("repro/repro.py", "; ".join(printed))], "", summary)


@_check("every transition", shows_the_bug=True)
def every_transition(subject: Subject, evidence: Evidence) -> Check:
    sweep = subject.seen["sweep"].required["sweep"]
    tally = sweep["forms"]["raw datetime"]
    if not sweep["cases"]:
        raise Failed("the sweep found no transition")
    failures = [_failed(tally["input"], tally["trip"])] if tally["failures"] else []
    count, total = tally["failures"], sweep["cases"]
    return _verdict(
        failures, "", "every case" if count == total else f"{count:,} of {total:,} cases"
    )


@_check("same behaviour", shows_the_bug=True)
def same_behaviour(subject: Subject, evidence: Evidence) -> Check:
    answers = subject.seen["own"].required["answers"]
    if not answers:
        raise Failed("the probe asked nothing")
    failures = [
        Failure(one["input"], f"{one['question']} is {one['restored']}, not {one['sent']}")
        for one in answers
        if one["restored"] != one["sent"]
    ]
    return _verdict(failures, "", "another zone object, equality or arithmetic")


@_check("no new failure")
def no_new_failure(subject: Subject, evidence: Evidence) -> Check:
    own, baseline = subject.seen["own"], evidence.baseline.seen["own"]
    failures: list[Failure] = []
    kinds: dict[str, str] = {}  # with the first mode in which each fails
    for mode in _MODES:
        if failures and mode not in baseline.facts:  # an old base lacks strict mode. This is enough
            break
        for source, kind in inputs.EVERY.items():
            trip = own.required[mode][source]
            if _worse(trip, baseline.required[mode][source]):
                failures.append(_failed(source, trip, _IN_MODE[mode]))
                kinds.setdefault(kind, mode)
    if failures:
        return _verdict(failures, "", _by_mode(kinds))
    if failures := _unzoned_failures(subject, evidence.baseline):
        return _verdict(failures, "", "a value without a zone")
    return _verdict(_failures_outside_utc(subject), "", "it depends on the machine's own zone")


def _by_mode(kinds: dict[str, str]) -> str:
    always, strict = (", ".join(k for k in kinds if kinds[k] == mode) for mode in _MODES)
    return "; ".join(filter(None, [always, strict and f"in strict mode only: {strict}"]))


def _outside_utc(subject: Subject, look: Look) -> Facts:
    """What a probe saw, once it is shown that its machine's own zone was not UTC."""
    if not subject.seen[look].required["machine offset"]:
        raise Failed("a probe ran in UTC, where it should have had another zone")
    return subject.seen[look].required


def _failures_outside_utc(subject: Subject) -> list[Failure]:
    """The round trips that fare worse outside UTC than the subject's own do in UTC."""
    in_utc = subject.seen["own"].required
    western, eastern = _outside_utc(subject, "western machine"), _outside_utc(subject, "upgrade")
    compared = [(western[mode], in_utc[mode], _IN_MODE[mode]) for mode in _MODES]
    compared.append((eastern["read"]["western machine"], in_utc["default"], ", read at UTC+05:45"))
    return [
        _failed(source, trip, f", written in Los Angeles{where}")
        for trips, trips_in_utc, where in compared
        for source, trip in trips.items()
        if _worse(trip, trips_in_utc[source])
    ]


def _unzoned_failures(subject: Subject, baseline: Subject) -> list[Failure]:
    mine, of_base = (one.seen["own"].required["unzoned"] for one in (subject, baseline))
    if not mine["cases"]:
        raise Failed("the probe generated no value")
    return [
        _failed(source, trip)
        for source, trip in mine["changed"].items()
        if source not in of_base["changed"] or _worse(trip, of_base["changed"][source])
    ]


@_check("no new noise")
def no_new_noise(subject: Subject, evidence: Evidence) -> Check:
    failures = []
    for look, when in _LISTENED_TO.items():
        mine, baseline = (one.seen[look].required["noise"] for one in (subject, evidence.baseline))
        if inputs.MORNING not in mine:
            raise Failed("the probe listened to nothing")
        known = {message for messages in baseline.values() for message in messages}
        for source in inputs.ORDINARY:
            if new := [message for message in mine.get(source, []) if message not in known]:
                failures.append(Failure(source, f"{when}, it {new[0]}"))
    return _verdict(failures, "", "a log record or warning for an ordinary value")


@_check("a clean install")
def clean_install(subject: Subject, evidence: Evidence) -> Check:
    clean, fails = subject.seen["clean"], "it needs a package that it does not declare"
    if "import error" in clean.facts:
        return _verdict([Failure(_IMPORT, clean.facts["import error"], Verdict.RAISED)], "", fails)
    with_every_package = subject.seen["western machine"].required["default"]  # in the same zone
    failures = [
        _failed(source, clean.required["default"][source])
        for source in inputs.WITHOUT_OTHER_LIBRARIES
        if _worse(clean.required["default"][source], with_every_package[source])
    ]
    if failures:
        return _verdict(failures, "", fails)
    failures = _failures_without_zone_data(subject, evidence.baseline)
    return _verdict(failures, "", "it needs zone data, which a machine may lack")


def _failures_without_zone_data(subject: Subject, baseline: Subject) -> list[Failure]:
    mine, of_base = subject.seen["no zone data"], baseline.seen["no zone data"].required
    if of_base["zone"] is not None and "tzdata" not in of_base["installed"]:
        raise Failed("its base found zone data where there should be none")
    if "import error" in mine.facts:
        return [Failure(_IMPORT, mine.facts["import error"], Verdict.RAISED)]
    read = mine.required["read"]
    compared = [(trips, of_base["read"][who]) for who, trips in read.items() if who != "own"]
    for mode in _MODES:
        if mode == "default" or mode in baseline.seen["own"].facts:  # an old base lacks strict mode
            # What it breaks with zone data too is another check's finding.
            with_data = subject.seen["clean"].required[mode]
            sent = {key: one for key, one in mine.required[mode].items() if one != with_data[key]}
            compared.append((sent, of_base[mode]))
    failures = [
        _failed(source, trip)
        for trips, trips_of_base in compared
        for source, trip in trips.items()
        if _worse(trip, trips_of_base[source])
    ]
    own = {source: read["own"][source] for source in inputs.STANDARD}
    return failures + [
        _failed(source, one) for source, one in own.items() if not _right_instant(one)
    ]


@_check("strict mode holds")
def strict_mode_holds(subject: Subject, evidence: Evidence) -> Check:
    seen = subject.seen["own"].required["strict mode"]
    failures = [Failure(breach["input"], breach["effect"]) for breach in seen["breaches"]]
    if not failures and not (seen["control"] and seen["tried"]):
        raise Failed("the altered bytes did not reach the marker even outside strict mode")
    return _verdict(failures, "this is no security review", "stored bytes choose code or a file")


@_check("upgrade")
def upgrade(subject: Subject, evidence: Evidence) -> Check:
    mine, baseline = (one.seen["upgrade"].required["read"] for one in (subject, evidence.baseline))
    versions = [version for version, _, _ in released(evidence)]
    failures = [
        _failed(source, trip, f", written by {version}")
        for version in reversed(versions)
        for source, trip in mine[version].items()
        if _worse(trip, baseline[version][source])
    ]
    return _verdict(failures, f"from {len(versions)} releases", "stored values read worse")


def _right_instant(trip: Trip) -> bool:
    return {"instant", "clock object"} <= survived(trip)


@_check("rollback")
def rollback(subject: Subject, evidence: Evidence) -> Check:
    readers = older_readers(subject, evidence)
    wrong = [
        (version, source, trip)
        for version, trips in reversed(readers.items())
        for source, trip in trips.items()
        if not _right_instant(trip)
    ]
    as_none = [
        (version, source, trip) for version, source, trip in wrong if outcome(trip) == "None"
    ]
    shown, how = (as_none, "read a value as None") if as_none else (wrong, "misread a value")
    failures = [_failed(source, trip, f", read by {version}") for version, source, trip in shown]
    fails = f"{len({version for version, _, _ in shown})} of {len(readers)} releases {how}"
    holds = f"to {len(readers)} releases"
    if too_old := len(evidence.releases) - len(readers):
        holds, fails = (f"{text} ({too_old} more predate msgpack)" for text in (holds, fails))
    ordinary = [failure for failure in failures if failure.input == inputs.MORNING]
    return _verdict(ordinary or failures, holds, fails)


def _keeps_instant(source: str, trip: Trip, fails: str) -> Check:
    return _verdict([] if _right_instant(trip) else [_failed(source, trip)], "", fails)


@_check("a reader that lacks the zone")
def reader_lacks_zone(subject: Subject, evidence: Evidence) -> Check:
    written, observed = subject.seen["own"].required["written"], _outside_utc(subject, "old rules")
    if observed["zone"] is not None or inputs.NEW_ZONE not in written:
        raise Failed("the writer and the reader did not differ in their zones")
    trip = observed["read"]["own"][inputs.NEW_ZONE]
    return _keeps_instant(inputs.NEW_ZONE, trip, "no aware datetime of that instant")


@_check("changed rules")
def changed_rules(subject: Subject, evidence: Evidence) -> Check:
    before = subject.seen["old rules"].required["written"][inputs.RULES_CHANGED]["sent"]
    observed = _outside_utc(subject, "upgrade")
    if (observed["zone"] or before)["offset"] == before["offset"]:
        raise Failed("the two tzdata releases did not differ")
    trip = observed["read"]["old rules"][inputs.RULES_CHANGED]
    source = f"{inputs.RULES_CHANGED}, written as {before['text']}"
    return _keeps_instant(source, trip, "the instant moves")


def _is_iso_text(trip: Attempted) -> bool:
    return "got" in trip and trip["got"]["type"] == "str" and "text" in survived(trip)


@_check("JSON view")
def json_view(subject: Subject, evidence: Evidence) -> Check:
    trips = subject.seen["own"].required["JSON view"]
    failures = [
        _failed(source, trips[source])
        for source in inputs.STANDARD
        if not _is_iso_text(trips[source])
    ]
    return _verdict(failures, "", "not ISO text")


@_check("upstream's tests")
def upstream_tests(subject: Subject, evidence: Evidence) -> Check:
    needed, mine = (
        evidence.baseline.seen["tests"].required["tests"]["passed"],
        subject.seen["tests"].required["tests"],
    )
    if not needed:
        raise Failed("no test passes on its base")
    broken = sorted(set(needed).difference(mine["passed"]))
    failures = [Failure(name, mine["failed"].get(name, "did not run")) for name in broken]
    return _verdict(failures, f"{len(needed)} pass", f"{len(broken)} of {len(needed)} broke")


@_check("its own tests")
def own_tests(subject: Subject, evidence: Evidence) -> Check:
    if "own tests" not in subject.seen:
        unseen = subject.tree is None and subject is not evidence.baseline
        return Check(Verdict.NO_TESTS, "a wheel would not show any" if unseen else "")
    mine = subject.seen["own tests"].required["tests"]
    of_base = evidence.baseline.seen["tests"].required["tests"]
    failures = [
        Failure(name, why) for name, why in mine["failed"].items() if name not in of_base["failed"]
    ]
    if mine["uncollected"] and not failures:
        name, why = min(mine["uncollected"].items())
        raise Failed(f"{name} cannot be imported: {why}")
    new = set(mine["passed"]).difference(of_base["passed"])
    if not new and not failures:
        return Check(Verdict.NO_TESTS)
    return _verdict(failures, f"{len(new)} pass", f"{len(failures)} fail, {len(new)} pass")


def _run(check: _Function, subject: Subject, evidence: Evidence) -> Check:
    try:
        return check(subject, evidence)
    except Failed as error:
        return Check(Verdict.ERROR, example=reason(str(error)))


def _decide(name: str, subject: Subject, evidence: Evidence) -> Check:
    """Run a check, and excuse the candidate if its older base cannot do that either."""
    check, baseline, newest = CHECKS[name], evidence.baseline, bases.newest()
    result = _run(check, subject, evidence)
    if result.verdict not in (Verdict.FAILS, Verdict.ERROR) or baseline.name == newest:
        return result
    shows_the_bug, can_run = _ON_AN_OLDER_BASE.get(name, (False, None))
    if result.verdict is Verdict.FAILS and shows_the_bug:
        return result
    if _run(can_run or check, baseline, evidence).verdict is not result.verdict:
        return result
    why = f"it cannot run on {baseline.name}, so rebase onto {newest}"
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
        base=evidence.baseline.name,
        changes=facts.get("changes"),
        python=facts.get("python", ""),
    )


def judge_all(evidence: Evidence) -> list[Judgement]:
    return [judge(subject, evidence) for subject in (evidence.baseline, *evidence.candidates)]
