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
from helpers import ROOT, closed_port, eventually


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
def agent_server(folder, saver=""):
    """`saver` is "stock" or "ZoneSerializer" for a saver of our own, and "" for the server's."""
    shutil.copy(Path(__file__).with_name("agent_app.py"), folder)
    settings = {"dependencies": ["."], "graphs": {"app": "./agent_app.py:graph"}}
    if saver:
        settings["checkpointer"] = {"path": "./agent_app.py:own_saver"}
    (folder / "langgraph.json").write_text(json.dumps(settings))
    # None of the caller's variables, so no key reaches it and it reports to nobody.
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "FIXED": str(ROOT / "fixed")}
    env |= {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    env |= {"LANGSMITH_TRACING": "false", "SAVER": saver}
    port = closed_port()
    options = [
        "--no-browser",
        "--no-reload",
        "--allow-blocking",
        "--host=127.0.0.1",
        f"--port={port}",
    ]
    with listening(
        [Path(sys.executable).with_name("langgraph"), "dev", *options], port, folder, env
    ):
        yield f"http://127.0.0.1:{port}"
