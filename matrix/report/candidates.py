"""A release beside candidate fixes."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from ..protocol import Changes
from ..results import Check, Judgement, Verdict
from .markdown import blocks, bullets, code, table

# Our own rebuilds of other people's fixes, whose tests we have not rebuilt.
_REBUILT = ("matrix/candidates/fields.patch", "matrix/candidates/fields-narrowed.patch")
_HARMS = {  # the worst first
    Verdict.RAISED: "it raises",
    Verdict.WRONG_INSTANT: "it gives another instant",
    Verdict.CHANGED_TYPE: "it gives another type",
}
CHANGES: dict[str, Callable[[Changes], str]] = {
    "on 2026-11-01, 01:15 EST minus a restored 01:45 EDT": lambda c: elapsed(c),
    "restored 03-08 09:00 minus restored 03-07 09:00": lambda c: f"{c.hours_in_day:g} h",
    "a restored value in the repeated hour `==` its UTC instant": lambda c: str(c.equals_utc),
    "the size of a set of both restored 01:15s": lambda c: str(c.set_size),
}


def elapsed(changes: Changes) -> str:
    return f"{changes.elapsed_minutes:+g} min"


def _adds_no_tests(judgement: Judgement) -> bool:
    return bool(judgement.having(Verdict.NO_TESTS)) and not judgement.name.endswith(_REBUILT)


def _checks_that_ran(judgement: Judgement) -> int:
    return len(judgement.checks) - len(judgement.having(Verdict.NO_TESTS))


def _in_words(name: str, check: Check) -> str:
    """What a reader needs in order to understand this failing input, if anything."""
    if name == "changed rules":
        return ", though only if the zone's rules change between writing and reading"
    is_model_with_z = re.match(r'PydanticModel\(.*Z"\) -> on write', check.example)
    if is_model_with_z and check.harm is Verdict.RAISED:
        return ", so a pydantic model that parsed `Z` text can no longer be stored"
    return ""


def worst_failure(judgement: Judgement, *, explains_its_total: bool = True) -> str:
    """Whether it fixes the bug, how many checks fail, and the input that fares worst."""
    checks, failed = judgement.checks, judgement.having(Verdict.FAILS)
    harmful = (name for harm in _HARMS for name in failed if checks[name].harm is harm)
    name = next(harmful, failed[0])
    worst = checks[name]
    what = f"At worst {_HARMS[worst.harm]}" if worst.harm in _HARMS else "For example"
    fixes = "**fixes the reported bug**, but " if checks["the bug"].verdict is Verdict.HOLDS else ""
    fails = f"fails {len(failed)} of {_checks_that_ran(judgement)} checks"
    if explains_its_total and judgement.having(Verdict.NO_TESTS):
        who = "our rebuild" if judgement.name.endswith(_REBUILT) else "it"
        fails += f" (one more runs a patch's own tests, and {who} has none)"
    return f"{fixes}{fails}. {what}{_in_words(name, worst)}: {code(worst.example)}"


def one_line(judgement: Judgement) -> str:
    failed = judgement.having(Verdict.FAILS)
    if failed:
        total = _checks_that_ran(judgement)
        fails = f"fails {len(failed)} of {total} checks ({'; '.join(failed)})"
        if _adds_no_tests(judgement):
            return f"{fails}, and adds no tests, which would be one more check"
        return fails
    if untested := judgement.having(Verdict.ERROR, Verdict.NOT_RUN):
        check = judgement.checks[untested[0]]
        return f"{check.verdict}, {code(check.example)}"
    held = f"passes all {len(judgement.having(Verdict.HOLDS))} checks"
    return f"{held}, but adds no tests" if _adds_no_tests(judgement) else held


def passes(judgement: Judgement) -> bool:
    return not judgement.having(Verdict.FAILS, Verdict.ERROR, Verdict.NOT_RUN)


def limits(judgement: Judgement) -> str:
    """What every pass ends with, so that none reads as "safe"."""
    python = f"It ran on Python {judgement.python}. " if judgement.python else ""
    return (
        f"{python}**Not checked:** thread safety, other Python versions, lint and types, speed, "
        "and code outside the serializer."
    )


def _cell(check: Check, adds_no_tests: bool) -> str:
    word = check.verdict if check.verdict is Verdict.HOLDS else f"**{check.verdict}**"
    if check.verdict is Verdict.NO_TESTS:
        word = "the fix adds no tests" if adds_no_tests else "–"
    return f"{word}: {check.summary}" if check.summary else word


def _explain(judgement: Judgement) -> str:
    """The notes, then the failing inputs, and the verdict last."""
    name, notes, checks = code(judgement.name), [], defaultdict(list)
    for title, items in judgement.notes.items():
        more = f" and {len(items) - 20} more" if len(items) > 20 else ""
        notes.append(f"{title}: {', '.join(map(code, items[:20]))}{more}.")
    for check_name, check in judgement.checks.items():
        if check.example:
            checks[check.example].append(check_name)
    inputs = [f"{', '.join(names)}: {code(example)}" for example, names in checks.items()]
    what = "Failing inputs" if judgement.having(Verdict.FAILS) else "What could not run"
    verdict = f"{name}: {one_line(judgement)}."
    return blocks(
        blocks(f"**Notes** on {name}, which decide nothing:", bullets(notes)) if notes else "",
        blocks(f"**{what}** of {name}, by check:", bullets(inputs)) if inputs else "",
        f"{verdict} {limits(judgement)}" if passes(judgement) else verdict,
    )


def _changes(judgements: Sequence[Judgement], head: list[str]) -> str:
    if not any(one.changes for one in judgements):
        return ""
    rows = [
        [question, *(answer(one.changes) if one.changes else "–" for one in judgements)]
        for question, answer in CHANGES.items()
    ]
    return blocks(
        "**What a fix changes.** Python subtracts and compares two values of one zone by their "
        "wall clocks. A restored value escapes that rule only while it has no zone, so code that "
        "works today can give other results.",
        table(["New York values", *head], rows),
    )


def side_by_side(judgements: Sequence[Judgement], *, newest: str = "") -> str:
    baseline, *candidates = judgements
    rows = [
        [
            name,
            *(
                _cell(one.checks[name], one is not baseline and _adds_no_tests(one))
                for one in judgements
            ),
        ]
        for name in baseline.checks
    ]
    rows.append(["bytes per value", *(str(one.bytes_per_value or "–") for one in judgements)])
    if baseline.base:
        rows.append(["based on", *(one.base or "–" for one in judgements)])
    title = "today" if newest in ("", baseline.name) else "its base"
    head = [f"{title} ({baseline.name})", *(code(one.name) for one in candidates)]
    # The baseline's failing inputs are the bug itself, so it needs words only after an error.
    explained = judgements if baseline.having(Verdict.ERROR) else candidates
    return blocks(
        table(["check", *head], rows), _changes(judgements, head), *map(_explain, explained)
    )
