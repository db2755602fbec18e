"""The drift, who is hit, and the grid."""

from collections import defaultdict
from datetime import datetime

from ..results import Cell, GridCell, Reach, Verdict
from .markdown import blocks, bullets, code, table

Column = dict[str, GridCell]  # by row


def zones(reach: Reach) -> str:
    counts = reach.zones_by_minutes_off
    return (
        f"{sum(n for minutes, n in counts.items() if minutes)} of {sum(counts.values())} zone keys"
    )


def drift(reach: Reach) -> str:
    raw, packed = (
        [datetime.fromisoformat(text) for text in fired]
        for fired in (reach.reminder, reach.reminder_packed)
    )
    hours = [[time.hour + time.minute / 60 for time in line] for line in (raw, packed)]
    low, high = min(map(min, hours)) - 4, max(map(max, hours)) + 4  # so that ticks are whole hours
    days = [f"{time:%m-%d}" for time in packed]
    chart = [
        "```mermaid",
        '%%{init: {"xyChart": {"height": 300}, '
        '"themeVariables": {"xyChart": {"plotColorPalette": "#d55e00, #0072b2"}}}}%%',
        "xychart-beta",
        '    title "A daily 09:00 reminder: raw (orange), packed (blue)"',
        f"""    x-axis "{packed[0].year}" [{", ".join(f'"{day}"' for day in days)}]""",
        f'    y-axis "hour in New York" {low:g} --> {high:g}',
        *(f"    line [{', '.join(f'{hour:g}' for hour in line)}]" for line in hours),
        "```",
    ]
    amounts = sorted(reach.zones_by_minutes_off.items(), key=lambda item: -item[1])
    by = ", ".join(f"{minutes} minutes in {n}" for minutes, n in amounts if minutes)
    return blocks(
        "\n".join(chart),
        "A real graph on SQLite, invoked once for each day, fires the reminder and adds one day. "
        f"On {days[-1]} the raw one fires at {raw[-1]:%H:%M} and the packed one at "
        f"{packed[-1]:%H:%M}.",
        f'With tzdata {reach.installed.get("tzdata")}, "09:00 plus one day" goes wrong on some day '
        f"of 2026 in **{zones(reach)}**{f': by {by}' if by else ''}.",
    )


def _ran(column: Column) -> dict[str, tuple[Cell, Cell | None]]:
    return {n: (c.raw, c.packed) for n, c in column.items() if c.raw.verdict is not Verdict.NOT_RUN}


def _fold(columns: dict[str, Column]) -> dict[str, Column]:
    """Merge the savers that agree wherever both ran. The notes name the cells that did not."""
    groups: list[tuple[list[str], Column]] = []
    for name, column in columns.items():
        mine = _ran(column)
        for names, merged in groups:
            theirs = _ran(merged)
            shared = mine.keys() & theirs.keys()
            if (shared or mine == theirs) and all(mine[row] == theirs[row] for row in shared):
                names.append(name)
                merged.update({row: column[row] for row in mine})
                break
        else:
            groups.append(([name], dict(column)))
    return {_savers(names): merged for names, merged in groups}


def _savers(names: list[str]) -> str:
    backends = list(dict.fromkeys(name.partition(" ")[0] for name in names))
    both = len(names) == 2 * len(backends)
    return f"{', '.join(backends)} (sync and async)" if both else ", ".join(names)


def _word(cell: Cell) -> str:
    word = f"**{cell.verdict}**" if cell.verdict is Verdict.LOST else cell.verdict
    return f"{word}: {code(cell.reason)}" if cell.reason and cell.verdict != "not run" else word


def _table(title: str, cells: list[GridCell]) -> str:
    columns: dict[str, Column] = defaultdict(dict)
    not_run = defaultdict(list)
    for cell in cells:
        columns[cell.column][cell.row] = cell
        for why in {c.reason for c in (cell.raw, cell.packed) if c and c.verdict == "not run"}:
            not_run[why].append(cell)
    folded = _fold(columns)
    forms = ["raw", "packed"] if cells[0].packed else ["raw"]
    head = [f"{form}: {name}" if name else form for name in folded for form in forms]
    rows = [
        [row, *(_word(getattr(column[row], form)) for column in folded.values() for form in forms)]
        for row in dict.fromkeys(cell.row for cell in cells)
    ]
    notes = []
    for why, skipped in not_run.items():
        where, on = (list(dict.fromkeys(getattr(c, a) for c in skipped)) for a in ("row", "column"))
        which = "any row" if len(where) == len(rows) else ", ".join(where)
        notes.append(f"Not run: {which}{f', on {_savers(on)}' if on[0] else ''}. {code(why)}")
    return blocks(table([title, *head], rows), bullets(notes))


def grid(reach: Reach) -> str:
    if reach.failure:
        return f"The grid did not run. Error: {code(reach.failure)}"
    tables = defaultdict(list)
    for cell in reach.grid:
        tables[cell.table].append(cell)
    return blocks(
        "Each cell sends the second 01:30 of 2026-11-01 in New York. **Lost** means the right "
        "instant and no error, but not the zone or the fold. Shapes go through the serializer "
        "alone, and the rest through real graphs. The controls take a second invoke.",
        *(_table(title, cells) for title, cells in tables.items()),
        "Installed: " + ", ".join(f"{n} {v}" for n, v in reach.installed.items()) + ".",
    )
