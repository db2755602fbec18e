"""Reach the package index through uv and pip, so that the user's own settings apply."""

import ast
import functools
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from uv import find_uv_bin

from .processes import CannotTest, Command, Failed, run
from .text import reason

_UV = find_uv_bin()  # here, because its first call is not thread-safe on Python 3.11
# What uv and pip print, and what it means. The first match counts.
_CAUSES = {
    r"401 Unauthorized": "the index asks for valid credentials (401 Unauthorized)",
    r"403 Forbidden": "the index refuses access (403 Forbidden)",
    r"407 Proxy": "the proxy asks for valid credentials (407)",
    r"429 Too Many": "the index is limiting requests (429 Too Many Requests), so try again later",
    r"HTTP status server error": "the index answers with a server error",
    r"certificate": "the index's certificate is not trusted",
    r"connection refused": "the connection to the index was refused",
    r"dns error": "the name of the index could not be resolved",
    r"operation timed out": "the index did not answer in time",
    r"network (connectivity )?(is|was) (disabled|unreachable)": "the network is off",
    r"error sending request|request failed after|connection (reset|broken)": "a request failed",
    # pip says no more than this of an index that answers 401 or 429.
    r"No matching distribution": "pip's index does not offer the package, or refuses to answer",
}
_PIP_SETTINGS = {
    *("index-url", "extra-index-url", "no-index", "find-links", "keyring-provider"),
    *("proxy", "cert", "client-cert", "trusted-host", "timeout", "default-timeout"),
    *("cache-dir", "no-cache-dir", "use-feature", "use-deprecated"),  # the last two: certificates
}


class IndexUnreachable(CannotTest):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"cannot download packages: {reason(cause)}.\n"
            "Check the network, and the index settings of uv (UV_DEFAULT_INDEX) and of pip."
        )


def _call(command: Command, env: Mapping[str, str]) -> str:
    done = run(command, seconds=600, env={**env, "GIT_TERMINAL_PROMPT": "0", "NO_COLOR": "1"})
    if not done.failure:
        return done.stdout
    complaint = " ".join(done.stderr.split())
    for pattern, cause in _CAUSES.items():
        if re.search(pattern, complaint, re.IGNORECASE):
            raise IndexUnreachable(cause)
    raise Failed(reason(done.stderr, 600) or done.failure)


def uv(*arguments: str | Path) -> str:
    """Run uv. Name every place that it writes to, since the caller's settings may name another."""
    return _call([_UV, "--quiet", *arguments], os.environ)


def uv_cached(*arguments: str | Path) -> str:
    """Ask the index only if uv's cache is not enough: that is faster, and works offline."""
    try:
        return uv("--offline", *arguments)
    except (Failed, IndexUnreachable):
        return uv(*arguments)


def _pip_environment(command: str) -> dict[str, str]:
    """The caller's variables, with only those settings of pip's that say how to reach an index.

    The others, such as `root` and `log`, would also reach the pip that pip itself starts.
    """
    listing = _call(
        [sys.executable, "-m", "pip", f"--log={os.devnull}", "config", "list"],
        {**os.environ, "PIP_QUIET": "0"},
    )
    settings = re.findall(r"(?m)^([^.\s]+)\.([\w-]+)=(.*)$", listing)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    for wanted in ("global", command, ":env:"):  # as in pip, the last one wins
        for section, name, value in settings:
            if section == wanted and name in _PIP_SETTINGS:
                env[f"PIP_{name.upper().replace('-', '_')}"] = ast.literal_eval(value)
    return {**env, "PIP_CONFIG_FILE": os.devnull}


def pip(*arguments: str | Path) -> str:
    quiet = ("--disable-pip-version-check", "--no-input", "--retries=1")
    command = [sys.executable, "-m", "pip", *quiet, *map(str, arguments)]
    return _call(command, _pip_environment(str(arguments[0])))


@functools.cache
def interpreter() -> str:
    """Choose Python 3.11 to 3.13. Newer releases need 3.11, and old locks lack later wheels."""
    if sys.version_info < (3, 14):
        return os.path.realpath(sys.executable)
    try:
        code = "import os, sys; print(os.path.realpath(sys.executable))"
        return uv("run", "--no-project", "--python=>=3.11,<3.14", "python", "-c", code).strip()
    except (Failed, IndexUnreachable) as error:
        raise CannotTest(
            f"the matrix needs Python 3.11 to 3.13, and uv has none: {error}"
        ) from None
