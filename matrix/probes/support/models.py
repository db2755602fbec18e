"""An application's models. They have a module of their own, so that a serializer can import it."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel


class PydanticModel(BaseModel):
    at: datetime


class Holder(BaseModel):
    at: Any
