"""Tell people, or programs, what was found. Only counts and examples stay in memory."""

from functools import cached_property

from . import zones
from ._tally import EXAMPLES as EXAMPLES
from ._tally import MOST_GROUPS as MOST_GROUPS
from ._tally import Group as Group
from ._tally import Tally, counted, group_for, print_json, printable, short, total, where
from .database import Checkpoint
from .decode import Found, Search
from .fields import dotted as dotted
from .fields import folded
from .triage import Standing, Triage

MANUAL = 'docs/migration.md, "Migrate old threads"'
inert = printable  # its released name


def _advice(about: dict[str, object]) -> str:
    if "refused" in about:
        return f"{'fits' if about['fits'] else 'does not fit'}; recover refuses: {about['refused']}"
    if not about["fits"]:
        return (
            f"does not fit, so it may have drifted already; recover gives {about['keep_instant']} "
            f"with keep_instant, {about['keep_wall']} with keep_wall"
        )
    day = about["goes_wrong_on"]
    when = f"goes wrong on {day}" if day else f"stays right for {zones.YEARS_AHEAD} years"
    return f"fits; recover gives {about['recovered']}, fold {about['fold']}; adding days {when}"


class Report(Tally):
    @cached_property
    def triage(self) -> Triage:
        return Triage()

    def add(self, checkpoint: Checkpoint, source: str, search: Search) -> None:
        if checkpoint.thread != self._thread:
            self.triage.end_thread(self._thread or "")
        for found in self._count(checkpoint, source, search):
            self._suspect(checkpoint, source, found)
        if any(self.selection.may_lie_in(path, source) for path, _ in search.problems):
            self.triage.unreadable()

    def _suspect(self, checkpoint: Checkpoint, source: str, found: Found) -> None:
        about = zones.assess(found.text, self.zone) if self.zone else {}
        if self.zone:
            may_be_an_instant = not found.value.utcoffset() and not self.selection.patterns
            if may_be_an_instant and not about["fits"]:
                self.triage.unclear()
            else:
                self.triage.suspect(bool(about["fits"]), zones.goes_wrong_on(found.text, self.zone))
        group = group_for(self.fields, folded(found.path))
        group.misfits += about.get("fits") is False
        if group.add(checkpoint.thread):
            advice = f"\n      {printable(_advice(about))}" if about else ""
            group.examples.append(f"{where(checkpoint, found.path)} = {short(found.text)}{advice}")
        if self.as_json:
            print_json(checkpoint, source, found, about)

    def _table(self) -> list[str]:
        rows = [["state field", "suspects", "threads", "do not fit"]]
        rows += [
            [short(name), f"{group.count:,}", f"{group.threads:,}", f"{group.misfits:,}"]
            for name, group in self.fields.items()
        ]
        width = max(len(row[0]) for row in rows)
        head, *lines = (
            row[0].ljust(width)
            + "".join(f"{cell:>12}" for cell in row[1 : 4 if self._with_zones else 3])
            for row in rows
        )
        table = [head]
        for line, group in zip(lines, self.fields.values(), strict=True):
            table += [line, *(f"    {example}" for example in group.examples)]
        return table

    def _threads_by_urgency(self) -> list[str]:
        self.triage.end_thread(self._thread or "")
        lines = []
        for kind in Standing:
            count, first = self.triage.counts[kind], self.triage.first[kind]
            if kind is Standing.UNCLEAR and not count:
                continue
            order = ", soonest first" if kind is Standing.WILL_GO_WRONG and count > 1 else ""
            lines.append(f"{kind}: {counted(count, 'thread')}{order}")
            lines += [f"    {day}{day and '  '}thread {short(thread)}" for day, thread in first]
            if count > len(first):
                lines.append(f"    and {count - len(first):,} more, which --json lists")
        return lines

    def summary(self, complete: bool) -> str:
        suspects, scope = total(self.fields), self._scope()
        found = counted(suspects, "suspect")
        if self.unreadable or not complete:
            parts = [f"INCOMPLETE: {found} in what could be read of {scope}."]
        else:
            parts = [f"{found if suspects else 'No suspects'} in {scope}."]
        if suspects and not self.as_json:
            parts.append("\n".join(self._table()))
        if suspects and self._with_zones:
            parts.append("\n".join(self._threads_by_urgency()))
        parts += self._not_counted()
        if suspects:
            lines = [
                "A suspect is not proof: a deliberate fixed offset is stored just like a lost zone."
            ]
            if not self._with_zones:
                lines.append("If your records give the zone, run again with --zone KEY.")
            lines += ["Next: give them their zones with langgraph-dst-migrate.", f"See {MANUAL}."]
            parts.append("\n".join(lines))
        return "\n\n".join(parts)
