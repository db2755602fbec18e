"""`Packed` and the manual's recipes, as printed, in agents, FastAPI and MCP."""

import asyncio
import json
import sys
from datetime import UTC, datetime
from typing import Annotated
from unittest.mock import patch
from zoneinfo import ZoneInfo

import jsonschema
import mcp
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from helpers import MORNING, NEW_YORK, REPEATED, degraded, facets, recipe, reload
from langchain.agents import create_agent
from langchain.agents.structured_output import (
    ProviderStrategy,
    StructuredOutputValidationError,
    ToolStrategy,
)
from langchain_core.tools import tool
from mcp.server.mcpserver import MCPServer
from models import gemini, ollama
from pydantic import BaseModel, Field, create_model

from fixed import containment
from fixed.containment import Packed, pack, unpack


def from_the_manual(name):
    names = {}
    with patch.dict(sys.modules, containment=containment):
        exec(recipe(name), names)
    return names[name]


CheckedPacked = from_the_manual("CheckedPacked")
LocalTime = from_the_manual("LocalTime")
SelfPacking = from_the_manual("SelfPacking")


class Booking(BaseModel):
    start: CheckedPacked


class Appointment(BaseModel):
    at: SelfPacking


GOOD = pack(REPEATED)
SUMMER = {"instant": "2026-07-01T09:00:00-04:00", "zone": NEW_YORK.key, "fold": 0}
WRONG_OFFSET = "does not have the offset"
MISTAKES = {
    "a winter offset in summer": (SUMMER | {"instant": "2026-07-01T09:00-05:00"}, WRONG_OFFSET),
    "Z on a local time": (SUMMER | {"instant": "2026-07-01T09:00Z"}, WRONG_OFFSET),
    "-00:00 on a local time": (SUMMER | {"instant": "2026-07-01T09:00-00:00"}, WRONG_OFFSET),
    "Z before brackets": (
        SUMMER | {"instant": "2026-07-01T09:00Z[America/New_York]"},
        WRONG_OFFSET,
    ),
    "another zone in brackets": (
        SUMMER | {"instant": "2026-07-01T09:00-04:00[America/Toronto]"},
        "names the zone",
    ),
    "no offset": (SUMMER | {"instant": "2026-07-01T09:00"}, "has no UTC offset"),
    "a misspelt zone": (SUMMER | {"zone": "America/New_Yrok"}, "Did you mean"),
    "a fold of 2": (SUMMER | {"fold": 2}, "0 or 1"),
    "other fields": ({"when": "tomorrow"}, "is missing"),
}
each_mistake = pytest.mark.parametrize(("wrong", "says"), MISTAKES.values(), ids=MISTAKES)
each_client = pytest.mark.parametrize("client", [gemini, ollama])
ASKED = {"messages": [("user", "Book a call.")]}


def book_with(client, kind, *arguments, read=unpack):
    """Run an agent whose model calls a tool with each argument. Give the bookings and requests."""
    booked = []

    @tool
    def book(start: kind) -> str:
        """Book a call."""
        booked.append(facets(read(start)))
        return "Booked."

    with client(*(("book", {"start": one}) for one in arguments), "Done.") as (model, requests):
        create_agent(model, [book]).invoke(ASKED)
    return booked, requests


# What a model is told


@pytest.mark.parametrize("kind", [Packed, CheckedPacked], ids=["Packed", "CheckedPacked"])
def test_gemini_takes_the_tool_and_is_told_the_three_fields(kind):
    booked, requests = book_with(gemini, kind, GOOD)
    assert booked == [facets(REPEATED)]
    (declared,) = requests[0]["tools"][0]["functionDeclarations"]
    assert list(declared["parameters"]["properties"]["start"]["properties"]) == list(GOOD)


def told_to_ollama(kind):
    _, requests = book_with(ollama, kind)
    return json.dumps(requests[0]["tools"])


@pytest.mark.parametrize("kind", [Packed, CheckedPacked], ids=["Packed", "CheckedPacked"])
def test_ollama_is_told_the_three_fields(kind):
    told = told_to_ollama(kind)
    assert [name for name in GOOD if name not in told] == []


@pytest.mark.parametrize(
    "kind",
    [CheckedPacked | None, Booking, Annotated[CheckedPacked, Field(description="When.")]],
    ids=["optional", "inside a model", "with its own description"],
)
def test_ollama_is_not_told_the_fields_where_the_manual_warns_of_it(kind):
    assert "instant" not in told_to_ollama(kind)


# What a model sends


@each_client
@pytest.mark.parametrize("kind", [Packed, CheckedPacked], ids=["Packed", "CheckedPacked"])
@pytest.mark.parametrize("fold", [1.0, "1"])
def test_a_fold_that_is_a_float_or_text_does_not_end_the_run(client, kind, fold):
    assert book_with(client, kind, GOOD | {"fold": fold})[0] == [facets(REPEATED)]


@each_client
@each_mistake
def test_a_wrong_argument_goes_back_to_the_model(client, wrong, says):
    booked, requests = book_with(client, CheckedPacked, wrong, GOOD)
    assert booked == [facets(REPEATED)]
    assert says in json.dumps(requests[1])


def test_with_plain_packed_a_wrong_argument_ends_the_run():
    with pytest.raises(containment.OffsetMismatchError):
        book_with(ollama, Packed, MISTAKES["a winter offset in summer"][0], GOOD)


@each_client
@pytest.mark.parametrize("wrong", ["2026-03-07T09:00Z", "2026-03-07T09:00-04:00"])
def test_a_local_time_is_asked_for_and_one_with_an_offset_goes_back(client, wrong):
    def attach(due):
        return due.replace(tzinfo=NEW_YORK)

    booked, requests = book_with(client, LocalTime, wrong, "2026-03-07T09:00", read=attach)
    assert booked == [facets(MORNING)]
    assert "without an offset" in json.dumps(requests[0])
    assert "should not have timezone" in json.dumps(requests[1])


@each_client
@each_mistake
def test_wrong_structured_output_goes_back_to_the_model(client, wrong, says):
    with client(("Booking", {"start": wrong}), ("Booking", {"start": GOOD})) as (model, requests):
        state = create_agent(model, response_format=ToolStrategy(Booking)).invoke(ASKED)
    assert state["structured_response"].start == GOOD
    assert says in json.dumps(requests[1])


@pytest.mark.parametrize("strategy", [ProviderStrategy(Booking), Booking], ids=["named", "chosen"])
def test_wrong_output_in_the_providers_own_format_raises(strategy):
    with gemini(json.dumps({"start": {"when": "tomorrow"}})) as (model, _):
        agent = create_agent(model, response_format=strategy)
        with pytest.raises(StructuredOutputValidationError, match="is missing"):
            agent.invoke(ASKED)


# What an HTTP client sends


def post(start):
    app = FastAPI()

    @app.post("/")
    def book(booking: Booking) -> Booking:
        return booking

    return TestClient(app).post("/", json={"start": start})


@each_mistake
def test_fastapi_answers_a_wrong_payload_with_422(wrong, says):
    response = post(wrong)
    assert response.status_code == 422
    assert says in response.json()["detail"][0]["msg"]


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        (GOOD | {"zone": "america/new_york", "fold": "0", "note": "extra"}, REPEATED),
        (GOOD | {"instant": "2026-11-01T01:30-05:00[America/New_York]"}, REPEATED),
        (
            {"instant": "2026-01-05T09:00Z", "zone": "Europe/London", "fold": 0},
            datetime(2026, 1, 5, 9, tzinfo=ZoneInfo("Europe/London")),
        ),
    ],
    ids=["loosely written", "with brackets", "Z where the zone is at zero"],
)
def test_a_right_payload_arrives_as_pack_writes_it(sent, meant):
    assert post(sent).json() == {"start": pack(meant)}


# A stored model

WITHOUT_A_ZONE = [degraded(MORNING), MORNING.astimezone(UTC), MORNING.replace(tzinfo=None)]
OLD_RULES = {"instant": "2023-04-15T09:00:00-05:00", "zone": "America/Mexico_City", "fold": 0}


def from_an_mcp_tool(value):
    server = MCPServer("calendar")

    @server.tool()
    def next_appointment() -> Appointment:
        return Appointment(at=value)

    async def call():
        async with mcp.Client(server) as client:
            try:
                return (await client.call_tool("next_appointment")).structured_content
            except RuntimeError as error:
                return str(error)

    return asyncio.run(call())


def test_an_mcp_client_accepts_a_self_packing_result():
    assert from_an_mcp_tool(REPEATED) == {"at": GOOD}


def test_an_mcp_client_rejects_a_value_without_a_zone_as_the_manual_warns():
    assert "Invalid structured content" in from_an_mcp_tool(degraded(MORNING))


def test_self_packing_asks_for_the_payload_and_not_for_text():
    asked = jsonschema.Draft202012Validator(Appointment.model_json_schema())
    assert asked.is_valid({"at": GOOD})
    assert not asked.is_valid({"at": MORNING.isoformat()})


@pytest.mark.parametrize("value", [REPEATED, *WITHOUT_A_ZONE], ids=str)
def test_self_packings_schema_for_output_describes_what_it_emits(value):
    formats = jsonschema.FormatChecker([])

    @formats.checks("date-time")
    def text_has_an_offset(emitted):
        return not isinstance(emitted, str) or datetime.fromisoformat(emitted).tzinfo is not None

    schema = Appointment.model_json_schema(mode="serialization")
    described = jsonschema.Draft202012Validator(schema, format_checker=formats)
    assert described.is_valid(json.loads(Appointment(at=value).model_dump_json()))
    assert not described.is_valid({"at": {"when": "tomorrow"}})


def loaded_from_an_old_thread(held):
    """Store an Appointment as an earlier version of the class did, and load it as today's."""
    earlier = create_model("Appointment", at=(object, ...), __module__=__name__)
    return reload(earlier(at=held))


@pytest.mark.parametrize("value", WITHOUT_A_ZONE, ids=str)
@pytest.mark.parametrize("form", [datetime.isoformat, degraded], ids=["text", "datetime"])
def test_an_old_value_without_a_zone_still_loads_and_is_stored_again(value, form):
    loaded = loaded_from_an_old_thread(form(value))
    assert type(loaded) is Appointment
    assert facets(loaded.at) == facets(reload(loaded).at) == facets(value)


def test_after_a_change_of_rules_the_payload_reaches_the_node_and_is_stored_again():
    loaded = loaded_from_an_old_thread(OLD_RULES)
    assert loaded.at == reload(loaded).at == OLD_RULES
