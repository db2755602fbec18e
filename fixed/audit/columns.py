"""The columns of the audit's table."""

from .._shared.summary.columns import Column
from .._shared.zones.fit import Standing

_IN_A_NODE = 'docs/migration.md, "Inside a node"'


class Kind(Column):
    SUSPECT = "suspects", ""
    FITS = "fits", "Its thread's zone has that offset at that time."
    DRIFTED = "drifted", "Its thread's zone has that offset at another time.", True
    UTC = "in UTC", "It does not fit, but may be in UTC on purpose."
    OTHER_OFFSET = "other offset", "Its thread's zone does not use that offset.", True
    DISPUTED = "disputed", "The two sources of zone data disagree about it.", True
    NO_ZONE = "no zone", "Its thread has no zone."
    TEXT = "text", f"It is stored as text, which the migration leaves. See {_IN_A_NODE}."


KIND_OF = {
    Standing.FITS: Kind.FITS,
    Standing.FITS_IN_UTC: Kind.FITS,
    Standing.DRIFTED: Kind.DRIFTED,
    Standing.IN_UTC: Kind.UTC,
    Standing.OTHER_OFFSET: Kind.OTHER_OFFSET,
    Standing.DISPUTED: Kind.DISPUTED,
}
