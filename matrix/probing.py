"""Start probes inside an environment, and collect what they observed."""

import json
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

from . import environments
from .environments import Environment
from .processes import Command, Failed, Finished, run
from .protocol import Facts, Request
from .releases import Lock
from .text import reason

PROBES = Path(__file__).resolve().parent / "probes"
SECONDS = 120.0
_FACTS = TypeAdapter(Facts)


@dataclass(frozen=True)
class Observed:
    """Observations by name. Asking for one that never came raises Failed with the cause."""

    facts: Facts = field(default_factory=Facts)
    failure: str = ""

    def __getitem__(self, name: str) -> Any:
        if name not in self.facts:
            raise Failed(self.failure or f"the probe did not report {name}")
        return dict(self.facts)[name]

    @property
    def required(self) -> Facts:
        """`observed.required[name]` is `observed[name]`, with the name and its type checked."""
        return cast(Facts, self)


def isolated(**extra: str) -> dict[str, str]:
    """A probe's variables. An empty PYTHONTZPATH makes the pinned tzdata the only zone rules."""
    needed = ("PATH", "HOME", "LD_LIBRARY_PATH")
    passed = {k: v for k, v in os.environ.items() if k in needed or k.startswith("PG")}
    return {**passed, "TZ": "UTC", "PYTHONTZPATH": "", **extra}


def _mismatch(lock: Lock, installed: Mapping[str, str]) -> str:
    found = set(installed.items())
    if missing := lock.pins() - found:
        name, version = min(missing)
        return f"the lock pins {name} {version}, but {installed.get(name, 'none')} is installed"
    if unpinned := found - lock.pins(conditional=True):
        name, version = min(unpinned)
        return f"{name} {version} is installed, but the lock does not pin it"
    return ""


def _validated(line: str) -> Facts:
    try:
        return _FACTS.validate_json(line, strict=True, extra="forbid")
    except ValidationError as error:
        first = error.errors()[0]
        return {"failed": f"a probe broke the protocol: {json.dumps(first['loc'])} {first['msg']}"}


def _collect(done: Finished) -> Observed:
    facts: Facts = {}
    failures = []
    # Whole lines only: a probe that was stopped may have written half of its last one.
    for line in done.stdout.split("\n")[:-1]:
        if line.startswith('{"'):
            facts |= _validated(line)
        if "failed" in facts:
            failures.append(facts.pop("failed"))
    if done.failure:
        failures.append(" ".join([done.failure, *done.stderr.strip().splitlines()[-1:]]))
    return Observed(facts, reason("; ".join(dict.fromkeys(failures))))


def probe(
    target: Environment | Lock,
    *names: str,
    request: Request | None = None,
    database: str = "",
    seconds: float | None = None,
    variables: Mapping[str, str] | None = None,
) -> Observed:
    """Run the named probes in one process, because importing LangChain is most of the cost.

    A name is that of a module in `probes/`, or the dotted name of one elsewhere.
    """
    modules = [name if "." in name else f"matrix.probes.{name}" for name in names]
    try:
        environment = environments.ensure(target) if isinstance(target, Lock) else target
        with tempfile.TemporaryDirectory(prefix="langgraph-dst-") as scratch:
            Path(scratch, "request.json").write_text(json.dumps(request or {}))
            env = isolated(
                TMPDIR=scratch,
                PYDANTIC_DISABLE_PLUGINS="1",  # no lock has one, and looking for them is slow
                PROBE_BYTECODE=str(environments.cache() / "bytecode"),
                PROBE_DATABASE=database,  # a variable, because it may hold a password
            )
            env.update(variables or {})
            entry = PROBES / "support" / "entry.py"
            command: Command = (environment.python, "-I", "-X", "utf8", entry, *modules)
            done = run(command, seconds=seconds or SECONDS, env=env, cwd=Path(scratch))
    except Failed as error:
        return Observed(failure=reason(f"no environment: {error}"))

    observed = _collect(done)
    installed = observed.facts.get("installed")
    if environment.lock and installed is not None:
        wrong = _mismatch(environment.lock, installed)
        if wrong:
            environments.discard(environment)
            return Observed({"installed": installed}, reason(wrong))
    return observed
