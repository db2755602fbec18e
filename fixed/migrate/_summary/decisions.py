"""What the user must decide about the values that no printed command can settle."""

from collections.abc import Container

from ..._shared.fields.names import pasteable
from ..._shared.fields.selection import Selection
from ..._shared.summary.columns import Column
from ..._shared.summary.counts import MOST_GROUPS
from ..._shared.summary.table import Table
from ..._shared.words import printable
from ..._shared.zones import zone_data
from .._reasons import Why
from .questions import EACH_VALUE

_IN_A_NODE = 'inside a node: see docs/migration.md, "Inside a node".'
_REWRITE = [f"Rewrite it {_IN_A_NODE}"]
_CHECK = ["Look at each. If one is wrong, a node must set the right time from your own records."]
_CHOOSE_A_POLICY = [
    "Name its field with --field, and choose --drifted keep_wall or keep_instant.",
    f"If neither changes it, correct it {_IN_A_NODE}",
]
_CHOICES: dict[Column, list[str]] = {
    Why.DRIFTED: _CHOOSE_A_POLICY,
    Why.UTC: ["Name its field with --field if it is a time on a clock, and else leave it out."],
    Why.UTC_OR_DRIFT: _REWRITE,
    Why.OTHER_OFFSET: [
        "Correct the thread's zone, or migrate that field with --thread and its own --zone.",
        f"If it only arrived with this offset, {EACH_VALUE}",
        "If it is to keep its fixed offset, name only the other fields.",
    ],
    Why.DOES_NOT_FIT: _CHOOSE_A_POLICY,
    Why.IN_DOUBT: ["Add an option for each pattern, from those that stand below the table."],
    Why.NO_ZONE: ["Add its thread to the table of --zones."],
    Why.DISPUTED: [f"Make the two sources of zone data agree. {zone_data.HOW_TO_AGREE}."],
    Why.BAD_KEY: ["Update tzdata, or give the stored key to --replace-zone."],
    Why.OLD_SEND: [
        "Today's LangGraph drops it, so its node never runs. New input to the thread clears it.",
        'History keeps it, so then see docs/migration-reference.md, "The test for done".',
    ],
    Why.JSON: _REWRITE,
    Why.TEXT: [f"Replace it with a datetime {_IN_A_NODE}"],
    Why.OTHER_CLASS: _REWRITE,
    Why.ODD_ROW: _REWRITE,
    Why.COMPUTED: [
        "After a wrong zone, migrate with the right one and --replace-zone.",
        "After a wrong policy, a node must set the right time from your own records.",
        'See docs/migration.md, "If you made a mistake".',
        "A log from 0.3.0, and what --json printed, also list values that were there before.",
    ],
    Why.CHANGED_AGAIN: ["Undo the later log, and then this one again."],
    Why.COPIED_THREAD: ["Undo the log that migrated that thread, if there is one.", *_CHECK],
    Why.SEVERAL: [
        "If there is an earlier log, undo that next: repeating this undo ends nothing.",
        *_CHECK,
    ],
    Why.NOT_COMMITTED: _CHECK,
    Why.OTHER_FIELD: _CHECK,
    Why.ONLY_THE_TEXT: _CHECK,
}


def _if_it_is_to_stay_text(table: Table, selection: Selection) -> str:
    """Offer --except only for a field where it would win, and would take no datetime."""
    names = [
        pasteable(pattern.text)
        for pattern, row in table.rows.by_pattern().items()
        if set(row.cells) == {Why.TEXT} and not selection.rest.fields_inside(pattern)
    ]
    if not names:
        return "If it is to stay text, name only the fields that hold datetimes."
    listed = printable(", ".join(names[:MOST_GROUPS]))
    return f"If it is to stay text, give its field to --except: {listed}"


def to_decide(table: Table, selection: Selection, explained: Container[Column] = ()) -> list[str]:
    """The paragraph on each kind of value that was left, unless another has `explained` it."""
    kinds = [one for one in _CHOICES if one in table.columns and one not in explained]
    if not kinds:
        return []
    width = max(len(one.title) for one in kinds)
    lines = ["Decide what becomes of the values that are left:"]
    for kind in kinds:
        first, *more = _CHOICES[kind]
        if kind is Why.TEXT:
            more.append(_if_it_is_to_stay_text(table, selection))
        lines.append(f"  {kind.title:{width}}  {first}")
        lines += [f"  {'':{width}}  {one}" for one in more]
    return ["\n".join(lines)]
