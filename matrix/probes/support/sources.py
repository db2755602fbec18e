"""The judge's inputs are Python source, so that a failing one can be shown exactly as it ran."""

import datetime
import importlib
from importlib.resources import files
from pathlib import Path
from typing import Any
from zoneinfo import TZPATH, ZoneInfo


class ZoneSubclass(ZoneInfo):
    pass


def from_file(name: str, key: str | None) -> ZoneInfo:
    """The rules of one zone, under another key or none."""
    folder = Path(TZPATH[0]) if TZPATH else files("tzdata") / "zoneinfo"
    with (folder / name).open("rb") as file:
        return ZoneInfo.from_file(file, key=key)


def evaluate(source: str) -> Any:
    names: dict[str, Any] = {**vars(datetime), "ZoneInfo": ZoneInfo}
    names |= {"from_file": from_file, "ZoneSubclass": ZoneSubclass}
    for module in ("pandas", "pendulum", "pytz", "dateutil.tz"):
        if f"{module}." in source:
            names[module.partition(".")[0]] = __import__(module)
    if "PydanticModel" in source:
        names["PydanticModel"] = importlib.import_module(".models", __package__).PydanticModel
    return eval(source, names)
