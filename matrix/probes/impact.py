"""Who is hit: which zones drift in 2026, and a daily reminder that does."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from fixed.containment import pack, unpack

from ..protocol import Facts, Request
from .support.paths import State, chain
from .support.savers import open_saver
from .support.values import MORNING, NEW_YORK, Carrier, through

DAY = timedelta(days=1)


def worst_drift() -> dict[str, int]:
    """For each zone key, the most minutes by which "09:00 plus one day" is off in 2026."""
    send = through(JsonPlusSerializer())
    days = [datetime(2026, 1, 1, 9) + DAY * n for n in range(365)]
    worst = {}
    for key in sorted(available_timezones()):
        zone = ZoneInfo(key)
        sent = [datetime.combine(day, day.time(), zone) for day in days]
        pairs = zip(sent, send(sent), strict=True)
        drift = max(abs((b + DAY).astimezone(UTC) - (a + DAY)) for a, b in pairs)
        worst[key] = drift // timedelta(minutes=1)
    return worst


def daily_reminder(store: Carrier, load: Carrier) -> list[str]:
    """Invoke a graph once for each day, and note the New York time of the reminder it fires."""
    fired = []

    def remind(state: State) -> State:
        due = load(state["value"])
        fired.append(due.astimezone(UTC).astimezone(NEW_YORK).isoformat())
        return {"value": store(due + DAY)}

    for day in range(7):
        with open_saver("SQLite", False) as thread:
            first: Any = {"value": store(MORNING - 2 * DAY)} if day == 0 else {}
            config = {"configurable": {"thread_id": f"reminder-{store.__name__}"}}
            chain(remind).compile(thread.saver).invoke(first, config)
    return fired


def observe(request: Request) -> Iterator[Facts]:
    yield {"drift": worst_drift()}
    yield {"reminder": daily_reminder(lambda value: value, lambda value: value)}
    yield {"reminder_packed": daily_reminder(pack, unpack)}
