"""What a run found, and its stored form, `results.json`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from .processes import CannotTest
from .protocol import Changes, Form, Table
from .text import reason

NO_SERVER = "no PostgreSQL server"
NOT_FIXED = "Not fixed, and not required to be"  # the title of a note


class Verdict(StrEnum):
    # the bug, on one release
    REPRODUCED = "reproduced"
    FIXED = "fixed"
    # one value, after one round trip
    KEPT = "kept"
    LOST = "lost"  # the right instant, but not the zone or the fold
    CHANGED_TYPE = "changed type"
    WRONG_INSTANT = "wrong instant"
    RAISED = "raised"
    # one check of a candidate
    HOLDS = "holds"
    FAILS = "fails"
    NO_TESTS = "no tests"  # it brings none of its own, which is no fault and no evidence
    # no verdict
    ERROR = "error"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Cell:
    verdict: Verdict
    reason: str = ""
    no_server: bool = False  # it did not run for want of PostgreSQL


@dataclass(frozen=True)
class Place:
    """Where a verdict stands. Its text is for people, and nothing is decided from it."""

    table: Table | Literal["releases", "grid", "checks"]
    row: str = ""
    column: str = ""
    form: Form | None = None

    def __str__(self) -> str:
        if self.table == "releases":
            return f"{self.row} / {_release_title(self.column, self.form)}"
        if self.table == "checks":
            return f"{self.column or 'newest release'} / {self.row}"
        return " / ".join(filter(None, (self.table, self.row, self.column, self.form)))


def _release_title(column: str, form: Form | None) -> str:
    return ", ".join(part for part in (column, form) if part and part != "raw")


@dataclass(frozen=True)
class Release:
    version: str
    serializer: Cell
    containment: Cell
    graph: Cell
    graph_packed: Cell
    installed: dict[str, str]
    drop_in: Cell  # ZoneSerializer

    def placed(self) -> Iterator[tuple[Place, Cell]]:
        place = partial(Place, "releases", self.version)
        yield place("serializer", "raw"), self.serializer
        yield place("graph resume", "raw"), self.graph
        yield place("serializer", "packed"), self.containment
        yield place("graph resume", "packed"), self.graph_packed
        yield place("", "ZoneSerializer"), self.drop_in

    @property
    def cells(self) -> dict[str, Cell]:
        """By the title of their column."""
        return {_release_title(place.column, place.form): cell for place, cell in self.placed()}


@dataclass(frozen=True)
class Example:
    """From the newest release on which `repro.py` reproduced the bug."""

    version: str
    output: list[str]
    line: int | None = None  # of the responsible branch in jsonplus.py


@dataclass(frozen=True)
class GridCell:
    table: Table
    row: str
    raw: Cell
    packed: Cell | None = None  # a control is only sent raw
    column: str = ""
    drop_in: Cell | None = None

    @property
    def forms(self) -> dict[Form, Cell]:
        cells: dict[Form, Cell | None] = {
            "raw": self.raw,
            "packed": self.packed,
            "ZoneSerializer": self.drop_in,
        }
        return {form: cell for form, cell in cells.items() if cell}


@dataclass(frozen=True)
class Reach:
    version: str
    failure: str = ""
    installed: dict[str, str] = field(default_factory=dict)
    zones_by_minutes_off: dict[int, int] = field(default_factory=dict)
    reminder: list[str] = field(default_factory=list)
    reminder_packed: list[str] = field(default_factory=list)
    grid: list[GridCell] = field(default_factory=list)


@dataclass(frozen=True)
class Check:
    verdict: Verdict
    summary: str = ""  # the harness's own words
    example: str = ""  # the smallest failing input and its outcome, or why there is no verdict
    harm: Verdict | None = None  # what became of that input, if it was a round trip


@dataclass(frozen=True)
class Judgement:
    name: str
    checks: dict[str, Check]
    bytes_per_value: int | None = None
    notes: dict[str, list[str]] = field(default_factory=dict)
    base: str = ""  # the release that it was compared with
    changes: Changes | None = None
    python: str = ""  # the version that it ran on

    def having(self, *verdicts: Verdict) -> list[str]:
        return [name for name, check in self.checks.items() if check.verdict in verdicts]


@dataclass(frozen=True)
class Results:
    format: Literal[1]
    python: str
    releases: list[Release]
    example: Example | None = None
    reach: Reach | None = None
    judgements: list[Judgement] = field(default_factory=list)  # the newest release comes first

    def placed(self) -> Iterator[tuple[Place, Cell]]:
        """Every verdict, and where it stands."""
        for release in self.releases:
            yield from release.placed()
        if self.reach:
            if self.reach.failure:
                yield Place("grid"), Cell(Verdict.ERROR, self.reach.failure)
            for one in self.reach.grid:
                for form, cell in one.forms.items():
                    yield Place(one.table, one.row, one.column, form), cell
        for number, judgement in enumerate(self.judgements):
            candidate = judgement.name if number else ""
            for name, check in judgement.checks.items():
                yield Place("checks", name, candidate), Cell(check.verdict, check.example)


_ADAPTER = TypeAdapter(Results)


def dumps(results: Results) -> str:
    return _ADAPTER.dump_json(results, indent=1, exclude_defaults=True).decode() + "\n"


def load(path: Path) -> Results:
    try:
        return _ADAPTER.validate_json(path.read_bytes())
    except OSError as error:
        raise CannotTest(f"cannot read {path.name}: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        cause = reason(f"{'.'.join(map(str, first['loc']))} {first['msg']}")
        raise CannotTest(
            f"{path.name} is not in format 1, which this version reads: {cause}"
        ) from None
