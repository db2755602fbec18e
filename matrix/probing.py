"""Start probes inside an environment, and collect what they observed."""

import json
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import environments
from .environments import Environment
from .processes import Failed, run
from .releases import Lock
from .text import reason

PROBES = Path(__file__).resolve().parent / "probes"
SECONDS = 120.0


@dataclass(frozen=True)
class Observed:
    """Observations by name. Asking for one that never came raises Failed with the cause."""

    facts: Mapping[str, Any] = field(default_factory=dict)
    failure: str = ""

    def __getitem__(self, name: str) -> Any:
        if name not in self.facts:
            raise Failed(self.failure or f"the probe did not report {name}")
        return self.facts[name]


def isolated(**extra: str) -> dict[str, str]:
    """A probe's variables. An empty PYTHONTZPATH makes the pinned tzdata the only zone rules."""
    needed = ("PATH", "HOME", "LD_LIBRARY_PATH")
    passed = {k: v for k, v in os.environ.items() if k in needed or k.startswith("PG")}
    return {**passed, "TZ": "UTC", "PYTHONTZPATH": "", **extra}


def _mismatch(lock: Lock, installed: Mapping[str, str]) -> str:
    found = set(installed.items())
    for name, version in sorted(lock.pins() - found):
        return f"the lock pins {name} {version}, but {installed.get(name, 'none')} is installed"
    for name, version in sorted(found - lock.pins(conditional=True)):
        return f"{name} {version} is installed, but the lock does not pin it"
    return ""


def probe(
    target: Environment | Lock,
    *names: str,
    request: Mapping[str, object] | None = None,
    database: str = "",
    seconds: float | None = None,
) -> Observed:
    """Run the named probes in one process, because importing LangChain is most of the cost."""
    try:
        environment = environments.ensure(target) if isinstance(target, Lock) else target
        with tempfile.TemporaryDirectory(prefix="langgraph-dst-") as scratch:
            Path(scratch, "request.json").write_text(json.dumps(request or {}))
            env = isolated(
                TMPDIR=scratch,
                PROBE_BYTECODE=str(environments.cache() / "bytecode"),
                PROBE_DATABASE=database,  # a variable, because it may hold a password
            )
            command = [str(environment.python), "-I", "-X", "utf8", str(PROBES / "run.py"), *names]
            done = run(command, seconds=seconds or SECONDS, env=env, cwd=Path(scratch))
    except Failed as error:
        return Observed(failure=reason(f"no environment: {error}"))

    # Whole lines only: a probe that was stopped may have written half of its last one.
    lines = [json.loads(line) for line in done.stdout.split("\n")[:-1] if line.startswith('["')]
    facts = dict(lines)
    failures = [value for name, value in lines if name == "failed"]
    if done.failure:
        failures.append(" ".join([done.failure, *done.stderr.strip().splitlines()[-1:]]))
    installed = facts.get("installed")
    if (
        environment.lock
        and installed is not None
        and (wrong := _mismatch(environment.lock, installed))
    ):
        environment.ready.unlink(missing_ok=True)  # the next run builds it again
        return Observed({"installed": installed}, reason(wrong))
    return Observed(facts, reason("; ".join(dict.fromkeys(failures))))
