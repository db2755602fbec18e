"""A user who pastes what is printed comes to an end, with the times of a twin that lost no zone."""

import random
import re
import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypedDict
from zoneinfo import ZoneInfo

import pytest
from helpers import NEW_YORK, asked_about, degraded, ready_exceptions, reload, thread
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from paused_app import App, offered

from fixed.serializer import ZoneSerializer
from matrix.probes.support.paths import chain

LONDON, BERLIN, LIMA = map(ZoneInfo, ["Europe/London", "Europe/Berlin", "America/Lima"])
PDF = b"%PDF"
SEEDS = range(12)
# Of the paths that App.resume gives, and of the patterns that a summary prints
IS_NAMED = re.compile(r"due|invoice|legs\.1\.at|appointment\.\d\.start|sub\.when|book\.(due|copy)")
ON_THE_USERS_CLOCK = re.compile(r"invoice|sub:when|book:.*\.(due|copy)")


class Reminder(TypedDict):
    due: Any


class Fleet:
    """The same seed gives the same threads. Only what the serializer makes of a time differs."""

    def __init__(self, seed, saver, is_twin=False):
        self.rng, self.saver, self.is_twin = random.Random(seed), saver, is_twin
        self.serde = ZoneSerializer() if is_twin else JsonPlusSerializer()
        self.zones, self.apps, self.texts = {}, {}, {}
        self.minutes = iter(self.rng.sample(range(600), 600))  # so that no two texts are equal
        self.delays = [0] if seed % 12 == 3 else [0, 150]  # so one fleet has only a wrong zone
        self.has_true_utc, self.has_bytes_at_a_field = seed % 2 == 0, seed % 6 == 5
        for name, zone in (("ber", BERLIN), ("lon", LONDON), ("lon2", LONDON), ("nyc", NEW_YORK)):
            self.add_paused(name, zone)
        if self.has_true_utc:
            sent = self.time(UTC, days=150)
            self.add("sent", NEW_YORK, App({"due": self.rng.choice([sent, sent.isoformat()])}))
        if self.has_bytes_at_a_field:
            self.add("bytes", BERLIN, App({"appointment": [{"start": PDF}]}))
        if seed % 3 == 0:  # the application had the wrong zone for this user
            due = self.time(NEW_YORK, days=0).replace(month=7, tzinfo=NEW_YORK if is_twin else LIMA)
            self.add("moved", NEW_YORK, App({"due": due}), ZoneSerializer())
        if seed % 4 == 1:
            self.zones["text"] = BERLIN
            self.texts["text"] = self.time(BERLIN, days=0).astimezone(BERLIN)
            self.set_due("text", self.texts["text"].isoformat())

    def time(self, zone, days=None):
        """A winter's time that was stored and loaded, and then perhaps put off until summer."""
        start = datetime(2027, 1, 10, 8, tzinfo=zone) + timedelta(minutes=next(self.minutes))
        days = self.rng.choice(self.delays) if days is None else days
        return reload(start, self.serde) + timedelta(days=days)

    def arrival(self):
        """In Lima, with an offset on purpose. In a New York summer it looks drifted."""
        return degraded(self.time(LIMA))

    def add_paused(self, name, zone):
        rng, is_sent_in_utc = self.rng, self.has_true_utc and name == "lon"
        due = self.time(UTC, days=150) if is_sent_in_utc else self.time(zone)
        state = {
            "due": due,
            "invoice": self.time(zone),  # which the user forgets
            "when": self.arrival(),
            "legs": [{"at": self.arrival()}, {"at": self.time(zone)}],
            "appointment": [PDF, {"start": self.time(zone)}],
        }
        sent = rng.choice([{"copy": due}, {"due": self.time(zone)}, {"other": state["when"]}])
        passed = {"when": rng.choice([due, self.time(zone)])}
        self.add(name, zone, App(state, sent={"book": sent}, passed=passed))

    def add(self, name, zone, app, serde=None):
        self.zones[name], self.apps[name], self.saver.serde = zone, app, serde or self.serde
        app.pause(self.saver, name)

    def set_due(self, name, due):
        self.saver.serde = ZoneSerializer()
        chain(lambda _: {"due": due}, schema=Reminder).compile(self.saver).invoke({}, thread(name))

    def instants(self):
        """Of all that the threads get back, by thread and path. Text counts as no instant."""
        found = {
            (name, path): value.timestamp()
            for name, app in self.apps.items()
            for path, value in app.resume(self.saver, name).items()
        }
        for name in self.texts:
            due = self.saver.get_tuple(thread(name)).checkpoint["channel_values"]["due"]
            found[name, "due"] = None if isinstance(due, str) else due.timestamp()
        return found


def write_table(path, zones):
    Path(path).write_text("\n".join(["thread_id,zone", *(f"{t},{z}" for t, z in zones.items())]))


class User:
    def __init__(self, seed, fleet, audit, migrate):
        self.rng, self.fleet = random.Random(seed), fleet
        self.programs = {"langgraph-dst-audit": audit, "langgraph-dst-migrate": migrate}
        self.settled_by_a_policy = set()  # each with its thread and instant
        self.writes_first = seed % 4 >= 2  # and reads on only once nothing more would change
        self.knows_who_drifted = self.rng.random() < 0.5

    def run(self, command):
        status, text, error = self.programs[command[0]](*command[1:])
        assert status != 2 or "cannot be judged" in error, error
        return status, text

    def answers(self, text):
        words, names = ready_exceptions(text), offered(text, "--field")[1::2]
        if not self.writes_first or re.match(".* 0 values in", text):
            if "Add one of these" in text:
                return [*words, "--drifted", "keep_wall"]
            names += [
                one for one in asked_about(text) if not re.search(f"  {one}  .*neither", text)
            ]
        for name in names:
            words += ["--field" if ON_THE_USERS_CLOCK.fullmatch(name) else "--except", name]
        return words

    def settle_utc(self, keep_instant):
        """Take the first way for lon2, which never got a time in UTC, and then the second."""
        migrate = self.programs[keep_instant[0]]
        keep_wall = [*keep_instant[1:], "--drifted", "keep_wall"]
        if self.knows_who_drifted:
            write_table("drifted.csv", {"lon2": LONDON})
            migrate(*keep_wall, "--zones", "drifted.csv", "--thread", "lon2", "--write")
        for line in migrate(*keep_wall, "--json")[1]:
            if "right or drifted" in line.get("reason", ""):
                instant = datetime.fromisoformat(line["value"]).timestamp()
                self.settled_by_a_policy.add((line["thread_id"], instant))

    def follow(self, command):
        """Return whether a test passed, or else that nothing more is offered."""
        for _ in range(40):
            status, text = self.run(command)
            if status == 0 and "--write" not in command:
                return True
            if "--live" in command and "Inside a node" in text:
                for name, due in self.fleet.texts.items():
                    self.fleet.set_due(name, due)
                continue
            printed = re.findall(r"(?m)^    (langgraph-dst-.*)", text)
            printed = [shlex.split(one) for one in printed if "--undo" not in one]
            if "done when" in text and self.run(printed[-1])[0] == 0:
                return True
            if "To preview keep_instant" in text:
                printed = [one for one in printed if "keep_instant" in one]
                self.settle_utc(*printed)
            answers = self.answers(text)
            if not printed and not answers:
                assert "may be hiding the value" in text, text
                return False
            choices = printed[: 1 if self.writes_first else None] or [command]
            command = self.rng.choice(choices) + answers
        pytest.fail(f"It goes on for ever:\n{shlex.join(command)}\n{text}")


@pytest.mark.usefixtures("password_in_the_variable")
@pytest.mark.parametrize("seed", SEEDS)
def test_pasting_ends_with_the_twins_instants(db, audit, migrate, tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    fleet = Fleet(seed, db.saver)
    before = Fleet(seed, InMemorySaver()).instants()
    twin = Fleet(seed, InMemorySaver(), is_twin=True)
    for name, due in twin.texts.items():
        twin.set_due(name, due)
    right = twin.instants()
    write_table("zones.csv", fleet.zones)

    user = User(seed, fleet, audit, migrate)
    command = ["langgraph-dst-migrate", db.address, "--zones", "zones.csv"]
    for field in ("due", "legs[1].at", "appointment[*].start", "sub:when")[: 3 + seed % 3 // 2]:
        command += ["--field", field]
    if "moved" in fleet.zones:
        command += ["--replace-zone", LIMA.key]
    has_passed = user.follow(command)
    assert has_passed is not fleet.has_bytes_at_a_field

    after = fleet.instants()
    assert before != right
    were_right = [place for place in right if before[place] == right[place]]
    assert [place for place in were_right if after[place] != right[place]] == []
    named = [(name, path) for name, path in right if IS_NAMED.fullmatch(path) and has_passed]
    wrong = [place for place in named if after[place] != right[place]]
    assert {(place[0], after[place]) for place in wrong} <= user.settled_by_a_policy
