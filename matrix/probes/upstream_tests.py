"""Run the tests of a source tree, a release's or a candidate's, against whatever is installed."""

import gc
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from ..protocol import Facts, Request

_REDIS = re.compile(rb"redis(?!tribut)", re.IGNORECASE)  # but not a licence's "Redistribution"


class Outcomes:
    def __init__(self) -> None:
        self.passed: list[str] = []
        self.failed: dict[str, str] = {}
        self.uncollected: dict[str, str] = {}

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.uncollected[report.nodeid] = report.longreprtext.rpartition("\n")[2]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self.failed[report.nodeid] = crash.message if crash else report.longreprtext
        elif report.passed and report.when == "call":
            self.passed.append(report.nodeid)


def _copy_without_redis(tree: Path) -> list[str]:
    """Upstream's Redis tests flush the Redis on localhost, so pytest sees no file that names it.

    Only the tests are copied, so they import the installed package and not the tree's.
    """
    left_out = []
    for path in sorted((tree / "tests").rglob("*")):
        name = path.relative_to(tree)
        if not path.is_file() or "__pycache__" in name.parts:
            continue
        if _REDIS.search(bytes(name)) or _REDIS.search(path.read_bytes()):
            left_out.append(str(name))
        else:
            name.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, name)
    return left_out


def observe(request: Request) -> Iterator[Facts]:
    gc.freeze()
    gc.enable()
    sys.modules["redis"] = None  # type: ignore[assignment]  # importing it now fails
    tree = Path(request["sdist"])
    shutil.copyfile(tree / "pyproject.toml", "pyproject.toml")
    left_out = _copy_without_redis(tree)
    wanted = [name for name in request.get("test_files", ["tests"]) if name not in left_out]
    outcomes = Outcomes()
    options = [
        "--assert=plain",
        "--tb=line",
        "--continue-on-collection-errors",
        "-pno:cacheprovider",
        "-pno:langsmith_plugin",
    ]
    status = pytest.main([*options, *wanted], plugins=[outcomes]) if wanted else 0
    if status not in (0, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
        raise RuntimeError(f"pytest could not run the tests: exit status {status}")
    yield {
        "tests": {
            "passed": sorted(set(outcomes.passed).difference(outcomes.failed)),
            "failed": outcomes.failed,
            "uncollected": outcomes.uncollected,
            "left out": left_out,
        }
    }
