"""Files that survive an interruption, and a second run at the same time."""

import fcntl
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .processes import check_not_stopping


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Lock the folder itself, which leaves no file behind and ends with its holder."""
    folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        while True:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:  # polled, so that a waiting thread can be stopped
                check_not_stopping()
                time.sleep(0.05)
        yield
    finally:
        os.close(handle)


def _count_files(folder: Path) -> int:
    """Count a folder's files, without bytecode and .dist-info, which are checked otherwise."""
    count = 0
    for _, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.endswith(("__pycache__", ".dist-info"))]
        count += len(names)
    return count


def mark_whole(folder: Path, marker: Path) -> None:
    marker.touch()  # first, because it may lie inside the folder
    marker.write_text(str(_count_files(folder)))


def is_whole(folder: Path, marker: Path) -> bool:
    """Whether a cached folder was finished, and has lost no file since."""
    return marker.exists() and marker.read_bytes() == b"%d" % _count_files(folder)


def replace(files: Mapping[Path, str]) -> None:
    """Write all the files beside their places first, and only then move them there."""
    drafts = {path: path.with_name(f".{path.name}.draft") for path in files}
    with exclusive(next(iter(files)).parent):
        try:
            for path, text in files.items():
                drafts[path].write_text(text, encoding="utf-8", newline="\n")
            for path, draft in drafts.items():
                draft.replace(path)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)
