"""A real MongoDB and a real Agent Server, each on loopback, and each ended by its process id."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import ROOT, closed_port, eventually, recipe

HERE = Path(__file__).parent
COPIED = ("containment.py", "guard.py", "serializer.py")


@contextmanager
def listening(command, port, folder, env=None):
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=folder, env=env, stdout=output, stderr=output, start_new_session=True
        )

    def is_up():
        assert server.poll() is None, log.read_text()[-2000:]
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    try:
        eventually(is_up)
        yield
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@contextmanager
def mongodb(folder):
    if not shutil.which("mongod"):
        why = "there is no mongod on the path. conda-forge has it as mongodb"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(why)
    port = closed_port()
    command = ["mongod", "--dbpath=.", "--bind_ip=127.0.0.1", f"--port={port}", "--nounixsocket"]
    with listening(command, port, folder):
        yield f"mongodb://127.0.0.1:{port}"


@contextmanager
def agent_server(folder, app, saver="", **variables):
    """A plain `langgraph dev` that serves the file `app`, beside a user's copies of our files.

    `saver` names a function of own_savers.py. Without one, the server uses its own saver.
    """
    for file in (HERE / app, HERE / "own_savers.py", *(ROOT / "fixed" / one for one in COPIED)):
        shutil.copy(file, folder)
    (folder / "self_packing.py").write_text(recipe("SelfPacking"))
    (folder / "combined_guard.py").write_text(recipe("Guard"))
    settings = {"dependencies": ["."], "graphs": {"app": f"./{app}:graph"}}
    if saver:
        settings["checkpointer"] = {"path": f"./own_savers.py:{saver}"}
    (folder / "langgraph.json").write_text(json.dumps(settings))
    # None of the caller's variables, so no key reaches it and it reports to nobody.
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANGSMITH_TRACING": "false"}
    env |= {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    port = closed_port()
    program = Path(sys.executable).with_name("langgraph")
    command = [program, "dev", "--no-browser", "--host=127.0.0.1", f"--port={port}"]
    with listening(command, port, folder, env | variables):
        yield f"http://127.0.0.1:{port}"
