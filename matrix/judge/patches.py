"""Apply a patch file to the unpacked sdist of a release."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import webencodings
from backports import tarfile  # the standard library's has no safe extraction before 3.11.4

from .. import environments, index
from ..files import exclusive, is_whole, mark_whole
from ..processes import Failed, Finished, run
from ..releases import PACKAGE
from ..text import reason

IN_MONOREPO = "libs/checkpoint"


class DoesNotApply(Failed):
    pass


def sdist(version: str) -> Path:
    """The release's sdist, unpacked once in the cache. Work on a copy of it."""
    folder = environments.cache() / "sdists"
    unpacked, marker = folder / version, folder / f"{version}.ready"
    with exclusive(folder):
        if not is_whole(unpacked, marker):
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                download, draft = Path(scratch, "download"), Path(scratch, "draft")
                wanted = (f"--no-binary={PACKAGE}", f"{PACKAGE}=={version}")
                index.pip("download", "--no-deps", "--dest", download, *wanted)
                with tarfile.open(next(download.iterdir())) as archive:
                    archive.extractall(draft, filter="data")
                shutil.rmtree(unpacked, ignore_errors=True)
                next(draft.iterdir()).replace(unpacked)
            mark_whole(unpacked, marker)
    return unpacked


def _read(patch: Path) -> str:
    """Undo what Windows editors, PowerShell's `>` and pasting do to a patch."""
    try:
        # Bytes that are not UTF-8, as in an author's name, reach git as they were.
        text, _ = webencodings.decode(patch.read_bytes(), "utf-8", errors="surrogateescape")
    except OSError as error:
        raise Failed(f"cannot read the patch: {error.strerror}") from None
    except UnicodeError as error:
        raise Failed(f"cannot read the patch: {error}") from None
    return text.replace("\r\n", "\n").removesuffix("\n") + "\n"


def named_base(patch: Path) -> str | None:
    """The version in a line `Base: langgraph-checkpoint X` above the first file."""
    header = re.split(r"(?m)^(?:diff |--- )", _read(patch))[0]
    named = re.search(rf"(?im)^\s*Base:\s*(?:{PACKAGE}[ =]+)?v?(\d+(?:\.\d+)+)\s*$", header)
    return named[1] if named else None


def apply(patch: Path, release: Path, folder: Path) -> tuple[Path, list[str]]:
    """Return the patched package inside `folder`, and the patch's files that lie outside it."""
    package, copy = folder / IN_MONOREPO, folder / "candidate.patch"
    shutil.copytree(release, package)
    text = _read(patch)
    copy.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")
    # Inside some other repository, `git apply` would skip every file and report success.
    env = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CEILING_DIRECTORIES": str(folder.parent),
    }

    def git_apply(*options: str) -> Finished:
        command = ["git", "apply", "--whitespace=nowarn", *options, str(copy)]
        done = run(command, seconds=60, env=env, cwd=folder)
        if done.failure:
            raise DoesNotApply(f"the patch does not apply: {reason(done.stderr)}")
        return done

    def files(strip: str) -> list[str]:
        rows = git_apply(strip, "--numstat", "-z").stdout.split("\0")
        return [row.split("\t", 2)[-1] for row in rows if row]

    # Without git's a/ and b/ in front of its paths, there is nothing to strip.
    bare = any(f"\n+++ {top}/" in text for top in ("libs", "langgraph"))
    strip = "-p0" if bare else "-p1"
    touched = files(strip)
    tops = {entry.name for entry in package.iterdir()}
    if any(name.startswith("libs/") for name in touched):
        inside, place = [name for name in touched if name.startswith(f"{IN_MONOREPO}/")], []
        only = [f"{IN_MONOREPO}/*"]
    else:
        inside = [name for name in touched if name.partition("/")[0] in tops or "/" not in name]
        place, only = [f"--directory={IN_MONOREPO}"], [f"{IN_MONOREPO}/{name}" for name in inside]
    if not inside:
        raise DoesNotApply(reason(f"the patch changes no file of {PACKAGE}: {', '.join(touched)}"))
    git_apply(strip, *place, *(f"--include={pattern}" for pattern in only))
    return package, [name for name in touched if name not in inside]
