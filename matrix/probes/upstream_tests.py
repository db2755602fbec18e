"""Run the tests of the release's own sdist against whatever is installed."""

import gc
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from ..protocol import Facts, Request


class Outcomes:
    def __init__(self) -> None:
        self.passed: list[str] = []
        self.failed: dict[str, str] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self.failed[report.nodeid] = crash.message if crash else report.longreprtext
        elif report.passed and report.when == "call":
            self.passed.append(report.nodeid)


def observe(request: Request) -> Iterator[Facts]:
    gc.enable()
    # Only the tests are copied, so they import the installed package and not the sdist's.
    # tests/test_redis_cache.py flushes the Redis on localhost: pytest never gets to see it.
    sdist, redis = Path(request["sdist"]), "*redis*"
    shutil.copy(sdist / "pyproject.toml", ".")
    shutil.copytree(sdist / "tests", "tests", ignore=shutil.ignore_patterns(redis))
    left_out = sorted(str(path.relative_to(sdist)) for path in (sdist / "tests").rglob(redis))
    outcomes = Outcomes()
    options = [
        "--assert=plain",
        "--tb=line",
        "--continue-on-collection-errors",
        "-pno:cacheprovider",
        "-pno:langsmith_plugin",
    ]
    pytest.main([*options, "tests"], plugins=[outcomes])
    passed = sorted(set(outcomes.passed).difference(outcomes.failed))
    yield {"tests": {"passed": passed, "failed": outcomes.failed, "left out": left_out}}
