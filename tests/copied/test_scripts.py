"""The two scripts say yes, no and "could not test"."""

import runpy
import shutil
import sys

import pytest
from helpers import EVIDENCE, HAS_THE_BUG, ROOT, python
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

SCRIPTS = ["repro/repro.py", "fixed/containment.py"]
SERIALIZER = "from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer as S\n"


def after(prelude, script, **env):
    code = f"{prelude}\nimport runpy; runpy.run_path({script!r}, run_name='__main__')"
    return python("-c", code, **env)


def test_repro_prints_the_evidence_when_pasted_anywhere(tmp_path):
    done = python(shutil.copy(ROOT / "repro/repro.py", tmp_path), cwd=tmp_path, TZ="Asia/Tokyo")
    versions, *lines = done.stdout.splitlines()
    assert [part.split("=")[0] for part in versions.split()] == [
        "python",
        "langgraph-checkpoint",
        "tzdata",
    ]
    assert (lines == EVIDENCE, done.returncode) == ((True, 0) if HAS_THE_BUG else (False, 1))


@pytest.mark.parametrize(
    ("restore", "verdict"),
    [
        ("value", "FIXED"),
        ("value.replace(fold=0)", "REPRODUCED"),
        ("value.replace(tzinfo=ZoneInfo('America/Toronto'))", "REPRODUCED"),
        ("value.replace(hour=value.hour + 1)", "REPRODUCED"),
    ],
)
def test_repro_says_fixed_only_if_zone_fold_and_clock_all_come_back(restore, verdict):
    swap = f"S.dumps_typed = lambda _, value: value; S.loads_typed = lambda _, value: {restore}"
    done = after(f"{SERIALIZER}from zoneinfo import ZoneInfo; {swap}", "repro/repro.py")
    assert (done.stdout.splitlines()[-1], done.returncode) == (verdict, verdict == "FIXED")


@pytest.fixture
def demonstrate(capsys):
    def run():
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(ROOT / "fixed/containment.py"), run_name="__main__")
        return capsys.readouterr().out.splitlines(), stop.value.code

    return run


def test_containment_prints_what_it_restored(demonstrate):
    lines, status = demonstrate()
    assert lines == [
        "restored_tz= zoneinfo.ZoneInfo(key='America/New_York')",
        "next_day= 2026-03-08 09:00:00-04:00",
        "fold= 1 -> 1",
        "CONTAINMENT_OK",
    ]
    assert status == 0


@pytest.mark.parametrize(
    ("zone", "ending"), [("America/Toronto", ("CONTAINMENT_FAILED", 1)), (None, ("ERROR", 125))]
)
def test_containment_says_so_when_a_value_does_not_come_back(
    demonstrate, monkeypatch, zone, ending
):
    load = JsonPlusSerializer.loads_typed
    monkeypatch.setattr(JsonPlusSerializer, "loads_typed", lambda *a: load(*a) | {"zone": zone})
    lines, status = demonstrate()
    assert (lines[-1], status) == ending


def test_containment_gives_no_verdict_that_it_could_not_print(demonstrate, monkeypatch):
    monkeypatch.setattr(sys, "stdout", "not a file")
    assert demonstrate() == ([], 125)


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize(
    ("prelude", "cause"),
    [
        ("import sys; sys.modules['langgraph'] = None", "langgraph"),
        ("import sys; sys.modules['tzdata'] = None", "America/New_York"),
        (SERIALIZER + "S.dumps_typed = lambda *_: 1 / 0", "ZeroDivisionError"),
    ],
    ids=["no package", "no zone data", "the serializer raises"],
)
def test_what_cannot_be_tested_is_an_error_with_cause_and_remedy(script, prelude, cause):
    done = after(prelude, script, PYTHONTZPATH="")
    *_, why, remedy, last = done.stdout.splitlines()
    assert cause in why
    assert remedy.startswith("remedy: pip install")
    assert (last, done.returncode) == ("ERROR", 125)


@pytest.mark.parametrize(
    ("module", "status"), [("matrix", 125), ("fixed.audit", 2), ("fixed.migrate", 2)]
)
def test_a_command_without_its_packages_says_how_to_get_them(module, status):
    done = python("-S", "-m", module)
    assert done.returncode == status
    assert "pip install -r" in done.stderr


@pytest.mark.parametrize("script", SCRIPTS)
def test_output_that_cannot_be_written_is_no_verdict(script):
    assert after("import sys; sys.stdout.close()", script).returncode == 125
