"""Run the tests of the release's own sdist against whatever is installed."""

import gc
import tarfile
from pathlib import Path, PurePosixPath

import pytest

from .values import Facts, Request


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


def observe(request: Request) -> Facts:
    gc.enable()
    # Only the tests are unpacked, so they import the installed package and not the sdist's.
    # tests/test_redis_cache.py flushes the Redis on localhost: it never even reaches the disk.
    left_out = []
    with tarfile.open(request["sdist"]) as sdist:
        for member in sdist:
            parts = PurePosixPath(member.name).parts[1:]
            if not member.isfile() or ".." in parts or parts[0] not in ("tests", "pyproject.toml"):
                continue
            target = Path(*parts)
            if "redis" in target.name:
                left_out.append(str(target))
            elif content := sdist.extractfile(member):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content.read())
    outcomes = Outcomes()
    options = [
        "--assert=plain",
        "--tb=line",
        "--continue-on-collection-errors",
        "-pno:cacheprovider",
    ]
    pytest.main([*options, "-pno:langsmith_plugin", "tests"], plugins=[outcomes])
    passed = sorted(set(outcomes.passed).difference(outcomes.failed))
    yield "tests", {"passed": passed, "failed": outcomes.failed, "left out": left_out}
