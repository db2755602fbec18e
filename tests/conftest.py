import os
import shutil

import pytest
from fixes import BASE
from helpers import ROOT

from matrix import environments, postgres, releases
from matrix.judge import bases, patches

pytest_plugins = ["audit_helpers", "sqlite_helpers"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"audit", "migrate", "db", "file"} & set(item.fixturenames):
            item.add_marker("savers")


@pytest.fixture(autouse=True, scope="session")
def only_servers_of_our_own():
    os.environ.pop(postgres.VARIABLE, None)


@pytest.fixture(scope="session")
def server():
    """The URI of a throwaway PostgreSQL."""
    folder = postgres.programs()
    if folder is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with postgres.throwaway(folder) as uri:
        yield uri


@pytest.fixture(scope="session")
def sdist():
    return patches.sdist(BASE)


@pytest.fixture(scope="session")
def patched(sdist, tmp_path_factory):
    """Upstream's package with fixed/upstream.patch, laid out as in its monorepo."""
    package, _ = patches.apply(ROOT / "fixed/upstream.patch", sdist, tmp_path_factory.mktemp("fix"))
    return package


@pytest.fixture(scope="session")
def extras():
    """The judge's environment for the release that the stored patches are based on."""
    return bases.set_up(BASE).environment


@pytest.fixture(scope="session")
def buggy():
    """The environment of a release that has the bug, whichever release is the newest."""
    return environments.ensure(releases.lock(BASE))


def copy_of_the_project(copy):
    """With the locks of a few releases."""
    for name in ("repro", "fixed", "matrix"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("noxfile.py", "pyproject.toml", "requirements.txt", "RESULTS.md"):
        shutil.copy(ROOT / name, copy)
    for version in set(releases.versions()[:-1]) - {"1.0.9", "2.0.0", BASE}:
        (copy / f"matrix/locks/{version}.txt").unlink()
    return copy


# CI's last step runs the whole probes, on the stored candidates. The tests need only a sample.
FEW_ZONES = "available_timezones = lambda: {'America/New_York', 'Etc/GMT+0'}"
SAMPLES = {
    "sweep": FEW_ZONES,
    "behaviour": FEW_ZONES,
    "impact": FEW_ZONES,
    "support/savers": "BACKENDS = ('memory', 'PostgreSQL')",
    "support/paths": "PATHS = dict(list(PATHS.items())[:3])",
    "upstream_tests": "observe = lambda request, whole=observe: "
    "whole({'test_files': ['tests/test_jsonplus.py'], **request})",
}


def with_quick_probes(copy):
    for probe, line in SAMPLES.items():
        with (copy / f"matrix/probes/{probe}.py").open("a") as file:
            print(line, file=file)
    return copy


@pytest.fixture
def checkout(tmp_path):
    """A copy of the project that a test may damage."""
    return copy_of_the_project(tmp_path / "checkout")


@pytest.fixture
def quick_checkout(checkout):
    return with_quick_probes(checkout)


@pytest.fixture(scope="session")
def quick_probes(tmp_path_factory):
    return (
        with_quick_probes(copy_of_the_project(tmp_path_factory.mktemp("quick"))) / "matrix/probes"
    )


@pytest.fixture
def empty_cache(tmp_path):
    """It has no environment, but shares the usual cache's bytecode, which is slow to make."""
    (shared := environments.cache() / "bytecode").mkdir(parents=True, exist_ok=True)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/bytecode").symlink_to(shared)
    return tmp_path / "cache"
