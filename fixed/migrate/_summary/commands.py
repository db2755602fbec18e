"""Spell a command for the user to paste: this run's own, with some of its options changed."""

import argparse
import os
import shutil
import sys
from typing import Any

from ..._shared.command import sqlite_file
from ..._shared.shell import shell_line

INSTALLED_AS = "langgraph-dst-migrate"
# By their names in the parsed arguments, and in the order in which they are printed.
CHOOSING_OPTIONS = ("zone", "zones", "field", "excepted", "drifted", "drifted_utc", "replace_zone")
_OPTIONS = (*CHOOSING_OPTIONS, "undo", "thread", "json", "write", "log")


def spelled(name: str) -> str:
    return "--except" if name == "excepted" else f"--{name.replace('_', '-')}"


def program_as_started() -> list[str]:
    started = getattr(sys.modules["__main__"], "__spec__", None)
    if started and started.name.endswith("migrate.__main__"):  # such as: python -m fixed.migrate
        return sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1]
    is_a_script = os.path.basename(sys.argv[0]) == INSTALLED_AS
    is_on_the_path = shutil.which(INSTALLED_AS) == sys.argv[0]
    return [sys.argv[0] if is_a_script and not is_on_the_path else INSTALLED_AS]


def _words(option: str, given: Any) -> list[str]:
    if given is None or type(given) is bool:
        return [option] if given else []
    words: list[str] = []
    for value in given if type(given) is list else [given]:
        words += [f"{option}={value}"] if value.startswith("-") else [option, value]
    return words


class NextCommands:
    def __init__(self, program: list[str], args: argparse.Namespace) -> None:
        self.args, self._program = args, program
        self.reminder = ""  # of what a printed command lacks

    def _database(self) -> str:
        given: str = self.args.database
        if sqlite_file(given) is not None:
            return f"./{given}" if given.startswith("-") else given
        from ..._shared.storage.postgres_address import without_passwords  # SQLite needs no driver

        address = without_passwords(given.strip())
        if address != given.strip():
            self.reminder = "The commands below leave out the password. Put it in PGPASSWORD."
        return address

    def like_this_one(self, **changed: Any) -> str:
        return self._spelled(self._program, changed)

    def audit_like_this_one(self, **changed: Any) -> str:
        *start, program = self._program
        return self._spelled([*start, "audit".join(program.rsplit("migrate", 1))], changed)

    def _spelled(self, program: list[str], changed: dict[str, Any]) -> str:
        options = vars(self.args) | changed
        words = [*program, self._database()]
        for name in _OPTIONS:
            words += _words(spelled(name), options[name])
        return f"    {shell_line(words)}"
