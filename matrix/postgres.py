"""Find a PostgreSQL for the grid: the one asked for, a throwaway one, or none."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from glob import glob
from pathlib import Path

from .environments import Environment
from .probing import PROBES, isolated
from .processes import CannotTest, Failed, helper_process

VARIABLE = "LANGGRAPH_DST_POSTGRES"
HOW_TO_GET = (
    "Install PostgreSQL's programs (Debian: apt-get install postgresql), "
    f"or name a server with --postgres URI or {VARIABLE}."
)
OFF_PATH = (
    "/usr/lib/postgresql/*/bin/initdb",
    "/usr/pgsql-*/bin/initdb",
    "/opt/homebrew/opt/postgresql*/bin/initdb",
    "/usr/local/opt/postgresql*/bin/initdb",
)


def programs() -> Path | None:
    found = [path for pattern in OFF_PATH for path in glob(pattern)]
    found.sort(key=lambda path: [int(n) for n in re.findall(r"\d+", path)], reverse=True)
    folders = (Path(path).resolve().parent for path in (shutil.which("initdb"), *found) if path)
    return next((folder for folder in folders if (folder / "postgres").exists()), None)


def available() -> bool:
    return bool(os.environ.get(VARIABLE) or programs())


def throwaway(folder: Path) -> AbstractContextManager[str]:
    return helper_process([sys.executable, "-I", Path(__file__).with_name("server.py"), folder])


@contextmanager
def server() -> Iterator[str]:
    """The address of the server asked for, or of a throwaway one, or "" for none."""
    asked = os.environ.get(VARIABLE, "")
    if asked or not (folder := programs()):
        yield asked
    else:
        with throwaway(folder) as address:
            yield address


@contextmanager
def scratch(environment: Environment, address: str = "") -> Iterator[str]:
    """A connection string for an empty schema that is dropped afterwards, or "" for no server.

    `address` is that of a `server()` that is already running.
    """
    with ExitStack() as stack:
        address = address or stack.enter_context(server())
        if address:
            command = (environment.python, "-I", PROBES / "support" / "scratch_schema.py")
            try:
                address = stack.enter_context(
                    helper_process(command, isolated(PROBE_DATABASE=address))
                )
            except Failed as error:
                if os.environ.get(VARIABLE):
                    raise CannotTest(f"cannot use the PostgreSQL server: {error}") from None
                raise
        yield address
