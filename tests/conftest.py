import os
import shutil

import pytest
from fixes import BASE
from helpers import ROOT

from matrix import environments, postgres, releases
from matrix.judge import bases, patches

pytest_plugins = ["audit_helpers"]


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


@pytest.fixture
def checkout(tmp_path):
    """A copy of the project that a test may damage, with the locks of a few releases."""
    copy = tmp_path / "checkout"
    for name in ("repro", "fixed", "matrix"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("noxfile.py", "pyproject.toml", "requirements.txt", "RESULTS.md"):
        shutil.copy(ROOT / name, copy)
    for version in set(releases.versions()[:-1]) - {"1.0.9", "2.0.0", BASE}:
        (copy / f"matrix/locks/{version}.txt").unlink()
    return copy
