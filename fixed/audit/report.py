"""Tell people, or programs, what was found."""

from zoneinfo import ZoneInfo

from .._shared.fields.names import FieldNames
from .._shared.fields.paths import setting_of
from .._shared.request import Request
from .._shared.spill import OVERHEAD, Spool
from .._shared.summary import caveats, raw_bytes
from .._shared.summary.columns import Column, LeftOut, Unjudged
from .._shared.summary.counts import Tally
from .._shared.summary.one_value import print_json, print_unreadable
from .._shared.summary.table import Table
from .._shared.values.search import TEXT, Channel, Found, RawBytes, Search
from .._shared.words import counted, printable, short, shown_time
from .._shared.zones import zone_data
from .._shared.zones.fit import YEARS_AHEAD, Standing, assess, is_suspect, needs_a_zone
from .columns import KIND_OF, Kind
from .database import Checkpoint
from .triage import Triage, Urgency

_MIGRATE = (
    "Next: give them their zones with langgraph-dst-migrate.\n"
    'See docs/migration.md, "Migrate old threads".'
)
_REPLACE_THE_TEXT = (
    "Next: decide whether this text is to stay. If not, replace it in the node that reads it.\n"
    'See docs/migration.md, "Inside a node".'
)
_DRIFTED_OR_ARRIVED = "so it may have drifted, or have arrived with this offset"
_ALWAYS_SHOWN = (Urgency.DRIFTED, Urgency.WILL_GO_WRONG, Urgency.SAFE)


def _advice(found: Found, zone: ZoneInfo) -> str:
    about = assess(found.text, zone)
    if about.get("standing") is Standing.DISPUTED:
        return f"the two sources of zone data disagree about it. {zone_data.HOW_TO_AGREE}"
    if "refused" in about:
        return f"{'fits' if about['fits'] else 'does not fit'}; recover refuses: {about['refused']}"
    if not about["fits"]:
        cause = "and is another zone's" if "standing" in about else _DRIFTED_OR_ARRIVED
        return (
            f"does not fit, {cause}; recover gives {about['keep_instant']} "
            f"with keep_instant, {about['keep_wall']} with keep_wall"
        )
    day = about["goes_wrong_on"]
    when = f"goes wrong on {day}" if day else f"stays right for {YEARS_AHEAD} years"
    return f"fits; recover gives {about['recovered']}, fold {about['fold']}; adding days {when}"


class Report(Tally):
    def __init__(self, request: Request, as_json: bool) -> None:
        super().__init__()
        self._request, self.as_json = request, as_json
        self.selection, self.zone = request.selection, request.zone
        self.triage = Triage()
        self._without_a_zone = Kind.NO_ZONE if request.has_zones else Kind.SUSPECT
        self._table = Table(self.rows)
        self._thread: str | None = None
        self._dicts: set[Channel] = set()  # whose state is a dict, in this thread
        self._field_names = FieldNames(self._dicts)
        self._waiting: Spool[tuple[Checkpoint, str, Found | RawBytes]] = Spool()

    def add(self, checkpoint: Checkpoint, source: str, search: Search) -> None:
        if checkpoint.thread != self._thread:
            self._begin(checkpoint.thread)
        self._dicts.update(search.dicts)
        problems = search.problems
        if search.raw_channels:
            raw = self.selection.raw_problems(search.raw_channels, source, search.setting)
            problems = problems + raw
        for path, problem in problems:
            if self.selection.may_lie_in(path, source, search.setting):
                self.triage.may_hide_a_suspect = True
                location = self.count_unreadable(checkpoint, path, problem)
                if self.as_json:
                    print_unreadable(problem, location)
        values: list[Found | RawBytes] = [*search.found, *search.texts, *search.raw_bytes]
        for value in values:
            self._field_names.note(value, source)
            # In history, a channel's first write comes before the state that shows it to be a dict.
            if value.setting.by_id and not setting_of(value, self._dicts).by_id:
                place = checkpoint._replace(metadata=None, state=(), writes=())
                self._waiting.add((place, source, value), OVERHEAD)
            else:
                self._add(checkpoint, source, value)

    def _end_thread(self) -> None:
        waiting, self._waiting = self._waiting, Spool()
        for checkpoint, source, value in waiting:
            self._add(checkpoint, source, value)
        self.triage.end_thread(self._thread or "")

    def _begin(self, thread: str) -> None:
        self._end_thread()
        self._thread, self._dicts = thread, set()
        self._field_names = FieldNames(self._dicts)
        if self._request.table:
            self.zone = self._request.zone_for(thread)
            self.threads_without_zone += self.zone is None

    def _add(self, checkpoint: Checkpoint, source: str, value: Found | RawBytes) -> None:
        place = value.path, source, setting_of(value, self._dicts)
        if isinstance(value, RawBytes):
            self.raw_bytes += 1
            if self.selection.takes_bytes(*place):
                self.triage.may_hide_a_suspect = True
                self._unjudged(checkpoint, source, value, Unjudged.BYTES)
                field = self._field_names.of(value, source)
                if self.selection.expects_a_value_at(*place, field):
                    raw_bytes.note_in_place_of_a_value(self.rows, field)
            elif self.selection.excepts_bytes(*place):
                self._count(checkpoint, source, value, LeftOut.BYTES)
            return
        is_text = value.type == TEXT
        if is_text and not self.selection.takes_text(*place):
            return
        self.json_wire += value.json_wire
        if not is_suspect(value, self.zone):
            if needs_a_zone(value, self.zone) and self.selection.takes(*place):
                self.lacks_a_promised_zone |= self._request.promises_zones and not is_text
                self._unjudged(checkpoint, source, value, Unjudged.UTC)
        elif self.selection.takes(*place):
            self._suspect(checkpoint, source, value)
        else:
            column = LeftOut.EXCEPTED if self.selection.calls_excepted(*place) else LeftOut.UNNAMED
            self._count(checkpoint, source, value, column)

    def _unjudged(
        self, checkpoint: Checkpoint, source: str, value: Found | RawBytes, kind: Unjudged
    ) -> None:
        self.count_unjudged(kind, checkpoint, value.path)
        self._count(checkpoint, source, value, kind)

    def _count(
        self, checkpoint: Checkpoint, source: str, value: Found | RawBytes, column: Column
    ) -> None:
        example = self._table.add(self._field_names.of(value, source), checkpoint.thread, column)
        if example and isinstance(value, Found):
            example.text = shown_time(value.text)
            if self.zone:
                example.text += f"  {self.zone.key}"
            if self.zone and type(column) is Kind:
                example.remark = printable(_advice(value, self.zone))

    def _suspect(self, checkpoint: Checkpoint, source: str, found: Found) -> None:
        self.remaining += 1
        kind = self._without_a_zone
        if self.zone:
            standing = self._request.standing(found, self.zone)
            self.triage.add(standing, found.text, self.zone)
            kind = KIND_OF[standing]
        self._count(checkpoint, source, found, Kind.TEXT if found.type == TEXT else kind)
        if self.as_json:
            about = assess(found.text, self.zone) if self.zone else {}
            print_json(checkpoint, source, found, about)

    def _explain(self, column: Column) -> list[str]:
        """A column's line of the legend. It names no thread that is listed by urgency below."""
        has_no_zone = column in (Kind.SUSPECT, Kind.NO_ZONE)
        threads = self._table.threads_in(column) if has_no_zone else ""
        return [f"{column.meaning} {threads}".strip()]

    def _threads_by_urgency(self) -> list[str]:
        lines = []
        for kind in Urgency:
            count, first = self.triage.counts[kind], self.triage.first[kind]
            if not count and kind not in _ALWAYS_SHOWN:
                continue
            order = ", soonest first" if kind is Urgency.WILL_GO_WRONG and count > 1 else ""
            lines.append(f"{kind}: {counted(count, 'thread')}{order}")
            lines += [f"    {day}{day and '  '}thread {short(thread)}" for day, thread in first]
            if count > len(first):
                lines.append(f"    and {count - len(first):,} more, which --json lists")
        return lines

    def doubt(self) -> str | None:
        self._end_thread()
        return caveats.faulty_choice(self.selection, self)

    def summary(self, complete: bool) -> str:
        self._end_thread()
        suspects, request = self.remaining, caveats.extent(self)
        found = counted(suspects, "suspect")
        if not (complete and self.has_an_answer):
            parts = [f"INCOMPLETE: {found} in what could be read of {request}."]
        else:
            parts = [f"{found if suspects else 'No suspects'} in {request}."]
        if self._table.columns:
            parts += [self._table.text(), self._table.legend(self._explain)]
        if suspects and self._request.has_zones:
            parts.append("\n".join(self._threads_by_urgency()))
        parts += caveats.not_counted(self, self._request)
        if suspects:
            lines = [
                "A suspect is not proof: a deliberate fixed offset is stored just like a lost zone."
            ]
            if not self._request.has_zones:
                lines.append("If your records give the zone, run again with --zone KEY.")
            is_all_text = suspects == self._table.total([Kind.TEXT])
            parts.append("\n".join([*lines, _REPLACE_THE_TEXT if is_all_text else _MIGRATE]))
        return "\n\n".join(parts)
