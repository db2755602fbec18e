"""Which releases there are: one committed lock each."""

import difflib
import functools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

PACKAGE = "langgraph-checkpoint"
ROOT = Path(__file__).resolve().parent.parent  # holds repro/, fixed/ and matrix/
LOCKS = ROOT / "matrix" / "locks"
IN_CHECKOUT = (ROOT / "noxfile.py").exists()
STABLE = re.compile(r"\d+(\.\d+)*(\.post\d+)?")


@functools.cache
def _requirements(text: str) -> list[Requirement]:
    found = []
    for line in text.splitlines():
        with suppress(InvalidRequirement):  # a comment or an option. uv reports a real mistake
            found.append(Requirement(line.partition("#")[0].strip()))
    return found


@dataclass(frozen=True)
class Lock:
    name: str
    text: str

    def pins(self, *, conditional: bool = False) -> set[tuple[str, str]]:
        """Name and version. Conditional pins are those that only some platforms install."""
        return {
            (canonicalize_name(requirement.name), specifier.version)
            for requirement in _requirements(self.text)
            for specifier in requirement.specifier
            if specifier.operator == "==" and (conditional or not requirement.marker)
        }

    def pin(self, package: str) -> str | None:
        return dict(self.pins()).get(package)


def lock(name: str) -> Lock:
    return Lock(name, (LOCKS / f"{name}.txt").read_text(encoding="utf-8-sig"))


def versions() -> list[str]:
    return sorted((p.stem for p in LOCKS.glob("*.txt") if STABLE.fullmatch(p.stem)), key=Version)


def select(wanted: Sequence[str]) -> list[str]:
    """The locked versions that `--only` names, oldest first."""
    known = versions()
    chosen = {known[-1] if name == "latest" else name.strip().removeprefix("v") for name in wanted}
    if unknown := chosen.difference(known):
        name = min(unknown)
        if STABLE.fullmatch(name):
            place = sum(Version(version) < Version(name) for version in known)
            near = known[max(place - 1, 0) : place + 1]
        else:
            near = difflib.get_close_matches(name, [*known, "latest"], cutoff=0)
        raise LookupError(f"no lock for {PACKAGE} {name!r}. Nearest: {', '.join(near)}")
    return [version for version in known if version in chosen]
