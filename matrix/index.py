"""Reach the package index through uv and pip, so that the user's own settings apply."""

import functools
import os
import re
import sys
from pathlib import Path

from uv import find_uv_bin

from .processes import CannotTest, Command, Failed, run
from .text import reason

_UV = find_uv_bin()  # here, because its first call is not thread-safe on Python 3.11
_UNREACHABLE = re.compile(
    r"error sending request|request failed after|dns error|connection (refused|reset|broken)"
    r"|operation timed out|network (connectivity )?is (disabled|unreachable)|network was disabled"
    r"|certificate|HTTP status server error|\b(401 Unauthorized|403 Forbidden|407 Proxy)",
    re.IGNORECASE,
)


class IndexUnreachable(CannotTest):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"cannot download packages: {reason(cause[-250:])}\n"
            "Check the network, and the index settings of uv (UV_DEFAULT_INDEX) and of pip."
        )


def _call(command: Command) -> str:
    env = {**os.environ, "GIT_TERMINAL_PROMPT": "0", "NO_COLOR": "1"}
    done = run(command, seconds=600, env=env)
    if not done.failure:
        return done.stdout
    if _UNREACHABLE.search(" ".join(done.stderr.split())):
        raise IndexUnreachable(done.stderr)
    raise Failed(reason(done.stderr, 600) or done.failure)


def uv(*arguments: str | Path) -> str:
    return _call([_UV, "--quiet", *arguments])


def uv_cached(*arguments: str | Path) -> str:
    """Ask the index only if uv's cache is not enough: that is faster, and works offline."""
    try:
        return uv("--offline", *arguments)
    except (Failed, IndexUnreachable):
        return uv(*arguments)


def pip(*arguments: str | Path) -> str:
    quiet = ("--disable-pip-version-check", "--no-input", "--retries=1")
    return _call([sys.executable, "-m", "pip", *quiet, *arguments])


@functools.cache
def interpreter() -> str:
    """The newest releases need Python 3.11, and the oldest locks have no wheels past 3.13."""
    if sys.version_info < (3, 14):
        return os.path.realpath(sys.executable)
    try:
        code = "import os, sys; print(os.path.realpath(sys.executable))"
        return uv("run", "--no-project", "--python=>=3.11,<3.14", "python", "-c", code).strip()
    except (Failed, IndexUnreachable) as error:
        raise CannotTest(
            f"the matrix needs Python 3.11 to 3.13, and uv has none: {error}"
        ) from None
