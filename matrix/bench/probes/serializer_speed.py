"""Time a round trip with ZoneSerializer beside the stock serializer, in microseconds."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from fixed.serializer import ZoneSerializer

from ...probes.support.models import PydanticModel
from ...probes.support.values import MORNING, through
from ...protocol import Facts, Request
from .containment_speed import best_times


def observe(request: Request) -> Iterator[Facts]:
    messages = [kind("Remind me at nine. " * 10) for kind in (HumanMessage, AIMessage) * 25]
    models = [PydanticModel(at=MORNING + timedelta(hours=n)) for n in range(1000)]
    states = {
        "50 messages and one datetime": ({"messages": messages, "due": MORNING}, 50),
        "1,000 models with a datetime each": ({"reminders": models}, 3),
    }
    figures: dict[str, float] = {}
    for label, (state, number) in states.items():
        actions = {
            f"{label}, {kind.__name__}": partial(through(kind()), state)
            for kind in (JsonPlusSerializer, ZoneSerializer)
        }
        figures |= best_times(actions, number)
    yield {"figures": figures}
