"""`nox -s refresh`: bring the locks in step with the index. Nothing else writes them."""

import re
import tempfile
import tomllib
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from packaging.version import Version

from . import index, releases
from .files import replace
from .processes import CannotTest, Failed, fan_out
from .releases import LOCKS, PACKAGE, ROOT, STABLE, Lock

# Without the floor, 1.0.0 resolves with langgraph 0.1, which overwrites this package's files.
GRAPH = ["langgraph>=0.2", "langgraph-checkpoint-sqlite"]
EXTRAS = [
    *GRAPH,
    # The grid. langgraph.store.sqlite imports orjson without declaring it.
    *("langgraph-checkpoint-postgres", "psycopg[binary]", "orjson", "pycryptodome"),
    *("pandas", "pendulum", "python-dateutil", "pytz"),
    # The judge builds the sdist and runs its tests. Never add redis: see probes/upstream_tests.py.
    *("hatchling", "pytest", "pytest-asyncio", "pytest-mock", "dataclasses-json", "numpy"),
]


def _compile(requirements: list[str], *options: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "requirements.in")
        source.write_text("\n".join(requirements))
        plain = ("--universal", "--no-header", "--no-annotate", "--python-version=3.11")
        return index.uv("pip", "compile", source, "--python", index.interpreter(), *plain, *options)


def published() -> list[str]:
    """pip leaves out yanked releases, and here also lists those for another Python."""
    listing = index.pip("index", "versions", "--ignore-requires-python", PACKAGE)
    names = listing.partition("Available versions:")[2].partition("\n")[0].replace(",", " ")
    found = sorted(filter(STABLE.fullmatch, names.split()), key=Version)
    if not found:
        raise CannotTest(f"the index lists no release of {PACKAGE}")
    return found


def _cutoff(version: str) -> str:
    """A week after the upload. Today's companions break several old releases."""
    listing = tomllib.loads(
        _compile([f"{PACKAGE}=={version}"], "--no-deps", "--format=pylock.toml")
    )
    uploaded: datetime | None = listing["packages"][0].get("wheels", [{}])[0].get("upload-time")
    if uploaded is None:
        raise Failed("the index does not give its upload time")
    return (uploaded + timedelta(days=7)).astimezone(UTC).isoformat()


def resolve(version: str, tzdata: str) -> str:
    alone = [f"{PACKAGE}=={version}", tzdata]
    dated = (f"--exclude-newer={_cutoff(version)}", "--exclude-newer-package=tzdata=false")
    try:
        return _compile(alone + GRAPH, *dated)
    except Failed as error:
        if "No solution found" not in str(error):
            raise
        return _compile(alone, *dated)  # no langgraph accepts it: a serializer-only row


def _write(name: str, version: str, tzdata: str) -> str:
    try:
        extras = [f"{PACKAGE}=={version}", tzdata, *EXTRAS]
        text = _compile(extras) if name == "extras" else resolve(version, tzdata)
    except Failed as error:
        return f"cannot lock {name}: {error}"
    replace({LOCKS / f"{name}.txt": text})
    return ""


def main() -> int:
    pin = Lock("requirements", (ROOT / "requirements.txt").read_text()).pin("tzdata")
    if pin is None:
        raise CannotTest("requirements.txt has no tzdata==VERSION line")
    tzdata, found, locked = f"tzdata=={pin}", published(), releases.versions()
    jobs = {v: partial(_write, v, v, tzdata) for v in found if v not in locked}
    jobs["extras"] = partial(_write, "extras", found[-1], tzdata)
    outcomes = fan_out("locks", jobs, 4)
    for name, failure in outcomes.items():
        print(failure or f"wrote {name}.txt")
    for version in locked:
        path = LOCKS / f"{version}.txt"
        if version not in found:
            path.unlink()
            print(f"removed {path.name}: the index no longer offers that release")
        elif (old := releases.lock(version)).pin("tzdata") != pin:
            replace({path: re.sub(r"(?m)^tzdata==.*", tzdata, old.text)})
            print(f"{path.name} now pins {tzdata}")
    return 1 if any(outcomes.values()) else 0
