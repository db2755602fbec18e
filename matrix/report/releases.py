"""The tables of releases."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import groupby

from ..releases import PACKAGE
from ..results import Release
from .markdown import blocks, bullets, code, table


def ranges(chosen: Collection[str], rows: Sequence[Release]) -> str:
    """Neighbours fold into "first – last"."""
    runs = [
        list(run) for key, run in groupby((r.version for r in rows), chosen.__contains__) if key
    ]
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]} – {run[-1]}" for run in runs)


def _verdicts(row: Release) -> tuple[str, ...]:
    return tuple(cell.verdict for cell in row.cells.values())


def folded(rows: Sequence[Release], most: int) -> str:
    """One line for each distinct outcome, and no more than `most` lines."""
    groups = defaultdict(list)
    for row in rows:
        groups[_verdicts(row)].append(row.version)
    lines = [[ranges(versions, rows), *verdicts] for verdicts, versions in groups.items()]
    if len(lines) > most:
        rest = [version for versions in list(groups.values())[most - 1 :] for version in versions]
        lines[most - 1 :] = [[ranges(rest, rows), *["mixed"] * len(rows[0].cells)]]
    return table([PACKAGE, *rows[0].cells], lines)


def reasons(rows: Sequence[Release]) -> str:
    versions = defaultdict(set)
    for row in rows:
        for cell in row.cells.values():
            if cell.reason:
                versions[cell].add(row.version)
    return bullets(
        [f"{ranges(v, rows)}, {c.verdict}: {code(c.reason)}" for c, v in versions.items()]
    )


def full(rows: Sequence[Release]) -> str:
    companions = ("langgraph", "langgraph-checkpoint-sqlite", "langchain-core", "tzdata")
    titles = list(rows[0].cells)
    # Programs read this table by position, so a newer verdict goes after the companions.
    head = [*titles[:4], *companions, *titles[4:]]
    lines = []
    for row in rows:
        verdicts, versions = _verdicts(row), [row.installed.get(name, "–") for name in companions]
        lines.append([row.version, *verdicts[:4], *versions, *verdicts[4:]])
    return blocks(table([PACKAGE, *head], lines), reasons(rows))
