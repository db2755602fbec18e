"""One isolated environment for each lock, kept in the user's cache."""

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from . import index
from .files import exclusive, is_whole, mark_whole
from .releases import Lock


@dataclass(frozen=True)
class Environment:
    folder: Path
    lock: Lock | None  # what must be installed. None for a candidate, which may move pins

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def site_packages(self) -> Path:
        return next(self.folder.glob("lib/*/site-packages"))

    @property
    def ready(self) -> Path:
        """Written last, so an environment without it is half made."""
        return self.folder / "ready"

    @property
    def as_destination(self) -> tuple[str | Path, ...]:
        """For `uv pip`. Without --target, a `target` or `prefix` in the caller's uv.toml wins."""
        return ("--python", self.python, "--target", self.site_packages)


def cache() -> Path:
    chosen = os.environ.get("LANGGRAPH_DST_CACHE")
    return Path(chosen).absolute() if chosen else user_cache_path("langgraph-dst")


def _build(environment: Environment, requirements: str) -> None:
    shutil.rmtree(environment.folder, ignore_errors=True)
    index.uv("venv", "--no-project", "--python", index.interpreter(), environment.folder)
    listing = environment.folder / "requirements.txt"
    listing.write_text(requirements, encoding="utf-8")
    index.uv_cached("pip", "sync", *environment.as_destination, listing)


def ensure(lock: Lock) -> Environment:
    """Reuse the lock's environment, or build it. A changed lock or Python gets a new one."""
    digest = hashlib.sha256(f"{index.interpreter()}\n{lock.text}".encode()).hexdigest()
    home = cache() / "environments" / f"{lock.name}-{digest[:12]}"
    environment = Environment(home / "venv", lock)
    with exclusive(home):
        if not (is_whole(environment.folder, environment.ready) and environment.python.exists()):
            _build(environment, lock.text)
            mark_whole(environment.folder, environment.ready)
    return environment


def discard(environment: Environment) -> None:
    """Have the next run build it again."""
    environment.ready.unlink(missing_ok=True)
