"""ZoneGuard under a user's type checker and a user's pytest."""

import shutil

from helpers import ROOT, python, recipe

USES_THE_SUBCLASS = """

with Guard() as guard:
    combined: Guard = guard
    serializer: ZoneSerializer = guard
"""

IN_A_FIXTURE = """
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from guard import ZoneGuard

@pytest.fixture
def guard():
    with ZoneGuard() as guard:
        yield guard

def test_loses(guard):
    guard.dumps_typed({datetime(2026, 3, 7, tzinfo=ZoneInfo("America/New_York")): "a dict key"})

def test_skips(guard):
    pytest.skip()
"""


def test_the_manuals_guard_passes_a_type_checker(tmp_path):
    for name in ("guard.py", "serializer.py"):
        shutil.copy(ROOT / "fixed" / name, tmp_path)
    (tmp_path / "app.py").write_text(recipe("Guard") + USES_THE_SUBCLASS)
    done = python("-m", "mypy", "--strict", "app.py", cwd=tmp_path)
    assert done.returncode == 0, done.stdout


def test_in_a_fixture_the_guard_reports_only_at_teardown_as_the_manual_warns(tmp_path):
    shutil.copy(ROOT / "fixed/guard.py", tmp_path)
    (tmp_path / "test_app.py").write_text(IN_A_FIXTURE)
    report = python("-m", "pytest", "-q", cwd=tmp_path).stdout
    assert "1 passed, 1 skipped, 2 errors" in report
    assert "ZoneLossError: A checkpoint would lose" in report
    assert "ZoneLossError: ZoneGuard saw no write" in report
