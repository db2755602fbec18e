"""Apply a patch file to the unpacked sdist of a release."""

import codecs
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

from .. import environments, index
from ..files import exclusive
from ..processes import Failed, Finished, run
from ..releases import PACKAGE
from ..text import reason

IN_MONOREPO = "libs/checkpoint"


class DoesNotApply(Failed):
    pass


def sdist(version: str) -> Path:
    """The release's sdist, unpacked once in the cache. Work on a copy of it."""
    folder = environments.cache() / "sdists"
    unpacked = folder / version
    with exclusive(folder):
        if not unpacked.exists():
            with tempfile.TemporaryDirectory(dir=folder) as download:
                wanted = (f"--no-binary={PACKAGE}", f"{PACKAGE}=={version}")
                index.pip("download", "--no-deps", "--dest", download, *wanted)
                archive, draft = next(Path(download).iterdir()), Path(download, "unpacked")
                _unpack(archive, draft)
                draft.replace(unpacked)
    return unpacked


def _unpack(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as members:
        for member in members:
            parts = Path(member.name).parts[1:]
            if member.isfile() and ".." not in parts and (content := members.extractfile(member)):
                folder.joinpath(*parts[:-1]).mkdir(parents=True, exist_ok=True)
                folder.joinpath(*parts).write_bytes(content.read())


def _as_git_wrote_it(data: bytes) -> bytes:
    """Undo what Windows editors, PowerShell's `>` and pasting do to a patch."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return data if data.endswith(b"\n") else data + b"\n"


def apply(patch: Path, release: Path, folder: Path) -> tuple[Path, list[str]]:
    """Return the patched package inside `folder`, and the patch's files that lie outside it."""
    package, copy = folder / IN_MONOREPO, folder / "candidate.patch"
    shutil.copytree(release, package)
    try:
        copy.write_bytes(_as_git_wrote_it(patch.read_bytes()))
    except OSError as error:
        raise Failed(f"cannot read the patch: {error.strerror}") from None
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
    bare = any(f"\n+++ {top}/".encode() in copy.read_bytes() for top in ("libs", "langgraph"))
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
