"""Fill and lay out a summary's table: one row for each field, a column for each kind of value."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

from ..fields.names import Field, pasteable
from ..fields.patterns import Pattern
from ..words import counted, printable, short
from . import raw_bytes
from .columns import Column, LeftOut, Unjudged
from .counts import MOST_GROUPS, Group
from .field_rows import Example, FieldRow, FieldRows

WIDTH = 120  # of a summary
_SHORTEST_THREAD = 9  # characters of an id that is cut to fit its line


class Table:
    def __init__(self, rows: FieldRows) -> None:
        self.rows = rows
        self.columns: dict[Column, Group] = {}  # the threads of each, and the first few as examples
        self._totals = Counter[Column]()
        self._threads = Group()

    def add(self, field: Field, thread: str, column: Column, moves: bool = False) -> Example | None:
        """Count one value. If it makes its row's best example, return that to be filled in."""
        row = self.rows.of(field)
        row.cells[column] += 1
        self._totals[column] += 1
        if thread != row.last_thread:  # threads arrive in order
            self._threads.add(thread)
            row.add_thread(self._threads.threads)
            row.last_thread, row.met_in_that_thread = thread, set()
        if (column, moves) in row.met_in_that_thread:
            return None
        row.met_in_that_thread.add((column, moves))
        threads = self.columns.get(column) or self.columns.setdefault(column, Group())
        if threads.add(thread):
            threads.examples.append(thread)
        rank = moves, column.needs_a_look, type(column) is not LeftOut
        if rank <= row.example.rank:
            return None
        row.example = Example(thread, rank)
        return row.example

    def total(self, columns: Iterable[Column]) -> int:
        return sum(self._totals[column] for column in columns)

    def _in_order(self) -> list[Column]:
        return sorted(
            self.columns,
            key=lambda one: (type(one) is LeftOut, type(one) is Unjudged, one.position),
        )

    def text(self) -> str:
        every = {name: row for name, row in self.rows.by_name().items() if row.cells}
        by_importance = sorted(every, key=lambda name: every[name].is_left_out)
        shown = sorted(by_importance[:MOST_GROUPS])
        shown.sort(key=lambda name: not Pattern.parse(name).names_state)  # internal channels last
        rows = {printable(pasteable(name)): every[name] for name in shown}
        rest, past_the_limit = by_importance[MOST_GROUPS:], self.rows.past_the_limit.cells
        if rest or past_the_limit:
            over = "over " if past_the_limit else ""
            cells = sum((every[name].cells for name in rest), past_the_limit)
            rows[f"({over}{counted(len(rest), 'more field')})"] = FieldRow(cells=cells)
        return _laid_out(rows, self._in_order())

    def legend(self, explain: Callable[[Column], Iterable[str]]) -> str:
        """Explain each column. `explain` gives the lines for a command's own columns."""
        width = max(len(column.title) for column in self.columns) + 2
        lines = []
        for column in self._in_order():
            if type(column) is LeftOut:
                noun = "raw value" if column is LeftOut.BYTES else "suspect"
                texts = [f"{column.meaning}: {counted(self.total([column]), noun)}."]
            elif column is Unjudged.BYTES:
                texts = [f"{column.meaning} {raw_bytes.WARNING}", *raw_bytes.advice(self.rows)]
            elif type(column) is Unjudged:
                texts = [column.meaning]
            else:
                texts = list(explain(column))
            lines.append(_wrapped(texts[0], column.title.ljust(width)))
            lines += [" " * width + text for text in texts[1:]]
        return "\n".join(lines)

    def threads_in(self, column: Column) -> str:
        group = self.columns[column]
        more = group.threads - len(group.examples)
        listed = ", ".join(map(short, group.examples))
        rest = f" and {more:,} more, which --json lists" if more else ""
        return f"In {'thread' if group.threads == 1 else 'threads'} {listed}{rest}."


def _laid_out(rows: dict[str, FieldRow], columns: list[Column]) -> str:
    """Align the table. A long name gets a line of its own, since a cut one could not be pasted."""
    grid = [["threads", *(column.title for column in columns)]]
    for row in rows.values():
        numbers = [row.threads, *(row.cells[column] for column in columns)]
        grid.append([f"{number:,}" if number else "-" for number in numbers])
    widths = [max(map(len, cells)) + 2 for cells in zip(*grid, strict=True)]
    head, *figures = ("".join(map(str.rjust, cells, widths)) for cells in grid)

    def with_names_as_wide_as(width: int) -> list[str]:
        lines = [f"{'field':{width}}{head}  example"]
        for (name, row), its_figures in zip(rows.items(), figures, strict=True):
            if len(name) > width:
                lines.append(name)
                name = ""
            lines += _with_example(name.ljust(width) + its_figures, row.example)
        return lines

    room = WIDTH - len(f"{head}  example")
    name_widths = {max(len("field"), min(len(name), room)) for name in rows}
    layouts = [with_names_as_wide_as(width) for width in sorted(name_widths, reverse=True)]
    shortest = min(layouts, key=len)
    return "\n".join(shortest)


def _with_example(line: str, example: Example) -> list[str]:
    if not example.rank:
        return [line]
    start = f"{example.text}  " if example.text else ""
    lines, thread = [f"{line}  {start}"], printable(example.thread)
    if len(lines[0]) + min(len(thread), _SHORTEST_THREAD) > WIDTH:
        lines = [line, f"    {start}"]
    lines[-1] += short(thread, max(WIDTH - len(lines[-1]), _SHORTEST_THREAD))
    return [*lines, _wrapped(example.remark, "    ")] if example.remark else lines


def _wrapped(text: str, start: str) -> str:
    """Break it only where a sentence or a clause ends, and indent it as far as `start` goes."""
    first, *rest = re.split(r"(?<=[.;]) ", text)
    lines = [start + first]
    for part in rest:
        if len(f"{lines[-1]} {part}") <= WIDTH:
            lines[-1] += f" {part}"
        else:
            lines.append(" " * len(start) + part)
    return "\n".join(lines)
