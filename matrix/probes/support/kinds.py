"""A value without a zone of each kind that the stock serializer takes, and two that it refuses."""

import re
from collections import OrderedDict, deque
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

import pydantic.v1
from langchain_core.messages import HumanMessage
from langgraph.store.base import Item
from langgraph.types import Send

from .values import NEW_YORK


@dataclass
class Data:
    at: Any


class Row(NamedTuple):
    at: Any


class Marker(bytes, Enum):
    PDF = b"%PDF"


class OldModel(pydantic.v1.BaseModel):
    at: Any


NOON = datetime(2026, 3, 7, 12, tzinfo=UTC)
KINDS: tuple[object, ...] = (
    *(None, True, -1, 1.5, "text", "\ud800", b"%PDF", bytearray(b"%PDF"), memoryview(b"%PDF")),
    *([1], (1,), {1: 2, (3, 4): 5, NOON: 6}, OrderedDict(a=1), {1}, frozenset([1]), deque([1])),
    *(NOON, NOON.replace(tzinfo=None), date(2026, 3, 7), time(9, tzinfo=NEW_YORK), timedelta(1)),
    *(UTC, NEW_YORK, Decimal("1.5"), UUID(int=1), Path("a/b"), re.compile("a"), ValueError("no")),
    *(ip_address("::1"), ip_network("127.0.0.0/8"), Marker.PDF, Data(NOON), Row(NOON)),
    *(OldModel(at=NOON), pydantic.SecretStr("secret"), HumanMessage("Hello"), Send("node", NOON)),
    Item(value={}, key="key", namespace=("a",), created_at=NOON, updated_at=NOON),
    *(1j, 2**64),
)
