"""An application's model. It has a module to itself so that a serializer can import it by name."""

from datetime import datetime

from pydantic import BaseModel


class PydanticModel(BaseModel):
    at: datetime
