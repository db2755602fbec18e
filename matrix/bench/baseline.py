"""The usual noxfile that the matrix is measured against: a session for each release, with pip."""

import os
import sys
from pathlib import Path

import nox

ROOT = Path(__file__).resolve().parents[2]
GRAPH = "from matrix.probes.resume import observe; assert list(observe({}))"


@nox.session(venv_backend="virtualenv", python=sys.executable)
@nox.parametrize("version", os.environ["SAMPLE"].split())
def release(session: nox.Session, version: str) -> None:
    session.chdir(ROOT)
    downloaded = ("--no-index", "--find-links", os.environ["WHEELS"])
    session.install(*downloaded, "-r", f"matrix/locks/{version}.txt")
    session.run("python", "repro/repro.py", success_codes=[0, 1])
    session.run("python", "fixed/containment.py")
    session.run("python", "-c", GRAPH)
