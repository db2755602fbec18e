"""The guide, followed by its own commands and code, from threads that a buggy release wrote."""

import json
import os
import random
import re
import shlex
import sys
import traceback
from datetime import UTC, datetime, timedelta, timezone
from functools import partial
from pathlib import Path
from typing import TypedDict
from zoneinfo import ZoneInfo

import pytest
import school_app
from audit_helpers import rows
from helpers import (
    MORNING,
    NEW_YORK,
    ROOT,
    commands_in,
    degraded,
    examples,
    facets,
    python,
    reload,
    thread,
)
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import interrupt

import fixed.containment
from fixed._shared.zones.fit import Standing, fit_of
from fixed.containment import OffsetMismatchError, pack, recover, unpack
from fixed.serializer import ZoneSerializer
from matrix.probes.support.paths import chain

ZONES = ["America/New_York", "Europe/London", "Australia/Sydney", "Asia/Tokyo"]
# Each user has a daily 09:00 reminder. Snoozing it by two days needs the user's approval.
APPLICATION = """
import json, os, sys
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from pydantic import BaseModel
from fixed.serializer import ZoneSerializer

class Reminder(BaseModel):
    due: datetime

class State(AgentState):
    reminders: list[Reminder]

@tool
def snooze(runtime: ToolRuntime) -> Command:
    "Move the reminder by two days."
    later = Reminder(due=runtime.state["reminders"][0].due + timedelta(days=2))
    answer = ToolMessage("moved", tool_call_id=runtime.tool_call_id)
    return Command(update={"reminders": [later], "messages": [answer]})

class Model(BaseChatModel):
    _llm_type = property(lambda self: "scripted")
    def bind_tools(self, tools, **_): return self
    def _generate(self, messages, *_, **__):
        calls = [{"name": "snooze", "args": {}, "id": str(len(messages))}]
        reply = AIMessage("", tool_calls=calls if messages[-1].content == "snooze" else [])
        return ChatResult(generations=[ChatGeneration(message=reply)])

EVE_OF_A_CHANGE = {"America/New_York": (3, 7), "Europe/London": (3, 28), "Australia/Sydney": (4, 4)}
APPROVE = Command(resume={"decisions": [{"type": "approve"}]})
kind = PostgresSaver if "://" in os.environ["DB"] else SqliteSaver
with kind.from_conn_string(os.environ["DB"]) as saver:
    saver.setup()
    if sys.argv[1] == "after":
        saver.serde = ZoneSerializer()
    approval = HumanInTheLoopMiddleware(interrupt_on={"snooze": True})
    agent = create_agent(
        Model(), [snooze], middleware=[approval], state_schema=State, checkpointer=saver
    )
    for line in open("zones.csv").read().splitlines()[1:]:
        name, key = line.split(",")
        config = {"configurable": {"thread_id": name}}
        def say(text, **state): agent.invoke({"messages": [("user", text)], **state}, config)
        if sys.argv[1] == "before":
            due = datetime(2026, *EVE_OF_A_CHANGE.get(key, (3, 7)), 9, tzinfo=ZoneInfo(key))
            say("hello", reminders=[Reminder(due=due)])
            if "drifted" in name:
                say("snooze")
                agent.invoke(APPROVE, config)
            if "paused" in name:
                say("snooze")
        else:
            assert len(agent.get_state(config).interrupts) == ("paused" in name)
            if "paused" not in name:
                say("snooze")
            agent.invoke(APPROVE, config)
            due = agent.get_state(config).values["reminders"][0].due
            print(json.dumps([due.isoformat(), getattr(due.tzinfo, "key", None), due.fold]))
"""
EXPECTED = {  # the day after one snooze, and the offset from then on
    "America/New_York": ("2026-03", 9, "-04:00"),
    "Europe/London": ("2026-03", 30, "+01:00"),
    "Australia/Sydney": ("2026-04", 6, "+10:00"),
    "Asia/Tokyo": ("2026-03", 9, "+09:00"),
}
KINDS = ("idle", "paused", "drifted", "drifted and paused")


def commands_of_the_guide():
    """Those of its five steps, and the two of the undo."""
    return "".join(examples("docs/migration.md", "sh")[:6]).splitlines()


def test_the_guides_commands_take_an_agent_with_idle_and_paused_threads_to_exit_0(db, tmp_path):
    db.saver.conn.close()
    threads = [(f"{kind} {key}", key) for key in ZONES for kind in KINDS]
    (tmp_path / "zones.csv").write_text("\n".join(map(",".join, [("thread_id", "zone"), *threads])))
    (tmp_path / "app.py").write_text(APPLICATION)
    on_postgres = "://" in db.address
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    place = {"cwd": tmp_path, "PYTHONPATH": ROOT, "DB": db.address, "PATH": path}
    place["LANGGRAPH_STRICT_MSGPACK"] = "true"
    assert python("app.py", "before", **place).returncode == 0

    def dump():
        with type(db.saver).from_conn_string(db.address) as saver:
            return rows(db._replace(saver=saver))

    before = dump()
    backup, *commands = commands_of_the_guide()
    if not on_postgres:
        assert python("-c", backup, executable="sh", **place).returncode == 0
        assert (tmp_path / "backup.sqlite").stat().st_size

    def run(*commands):
        commands = [
            one.replace("langgraph-dst-migrate", "python -m fixed.migrate") for one in commands
        ]
        commands = [one.replace("checkpoints.sqlite", '"$DB"') for one in commands]
        commands = [
            re.sub("--field.*trip.arrival", "--field 'reminders[*].due'", one) for one in commands
        ]
        commands = [one.replace("ber-1", "'idle Asia/Tokyo'") for one in commands]
        return [python("-c", one, executable="sh", **place).returncode for one in commands]

    *steps, write, done = commands[:6]
    assert run(*steps, write, done) == [1, 1, 1, 0, 0, 0]
    assert run(*commands[6:]) == [1, 0]
    assert dump() == before

    # Once more, after a run with a wrong table.
    right = (table := tmp_path / "zones.csv").read_text()
    table.write_text(right.replace(",America/New_York", ",America/Chicago"))
    run(write)
    table.write_text(right)
    assert run(f"{write} --replace-zone America/Chicago", done) == [0, 0]

    expected = []
    for name, key in threads:
        month, day, offset = EXPECTED[key]
        due = datetime.fromisoformat(f"{month}-{day:02}T09:00:00{offset}")
        expected.append([(due + timedelta(days=2 * ("drifted" in name))).isoformat(), key, 0])
    assert list(map(json.loads, python("app.py", "after", **place).stdout.splitlines())) == expected
    assert run(done) == [0]


def test_the_guide_shows_what_its_own_commands_print(migrate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with SqliteSaver.from_conn_string("checkpoints.sqlite") as saver:
        school_app.fill(saver, tmp_path)
    runs = [migrate(*shlex.split(one)[1:]) for one in commands_of_the_guide()[1:]]
    assert [status for status, _, _ in runs] == [1, 1, 1, 0, 0, 0, 1, 0]
    assert runs[0][1].startswith(*examples("docs/migration.md", "text"))
    printed = {one for _, text, _ in runs for one in commands_in(text)}
    assert printed >= {commands_of_the_guide()[number] for number in (1, 2, 5, 6, 7, 8)}
    assert "--drifted" not in commands_of_the_guide()[2]
    assert runs[1][1].count("Did these times drift") == 2


def test_the_guides_two_runs_give_two_fields_their_own_policies(db, migrate, tmp_path, monkeypatch):
    class State(TypedDict):
        lesson: datetime
        deadline: datetime

    monkeypatch.chdir(tmp_path)
    Path("zones.csv").write_text(f"thread_id,zone\n1,{NEW_YORK}")
    lesson, deadline = FROM_CHICAGO, FROM_CHICAGO + timedelta(days=1)
    graph = chain(lambda state: interrupt(state), schema=State).compile(db.saver)
    graph.invoke({"lesson": lesson, "deadline": deadline}, thread())
    (block,) = (one for one in examples("docs/migration.md", "sh") if "--field deadline" in one)
    writes = [shlex.split(line)[2:] for line in block.splitlines()]
    previews = [one[: one.index("--write")] for one in writes]
    before = rows(db)
    statuses = [migrate(db.address, *one)[0] for one in previews + writes + previews]
    assert statuses == [1, 1, 0, 0, 0, 0]

    db.saver.serde = ZoneSerializer()
    paused = graph.get_state(thread())
    for values in (paused.values, paused.interrupts[0].value):
        assert facets(values["lesson"]) == facets(lesson.replace(tzinfo=NEW_YORK))
        assert facets(values["deadline"]) == facets(deadline.astimezone(NEW_YORK))
    assert migrate(db.address, "--undo", "changes.jsonl", "--write")[0] == 0
    assert rows(db) == before


@pytest.fixture
def recipe(monkeypatch):
    monkeypatch.setitem(sys.modules, "containment", fixed.containment)
    (code,), names = examples("docs/migration.md"), {}
    exec(code, names)
    return names


LONDON = ZoneInfo("Europe/London")
TOKYO = MORNING.astimezone(ZoneInfo("Asia/Tokyo"))
FROM_CHICAGO = datetime.fromisoformat("2026-06-10T09:00-05:00")
WINTER, JULY = (datetime(2026, month, 5, 9, tzinfo=UTC) for month in (1, 7))


@pytest.mark.parametrize(
    ("name", "old", "expected"),
    [
        ("ada", degraded(MORNING), MORNING),
        ("ada", MORNING.isoformat(), MORNING),
        ("ada", degraded(MORNING) + timedelta(days=1), MORNING + timedelta(days=1)),
        ("ada", pack(TOKYO), TOKYO),
        ("bob", WINTER, WINTER.astimezone(LONDON)),
        ("bob", JULY, JULY.replace(tzinfo=LONDON)),
    ],
)
def test_the_recipes_node_restores_a_time_on_the_users_clock(name, old, expected, recipe):
    saver, schema = InMemorySaver(), recipe["State"]
    chain(lambda _: {}, schema=schema).compile(saver).invoke({"times": [old, old]}, thread(name))
    graph = chain(recipe["remind"], schema=schema).compile(saver)
    graph.invoke({}, thread(name))
    times = [facets(unpack(one)) for one in graph.get_state(thread(name)).values["times"]]
    assert times == [facets(expected + timedelta(days=1)), facets(expected)]


@pytest.mark.parametrize("given", [{}, {"drifted": "keep_wall"}, {"drifted_utc": "keep_wall"}])
def test_the_recipe_has_no_policy_of_its_own(recipe, given):
    with pytest.raises(TypeError, match="required"):
        recipe["restored"](degraded(MORNING), NEW_YORK.key, **given)


@pytest.mark.parametrize(
    ("old", "zone", "drifted", "drifted_utc", "hour"),
    [
        (FROM_CHICAGO, NEW_YORK, "keep_instant", "keep_wall", 10),
        (FROM_CHICAGO, NEW_YORK, "keep_wall", "keep_instant", 9),
        (JULY, LONDON, "keep_wall", "keep_instant", 10),
        (JULY, LONDON, "keep_instant", "keep_wall", 9),
        (JULY, NEW_YORK, "keep_wall", "keep_instant", 5),
    ],
)
def test_it_gives_utc_and_other_offsets_each_their_own(
    recipe, old, zone, drifted, drifted_utc, hour
):
    got = recipe["restored"](reload(old), zone.key, drifted=drifted, drifted_utc=drifted_utc)
    assert facets(got) == facets(old.replace(hour=hour, tzinfo=zone))


@pytest.mark.parametrize(
    ("old", "policy"),
    [
        ("2026-06-10T13:00Z", "keep_wall"),
        (MORNING.astimezone(timezone(timedelta(hours=2))), "keep_wall"),
        (FROM_CHICAGO, "raise"),
    ],
)
def test_it_raises_for_a_wall_clock_that_was_never_the_users(recipe, old, policy):
    with pytest.raises(OffsetMismatchError):
        recipe["restored"](old, NEW_YORK.key, drifted=policy, drifted_utc=policy)


@pytest.mark.parametrize("policy", ["keep_wall", "raise"])
def test_its_refusal_does_not_offer_that_wall_clock(recipe, policy):
    with pytest.raises(OffsetMismatchError, match="keep_instant") as refusal:
        recipe["restored"]("2026-06-10T13:00Z", NEW_YORK.key, drifted=policy, drifted_utc=policy)
    assert "13:00:00-04:00" not in "".join(traceback.format_exception(refusal.value))


def test_the_recipe_keeps_the_hour_of_an_offset_that_the_zone_has_given_up():
    (code,) = examples("docs/migration.md")
    policies = "drifted='keep_wall', drifted_utc='raise'"
    code += f"print(restored('2027-01-04T09:00-08:00', 'America/Vancouver', {policies}))"
    done = python("-c", code, PYTHONPATH=ROOT / "fixed", PYTHONTZPATH="")
    assert done.stdout == "2027-01-04 09:00:00-07:00\n"


def test_the_recipe_calls_drifted_what_the_commands_do(recipe):
    keys = [*ZONES, "Asia/Almaty", "America/Mexico_City", "Africa/Casablanca", "Europe/Istanbul"]
    keep_wall = partial(recipe["restored"], drifted="keep_wall", drifted_utc="keep_wall")
    random_, seen = random.Random(0), set()
    for _ in range(600):
        zone = ZoneInfo(random_.choice(keys))
        wall = datetime(2015, 1, 1) + timedelta(hours=random_.randrange(14 * 365 * 24))
        earlier = (wall - timedelta(days=random_.randrange(5 * 365))).replace(tzinfo=zone)
        value = wall.replace(tzinfo=timezone(earlier.utcoffset()))
        seen.add(standing := fit_of(value.isoformat(), zone))
        if standing is Standing.OTHER_OFFSET:
            with pytest.raises(OffsetMismatchError):
                keep_wall(value, zone.key)
        elif standing is not Standing.DISPUTED:
            expected = recover(value, zone, on_mismatch="keep_wall")
            assert facets(keep_wall(value, zone.key)) == facets(expected)
    assert seen >= {Standing.FITS, Standing.DRIFTED, Standing.OTHER_OFFSET}


def test_the_guides_lines_write_the_table_from_each_threads_state(db, audit, tmp_path, monkeypatch):
    class State(TypedDict, total=False):
        timezone: str
        due: datetime

    monkeypatch.chdir(tmp_path)
    graph = chain(lambda _: {}, schema=State).compile(db.saver)
    zones = {'zoë, "the first"': ZONES[0], "007": ZONES[1], "without": None}
    for name, key in zones.items():
        graph.invoke({"due": degraded(MORNING)} | ({"timezone": key} if key else {}), thread(name))
    exec(*examples("docs/migration-reference.md", "py"), {"graph": graph})
    lines = audit(db.address, "--zones", "zones.csv", "--json")[1]
    assert {one["thread_id"]: one.get("zone") for one in lines} == zones
