# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "backports.tarfile", "nox>=2026.10.20", "packaging", "pip>=23.2", "platformdirs", "psutil",
#   "pydantic>=2.12", "tqdm", "uv>=0.13", "webencodings",
# ]
# ///
"""The project's commands. `nox -l` lists them."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))

from matrix import cli
from matrix import refresh as refresher
from matrix import sweep as sweeper
from matrix.bench import run as bencher

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"
nox.options.sessions = ["lint", "tests"]

PINS = ["-r", "requirements.txt"]


def group(name: str) -> tuple[str, ...]:
    return nox.project.dependency_groups(nox.project.load_toml(), name)


def call(session: nox.Session, command: Callable[[], int]) -> None:
    """Run the harness in this process, so that signals reach it and its exit status gets out."""
    os.chdir(session.invoked_from)
    if status := cli.guarded(command):
        sys.exit(status)


def run_pytest(session: nox.Session, *arguments: str) -> None:
    # The tests start hundreds of processes, and without bytecode each would compile LangChain.
    env = {"PYTHONDONTWRITEBYTECODE": None}
    cores = ("--numprocesses=logical", "--maxprocesses=4", "--dist=loadgroup")
    session.run("pytest", *cores, *arguments, env=env)


@nox.session(python=False)
def matrix(session: nox.Session) -> None:
    """Run every release and regenerate RESULTS.md. For options: nox -s matrix -- --help"""
    call(session, lambda: cli.main(session.posargs))


@nox.session(python=False)
def refresh(session: nox.Session) -> None:
    """Find new releases and write their locks."""
    call(session, refresher.main)


@nox.session(python=False)
def sweep(session: nox.Session) -> None:
    """Send every transition of every zone through the serializer, in each form."""
    call(session, sweeper.main)


@nox.session(python=False)
def bench(session: nox.Session) -> None:
    """Run the benchmarks: serializer, containment, audit and matrix, or those named after --."""
    call(session, lambda: bencher.main(session.posargs))


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests. Arguments after -- go to pytest."""
    session.install(*PINS, *group("dev"))
    run_pytest(session, *session.posargs)


@nox.session(reuse_venv=False)
def newest_savers(session: nox.Session) -> None:
    """Run the tests of the audit and the migration on the newest savers, whatever is pinned."""
    session.install(*PINS, *group("dev"))
    savers = ("langgraph-checkpoint-sqlite", "langgraph-checkpoint-postgres")
    session.install("--upgrade", "langgraph", "langgraph-checkpoint", *savers)
    run_pytest(session, "-m", "savers", *session.posargs)


@nox.session(python="3.10")
def python310(session: nox.Session) -> None:
    """Test the files that people copy on their oldest Python, and require every branch to run."""
    session.install(*group("python310"))
    session.run("pytest", "--noconftest", "tests/copied", "--cov", "-q", *session.posargs)


@nox.session
def backends(session: nox.Session) -> None:
    """Check the manual against real hosts: savers, Stores, the Agent Server and model clients."""
    session.install(*PINS, *group("backends"))
    session.run("pytest", "-rs", "tests/backends", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on all code, and strict mypy and the import rules on the source."""
    session.install(*PINS, *group("dev"))
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy", "repro", "fixed", "matrix", "noxfile.py")
    session.run("lint-imports", "--no-cache")
