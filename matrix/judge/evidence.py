"""Run the judge's probes on each candidate and on its base."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal, Self

from .. import environments, postgres, releases, survey
from ..environments import Environment
from ..probing import Observed, probe
from ..processes import Failed, fan_out
from ..protocol import Request, Written
from . import _clean_install, bases, inputs, sources
from .bases import Base

Look = Literal[
    "own",
    "western machine",
    "old rules",
    "grid",
    "sweep",
    "tests",
    "own tests",
    "clean",
    "no zone data",
    "upgrade",
]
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
    baseline: Subject  # what a subject is compared with: the newest release, or a candidate's base
    candidates: list[Subject]
    releases: dict[str, Observed]  # what each wrote, and what it made of each subject's bytes
    other_bases: list[Subject] = field(default_factory=list)

    def for_subject(self, subject: Subject) -> "Evidence":
        """The same evidence, with the subject's own base as the baseline."""
        its_base = (one for one in self.other_bases if one.base == subject.base)
        return replace(self, baseline=next(its_base, self.baseline))


def _job(
    subject: Subject, request: Request, *names: str, machine: Mapping[str, str] | None = None
) -> Callable[[], Observed]:
    """Prepare a run of these probes. Without `machine`, it runs on one in UTC."""
    assert subject.environment is not None
    return partial(
        probe, subject.environment, *names, request=request, seconds=600, variables=machine
    )


def _written(observed: Observed, *only: str) -> Written:
    batch = observed.facts.get("written", {})
    return {source: one for source, one in batch.items() if not only or source in only}


def _release(version: str) -> Subject:
    subject = Subject(version, f"release {version}")
    try:
        base = bases.set_up(version)
    except Failed as error:
        return replace(subject, refusal=error)
    return replace(subject, environment=base.environment, base=base)


def _candidate(name: str, source: str, folder: Path) -> Subject:
    subject = Subject(name, f"candidate {name}")
    try:
        environment, skipped, base, tree = sources.install_on_its_base(source, folder)
    except Failed as error:
        return replace(subject, refusal=error)
    return replace(subject, environment=environment, skipped=skipped, base=base, tree=tree)


class Trial(ExitStack):
    """The candidates, installed beside their bases until the `with` block ends.

    `candidates` maps names to sources. `with_newest` tries the newest release even if it is no
    candidate's base. Call `write`, run the releases, and then call `examine`.
    """

    def __init__(self, candidates: Mapping[str, str], workers: int, *, with_newest: bool) -> None:
        super().__init__()
        self._sources, self._workers, self._with_newest = candidates, workers, with_newest

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._newest = _release(bases.newest())
            # Beside the environments, so that a candidate's can be made of links to their files.
            scratch = tempfile.TemporaryDirectory(prefix="candidates-", dir=environments.cache())
            self._scratch = Path(stack.enter_context(scratch))
            self._install()
            self.server = stack.enter_context(postgres.server()) if self.subjects else ""
            self.push(stack.pop_all())
        return self

    def _install(self) -> None:
        jobs = {
            name: partial(_candidate, name, source, self._scratch / str(number))
            for number, (name, source) in enumerate(self._sources.items())
        }
        self._candidates = list(fan_out("install", jobs, self._workers).values())
        versions = [self._newest.name] if self._with_newest else []
        versions += [one.base.version for one in self._candidates if one.base]
        self._baselines = {
            version: self._newest if version == self._newest.name else _release(version)
            for version in dict.fromkeys(versions)
        }
        everyone = (*self._baselines.values(), *self._candidates)
        self.subjects = [one for one in everyone if one.environment]

    def _look(self, title: str, jobs_for: Callable[[Subject], Jobs]) -> None:
        """Run each subject's jobs, and add what they saw to it."""
        jobs, owners = {}, {}
        for subject in self.subjects:
            for look, job in jobs_for(subject).items():
                name = f"{subject.label}: {look}"
                jobs[name], owners[name] = job, (subject, look)
        for name, observed in fan_out(title, jobs, self._workers).items():
            subject, look = owners[name]
            subject.seen[look] = observed

    def write(self) -> Request:
        """Each subject writes its bytes. Return what every release must then write and read."""
        request: Request = {"write": [*inputs.EVERY, inputs.NEW_ZONE], "read_back": True}
        # `wire` is first, so that it also hears a warning that comes only once.
        names = ("wire", "scripts", "behaviour", "unzoned", "strict_mode")
        self._look("write", lambda subject: {"own": _job(subject, request, *names)})
        self._look("other machines", self._on_western_machines)
        theirs = {one.label: _written(one.seen["own"], *inputs.STANDARD) for one in self.subjects}
        return {"write": [*inputs.STANDARD, *inputs.NEIGHBOURS], "read": theirs}

    def _on_western_machines(self, subject: Subject) -> Jobs:
        with_old_rules: Request = {
            "tzdata": str(environments.ensure(inputs.OLD_RULES).site_packages),
            "write": [inputs.RULES_CHANGED],
            "read": {"own": _written(subject.seen["own"], inputs.NEW_ZONE)},
            "zone": inputs.NEW_ZONE,
        }
        round_trips: Request = {"write": list(inputs.EVERY), "read_back": True}
        return {
            "western machine": _job(subject, round_trips, "wire", machine=inputs.WESTERN_MACHINE),
            "old rules": _job(subject, with_old_rules, "wire", machine=inputs.WESTERN_MACHINE),
        }

    def examine(self, released: dict[str, Observed], grid: Observed | None) -> Evidence:
        """Run the remaining probes. `grid` is the newest release's, if it has run already."""
        if grid:
            self._newest.seen["grid"] = grid
        self._look("checks", partial(self._examination, released))
        baseline, *others = self._baselines.values() or [self._newest]
        return Evidence(baseline, self._candidates, released, others)

    def _examination(self, released: dict[str, Observed], subject: Subject) -> Jobs:
        assert subject.environment and subject.base
        jobs: Jobs = {}
        if "grid" not in subject.seen:
            jobs["grid"] = partial(survey.probe_grid, subject.environment, server=self.server)
        sweep: Request = {"forms": ["raw datetime"], "every_year": True}
        jobs["sweep"] = _job(subject, sweep, "sweep", machine=inputs.WESTERN_MACHINE)
        sdist, baseline = subject.base.sdist, self._baselines[subject.base.version]
        jobs["tests"] = _job(subject, {"sdist": str(sdist)}, "upstream_tests")
        if subject.tree and (changed := sources.changed_tests(subject.tree, sdist)):
            own: Request = {"sdist": str(subject.tree), "test_files": changed}
            jobs["own tests"] = _job(subject, own, "upstream_tests")
        jobs["clean"] = partial(_clean_install.round_trips, subject.environment, self._scratch)
        old_bytes = {version: _written(observed) for version, observed in released.items()}
        old_bytes[baseline.name] = _written(baseline.seen["own"])  # other libraries' values too
        stored = old_bytes | {"own": _written(subject.seen["own"], *inputs.STANDARD)}
        jobs["no zone data"] = partial(
            _clean_install.without_zone_data, subject.environment, self._scratch, stored
        )
        old_bytes["old rules"] = _written(subject.seen["old rules"])
        old_bytes["western machine"] = _written(subject.seen["western machine"])
        reading: Request = {"read": old_bytes, "zone": inputs.RULES_CHANGED}
        jobs["upgrade"] = _job(subject, reading, "wire", machine=inputs.EASTERN_MACHINE)
        return jobs


def gather(candidates: Mapping[str, str], workers: int) -> Evidence:
    """Run a whole trial, in which the releases only write and read."""
    with Trial(candidates, workers, with_newest=False) as trial:
        exchange = trial.write()
        versions = releases.versions() if trial.subjects else []
        released, _ = survey.run_releases(versions, workers, rows=False, exchange=exchange)
        return trial.examine(released, None)
