"""A user who pastes what is printed comes to an end, with the times of a twin that lost no zone.

The user answers from the generator's records, and nothing that the command says excuses a value.
"""

import os
import random
import re
import shlex
from pathlib import Path

import pytest
from audit_helpers import prune
from generated_fleet import CHANCES, LIMA, LONDON, Fleet
from helpers import asked_about, facets, ready_exceptions, table_in
from langgraph.checkpoint.memory import InMemorySaver
from paused_app import offered
from test_answers_file import run_the_recipe

SEEDS = range(int(os.environ.get("SEEDS", 24)))
# Of the patterns that a summary prints
ON_THE_USERS_CLOCK = re.compile(
    r"invoice|times\[\*\]|bookings.*|sub:when|book:.*\.(due|copy|later)|__resume__.*\.slot"
)


def answers_by_the_records(fleet):
    """The policy for each option. None if both kinds occur, or other offsets: that takes a file."""
    kinds = {"--drifted": set(), "--drifted-utc": set()}
    for name, value, policy in fleet.misfits():
        seasons = {fleet.zones[name].utcoffset(value.replace(month=one, day=1)) for one in (1, 7)}
        if value.utcoffset() in seasons or name == "moved":
            kinds["--drifted" if value.utcoffset() else "--drifted-utc"].add(policy)
        elif value.utcoffset():
            return None
    if any(len(policies) > 1 for policies in kinds.values()):
        return None
    return {option: policies.pop() for option, policies in kinds.items() if policies}


class User:
    def __init__(self, seed, fleet, db, audit, migrate):
        self.rng, self.fleet, self.db = random.Random(seed), fleet, db
        self.programs = {"langgraph-dst-audit": audit, "langgraph-dst-migrate": migrate}
        self.policies = answers_by_the_records(fleet)
        self.writes_first = seed % 4 >= 2  # what is settled, and answers one question at a time

    def run(self, command):
        if "history gets pruned" in self.fleet.traits and self.rng.random() < 0.4:
            prune(self.db)
        status, text, error = self.programs[command[0]](*command[1:])
        assert status != 2 or "cannot be judged" in error, error
        return status, text

    def write_the_file(self, command):
        preview = [one for one in command if one not in ("--write", "--drifted", "answers.jsonl")]
        listed, records = self.run([*preview, "--json"])[1], self.fleet.records
        run_the_recipe(listed, lambda name, value: records[name, value.isoformat()])

    def policy_options(self, command, text):
        if self.policies is None:
            self.write_the_file(command)
            return ["--drifted", "answers.jsonl"]
        options = set(re.findall(r"(?m)^    (--drifted\S*) keep_wall", text))
        answered = sorted(options)[: 1 if self.writes_first else None]
        return [word for one in answered for word in (one, self.policies[one])]

    def answers(self, command, text):
        words, names = ready_exceptions(text), offered(text, "--field")[1::2]
        names += asked_about(text)
        if "An answer for each value" in text and not (names and self.writes_first):
            words += self.policy_options(command, text)
        for name in names:
            words += ["--field" if ON_THE_USERS_CLOCK.fullmatch(name) else "--except", name]
        return words

    def follow(self, command):
        """Return the test that has passed, or None if nothing more is offered."""
        for _ in range(60):
            status, text = self.run(command)
            if status == 0 and "--write" not in command:
                return command
            if "--live" in command and "Inside a node" in text:
                for name, due in self.fleet.texts.items():
                    self.fleet.set_due(name, due)
                continue
            if self.writes_first and re.match("Would change [1-9]", text):
                command = [*command, "--write"]
                continue
            test = re.search("done when.*\n(.*)", text)
            if test and self.run(shlex.split(test[1]))[0] == 0:
                return shlex.split(test[1])
            printed = re.findall(r"(?m)^    (langgraph-dst-.*)", text)
            printed = [shlex.split(one) for one in printed if "--undo" not in one]
            answers = self.answers(command, text)
            if not printed and not answers:
                assert "may be hiding the value" in text, text
                return None
            choices = printed[: 1 if self.writes_first else None] or [command]
            command = self.rng.choice(choices) + answers
        pytest.fail(f"It goes on for ever:\n{shlex.join(command)}\n{text}")


@pytest.mark.usefixtures("password_in_the_variable")
@pytest.mark.parametrize("seed", SEEDS)
def test_pasting_ends_with_the_twins_times(db, audit, migrate, tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    fleet = Fleet(seed, db.saver)
    before = Fleet(seed, InMemorySaver()).resume()
    twin = Fleet(seed, InMemorySaver(), is_twin=True).resume()
    table = [f"{name},{zone}" for name, zone in fleet.zones.items()]
    Path("zones.csv").write_text("\n".join(["thread_id,zone", *table]))

    command = ["langgraph-dst-migrate", db.address, "--zones", "zones.csv"]
    if "only UK users" in fleet.traits and seed % 2:
        command[2:] = "--zone", LONDON.key
    for field in ("due", "legs[1].at", "appointment[*].start", "sub:when")[: 3 + seed % 3 // 2]:
        command += ["--field", field]
    if "a write is pending" in fleet.traits:
        command += ["--field", "trips[*].start"]
    if "an item of a DeltaChannel has a sibling" in fleet.traits:
        command += ["--field", "days[*].flight.at"]
    if "a subgraph shares a field's name" in fleet.traits:
        command += ["--field", "sub:invoice"]
    if "a dict has ids" in fleet.traits:
        one_thread = table_in(migrate(*command[1:4], "--thread", "0")[1])
        command += [f"--field={row}" for row in one_thread if row.startswith("bookings")]
    if "moved" in fleet.zones:
        command += ["--replace-zone", LIMA.key]
    test = User(seed, fleet, db, audit, migrate).follow(command)
    assert (test is None) is ("bytes lie at a field" in fleet.traits)

    after = fleet.resume()
    assert after.keys() == twin.keys()
    for place, right in twin.items():
        stored, expected = before[place], fleet.as_it_must_end(place[0], before[place], right)
        if stored.timestamp() == right.timestamp():
            assert after[place].timestamp() == right.timestamp(), place
        if test or expected is stored:
            assert facets(after[place]) == facets(expected), place


def test_the_seeds_draw_each_kind_of_fleet():
    drawn = set()
    for fleet in (Fleet(seed, InMemorySaver()) for seed in SEEDS[:24]):
        drawn |= fleet.traits | set((answers_by_the_records(fleet) or {"a": "file"}).items())
        misfits = list(fleet.misfits())
        for name, value, policy in misfits:
            if policy == "keep_wall":
                drawn.add("drift into summer" if 4 <= value.month <= 9 else "drift into winter")
            elif (name, "keep_wall") in {(one[0], one[2]) for one in misfits}:
                drawn.add("both kinds in one thread")
            hours = {(one.time(), one.utcoffset()) for one in fleet.bookings.get(name, ())}
            if policy == "keep_instant" and (value.time(), value.utcoffset()) in hours:
                drawn.add("sent at the hour of an old booking")
    assert drawn >= {
        *CHANCES,
        *("drift into summer", "drift into winter", "both kinds in one thread"),
        "sent at the hour of an old booking",
        *(("--drifted", "keep_wall"), ("--drifted-utc", "keep_wall")),
        *(("--drifted-utc", "keep_instant"), ("a", "file")),
    }
