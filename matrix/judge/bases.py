"""The release that a candidate is based on, set up to be its baseline."""

from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from .. import environments, files, refresh, releases
from ..environments import Environment
from ..processes import Failed
from ..releases import PACKAGE, Lock
from . import patches


@dataclass(frozen=True)
class Base:
    version: str
    environment: Environment  # with all that the judge's probes need
    sdist: Path


def newest() -> str:
    return releases.lock("extras").pin(PACKAGE) or ""


def at_or_below(version: str) -> str:
    older = [one for one in releases.versions() if Version(one) <= Version(version)]
    if not older:
        raise Failed(f"its version, {version}, is below every locked release. Rebase it")
    return older[-1]


def _lock(version: str) -> Lock:
    """The lock of a base. The newest is committed, and another is resolved once and cached."""
    if version == newest():
        return releases.lock("extras")
    release = releases.lock(version)
    path = environments.cache() / "bases" / f"{version}.txt"
    cached = Lock(f"{version}-extras", path.read_text() if path.exists() else "")
    if cached.text.startswith(refresh.EXTRAS_NOTE) and cached.pins() >= release.pins():
        return cached
    text = refresh.with_extras(release)
    files.replace({path: text})
    return Lock(cached.name, text)


def set_up(version: str) -> Base:
    try:
        return Base(version, environments.ensure(_lock(version)), patches.sdist(version))
    except Failed as error:
        raise Failed(f"cannot set up {PACKAGE} {version}: {error}") from None
