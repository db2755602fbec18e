"""Tell people, or programs, what the migration changed and what it left."""

from collections import defaultdict
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from ..audit._tally import Group, Tally, counted, group_for, print_json, short, total, where
from ..audit.fields import folded
from ._plan import Plan

_FITS = "given its zone, at the same instant and wall clock"
_MENDED = "drifted, and mended by --drifted"


class Summary(Tally):
    def __init__(self, *arguments: Any, write: bool) -> None:
        super().__init__(*arguments)
        self._write = write
        self.not_written: list[str] = []
        self._changed: dict[str, dict[str, Group]] = defaultdict(dict)  # by how, and by field
        self._left: dict[str, dict[str, Group]] = defaultdict(dict)  # by why, and by field

    def zone_for(self, thread: str) -> ZoneInfo | None:
        return self._zone_of(thread) if self._zone_of else self.zone

    def doubt(self) -> str | None:
        if self.not_written:
            more = len(self.not_written) - 1
            return self.not_written[0] + (f". So it is with {more:,} more" if more else "")
        return super().doubt()

    def add(self, plan: Plan) -> None:
        """With --write, only once the plan is committed."""
        row = plan.row
        self._count(row, row.source, plan.search)
        for found, outcome in plan.outcomes:
            field = folded(found.path)
            about: dict[str, object] = {"zone": self.zone and self.zone.key}
            if isinstance(outcome, datetime):
                how = _FITS if outcome.utcoffset() == found.value.utcoffset() else _MENDED
                groups, becomes = self._changed[how], f" -> {outcome.isoformat()} {self.zone}"
                about["outcome"] = "changed" if self._write else "would change"
                about |= {"new_value": outcome.isoformat(), "fold": outcome.fold}
            else:
                groups, becomes = self._left[outcome], ""
                about |= {"outcome": "left", "reason": outcome}
            if about["outcome"] != "changed":
                group_for(self.fields, field).add(row.thread)
            if (group := group_for(groups, field)).add(row.thread):
                group.examples.append(f"{where(row, found.path)} = {short(found.text)}{becomes}")
            if self.as_json:
                print_json(row, row.source, found, about)

    def summary(self, complete: bool) -> str:
        changed, left = (sum(map(total, kind.values())) for kind in (self._changed, self._left))
        change, leave = ("Changed", "Left") if self._write else ("Would change", "Would leave")
        head = f"{change} {counted(changed, 'value')} in {self._scope()}. {leave} {left:,}."
        is_whole = complete and not self.unreadable
        parts = [head if is_whole else f"INCOMPLETE: {head}"]
        parts += [_section(f"{change}: {how}", fields) for how, fields in self._changed.items()]
        parts += [_section(f"{leave}: {why}", fields) for why, fields in self._left.items()]
        parts += self._not_counted()
        if changed and not self._write:
            parts.append("Nothing was written. Take a backup, and run again with --write.")
        elif left:
            parts.append("--json lists every value. docs/migration.md says what to do about each.")
        elif is_whole:
            parts.append(
                "No suspect remains" + (" in those fields." if self.selection.patterns else ".")
            )
        return "\n\n".join(parts)


def _section(title: str, fields: dict[str, Group]) -> str:
    lines = [f"{title}."]
    for name, group in fields.items():
        amount = f"{counted(group.count, 'value')} in {counted(group.threads, 'thread')}"
        lines += [f"  {short(name)}: {amount}", *(f"    {one}" for one in group.examples)]
    return "\n".join(lines)
