"""Try a serializer with only the packages that it declares."""

import os
import tempfile
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement

from .. import index
from ..environments import Environment
from ..probing import Observed, probe
from ..protocol import Request, Written
from ..releases import PACKAGE
from . import inputs


def _declared(site_packages: Path) -> list[Distribution]:
    """The package, what it requires, and what those require in turn."""
    found, waiting = {}, [(PACKAGE, "")]
    while waiting:
        name, extra = wanted = waiting.pop()
        installed = next(iter(distributions(name=name, path=[str(site_packages)])), None)
        if wanted in found or installed is None:
            continue
        found[wanted] = installed
        for needed in map(Requirement, installed.requires or ()):
            if needed.marker is None or needed.marker.evaluate({"extra": extra}):
                waiting += [(needed.name, one) for one in ("", *needed.extras)]
    return list(found.values())


def _environment(full: Environment, scratch: Path) -> Environment:
    """Link those packages into a new environment, file by file: several share `langgraph/`."""
    clean = Environment(Path(tempfile.mkdtemp(dir=scratch), "venv"), None)
    index.uv("venv", "--no-project", "--python", index.interpreter(), clean.folder)
    source, target = full.site_packages, clean.site_packages
    for name in {file for one in _declared(source) for file in one.files or ()}:
        if name.parts[0] != ".." and (source / name).is_file():  # not its commands
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            os.symlink(source / name, target / name)
    return clean


def round_trips(full: Environment, scratch: Path) -> Observed:
    """Try it as on a machine with zone files of its own, which needs no tzdata package."""
    zone_files = str(full.site_packages / "tzdata" / "zoneinfo")
    variables = {"PYTHONTZPATH": zone_files, **inputs.WESTERN_MACHINE}
    request: Request = {"write": list(inputs.WITHOUT_OTHER_LIBRARIES), "read_back": True}
    return probe(
        _environment(full, scratch), "importing", "wire", request=request, variables=variables
    )


def without_zone_data(full: Environment, scratch: Path, stored: dict[str, Written]) -> Observed:
    """Try it as on Windows or in a slim image, with tzdata only if the package declares that."""
    request: Request = {
        "write": inputs.NEED_NO_ZONE_DATA,
        "read_back": True,
        "read": stored,
        "zone": inputs.MORNING,
    }
    clean = _environment(full, scratch)
    return probe(clean, "importing", "wire", request=request, variables=inputs.WESTERN_MACHINE)
