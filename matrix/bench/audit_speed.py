"""The audit and the migration beside a bare loop over `saver.list(None)`, on both databases."""

import os
import tempfile
from collections.abc import Iterator

from .. import environments, postgres, releases
from ..environments import Environment
from ..probing import isolated, probe
from ..processes import Failed, run
from ..protocol import Request
from .meter import Cost, measure

_LOAD = "matrix.bench.probes.audit_load"
SIZES = [int(size) for size in os.environ.get("CHECKPOINTS", "10000 100000").split()]
COMMANDS = {"audit": ["--history"], "migrate": ["--zone", "America/New_York", "--write"]}


def _cost(command: str, environment: Environment, database: str, size: int) -> Cost:
    # The address goes by variable, because it may hold a password.
    arguments = f"[os.environ['DB'], *{COMMANDS[command]}]"
    code = f"import os; from fixed.{command}.cli import main; main({arguments})"

    def work() -> None:
        env = isolated(DB=database)
        done = run([str(environment.python), "-c", code], seconds=3600, env=env, cwd=releases.ROOT)
        if f" in {size:,} checkpoints" not in done.stdout or "INCOMPLETE" in done.stdout:
            raise Failed(f"{command} did not read them all: {done.stdout[:100]}{done.stderr}")

    return measure(work, lambda process: code in process.cmdline())


def _compare(name: str, environment: Environment, database: str, folder: str) -> Iterator[str]:
    for size in SIZES:
        request: Request = {"file": f"{folder}/{size}.sqlite", "want": size}
        observed = probe(environment, _LOAD, request=request, database=database, seconds=3600)
        loop = observed.required["figures"]["seconds"]
        for command in COMMANDS:
            cost = _cost(command, environment, database or request["file"], size)
            yield (
                f"{name}, {size:,} checkpoints: {command} {cost.seconds:.1f} s and "
                f"{cost.megabytes:.0f} MB, bare loop {loop:.1f} s, {cost.seconds / loop:.2f}×"
            )


def compare() -> Iterator[str]:
    environment = environments.ensure(releases.lock("extras"))
    with tempfile.TemporaryDirectory() as folder:
        yield from _compare("SQLite", environment, "", folder)
    with postgres.scratch(environment) as database:
        if database:
            yield from _compare("PostgreSQL", environment, database, "")
        else:
            yield f"PostgreSQL: not run. {postgres.HOW_TO_GET}"
