"""The audit beside a bare loop over `saver.list(None)`, at two sizes, on both databases."""

import tempfile
from collections.abc import Iterator

from .. import environments, postgres, releases
from ..environments import Environment
from ..probing import isolated, probe
from ..processes import Failed, run
from ..protocol import Request
from .meter import measure

_LOAD = "matrix.bench.probes.audit_load"
SIZES = (10_000, 100_000)


def _compare(name: str, environment: Environment, database: str, file: str) -> Iterator[str]:
    # The address goes by variable, because it may hold a password.
    code = (
        "import os; from fixed.audit.cli import main; exit(main([os.environ['DB'], '--history']))"
    )
    command, env = [str(environment.python), "-c", code], isolated(DB=database or file)
    for have, want in zip((0, *SIZES), SIZES, strict=False):
        request: Request = {"file": file, "have": have, "want": want}
        observed = probe(environment, _LOAD, request=request, database=database, seconds=1800)
        loop = observed.required["figures"]

        def audit(expected: float = loop["checkpoints"]) -> None:
            done = run(command, seconds=1800, env=env, cwd=releases.ROOT)
            if f"suspects in {expected:,} checkpoints" not in done.stdout:
                raise Failed(f"the audit did not read them all: {done.stdout[:100]}{done.stderr}")

        cost = measure(audit, lambda process: code in process.cmdline())
        yield (
            f"{name}, {loop['checkpoints']:,} checkpoints: audit {cost.seconds:.1f} s and "
            f"{cost.megabytes:.0f} MB, bare loop {loop['seconds']:.1f} s, "
            f"{cost.seconds / loop['seconds']:.2f}× its time"
        )


def compare() -> Iterator[str]:
    environment = environments.ensure(releases.lock("extras"))
    with tempfile.TemporaryDirectory() as folder:
        yield from _compare("SQLite", environment, "", f"{folder}/checkpoints.sqlite")
    with postgres.scratch(environment) as database:
        if database:
            yield from _compare("PostgreSQL", environment, database, "")
        else:
            yield f"PostgreSQL: not run. {postgres.HOW_TO_GET}"
