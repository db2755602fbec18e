"""A SQLite file, and an application that has it open in another process."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from audit_helpers import MORNING
from helpers import ROOT, thread
from langgraph.checkpoint.sqlite import SqliteSaver

from matrix.probes.support.paths import chain

NOBODY = 65534
ZONE = ("--zone", "America/New_York")
# Import first: the other user may have no way into the interpreter's folder.
UNPRIVILEGED = f"""
import locale, os, sqlite3, sys
from fixed.audit.cli import main
from fixed.migrate.cli import main as migrate
from fixed._shared.zones.fit import zone_named
zone = zone_named('America/New_York')
if os.geteuid() == 0:
    os.setgroups([]); os.setgid({NOBODY}); os.setuid({NOBODY})
"""
APPLICATION = """
connection = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=0)
for name in sys.stdin:
    connection.execute(
        "INSERT INTO checkpoints SELECT ?, checkpoint_ns, checkpoint_id, parent_checkpoint_id, "
        "type, checkpoint, metadata FROM checkpoints WHERE thread_id = '1'", [name.strip()])
    print("written", flush=True)
"""


@pytest.fixture
def file():
    """A stopped application's database, in a folder that belongs to a user other than root."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        path = Path(folder, "é db?x=1#50%.sqlite")
        with SqliteSaver.from_conn_string(str(path)) as saver:
            chain(lambda _: {}).compile(saver).invoke({"value": MORNING}, thread())
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
            os.chown(path, NOBODY, NOBODY)
        yield path


@contextmanager
def application(file):
    command = [sys.executable, "-c", UNPRIVILEGED + APPLICATION, file]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as app:

        def write(name):
            print(name, file=app.stdin, flush=True)
            assert app.stdout.readline() == "written\n"

        write("only in the log")
        yield app, write


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
