"""Install a candidate, from a patch or from anything pip takes, in an environment of its own."""

import filecmp
import os
import re
import shutil
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from .. import index
from ..environments import Environment
from ..processes import Failed
from ..releases import PACKAGE
from . import bases, patches
from .bases import Base
from .patches import IN_MONOREPO, DoesNotApply

_ARCHIVES = (".whl", ".zip", ".tar.gz", ".tgz", ".tar")


def _package_folder(source: str) -> Path:
    path = Path(source).resolve()
    return path / IN_MONOREPO if (path / IN_MONOREPO).is_dir() else path


def _requirements(source: str) -> list[str]:
    """What to ask uv for, in order, until one installs."""
    if os.path.exists(source):
        return [f"{PACKAGE} @ {_package_folder(source).as_uri()}"]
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


class Installed(NamedTuple):
    environment: Environment
    skipped: list[str]  # the files of a patch that lie outside the package
    base: Base
    tree: Path | None  # its source. A wheel has none


def _is_patch(source: str) -> bool:
    return os.path.isfile(source) and not source.endswith(_ARCHIVES)


def _link_or_copy(source: str, target: str) -> None:
    """Link a file, but copy one in `langgraph/`, where the candidate's files will land."""
    if "/site-packages/langgraph/" not in source:
        with suppress(OSError):  # as on another disk
            return os.link(source, target)
    shutil.copy2(source, target)


def install(
    source: str, newest: Environment, sdist: Path, folder: Path
) -> tuple[Environment, list[str]]:
    """Install it in a copy of `newest`. Return that, and the files of a patch that were skipped."""
    skipped: list[str] = []
    source, options = os.path.expanduser(source), []
    if _is_patch(source):
        package, skipped = patches.apply(Path(source), sdist, folder / "source")
        source = str(package)
        if "hatchling" in (package / "pyproject.toml").read_text(encoding="utf-8"):
            options.append("--no-build-isolation")  # the lock has it, so no index is needed
    requirements = _requirements(source)

    # A cache of its own: uv would serve a stale build of a checkout that has since been edited.
    environment, own_cache = Environment(folder / "venv", None), f"--cache-dir={folder / 'cache'}"
    shutil.rmtree(environment.folder, ignore_errors=True)
    index.uv("venv", own_cache, "--no-project", "--python", index.interpreter(), environment.folder)
    shutil.copytree(
        newest.site_packages,
        environment.site_packages,
        copy_function=_link_or_copy,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("_virtualenv.*"),
    )
    index.uv("pip", "uninstall", own_cache, *environment.as_destination, PACKAGE)
    (folder / "never.txt").write_text("redis\n")
    # Upstream's [tool.uv.sources] would pull in its sibling packages.
    options += [own_cache, f"--excludes={folder / 'never.txt'}", "--no-sources"]
    failures = []
    for requirement in requirements:
        try:
            index.uv("pip", "install", *environment.as_destination, *options, requirement)
            return environment, skipped
        except Failed as error:
            failures.append(str(error))
    telling = next((text for text in failures if "has no subdirectory" not in text), failures[-1])
    raise Failed(f"it does not install: {telling}")


def _install_patch(source: str, folder: Path) -> Installed:
    named = patches.named_base(Path(source))
    base = bases.set_up(bases.at_or_below(named) if named else bases.newest())
    try:
        environment, skipped = install(source, base.environment, base.sdist, folder)
    except DoesNotApply as error:
        hint = (
            "" if named else f" For another base, start it with the line 'Base: {PACKAGE} X.Y.Z'."
        )
        raise DoesNotApply(f"{error}. It was tried on {PACKAGE} {base.version}.{hint}") from None
    return Installed(environment, skipped, base, folder / "source" / IN_MONOREPO)


def _tree(source: str, folder: Path) -> Path | None:
    """A checkout, or what uv fetched or unpacked into the candidate's own cache."""
    if os.path.isdir(source):
        return _package_folder(source)
    serializers = (folder / "cache").rglob("langgraph/checkpoint/serde/jsonplus.py")
    trees = [path.parents[3] for path in serializers]
    tree = next((tree for tree in trees if (tree / "pyproject.toml").exists()), None)
    if tree is None and source.startswith("git+"):
        raise Failed("uv left no checkout of it, so its own tests cannot be found")
    return tree


def install_on_its_base(source: str, folder: Path) -> Installed:
    """Install it on its base. A patch names that, and all else is first installed to tell."""
    source = os.path.expanduser(source)
    if _is_patch(source):
        return _install_patch(source, folder)
    base = bases.set_up(bases.newest())
    environment, _ = install(source, base.environment, base.sdist, folder)
    (installed,) = distributions(name=PACKAGE, path=[str(environment.site_packages)])
    if (version := bases.at_or_below(installed.version)) != base.version:
        base = bases.set_up(version)
        environment, _ = install(source, base.environment, base.sdist, folder)
    return Installed(environment, [], base, _tree(source, folder))


def changed_tests(tree: Path, sdist: Path) -> list[str]:
    """The candidate's test files that its base lacks, or has with other content."""
    found = {*tree.glob("tests/**/test*.py"), *tree.glob("tests/**/*_test.py")}
    names = sorted(str(path.relative_to(tree)) for path in found)
    _, different, new = filecmp.cmpfiles(tree, sdist, names, shallow=False)
    return different + new
