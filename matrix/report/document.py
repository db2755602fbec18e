"""`RESULTS.md`, as a pure function of the results."""

from datetime import datetime

from ..releases import PACKAGE
from ..results import NOT_FIXED, Example, Judgement, Results, Verdict
from . import candidates, reach, releases
from .markdown import blocks, bullets, code, details

ISSUE = "[langchain-ai/langgraph#8826](https://github.com/langchain-ai/langgraph/issues/8826)"
ABOUT = {
    "fixed/upstream.patch": "zone key and fold as trailing items; not accepted upstream",
    "matrix/candidates/fields.patch": (
        "our rebuild, from its description, of the fix that Hotragn proposed in #8826"
    ),
    "matrix/candidates/fields-narrowed.patch": "our rebuild, with its guard narrowed to `ZoneInfo`",
}


def _headline(results: Results) -> str:
    found = {
        verdict: [row.version for row in results.releases if row.serializer.verdict is verdict]
        for verdict in (Verdict.REPRODUCED, Verdict.FIXED, Verdict.ERROR)
    }
    total = len(results.releases)
    parts = [f"**Reproduced on {len(found[Verdict.REPRODUCED])} of {total} {PACKAGE} releases.**"]
    if fixed := found[Verdict.FIXED]:
        parts.insert(0, f"**First fixed in {fixed[0]}.**")
    if untested := found[Verdict.ERROR]:
        parts.append(f"{len(untested)} could not be tested.")
    return " ".join([*parts, f"Tracked as {ISSUE}."])


def _effect_and_cause(example: Example) -> list[str]:
    said = dict(line.split("= ", 1) for line in example.output if "= " in line)
    before, after = (datetime.fromisoformat(said[name]) for name in ("before_plus1", "after_plus1"))
    lines = [
        f"**{before:%H:%M} → {after:%H:%M}.** "
        f"09:00 in New York plus one day is {code(said['before_plus1'])} "
        f"before a checkpoint and {code(said['after_plus1'])} after it. Nothing "
        f"raises, and the restored value's `==` is {code(said['equal'])}. In a repeated hour, fold "
        f"goes {code(said['fold'])}."
    ]
    if example.line:
        lines.append(
            "**Cause:** the `isinstance(obj, datetime)` branch of "
            f"`langgraph/checkpoint/serde/jsonplus.py` (line {example.line} in {example.version}) "
            "stores `isoformat()`, which has no place for a zone key or a fold."
        )
    return lines


def _candidate(one: Judgement, *, explains_its_total: bool = True) -> str:
    about = f" ({ABOUT[one.name]})" if one.name in ABOUT else ""
    if one.having(Verdict.FAILS):
        verdict = candidates.worst_failure(one, explains_its_total=explains_its_total)
    else:
        verdict = candidates.one_line(one)
    return f"**Candidate** {code(one.name)}{about}: {verdict}."


def _passing(one: Judgement, baseline: Judgement) -> str:
    sentences = [_candidate(one)]
    if one.base:
        before = f", not {baseline.bytes_per_value}" if one.base == baseline.name else ""
        sentences.append(f"On {one.base}, a zoned value takes {one.bytes_per_value} bytes{before}.")
    if broken := one.notes.get(NOT_FIXED):
        plain = (item.replace("shapes / ", "").replace("stores / ", "Store on ") for item in broken)
        sentences.append(f"**Still broken:** {', '.join(plain)}.")
    return " ".join([*sentences, candidates.limits(one)])


def _judged(baseline: Judgement, *others: Judgement) -> list[str]:
    """One point for the candidates that pass, one for each other, and one for what they change."""
    passing = [one for one in others if candidates.passes(one)]
    rest = [one for one in others if one not in passing]
    first_without_tests = next((one for one in rest if one.having(Verdict.NO_TESTS)), None)
    points = [
        " ".join(_passing(one, baseline) for one in passing),
        *(_candidate(one, explains_its_total=one is first_without_tests) for one in rest),
    ]
    after = next((one.changes for one in passing if one.changes), None)
    if baseline.changes and after and after != baseline.changes:
        points.append(
            "**A fix changes working code**, because Python subtracts two values of one zone by "
            f"their wall clocks: an elapsed time of {candidates.elapsed(baseline.changes)} across "
            f"the repeated hour becomes {candidates.elapsed(after)}."
        )
    return list(filter(None, points))


def opening(results: Results) -> str:
    """About 15 lines, which stand on their own."""
    points = _effect_and_cause(results.example) if results.example else []
    if results.judgements:
        points += _judged(*results.judgements)
    title = "## Do a datetime's `ZoneInfo` and `fold` survive a LangGraph checkpoint?"
    workarounds = "*Packed* and *ZoneSerializer* are workarounds, not upstream fixes."
    return blocks(
        f"{title}\n{_headline(results)} {workarounds}",
        releases.folded(results.releases, 4),
        bullets(points),
    )


def _method(results: Results) -> str:
    return blocks(
        "### Method",
        "`nox -s matrix` writes `matrix/results.json` and renders this page from it. This run "
        f"used Python {results.python}. Each release runs in its own environment, with the other "
        "packages as they were a week after its upload, or on the day that we pinned them if that "
        "was sooner. All releases use one tzdata. *Serializer* is "
        "`repro/repro.py`. *Graph resume* pauses a `StateGraph` and resumes it from a SQLite "
        "file over a new connection. *Packed* sends the same values through `pack` and `unpack` "
        "of `fixed/containment.py`. *ZoneSerializer* does both with `fixed/serializer.py` as the "
        "`serde=`, and must also give the stock bytes for one value of each other kind. "
        "Values are compared by type, wall clock, offset, zone key and fold. "
        "`docs/judge.md` defines the candidates' checks, and `docs/matrix.md` the other terms.",
    )


def render(results: Results) -> str:
    parts = [opening(results)]
    if results.reach:
        if not results.reach.failure:
            parts.append(reach.drift(results.reach))
        summary = f"Where it bites on {results.reach.version}: paths, savers, shapes and Stores"
        parts.append(details(summary, reach.grid(results.reach)))
    if results.judgements:
        parts.append(
            details("Candidate fixes, side by side", candidates.side_by_side(results.judgements))
        )
    parts.append(details("Every release, and what was installed", releases.full(results.releases)))
    return blocks(*parts, _method(results)) + "\n"
