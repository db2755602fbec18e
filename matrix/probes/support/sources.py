"""The judge's inputs are Python source, so that a failing one can be shown exactly as it ran."""

import datetime
import importlib
from importlib.resources import files
from typing import Any
from zoneinfo import ZoneInfo


class ZoneSubclass(ZoneInfo):
    pass


def keyless(key: str) -> ZoneInfo:
    with files("tzdata").joinpath("zoneinfo", key).open("rb") as file:
        return ZoneInfo.from_file(file)


def evaluate(source: str) -> Any:
    names: dict[str, Any] = {**vars(datetime), "ZoneInfo": ZoneInfo}
    names |= {"keyless": keyless, "ZoneSubclass": ZoneSubclass}
    for module in ("pandas", "pendulum", "pytz", "dateutil.tz"):
        if f"{module}." in source:
            names[module.partition(".")[0]] = __import__(module)
    if "PydanticModel" in source:
        names["PydanticModel"] = importlib.import_module(".models", __package__).PydanticModel
    return eval(source, names)
