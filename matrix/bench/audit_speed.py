"""The audit, the migration and its undoing, beside a bare loop over `saver.list(None)`."""

import os
import sysconfig
import tempfile
from collections.abc import Iterator

from .. import environments, postgres, releases
from ..environments import Environment
from ..probing import isolated, probe
from ..processes import Failed, run
from ..protocol import Request
from .meter import Cost, measure

_LOAD = "matrix.bench.probes.audit_load"
_OUR_PACKAGES = sysconfig.get_path("purelib")  # for webencodings, which no lock has
SIZES = [int(size) for size in os.environ.get("CHECKPOINTS", "10000 100000").split()]


def _commands(log: str) -> dict[str, tuple[str, list[str]]]:
    """The package and the options of each. The undo goes last, and restores what is migrated."""
    migrate = ["--zone", "America/New_York", "--field", "due", "--write", "--log", log]
    return {
        "audit": ("audit", ["--history"]),
        "migrate": ("migrate", migrate),
        "undo": ("migrate", ["--undo", log, "--write"]),
    }


def _cost(
    command: str, options: list[str], environment: Environment, database: str, size: int
) -> Cost:
    # The address goes by variable, because it may hold a password.
    code = (
        f"import os, sys; sys.path.append({_OUR_PACKAGES!r}); "
        f"from fixed.{command}.cli import main; main([os.environ['DB'], *{options}])"
    )

    def work() -> None:
        env = isolated(DB=database)
        done = run([str(environment.python), "-c", code], seconds=3600, env=env, cwd=releases.ROOT)
        if f" in {size:,} checkpoints" not in done.stdout or "INCOMPLETE" in done.stdout:
            raise Failed(f"{command} did not read them all: {done.stdout[:100]}{done.stderr}")
        if " 0 values in " in done.stdout:
            raise Failed(f"{command} had nothing to do: {done.stdout[:100]}")

    return measure(work, lambda process: code in process.cmdline())


def _compare(name: str, environment: Environment, database: str, folder: str) -> Iterator[str]:
    for size in SIZES:
        request: Request = {"file": f"{folder}/{size}.sqlite", "want": size}
        observed = probe(environment, _LOAD, request=request, database=database, seconds=3600)
        loop = observed.required["figures"]["seconds"]
        for label, (command, options) in _commands(f"{folder}/{name}{size}.jsonl").items():
            cost = _cost(command, options, environment, database or request["file"], size)
            yield (
                f"{name}, {size:,} checkpoints: {label} {cost.seconds:.1f} s and "
                f"{cost.megabytes:.0f} MB, bare loop {loop:.1f} s, {cost.seconds / loop:.2f}×"
            )


def compare() -> Iterator[str]:
    environment = environments.ensure(releases.lock("extras"))
    with tempfile.TemporaryDirectory() as folder:
        yield from _compare("SQLite", environment, "", folder)
    with tempfile.TemporaryDirectory() as folder, postgres.scratch(environment) as database:
        if database:
            yield from _compare("PostgreSQL", environment, database, folder)
        else:
            yield f"PostgreSQL: not run. {postgres.HOW_TO_GET}"
