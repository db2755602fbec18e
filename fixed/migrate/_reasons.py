"""How a value is changed, or why it is left. `--json` prints the sentences of `Why` as they are."""

from .._shared.summary.columns import Column
from .._shared.zones import zone_data

_SAME_TIME = "at the same instant and wall clock"


class How(Column):
    FITS = "fits", f"given its zone, {_SAME_TIME}"
    MENDED = "mended", "given its zone by keep_wall, which keeps the wall clock and moves it"
    INSTANT_KEPT = (
        "same instant",
        "given its zone by keep_instant, which keeps the instant, and any drift with it",
    )
    REPLACED = "replaced", f"given its thread's zone in place of another, {_SAME_TIME}"
    # The undo's
    AS_LOGGED = "logged", "as the log has it"
    A_COPY = (
        "copies",
        "it equals a changed value, so it is taken for a copy that was stored since. "
        'It may be a new value, so look at these first: --json marks them with "copy"',
    )


class Why(Column):
    DRIFTED = "drifted", "it may have drifted, or have arrived with this offset", True
    UTC = (
        "in UTC",
        "it is in UTC, perhaps on purpose. If it is a time on a clock, name it with --field",
    )
    UTC_OR_DRIFT = "UTC or drift", "it may have drifted, or have arrived in UTC", True
    OTHER_OFFSET = "other offset", "its thread's zone does not use that offset", True
    DOES_NOT_FIT = "misfit", "it does not fit the zone that is to replace its own", True
    IN_DOUBT = "in doubt", "it may be a named value or a copy of one, or it may be another", True
    HELD_BACK = "waits", "it would move, and waits until each value that may be its copy is settled"
    NO_ZONE = "no zone", "its thread has no zone"
    DISPUTED = (
        "disputed",
        "the system's zone data and the tzdata package disagree about it. "
        + zone_data.HOW_TO_AGREE,
        True,
    )
    BAD_KEY = (
        "bad key",
        "it is stored with a zone that cannot be loaded here, or that no longer fits",
        True,
    )
    OLD_SEND = (
        "old Send",
        "it is in a Send that a PostgreSQL saver up to 1.0.4 kept in its checkpoint",
    )
    JSON = "json", "it is in the old json wire type"
    TEXT = "text", "it is stored as text, which the node that reads it may expect"
    OTHER_CLASS = "class", "it is no plain datetime, but of a class such as pendulum's or pandas'"
    ODD_ROW = "odd row", "its row does not pack back to its own bytes"
    # The undo's
    COMPUTED = (
        "computed",
        "it may have been computed from a changed value",
    )
    CHANGED_AGAIN = (
        "changed again",
        "another run seems to have changed it. Undo the later log first",
    )
    COPIED_THREAD = (
        "copied thread",
        "its thread is a copy of a logged one, and another log may have migrated it",
    )
    SEVERAL = "ambiguous", "the log has several old values that it may be, or be a copy of"
    NOT_COMMITTED = "unproven", "it may be a copy, but no logged row shows the change any more"
    OTHER_FIELD = (
        "elsewhere",
        "it equals a changed value, but in a field that the log does not name",
    )
    ONLY_THE_TEXT = "text only", "it has the time that a changed value was moved to, but no zone"


# The reasons that go with a field. Any other is explained with the first threads that it concerns.
OF_A_FIELD = (Why.DRIFTED, Why.UTC, Why.UTC_OR_DRIFT, Why.OTHER_OFFSET)
NEED_AN_ANSWER = (Why.DRIFTED, Why.UTC_OR_DRIFT, Why.OTHER_OFFSET, Why.DOES_NOT_FIT)
