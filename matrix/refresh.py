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
    *("langgraph-checkpoint-postgres", "psycopg[binary]", "orjson", "pycryptodome", "langchain"),
    *("pandas", "pendulum", "python-dateutil", "pytz"),
    # The judge builds the sdist and runs its tests. Never add redis: see probes/upstream_tests.py.
    *("hatchling", "pytest", "pytest-asyncio", "pytest-mock", "dataclasses-json", "numpy"),
]
EXTRAS_NOTE = f"# With {' '.join(EXTRAS)}\n"


def _compile(requirements: list[str], *options: str, output: str = "lock.txt") -> str:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "requirements.in"), Path(folder, output)
        source.write_text("\n".join(requirements))
        plain = ("--universal", "--no-header", "--no-annotate", "--python-version=3.11")
        no_address = ("--no-emit-index-url", "--no-emit-find-links", "--no-emit-index-annotation")
        where = (source, "--output-file", target, "--python", index.interpreter())
        index.uv("pip", "compile", *where, *plain, *no_address, *options)
        return target.read_text(encoding="utf-8")


def published() -> list[str]:
    """List the releases. pip leaves out yanked ones, but keeps those for another Python."""
    listing = index.pip("index", "versions", "--ignore-requires-python", PACKAGE)
    names = listing.partition("Available versions:")[2].partition("\n")[0].replace(",", " ")
    found = sorted(filter(STABLE.fullmatch, names.split()), key=Version)
    if not found:
        raise CannotTest(f"the index lists no release of {PACKAGE}")
    return found


def _cutoff(version: str) -> str:
    """A week after the upload, even if that is still to come. Newer packages break old releases."""
    listing = tomllib.loads(_compile([f"{PACKAGE}=={version}"], "--no-deps", output="pylock.toml"))
    uploaded: datetime | None = listing["packages"][0].get("wheels", [{}])[0].get("upload-time")
    if uploaded is None:
        raise Failed("the index does not give its upload time")
    return (uploaded + timedelta(days=7)).astimezone(UTC).isoformat()


def _as_of(version: str) -> tuple[str, str]:
    return f"--exclude-newer={_cutoff(version)}", "--exclude-newer-package=tzdata=false"


def with_extras(release: Lock) -> str:
    """An older release's lock, with what the judge needs as it was in that release's week."""
    return EXTRAS_NOTE + _compile([release.text, *EXTRAS], *_as_of(release.name))


def resolve(version: str, tzdata: str) -> str:
    alone, dated = [f"{PACKAGE}=={version}", tzdata], _as_of(version)
    try:
        return _compile(alone + GRAPH, *dated)
    except Failed as error:
        if "No solution found" not in str(error):
            raise
        return _compile(alone, *dated)  # no langgraph accepts it: a serializer-only row


def _is_yanked(version: str) -> bool:
    """Ask uv for a range of one version: it would install a yanked one that is pinned with ==."""
    try:
        _compile([f"{PACKAGE}>={version},<={version}"], "--no-deps")
    except Failed as error:
        return "was yanked" in str(error)
    return False


def _lock(name: str, version: str, tzdata: str) -> str | Failed:
    try:
        if name == "extras":
            return _compile([f"{PACKAGE}=={version}", tzdata, *EXTRAS])
        return resolve(version, tzdata)
    except Failed as error:
        return error


def main() -> int:
    pin = Lock("requirements", (ROOT / "requirements.txt").read_text()).pin("tzdata")
    if pin is None:
        raise CannotTest("requirements.txt has no tzdata==VERSION line")
    tzdata, found, locked = f"tzdata=={pin}", published(), releases.versions()
    unlisted = [version for version in locked if version not in found]
    for version in unlisted:
        if not _is_yanked(version):
            raise CannotTest(
                f"pip does not list {len(unlisted)} of the {len(locked)} locked releases, and "
                f"nothing shows that {version} was yanked, so no lock was changed. Check pip's "
                "index settings. If a release was deleted from the index, delete its lock."
            )

    # Ask the index for everything before the first file changes.
    jobs = {v: partial(_lock, v, v, tzdata) for v in found if v not in locked}
    jobs["extras"] = partial(_lock, "extras", found[-1], tzdata)
    outcomes = fan_out("locks", jobs, 4)
    if isinstance(outcomes.get(found[-1]), Failed):
        outcomes["extras"] = Failed(f"{found[-1]} has no lock")
    texts = {name: text for name, text in outcomes.items() if isinstance(text, str)}
    repinned = {
        lock.name: re.sub(r"(?m)^tzdata==.*", tzdata, lock.text)
        for lock in map(releases.lock, locked)
        if lock.name in found and lock.pin("tzdata") != pin
    }
    if texts or repinned:
        replace({LOCKS / f"{name}.txt": text for name, text in (texts | repinned).items()})
    for name, outcome in outcomes.items():
        print(f"wrote {name}.txt" if name in texts else f"cannot lock {name}: {outcome}")
    for name in repinned:
        print(f"{name}.txt now pins {tzdata}")
    for version in unlisted:
        (LOCKS / f"{version}.txt").unlink()
        print(f"removed {version}.txt: the index no longer offers that release")
    return 0 if len(texts) == len(outcomes) else 1
