"""How restored values behave: beside the sent ones, and in code that works today."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ..protocol import Answer, Changes, Facts, Request
from .support.values import MORNING, NEW_YORK, REPEATED, Carrier, as_source, through

DAY = timedelta(days=1)
SAME_ZONE = "value.tzinfo is sent.tzinfo"
QUESTIONS = (
    SAME_ZONE,
    "type(value) is datetime",
    "value == sent",
    "hash(value) == hash(sent)",
    "value + DAY - sent",
    "value + DAY",
    "value.astimezone(UTC)",
)
IN_A_GAP = datetime(2026, 3, 8, 2, 30, tzinfo=NEW_YORK)


def _ask(question: str, sent: datetime, send: Carrier) -> str:
    try:
        names = {"value": send(sent), "sent": sent, "DAY": DAY, "UTC": UTC, "datetime": datetime}
        return str(eval(question, names))
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def _answers(send: Carrier) -> list[Answer]:
    values = (MORNING, IN_A_GAP, REPEATED, REPEATED.replace(fold=0))
    asked = [(question, value) for value in values for question in QUESTIONS]
    asked += [
        (SAME_ZONE, MORNING.replace(tzinfo=ZoneInfo(k))) for k in sorted(available_timezones())
    ]
    return [
        {
            "question": question,
            "input": as_source(value),
            "sent": _ask(question, value, lambda same: same),
            "restored": _ask(question, value, send),
        }
        for question, value in asked
    ]


def _changes(send: Carrier) -> Changes:
    first, second = (REPEATED.replace(minute=15, fold=fold) for fold in (0, 1))
    start = first.replace(minute=45)
    return Changes(
        elapsed_minutes=(second - send(start)) / timedelta(minutes=1),
        hours_in_day=(send(MORNING + DAY) - send(MORNING)) / timedelta(hours=1),
        equals_utc=send(second) == second.astimezone(UTC),
        set_size=len({send(first), send(second)}),
    )


def observe(request: Request) -> Iterator[Facts]:
    send = through(JsonPlusSerializer())
    answers = _answers(send)
    with suppress(TypeError):  # a release without a strict mode
        answers += _answers(through(JsonPlusSerializer(allowed_msgpack_modules=None)))
    yield {"answers": answers}
    with suppress(TypeError):  # what came back is no datetime, as the answers show
        yield {"changes": _changes(send)}
