"""The names, parameters and flags that the user docs show. Nothing else is promised."""

import inspect
import pkgutil
import re
import tomllib

import pytest
from helpers import ROOT, python

PARAMETERS = {
    "containment:pack": ["value"],
    "containment:unpack": ["payload", "on_mismatch"],
    "containment:recover": ["value", "zone", "on_mismatch"],
}
CLASSES = [
    *("containment:Packed", "containment:ContainmentError", "containment:OffsetMismatchError"),
    *("guard:ZoneGuard", "guard:ZoneLossError"),
    *("serializer:ZoneSerializer", "serializer:UnsupportedReleaseError"),
]
OF_BOTH = "--zone --zones --thread --field --except --json --version"
FLAGS = {
    "fixed.audit": f"{OF_BOTH} --live --history",
    "fixed.migrate": f"{OF_BOTH} --drifted --drifted-utc --replace-zone --write --log --undo",
    "matrix": "--only --check --output --jobs --candidate --postgres --require-postgres --version",
}


def test_the_copied_files_keep_their_names_and_parameters():
    for name, parameters in PARAMETERS.items():
        assert (
            list(inspect.signature(pkgutil.resolve_name(f"fixed.{name}")).parameters) == parameters
        )
    for name in CLASSES:
        assert inspect.isclass(pkgutil.resolve_name(f"fixed.{name}"))


@pytest.mark.parametrize(("module", "flags"), FLAGS.items())
def test_each_command_keeps_its_flags(module, flags):
    listed = re.findall(r"(?m)^  (--[\w-]+)", python("-m", module, "--help").stdout)
    assert set(listed) >= set(flags.split())


@pytest.mark.parametrize("module", FLAGS)
def test_each_command_tells_its_version_in_a_checkout(module):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    done = python("-m", module, "--version")
    assert done.returncode == 0
    assert done.stdout == f"langgraph-dst-{module.removeprefix('fixed.')} {version}\n"


def test_the_commands_keep_their_names():
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    assert set(scripts) >= {
        f"langgraph-dst-{one}" for one in ("repro", "matrix", "audit", "migrate")
    }
