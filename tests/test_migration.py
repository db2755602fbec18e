"""The manual's recipes, from threads that a release with the bug wrote to a finished audit."""

import json
import shlex

import pytest
from helpers import ROOT, examples, python

APP, SHARED, WITH_SERIALIZER, WITH_PACK = examples("docs/migration.md")
OPEN = """
import json, sqlite3
from datetime import datetime
from zoneinfo import ZoneInfo
from langgraph.types import Command
import app

graph = app.build(app.new_saver(sqlite3.connect("checkpoints.sqlite", check_same_thread=False)))
def run(name, given): return graph.invoke(given, {"configurable": {"thread_id": name}})
def at(key, day, hour): return datetime(2026, 3, day, hour, tzinfo=ZoneInfo(key))
"""
# Ada's thread has drifted already, and Bob's is paused with a London value that looks like UTC.
BEFORE = """
for name, key, day in (("ada", "America/New_York", 7), ("bob", "Europe/London", 28)):
    pills = app.Reminder(text="pills", due=at(key, day, 9))
    rent = app.Reminder(text="rent", due=at(key, 31, 9))
    run(name, {"reminders": [rent, pills], "quiet_until": at(key, 1, 7)})
run("ada", Command(resume="yes"))
"""
AFTER = """
run("ada", {"reminders": [{"text": "call", "due": at("Asia/Tokyo", 20, 18)}]})
for name in ("ada", "bob"):
    run(name, Command(resume="yes"))
"""
RELOADED = """
from containment import unpack
for name in ("ada", "bob"):
    state = graph.get_state({"configurable": {"thread_id": name}}).values
    quiet = state["quiet_until"]
    values = [one.due for one in state["reminders"]]
    values.append(unpack(quiet) if type(quiet) is dict else quiet)
    print(json.dumps([f"{value.isoformat()} {value.tzinfo.key} {value.fold}" for value in values]))
"""


@pytest.fixture
def old_threads(buggy, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    assert python("-B", "-c", OPEN + BEFORE, cwd=tmp_path, executable=buggy.python).returncode == 0
    (tmp_path / "zones.csv").write_text(examples("docs/audit.md", "csv")[0])
    return tmp_path


def the_last_command(folder):
    _, *arguments = shlex.split(examples("docs/audit.md", "sh")[-1])
    return python("-m", "fixed.audit", *arguments, cwd=folder, PYTHONPATH=ROOT)


@pytest.mark.parametrize("strict", ["false", "true"])
@pytest.mark.parametrize("recipe", [WITH_SERIALIZER, WITH_PACK], ids=["ZoneSerializer", "pack"])
def test_a_recipe_gives_the_right_next_reminder_and_a_clean_audit(recipe, strict, old_threads):
    before = the_last_command(old_threads)
    assert before.returncode == 1
    assert "Drifted already: 1 thread\n    thread ada" in before.stdout
    (old_threads / "app.py").write_text("\n".join((APP, SHARED, recipe)))
    env = {"PYTHONPATH": ROOT / "fixed", "LANGGRAPH_STRICT_MSGPACK": strict}
    assert python("-B", "-c", OPEN + AFTER, cwd=old_threads, **env).returncode == 0
    printed = python("-B", "-c", OPEN + RELOADED, cwd=old_threads, **env).stdout
    ada, bob = map(json.loads, printed.splitlines())
    assert ada == [
        "2026-03-09T09:00:00-04:00 America/New_York 0",
        "2026-03-20T18:00:00+09:00 Asia/Tokyo 0",
        "2026-03-31T09:00:00-04:00 America/New_York 0",
        "2026-03-01T07:00:00-05:00 America/New_York 0",
    ]
    assert bob == [
        "2026-03-29T09:00:00+01:00 Europe/London 0",
        "2026-03-31T09:00:00+01:00 Europe/London 0",
        "2026-03-01T07:00:00+00:00 Europe/London 0",
    ]
    assert the_last_command(old_threads).returncode == 0


def test_changing_a_field_to_packed_raises_on_an_old_thread(old_threads):
    app = APP.replace("quiet_until: datetime", "quiet_until: Packed")
    (old_threads / "app.py").write_text(f"from containment import Packed\n{app}")
    code = f"{OPEN}try: run('ada', {{}})\nexcept Exception as error: print(type(error).__name__)"
    done = python("-B", "-c", code, cwd=old_threads, PYTHONPATH=ROOT / "fixed")
    assert done.stdout == "ValidationError\n"
