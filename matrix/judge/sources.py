"""Install a candidate, from a patch or from anything pip takes, in an environment of its own."""

import os
import re
import shutil
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from .. import index
from ..environments import Environment
from ..processes import Failed
from ..releases import PACKAGE
from . import patches
from .patches import IN_MONOREPO

_ARCHIVES = (".whl", ".zip", ".tar.gz", ".tgz", ".tar")


def _requirements(source: str) -> list[str]:
    """What to ask uv for, in order, until one installs."""
    if os.path.exists(source):
        path = Path(source).resolve()
        path = path / IN_MONOREPO if (path / IN_MONOREPO).is_dir() else path
        return [f"{PACKAGE} @ {path.as_uri()}"]
    if re.match(r"[\w+]+://", source):
        urls = [source]
        if "subdirectory=" not in source and not source.endswith(".whl"):
            urls.insert(0, f"{source}{'&' if '#' in source else '#'}subdirectory={IN_MONOREPO}")
        return [f"{PACKAGE} @ {url}" for url in urls]
    try:
        if canonicalize_name(Requirement(source).name) == PACKAGE:
            return [source]
    except InvalidRequirement:
        pass
    raise Failed(f"no such file or folder, and neither a URL nor a requirement for {PACKAGE}")


def install(
    source: str, newest: Environment, sdist: Path, folder: Path
) -> tuple[Environment, list[str]]:
    """Return the environment, and the files of a patch that were skipped."""
    skipped: list[str] = []
    source, options = os.path.expanduser(source), []
    if os.path.isfile(source) and not source.endswith(_ARCHIVES):
        package, skipped = patches.apply(Path(source), sdist, folder / "source")
        source = str(package)
        options.append("--no-build-isolation")  # the lock has the build backend: no index needed
    requirements = _requirements(source)

    # Real copies, and a cache of its own: uv links installed files to its cache, and would also
    # serve a stale build of a checkout that has since been edited.
    environment, own_cache = Environment(folder / "venv", None), f"--cache-dir={folder / 'cache'}"
    index.uv("venv", own_cache, "--no-project", "--python", index.interpreter(), environment.folder)
    no_bytecode = shutil.ignore_patterns("__pycache__")
    shutil.copytree(
        newest.site_packages, environment.site_packages, ignore=no_bytecode, dirs_exist_ok=True
    )
    index.uv("pip", "uninstall", own_cache, *environment.as_destination, PACKAGE)
    (folder / "never.txt").write_text("redis\n")
    options += [own_cache, f"--excludes={folder / 'never.txt'}"]
    failures = []
    for requirement in requirements:
        try:
            # upstream's [tool.uv.sources] would pull in its sibling packages
            index.uv(
                "pip",
                "install",
                "--no-sources",
                *environment.as_destination,
                *options,
                requirement,
            )
            return environment, skipped
        except Failed as error:
            failures.append(str(error))
    telling = next((text for text in failures if "has no subdirectory" not in text), failures[-1])
    raise Failed(f"it does not install: {telling}")
