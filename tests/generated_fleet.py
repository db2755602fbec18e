"""A fleet that is drawn from a seed, and knows of each time how it came to be."""

import random
from datetime import UTC, datetime, timedelta
from typing import Any, TypedDict
from zoneinfo import ZoneInfo

from helpers import NEW_YORK, degraded, reload, thread
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from paused_app import App

from fixed.serializer import ZoneSerializer
from matrix.probes.support.paths import chain

LONDON, BERLIN, LIMA = map(ZoneInfo, ["Europe/London", "Europe/Berlin", "America/Lima"])
NEIGHBOUR = {LONDON: BERLIN, BERLIN: LONDON, NEW_YORK: ZoneInfo("America/Chicago")}
REPEATED_HOUR = {LONDON: (10, 31, 1), BERLIN: (10, 31, 2), NEW_YORK: (11, 7, 1)}  # of 2027
PDF = b"%PDF"
CHANCES = {
    "only UK users": 0.3,
    "days were added": 0.75,
    "a browser sends UTC": 0.5,
    "a session has a neighbour's offset": 0.3,
    "history gets pruned": 0.4,
    "a user had the wrong zone": 0.25,
    "a time is text": 0.25,
    "bytes lie at a field": 0.1,
    "a write is pending": 0.5,
    "two threads share a text": 0.25,
    "a forgotten field fits": 0.5,
    "an item of a DeltaChannel has a sibling": 0.3,
    "a subgraph shares a field's name": 0.4,
    "a dict has ids": 0.3,
}


class Reminder(TypedDict):
    due: Any


class Fleet:
    """The same seed gives the same threads. Only what the serializer makes of a time differs."""

    def __init__(self, seed, saver, is_twin=False):
        self.rng, self.saver, self.is_twin = random.Random(seed), saver, is_twin
        self.serde = ZoneSerializer() if is_twin else JsonPlusSerializer()
        self.traits = {one for one, chance in CHANCES.items() if self.rng.random() < chance}
        if "an item of a DeltaChannel has a sibling" in self.traits:
            self.traits.discard("history gets pruned")  # which holds that channel's state
        self.zones, self.apps, self.texts, self.bookings = {}, {}, {}, {}
        self.records = {}  # by thread and text: what a time on the user's clock has to keep
        self.seconds = iter(self.rng.sample(range(36_000), 999))  # so that no two texts are equal
        zones = [LONDON] * 4 if "only UK users" in self.traits else [BERLIN, LONDON, NEW_YORK] * 2
        for number, zone in enumerate(zones[:4]):
            self.add_paused(str(number), zone)
        if "bytes lie at a field" in self.traits:
            self.add("bytes", zones[0], App({"appointment": [{"start": PDF}]}))
        if "a user had the wrong zone" in self.traits:
            due = self.start(zones[2] if is_twin else LIMA).replace(month=7)
            self.records["moved", due.isoformat()] = "keep_wall"
            self.add("moved", zones[2], App({"due": due}), ZoneSerializer())
        if "a time is text" in self.traits:
            self.zones["text"], self.texts["text"] = zones[0], self.start(zones[0])
            self.records["text", self.texts["text"].isoformat()] = "keep_wall"
            self.set_due("text", self.texts["text"] if is_twin else self.texts["text"].isoformat())
        if "two threads share a text" in self.traits:
            self.add_one_text_twice(zones[2])

    def add_one_text_twice(self, zone):
        """For one user it has drifted, and for the other it has arrived so."""
        start, days = self.start(zone), timedelta(days=180)
        arrived = degraded(start) + days
        for name, due, policy in (
            ("drifted", reload(start, self.serde) + days, "keep_wall"),
            ("arrived", arrived, "keep_instant"),
        ):
            self.records[name, arrived.isoformat()] = policy
            self.add(name, zone, App({"due": due}))

    def start(self, zone):
        day = datetime(2027, self.rng.choice([1, 7]), 10, 8, tzinfo=zone)
        return day + timedelta(seconds=next(self.seconds))

    def made_in(self, name, zone):
        """It was stored and loaded, and then perhaps put off until the other season."""
        if self.rng.random() < 0.1:
            second = datetime(2027, *REPEATED_HOUR[zone], tzinfo=zone, fold=1)
            return second.replace(microsecond=next(self.seconds))
        self.bookings[name].append(start := self.start(zone))
        days = self.rng.choice([0, 150, -150]) if "days were added" in self.traits else 0
        return reload(start, self.serde) + timedelta(days=days)

    def sent_from(self, name, origin):
        """It arrived with its offset, perhaps at the hour and offset of an old booking."""
        value = degraded(self.start(origin))
        if self.rng.random() < 0.5:
            zone, other_season = self.zones[name], value + timedelta(days=180)
            self.bookings[name].append(other_season.replace(tzinfo=zone))
        return value

    def time(self, name):
        """A time on the user's clock."""
        zone = self.zones[name]
        origins = [None]
        origins += [UTC] * ("a browser sends UTC" in self.traits)
        origins += [NEIGHBOUR[zone]] * ("a session has a neighbour's offset" in self.traits)
        origin = self.rng.choice(origins)
        value = self.sent_from(name, origin) if origin else self.made_in(name, zone)
        self.records[name, value.isoformat()] = "keep_instant" if origin else "keep_wall"
        return value

    def arrival(self):
        """In Lima, with an offset on purpose. In a New York summer it looks drifted."""
        return degraded(self.start(LIMA))

    def add_paused(self, name, zone):
        self.zones[name], self.bookings[name] = zone, []
        rng, due = self.rng, self.time(name)
        state = {
            "due": due,
            "invoice": self.time(name),  # which the user forgets
            "when": self.arrival(),
            "legs": [{"at": self.arrival()}, {"at": self.time(name)}],
            "appointment": [PDF, {"start": self.time(name)}],
        }
        kind = rng.choice(["copy", "due", "later", "other"])
        sent = {"copy": due, "other": state["when"]}.get(kind) or self.time(name)
        passed = {"when": due if rng.random() < 0.5 else self.time(name)}
        answered = {"slot": self.time(name)} if rng.random() < 0.3 else None
        app = App(state, sent={"book": {kind: sent}}, passed=passed, answered=answered)
        if "a write is pending" in self.traits:
            state["trips"] = [{"start": self.time(name)}]
            app.write = {"trips": {"start": self.time(name), "lands": self.arrival()}}
        if "a forgotten field fits" in self.traits:
            state["times"] = [fitting := self.start(zone)]
            self.records[name, fitting.isoformat()] = "keep_wall"
        if "an item of a DeltaChannel has a sibling" in self.traits:
            state["days"] = {"at": degraded(self.start(zone)), "flight": {"at": self.time(name)}}
        if "a subgraph shares a field's name" in self.traits:
            passed["invoice"] = self.time(name)
        if "a dict has ids" in self.traits:
            state["bookings"] = {f"id-{name}-{n}": {"at": self.time(name)} for n in range(6)}
        self.set_due(name, self.bookings[name], self.serde)
        self.add(name, zone, app)

    def add(self, name, zone, app, serde=None):
        self.zones[name], self.apps[name], self.saver.serde = zone, app, serde or self.serde
        app.pause(self.saver, name)

    def set_due(self, name, due, serde=None):
        self.saver.serde = serde or ZoneSerializer()
        chain(lambda _: {"due": due}, schema=Reminder).compile(self.saver).invoke({}, thread(name))

    def misfits(self):
        """The records of the times whose offset their user's zone does not have then."""
        for (name, text), policy in self.records.items():
            value = datetime.fromisoformat(text)
            if value.astimezone(self.zones[name]).utcoffset() != value.utcoffset():
                yield name, value, policy

    def as_it_must_end(self, name, stored, in_the_twin):
        """A time on the user's clock gets their zone. UTC stays, unless that zone has it too."""
        zone = self.zones[name]
        stays_in_utc = not stored.utcoffset() and zone is not LONDON
        if stays_in_utc or (name, stored.isoformat()) not in self.records:
            return stored
        return in_the_twin.astimezone(zone)

    def resume(self):
        """All that the threads get back, by thread and path."""
        found = {
            (name, path): value
            for name, app in self.apps.items()
            for path, value in app.resume(self.saver, name).items()
        }
        for name in self.texts:
            due = self.saver.get_tuple(thread(name)).checkpoint["channel_values"]["due"]
            found[name, "due"] = datetime.fromisoformat(due) if isinstance(due, str) else due
        return found
