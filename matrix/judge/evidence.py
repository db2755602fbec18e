"""Run the judge's probes on the newest release and on each candidate, one phase after another."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

from .. import environments, releases
from ..environments import Environment
from ..probing import Observed, probe
from ..processes import Failed, fan_out
from ..protocol import Request, Written
from ..releases import PACKAGE
from ..survey import probe_grid
from . import inputs, patches, sources

Look = Literal["own", "grid", "tests", "sweep", "old rules", "upgrade"]
Job = Callable[[], Observed]


@dataclass
class Subject:
    """A serializer under judgement, and what each probe saw of it."""

    name: str
    label: str  # unique, whereas a candidate's folder may be named like a release
    environment: Environment | None = None
    refusal: Failed | None = None  # why there is no environment
    skipped: list[str] = field(default_factory=list)
    seen: dict[Look, Observed] = field(default_factory=dict)


@dataclass(frozen=True)
class Evidence:
    today: Subject
    candidates: list[Subject]
    releases: dict[str, Observed]  # what each wrote, and what it made of each subject's bytes


def _job(subject: Subject, request: Request, *names: str) -> Job:
    assert subject.environment is not None
    return partial(probe, subject.environment, *names, request=request, seconds=600)


def _written(observed: Observed, *only: str) -> Written:
    batch = observed.facts.get("written", {})
    return {source: one for source, one in batch.items() if not only or source in only}


def _look(
    title: str, subjects: list[Subject], plan: Callable[[Subject], dict[Look, Job]], workers: int
) -> list[Subject]:
    """Run the jobs that `plan` gives for each subject, and return the subjects with their yield."""
    plans = [(one, plan(one) if one.environment else {}) for one in subjects]
    jobs = {f"{one.label}: {look}": job for one, its in plans for look, job in its.items()}
    done = fan_out(title, jobs, workers)
    return [
        replace(one, seen=one.seen | {look: done[f"{one.label}: {look}"] for look in its})
        for one, its in plans
    ]


def _install(name: str, source: str, newest: Environment, sdist: Path, folder: Path) -> Subject:
    try:
        environment, skipped = sources.install(source, newest, sdist, folder)
    except Failed as error:
        return Subject(name, f"candidate {name}", refusal=error)
    return Subject(name, f"candidate {name}", environment, skipped=skipped)


def _write(subject: Subject) -> dict[Look, Job]:
    request: Request = {"write": [*inputs.EVERY, inputs.NEW_ZONE], "read_back": True}
    return {"own": _job(subject, request, "scripts", "wire")}


def _examine(sdist: Path, old_rules: Path, subject: Subject) -> dict[Look, Job]:
    assert subject.environment is not None
    with_old_rules: Request = {
        "tzdata": str(old_rules),
        "write": [inputs.RULES_CHANGED],
        "read": {"own": _written(subject.seen["own"], inputs.NEW_ZONE)},
        "zone": inputs.NEW_ZONE,
    }
    jobs: dict[Look, Job] = {
        "tests": _job(subject, {"sdist": str(sdist)}, "upstream_tests"),
        "sweep": _job(subject, {"forms": ["raw datetime"]}, "sweep"),
        "old rules": _job(subject, with_old_rules, "wire"),
    }
    if "grid" not in subject.seen:
        jobs["grid"] = partial(probe_grid, subject.environment)
    return jobs


def _exchange(subjects: list[Subject], workers: int) -> dict[str, Observed]:
    """Have each release write its own bytes, and read every subject's."""
    theirs = {s.label: _written(s.seen["own"], *inputs.STANDARD) for s in subjects if s.environment}
    request: Request = {"write": [*inputs.STANDARD, *inputs.NEIGHBOURS], "read": theirs}
    jobs = {
        version: partial(probe, releases.lock(version), "wire", request=request)
        for version in releases.versions()
    }
    return fan_out("releases", jobs, workers)


def _upgrade(stored: dict[str, Written], subject: Subject) -> dict[Look, Job]:
    read = {**stored, "old rules": _written(subject.seen["old rules"])}
    return {"upgrade": _job(subject, {"read": read, "zone": inputs.RULES_CHANGED}, "wire")}


def gather(candidates: Mapping[str, str], workers: int, grid: Observed | None = None) -> Evidence:
    """`candidates` maps names to sources. `grid` is the newest release's, if it has run."""
    extras = releases.lock("extras")
    today = Subject(extras.pin(PACKAGE) or "", "newest release")
    try:
        sdist = patches.sdist(today.name)
        old_rules = environments.ensure(inputs.OLD_RULES).site_packages
        newest = environments.ensure(extras)
    except Failed as error:
        refusal = Failed(f"cannot set up the newest release: {error}")
        others = [Subject(name, f"candidate {name}", refusal=refusal) for name in candidates]
        return Evidence(replace(today, refusal=refusal), others, {})
    today = replace(today, environment=newest, seen={"grid": grid} if grid else {})

    with tempfile.TemporaryDirectory(prefix="langgraph-dst-") as scratch:
        jobs = {
            name: partial(_install, name, source, newest, sdist, Path(scratch, str(number)))
            for number, (name, source) in enumerate(candidates.items())
        }
        others = list(fan_out("install", jobs, workers).values())
        if grid is None and not any(one.environment for one in others):  # nothing to judge
            return Evidence(today, others, {})
        subjects = _look("write", [today, *others], _write, workers)
        subjects = _look("checks", subjects, partial(_examine, sdist, old_rules), workers)
        released = _exchange(subjects, workers)
        stored = {version: _written(observed) for version, observed in released.items()}
        stored[today.name] = _written(subjects[0].seen["own"])  # other libraries' values too
        today, *others = _look("upgrade", subjects, partial(_upgrade, stored), workers)
    return Evidence(today, others, released)
