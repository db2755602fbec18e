"""What the harness asks of a probe, and what a probe answers. Both sides import this module.

All of it is JSON. It needs only typing_extensions, which every release's environment has, and
whose TypedDict pydantic can validate on Python 3.11.
"""

from dataclasses import dataclass
from typing import Literal, NotRequired, final

from typing_extensions import TypedDict

Table = Literal["paths", "controls", "shapes", "serializers", "stores"]
Form = Literal["raw", "packed", "ZoneSerializer"]

# A value, described by all that `==` overlooks. Each key is one facet.
Value = TypedDict(
    "Value",
    {
        "type": str,
        "text": str,
        "clock object": NotRequired[bool],  # a datetime or a time, and not text that names one
        "zone": NotRequired[str],
        "fold": NotRequired[int],
        "wall": NotRequired[str],
        "offset": NotRequired[float | None],
        "instant": NotRequired[list[int]],  # microseconds since 1970, and whether it is aware
    },
)


def kept(sent: Value, got: Value) -> bool:
    """The one definition of "kept": every facet came back as it was sent."""
    return got == sent


# The ways in which a round trip ends


@final
class Arrived(TypedDict):
    sent: Value
    got: Value


@final
class Raised(TypedDict):
    sent: Value
    raised: str


@final
class Skipped(TypedDict("Skipped", {"not run": str})):
    """The round trip makes no sense, for the reason given."""


@final
class NoServer(TypedDict("NoServer", {"no server": bool})):
    """The round trip needs PostgreSQL, and there is none."""


Attempted = Arrived | Raised
Trip = Arrived | Raised | Skipped | NoServer


@final
class Stored(TypedDict):
    """A value as one serializer wrote it, for another to read."""

    sent: Value
    type: str
    hex: str


# Both are keyed by the Python source of the input.
Written = dict[str, Stored | Raised]
Read = dict[str, Attempted]


# What each probe reports


class Script(TypedDict):
    status: int | str | None
    lines: list[str]


GridRow = tuple[Table, str, str, dict[Form, Trip]]  # table, row, column and its round trips

SweepForm = Literal["raw datetime", "XBSTACK's workaround", "pack and unpack", "ZoneSerializer"]


class Tally(TypedDict):
    failures: int
    in_gaps: int  # of the failures: at a wall time that does not exist, and with the instant kept
    idle_folds: int  # counted apart: only a fold of 1 was lost, at a time where it has no effect
    input: NotRequired[str]  # the first failing case, and what became of it
    trip: NotRequired[Attempted]


class Sweep(TypedDict):
    zones: int
    cases: int
    forms: dict[SweepForm, Tally]


class Unzoned(TypedDict):
    cases: int
    changed: dict[str, Attempted]  # those that did not come back as they were sent


Tests = TypedDict(
    "Tests",
    {
        "passed": list[str],
        "failed": dict[str, str],
        "uncollected": dict[str, str],
        "left out": list[str],
    },
)


class Answer(TypedDict):
    """What an expression gives for a value, before and after a round trip."""

    question: str
    input: str
    sent: str
    restored: str


@dataclass(frozen=True)
class Changes:
    """Results that depend on whether a restored New York value has its zone."""

    elapsed_minutes: float
    hours_in_day: float
    equals_utc: bool
    set_size: int


class Breach(TypedDict):
    input: str
    effect: str


class StrictMode(TypedDict):
    control: bool  # whether the same alterations did reach the marker outside strict mode
    tried: int
    breaches: list[Breach]


Facts = TypedDict(
    "Facts",
    {
        # every process
        "python": str,
        "machine offset": int,  # of its own zone in winter, in seconds west of UTC
        "installed": dict[str, str],
        "failed": str,
        # scripts
        "repro": Script,
        "containment": Script,
        "branch": int | None,
        # resume
        "graph": list[Trip],
        "graph_packed": list[Trip],
        # drop_in
        "drop_in": list[Trip],
        "other bytes": list[str],  # the kinds of value that it stores unlike the stock serializer
        # grid
        "grid": list[GridRow],
        # impact
        "drift": dict[str, int],
        "reminder": list[str],
        "reminder_packed": list[str],
        # sweep
        "sweep": Sweep,
        # unzoned
        "unzoned": Unzoned,
        # upstream_tests
        "tests": Tests,
        # importing
        "import error": str,
        # wire
        "written": Written,
        "read": dict[str, Read],  # by writer
        "zone": Value | None,
        "default": Read,
        "strict": Read,
        "JSON view": Read,
        "noise": dict[str, list[str]],  # what was logged, warned or printed, by input
        # behaviour
        "answers": list[Answer],
        "changes": Changes,
        # strict_mode
        "strict mode": StrictMode,
        # the benchmarks' probes
        "figures": dict[str, float],
    },
    total=False,
)


class Request(TypedDict, total=False):
    tzdata: str  # a folder with another release of the zone rules
    every_form: bool  # of the grid, for the report. The judge needs fewer
    forms: list[SweepForm]  # of the sweep
    every_year: bool  # adds generated values to the sweep
    # upstream_tests
    sdist: str
    test_files: list[str]
    # wire
    write: list[str]
    read: dict[str, Written]  # by writer
    read_back: bool
    zone: str  # an input to describe under this process's zone rules
    # the benchmarks
    benchmark: str
    file: str
    want: int
