"""What a summary says about all that its figures leave out, and what keeps it from an all-clear."""

from collections.abc import Iterable

from ..fields.patterns import Pattern
from ..fields.selection import Selection
from ..request import Request
from ..words import counted, printable, short
from ..zones import zone_data
from . import raw_bytes
from .columns import Unjudged
from .counts import Tally

_GIVE_A_ZONE = (
    "Give the user's zone with --zone or --zones. An instant such as created_at needs none: do not "
    "name it, or take it out of a wider choice with --except. A zone covers its whole thread, so "
    "UTC is only for a thread whose clocks are all on UTC."
)


def extent(tally: Tally) -> str:
    read = tally.checkpoints
    return f"{counted(read.count, 'checkpoint')} of {counted(read.threads, 'thread')}"


def not_found(option: str, patterns: Iterable[str], tally: Tally) -> str:
    listed = ", ".join(map(repr, patterns))
    if tally.unreadable or tally.is_wrapped or tally.raw_bytes:
        return f"{option}: no value that could be read is at {listed}"
    return f"{option}: nothing is stored at {listed}"


def how_to_mend(option: str) -> str:
    return (
        f"Spell the path as a summary without {option} does. If it has gone since, with an "
        "interrupt or a pruned thread, leave it out"
    )


def _conflict(field: Pattern, wider: Pattern, selection: Selection) -> str:
    inside = selection.rest.fields_inside(wider)
    if field in inside:
        return (
            f"--field {field.text!r} and --except {wider.text!r} take the same values. "
            "Leave out one of the two"
        )
    return (
        f"--except {wider.text!r} contains --field {inside[0].text!r}, and also takes values of "
        f"--field {field.text!r}. Run the command once for each of these two fields, and keep "
        "that --except both times"
    )


def faulty_choice(selection: Selection, tally: Tally) -> str | None:
    """The error for a --field that takes nothing, or whose values an --except could hide."""
    for wider in selection.rest.exceptions:
        if field := selection.rest.field_in_conflict(wider):
            return _conflict(field, wider, selection)
    if hiding := selection.bytes_for_a_named_channel():
        return (
            f"--except {hiding.text!r} takes a whole channel that a --field enters, and a "
            "serializer may be hiding the named values in those bytes. Leave it out. All that "
            "can be read is then migrated, but the exit status is not 0 while such bytes are stored"
        )
    if not (unknown := sorted(selection.unknown())):
        return None
    return f"{not_found('--field', unknown, tally)}. {how_to_mend('--field')}"


def unjudged(tally: Tally) -> str:
    """Why a run that read everything is still no answer, and the ways to one."""
    sentences = []
    for kind, what, ways_out in (
        (Unjudged.UTC, "in UTC and without a zone", [_GIVE_A_ZONE]),
        (Unjudged.BYTES, "stored as raw bytes", [raw_bytes.WARNING, *raw_bytes.advice(tally.rows)]),
    ):
        if group := tally.unjudged.get(kind):
            places = "; ".join(group.examples)
            sentences.append(f"{group.amount('value')} cannot be judged, {what} ({places}).")
            sentences += ways_out
    return " ".join(sentences)


def unreadable(tally: Tally) -> list[str]:
    paragraphs = []
    for problem, group in tally.unreadable.items():
        head = f"Could not read {counted(group.count, 'value')}: {printable(problem)}"
        paragraphs.append("\n    ".join([head, *group.examples]))
    return paragraphs


def not_read(tally: Tally) -> list[str]:
    places = short(", ".join(tally.not_read))
    return [f"Not read, though it may hold checkpoints: {places}."] if places else []


def not_counted(tally: Tally, request: Request) -> list[str]:
    """The paragraphs on what could not be read, and on what was not looked at."""
    paragraphs = unreadable(tally)
    if tally.json_wire:
        paragraphs.append(
            f"Stored in the old `json` wire type: {counted(tally.json_wire, 'datetime')}. "
            "Today's serializer reads each\nas None, suspect or not. "
            "Take a suspect's text from --json."
        )
    lines = [
        "Not judged: naive values, dict keys, a time with a fixed offset as from .timetz(), and "
        "datetimes stored as text\nat a path that no --field names.",
        zone_data.described(),
    ]
    if tally.threads_without_zone and request.table:
        threads = counted(tally.threads_without_zone, "thread")
        lines.append(f"Not listed in --zones, so audited without a zone: {threads}.")
    if tally.finished_calls:
        calls = counted(tally.finished_calls, "checkpoint")
        lines.append(f"Left out by --live: {calls} of finished subgraph calls.")
    return [*paragraphs, "\n".join(lines + not_read(tally))]
