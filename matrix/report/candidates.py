"""A release beside candidate fixes."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from ..results import Changes, Check, Judgement, Verdict
from .markdown import blocks, bullets, code, table

SLOW = 3  # times today's round trip
CHANGES: dict[str, Callable[[Changes], str]] = {
    "on 2026-11-01, 01:15 EST minus a restored 01:45 EDT": lambda c: elapsed(c),
    "restored 03-08 09:00 minus restored 03-07 09:00": lambda c: f"{c.hours_in_day:g} h",
    "a restored value in the repeated hour `==` its UTC instant": lambda c: str(c.equals_utc),
    "the size of a set of both restored 01:15s": lambda c: str(c.set_size),
}


def elapsed(changes: Changes) -> str:
    return f"{changes.elapsed_minutes:+g} min"


def one_line(judgement: Judgement) -> str:
    failed = judgement.having(Verdict.FAILS)
    if failed:
        total = len(judgement.checks)
        return f"fails {len(failed)} of {total} checks ({'; '.join(failed)})"
    if untested := judgement.having(Verdict.ERROR, Verdict.NOT_RUN):
        check = judgement.checks[untested[0]]
        return f"{check.verdict}, {code(check.example)}"
    return f"passes all {len(judgement.checks)} checks"


def _cell(check: Check) -> str:
    word = check.verdict if check.verdict is Verdict.HOLDS else f"**{check.verdict}**"
    return f"{word}: {check.summary}" if check.summary else word


def _explain(judgement: Judgement) -> str:
    checks = defaultdict(list)
    for name, check in judgement.checks.items():
        if check.example:
            checks[check.example].append(name)
    lines = [f"{', '.join(names)}: {code(example)}" for example, names in checks.items()]
    for title, items in judgement.notes.items():
        more = f" and {len(items) - 20} more" if len(items) > 20 else ""
        lines.append(f"{title}: {', '.join(map(code, items[:20]))}{more}.")
    failing = " The smallest failing input of each:" if judgement.having(Verdict.FAILS) else ""
    return blocks(f"{code(judgement.name)}: {one_line(judgement)}.{failing}", bullets(lines))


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


def _slow(judgements: Sequence[Judgement], microseconds: Sequence[float | None]) -> list[str]:
    today = microseconds[0] if microseconds else None
    return [
        f"**Slow:** a round trip with {code(one.name)} takes {time / today:.0f}× today's time."
        for one, time in zip(judgements, microseconds, strict=False)
        if today and time and time >= SLOW * today
    ]


def side_by_side(
    judgements: Sequence[Judgement], microseconds: Sequence[float | None] = (), *, newest: str = ""
) -> str:
    today, *candidates = judgements
    rows = [[name, *(_cell(one.checks[name]) for one in judgements)] for name in today.checks]
    rows.append(["bytes per value", *(str(one.bytes_per_value or "–") for one in judgements)])
    if microseconds:
        rows.append(["µs per round trip", *(f"{t:.1f}" if t else "–" for t in microseconds)])
    if today.base:
        rows.append(["based on", *(one.base or "–" for one in judgements)])
    title = "today" if newest in ("", today.name) else "its base"
    head = [f"{title} ({today.name})", *(code(one.name) for one in candidates)]
    # Today's failing inputs are the bug itself, so it needs words only where a check did not run.
    explained = judgements if today.having(Verdict.ERROR) else candidates
    return blocks(
        table(["check", *head], rows),
        *_slow(judgements, microseconds),
        *map(_explain, explained),
        _changes(judgements, head),
    )
