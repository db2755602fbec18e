"""The newest release beside candidate fixes."""

from collections import defaultdict
from collections.abc import Sequence

from ..results import Check, Judgement, Verdict
from .markdown import blocks, bullets, code, table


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


def side_by_side(judgements: Sequence[Judgement], microseconds: Sequence[float | None] = ()) -> str:
    today, *candidates = judgements
    rows = [[name, *(_cell(one.checks[name]) for one in judgements)] for name in today.checks]
    rows.append(["bytes per value", *(str(one.bytes_per_value or "–") for one in judgements)])
    if microseconds:
        rows.append(["µs per round trip", *(f"{t:.1f}" if t else "–" for t in microseconds)])
    head = ["check", f"today ({today.name})", *(code(one.name) for one in candidates)]
    # Today's failing inputs are the bug itself, so it needs words only where a check did not run.
    explained = judgements if today.having(Verdict.ERROR) else candidates
    return blocks(table(head, rows), *map(_explain, explained))
