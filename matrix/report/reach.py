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


def _ran(cell: GridCell) -> bool:
    return cell.raw.verdict is not Verdict.NOT_RUN


def _agree(one: Column, other: Column) -> bool:
    """Whether two savers gave the same wherever both ran. One that never ran is like no other."""
    if any(map(_ran, one.values())) != any(map(_ran, other.values())):
        return False
    both_ran = [row for row in one if _ran(one[row]) and _ran(other[row])]
    return all(one[row].forms == other[row].forms for row in both_ran)


def _merge_alike(columns: dict[str, Column]) -> dict[str, Column]:
    """One column for each group of savers that agree, under the names of them all."""
    groups: list[tuple[list[str], Column]] = []
    for name, column in columns.items():
        for names, merged in groups:
            if _agree(column, merged):
                names.append(name)
                merged.update({row: cell for row, cell in column.items() if _ran(cell)})
                break
        else:
            groups.append(([name], dict(column)))
    return {_savers(names): merged for names, merged in groups}


def _savers(names: list[str]) -> str:
    backends = list(dict.fromkeys(name.partition(" ")[0] for name in names))
    both = len(names) == 2 * len(backends)
    return f"{', '.join(backends)} (sync and async)" if both else ", ".join(names)


def _word(cell: Cell) -> str:
    if cell.verdict is Verdict.LOST:
        return f"**{cell.verdict}**"
    if cell.reason and cell.verdict is not Verdict.NOT_RUN:  # those reasons stand below the table
        return f"{cell.verdict}: {code(cell.reason)}"
    return cell.verdict


def _not_run(cells: list[GridCell]) -> list[str]:
    """One note for each reason why cells did not run."""
    by_reason = defaultdict(list)
    for cell in cells:
        for one in cell.forms.values():
            if one.verdict is Verdict.NOT_RUN:
                by_reason[one.reason].append(cell)
    every_row = {cell.row for cell in cells}
    notes = []
    for why, skipped in by_reason.items():
        rows = list(dict.fromkeys(cell.row for cell in skipped))
        savers = list(dict.fromkeys(cell.column for cell in skipped if cell.column))
        which = "any row" if set(rows) == every_row else ", ".join(rows)
        where = f", on {_savers(savers)}" if savers else ""
        notes.append(f"Not run: {which}{where}. {code(why)}")
    return notes


def _table(title: str, cells: list[GridCell]) -> str:
    columns: dict[str, Column] = defaultdict(dict)
    for cell in cells:
        columns[cell.column][cell.row] = cell
    merged, forms = _merge_alike(columns), cells[0].forms
    head = [f"{form}: {savers}" if savers else form for savers in merged for form in forms]
    rows = [
        [row, *(_word(column[row].forms[form]) for column in merged.values() for form in forms)]
        for row in dict.fromkeys(cell.row for cell in cells)
    ]
    return blocks(table([title, *head], rows), bullets(_not_run(cells)))


def grid(reach: Reach) -> str:
    if reach.failure:
        return f"The grid did not run. Error: {code(reach.failure)}"
    tables = defaultdict(list)
    for cell in reach.grid:
        tables[cell.table].append(cell)
    return blocks(
        "These tables are the *grid*. Each cell sends the second 01:30 of 2026-11-01 in New York. "
        "**Lost** means the right instant and no error, but not the zone or the fold. *Raw* is the "
        "datetime itself. *Shapes* are what holds it, and go through the serializer alone. The "
        "rest goes through real graphs. *Controls* are values that should survive a second invoke. "
        "A Store takes no `serde=`, so ZoneSerializer has no column there.",
        *(_table(title, cells) for title, cells in tables.items()),
        "Installed: " + ", ".join(f"{n} {v}" for n, v in reach.installed.items()) + ".",
    )
