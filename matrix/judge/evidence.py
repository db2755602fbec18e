"""Run the judge's probes on the newest release and on each candidate."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from .. import environments, releases
from ..environments import Environment
from ..probing import Observed, probe
from ..processes import Failed, fan_out
from ..releases import PACKAGE
from ..survey import probe_grid
from . import inputs, patches, sources


@dataclass
class Subject:
    """A serializer under judgement, and what each probe saw of it."""

    name: str
    label: str  # unique, whereas a candidate's folder may be named like a release
    environment: Environment | None = None
    refusal: Failed | None = None  # why there is no environment
    skipped: list[str] = field(default_factory=list)
    seen: dict[str, Observed] = field(default_factory=dict)


@dataclass(frozen=True)
class Evidence:
    today: Subject
    candidates: list[Subject]
    releases: dict[str, Observed]  # what each wrote, and what it made of each subject's bytes


def _look(subject: Subject, label: str, *names: str, **request: object) -> None:
    assert subject.environment is not None
    subject.seen[label] = probe(subject.environment, *names, request=request, seconds=600)


def _look_at_grid(subject: Subject) -> None:
    assert subject.environment is not None
    subject.seen["grid"] = probe_grid(subject.environment)


def _written(observed: Observed, *only: str) -> dict[str, object]:
    batch = observed.facts.get("written", {})
    return {source: one for source, one in batch.items() if not only or source in only}


def _set_up(subject: Subject, build: Callable[[], tuple[Environment, list[str]]]) -> None:
    try:
        subject.environment, subject.skipped = build()
    except Failed as error:
        subject.refusal = error
        return
    write = [*inputs.EVERY, inputs.NEW_ZONE]
    _look(subject, "own", "scripts", "wire", write=write, read_back=True)


def _with_other_rules(subject: Subject, old_rules: Path) -> None:
    read = {"own": _written(subject.seen["own"], inputs.NEW_ZONE)}
    request = {"tzdata": str(old_rules), "write": [inputs.RULES_CHANGED], "zone": inputs.NEW_ZONE}
    _look(subject, "old rules", "wire", read=read, **request)


def gather(candidates: Mapping[str, str], workers: int, grid: Observed | None = None) -> Evidence:
    """`candidates` maps names to sources. `grid` is the newest release's, if it has run."""
    extras = releases.lock("extras")
    today = Subject(extras.pin(PACKAGE) or "", "newest release")
    others = [Subject(name, f"candidate {name}") for name in candidates]
    try:
        sdist = patches.sdist(today.name)
        old_rules = environments.ensure(inputs.OLD_RULES).site_packages
        newest = environments.ensure(extras)
    except Failed as error:
        for one in (today, *others):
            one.refusal = Failed(f"cannot set up the newest release: {error}")
        return Evidence(today, others, {})

    with tempfile.TemporaryDirectory(prefix="langgraph-dst-") as scratch:
        jobs: dict[str, Callable[[], None]] = {}
        for number, one in enumerate(others):
            folder = Path(scratch, str(number))
            build = partial(sources.install, candidates[one.name], newest, sdist, folder)
            jobs[one.label] = partial(_set_up, one, build)
        jobs[today.label] = partial(_set_up, today, lambda: (newest, []))
        fan_out("install", jobs, workers)
        subjects = [one for one in (today, *others) if one.environment]
        if len(subjects) == 1 and grid is None:  # a lone candidate, and nothing to judge
            return Evidence(today, others, {})

        jobs = {}
        if grid:
            today.seen["grid"] = grid
        for one in subjects:
            label = one.label
            if "grid" not in one.seen:
                jobs[f"{label}: grid"] = partial(_look_at_grid, one)
            jobs[f"{label}: tests"] = partial(
                _look, one, "tests", "upstream_tests", sdist=str(sdist)
            )
            jobs[f"{label}: sweep"] = partial(_look, one, "sweep", "sweep", forms=["raw datetime"])
            jobs[f"{label}: old rules"] = partial(_with_other_rules, one, old_rules)
        theirs = {one.label: _written(one.seen["own"], *inputs.STANDARD) for one in subjects}
        request = {"write": [*inputs.STANDARD, *inputs.NEIGHBOURS], "read": theirs}
        released: dict[str, Observed] = {}

        def exchange(version: str) -> None:
            released[version] = probe(releases.lock(version), "wire", request=request)

        jobs |= {version: partial(exchange, version) for version in releases.versions()}
        fan_out("checks", jobs, workers)

        released = {version: released[version] for version in releases.versions()}
        stored = {version: _written(observed) for version, observed in released.items()}
        stored[today.name] = _written(today.seen["own"])  # other libraries' values too
        jobs = {}
        for one in subjects:
            read = {**stored, "old rules": _written(one.seen["old rules"])}
            look = partial(_look, one, "upgrade", "wire", read=read, zone=inputs.RULES_CHANGED)
            jobs[one.label] = look
        fan_out("upgrade", jobs, workers)
    return Evidence(today, others, released)
