"""Run the judge's probes on each candidate and on its base, one phase after another."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

from .. import environments, postgres, releases, survey
from ..environments import Environment
from ..probing import Observed, probe
from ..processes import Failed, fan_out
from ..protocol import Request, Written
from . import bases, inputs, sources
from .bases import Base

Look = Literal["own", "grid", "tests", "own tests", "sweep", "old rules", "upgrade", "exchange"]
Jobs = dict[Look, Callable[[], Observed]]


@dataclass
class Subject:
    """A serializer under judgement, and what each probe saw of it."""

    name: str
    label: str  # unique, whereas a candidate's folder may be named like a release
    environment: Environment | None = None
    refusal: Failed | None = None  # why there is no environment
    skipped: list[str] = field(default_factory=list)
    seen: dict[Look, Observed] = field(default_factory=dict)
    base: Base | None = None
    tree: Path | None = None  # a candidate's source, with its tests. A wheel has none


@dataclass(frozen=True)
class Evidence:
    today: Subject  # the newest release, or the base of a lone candidate
    candidates: list[Subject]
    releases: dict[str, Observed]  # what each wrote, and what it made of each subject's bytes
    other_bases: list[Subject] = field(default_factory=list)

    def for_subject(self, subject: Subject) -> "Evidence":
        """With the subject's base as `today`, which is what the checks compare it with."""
        its_base = (one for one in self.other_bases if one.base == subject.base)
        return replace(self, today=next(its_base, self.today))


def _job(subject: Subject, request: Request, *names: str) -> Callable[[], Observed]:
    assert subject.environment is not None
    return partial(probe, subject.environment, *names, request=request, seconds=600)


def _written(observed: Observed, *only: str) -> Written:
    batch = observed.facts.get("written", {})
    return {source: one for source, one in batch.items() if not only or source in only}


def _look(title: str, plans: list[tuple[Subject, Jobs]], workers: int) -> list[Subject]:
    """Run each subject's jobs, and return the subjects with what those saw."""
    jobs = {f"{one.label}: {look}": job for one, its in plans for look, job in its.items()}
    done = fan_out(title, jobs, workers)
    return [
        replace(one, seen=one.seen | {look: done[f"{one.label}: {look}"] for look in its})
        for one, its in plans
    ]


# Phase 1: install


def _baseline(base: Base) -> Subject:
    return Subject(base.version, f"release {base.version}", base.environment, base=base)


def _candidate(name: str, source: str, folder: Path) -> Subject:
    subject = Subject(name, f"candidate {name}")
    try:
        found = sources.install_on_its_base(source, folder)
    except Failed as error:
        return replace(subject, refusal=error)
    environment, skipped, base, tree = found
    return replace(subject, environment=environment, skipped=skipped, base=base, tree=tree)


def _install(candidates: Mapping[str, str], scratch: Path, workers: int) -> list[Subject]:
    jobs = {
        name: partial(_candidate, name, source, scratch / str(number))
        for number, (name, source) in enumerate(candidates.items())
    }
    return list(fan_out("install", jobs, workers).values())


# Phase 2: each subject writes its bytes, which the next phase needs


def _write(subjects: list[Subject], workers: int) -> list[Subject]:
    request: Request = {"write": [*inputs.EVERY, inputs.NEW_ZONE], "read_back": True}
    names = ("scripts", "wire", "behaviour", "strict_mode")
    return _look("write", [(s, {"own": _job(s, request, *names)}) for s in subjects], workers)


# Phase 3: the subjects' long probes, and one process for each release


def _examination(subject: Subject, old_rules: Path, server: str, with_survey: bool) -> Jobs:
    assert subject.environment and subject.base
    jobs: Jobs = {}
    if with_survey and subject.label == f"release {bases.newest()}":
        jobs["grid"] = partial(survey.probe_whole_grid, subject.environment, server=server)
    elif "grid" not in subject.seen:
        jobs["grid"] = partial(survey.probe_grid, subject.environment, server=server)
    jobs["sweep"] = _job(subject, {"forms": ["raw datetime"]}, "sweep")
    sdist = subject.base.sdist
    jobs["tests"] = _job(subject, {"sdist": str(sdist)}, "upstream_tests")
    if subject.tree and (changed := sources.changed_tests(subject.tree, sdist)):
        own: Request = {"sdist": str(subject.tree), "test_files": changed}
        jobs["own tests"] = _job(subject, own, "upstream_tests")
    with_old_rules: Request = {
        "tzdata": str(old_rules),
        "write": [inputs.RULES_CHANGED],
        "read": {"own": _written(subject.seen["own"], inputs.NEW_ZONE)},
        "zone": inputs.NEW_ZONE,
    }
    jobs["old rules"] = _job(subject, with_old_rules, "wire")
    return jobs


def _examine(
    subjects: list[Subject], workers: int, server: str, with_survey: bool
) -> tuple[list[Subject], dict[str, Observed]]:
    """Each release writes its own bytes and reads the subjects'. It may run the survey too."""
    old_rules = environments.ensure(inputs.OLD_RULES).site_packages if subjects else Path()
    plans = [(one, _examination(one, old_rules, server, with_survey)) for one in subjects]
    theirs = {one.label: _written(one.seen["own"], *inputs.STANDARD) for one in subjects}
    request: Request = {"write": [*inputs.STANDARD, *inputs.NEIGHBOURS], "read": theirs}
    for lock in map(releases.lock, releases.versions()):
        names = (*survey.probes_for(lock), "wire") if with_survey else ("wire",)
        job = partial(probe, lock, *names, request=request)
        plans.append((Subject(lock.name, lock.name), {"exchange": job}))
    done = _look("checks", plans, workers)
    return done[: len(subjects)], {one.name: one.seen["exchange"] for one in done[len(subjects) :]}


# Phase 4: each subject reads what the releases wrote


def _upgrade(subjects: list[Subject], released: dict[str, Observed], workers: int) -> list[Subject]:
    stored = {version: _written(observed) for version, observed in released.items()}
    by_label = {one.label: one for one in subjects}
    plans: list[tuple[Subject, Jobs]] = []
    for one in subjects:
        assert one.base
        baseline = by_label[_baseline(one.base).label]
        read = stored | {
            baseline.name: _written(baseline.seen["own"]),  # other libraries' values too
            "old rules": _written(one.seen["old rules"]),
        }
        request: Request = {"read": read, "zone": inputs.RULES_CHANGED}
        plans.append((one, {"upgrade": _job(one, request, "wire")}))
    return _look("upgrade", plans, workers)


def gather(
    candidates: Mapping[str, str],
    workers: int,
    grid: Observed | None = None,
    *,
    with_survey: bool = False,
) -> Evidence:
    """`candidates` maps names to sources. `grid` is the newest release's, if it has run.

    `with_survey` also runs the probes of `survey`, so that a full run starts each release once.
    """
    try:
        today = replace(
            _baseline(bases.set_up(bases.newest())), seen={"grid": grid} if grid else {}
        )
    except Failed as error:
        today = Subject(bases.newest(), "newest release", refusal=error)

    # Beside the environments, so that a candidate's can be made of links to their files.
    with tempfile.TemporaryDirectory(prefix="candidates-", dir=environments.cache()) as scratch:
        others = _install(candidates, Path(scratch), workers)
        needed = list(dict.fromkeys(one.base for one in others if one.base))
        baselines = [today, *(_baseline(base) for base in needed if base != today.base)]
        if not with_survey and grid is None:
            if not needed:  # nothing to judge
                return Evidence(today, others, {})
            baselines = [one for one in baselines if one.base in needed]
        subjects = _write([one for one in (*baselines, *others) if one.environment], workers)
        with postgres.server() as server:
            subjects, released = _examine(subjects, workers, server, with_survey)
        finished = {one.label: one for one in _upgrade(subjects, released, workers)}
    today, *older = (finished.get(one.label, one) for one in baselines)
    return Evidence(today, [finished.get(one.label, one) for one in others], released, older)
