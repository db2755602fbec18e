"""Time each workaround beside its baseline, in microseconds."""

import gc
import timeit
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from fixed.serializer import ZoneSerializer

from ...probes.support.models import PydanticModel
from ...probes.support.values import MORNING, REPEATED, through
from ...probes.sweep import carrier
from ...protocol import Facts, Request

Action = Callable[[Any], object]
Case = tuple[str, Action, Action, object, int]  # label, ours, its baseline, the input, and repeats


def _serializer() -> Iterator[Case]:
    ours, stock = ZoneSerializer(), JsonPlusSerializer()
    both = through(ours), through(stock)
    messages = [kind("Remind me at nine. " * 10) for kind in (HumanMessage, AIMessage) * 25]
    yield "50 messages and one datetime", *both, {"messages": messages, "due": MORNING}, 50
    models = [PydanticModel(at=MORNING + timedelta(hours=n)) for n in range(1000)]
    yield "1,000 models with a datetime each", *both, {"reminders": models}, 3
    rows = {n: {"name": f"row {n}", "scores": {1: n, 2: -n}} for n in range(20_000)}
    yield "20,000 rows with number keys", *both, {"rows": rows, "due": MORNING}, 1
    pages = {"pages": ["Remind me at nine. " * 2632] * 1000, "due": MORNING}
    readers = ours.loads_typed, stock.loads_typed
    yield "reading 50 MB of plain data", *readers, ours.dumps_typed(pages), 1
    message = AIMessage("", additional_kwargs=pages)
    yield "reading 50 MB inside one object", *readers, ours.dumps_typed(message), 1


def _containment() -> Iterator[Case]:
    both = carrier("pack and unpack"), carrier("XBSTACK's workaround")
    yield "09:00 in New York", *both, MORNING, 4000
    yield "the second 01:30", *both, REPEATED, 4000


def observe(request: Request) -> Iterator[Facts]:
    gc.enable()
    figures: dict[str, float] = {}
    cases = _serializer() if request["benchmark"] == "serializer" else _containment()
    for label, ours, baseline, value, repeats in cases:
        timers = [timeit.Timer(partial(action, value)) for action in (ours, baseline)]
        # They take turns, so that a busy moment costs both alike. The median ratio's round counts.
        rounds = [[timer.timeit(repeats) / repeats * 1e6 for timer in timers] for _ in range(41)]
        rounds.sort(key=lambda times: times[0] / times[1])
        figures[label], figures[f"baseline of {label}"] = rounds[len(rounds) // 2]
    yield {"figures": figures}
