"""A helper process: run a throwaway PostgreSQL on loopback until input ends, and print its URI.

Run as `python -I server.py FOLDER`, where FOLDER holds PostgreSQL's programs.
"""

import os
import pwd
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def _account() -> dict[str, Any]:
    """The user to run as, since PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    try:
        user = pwd.getpwnam("postgres")
    except KeyError:
        user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def serve(programs: Path, home: Path, account: dict[str, Any]) -> None:
    password, port, log = secrets.token_hex(16), _free_port(), home / "log"
    (home / "password").write_text(password)
    if account:
        for path in (home, home / "password"):
            os.chown(path, account["user"], account["group"])
    with log.open("w") as output:
        how: dict[str, Any] = {"cwd": home, "env": {"LC_ALL": "C"}, **account}
        how |= {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        initdb = ["-Ddata", "-Upostgres", "-EUTF8", "-Ascram-sha-256", "--pwfile=password", "-N"]
        if subprocess.run([f"{programs}/initdb", *initdb], **how).returncode:
            sys.exit(f"initdb failed: {log.read_text()[-250:]}")
        flags = ["-Ddata", "-h127.0.0.1", f"-p{port}", "-F", "--unix_socket_directories="]
        with subprocess.Popen([f"{programs}/postgres", *flags], **how) as server:
            try:
                deadline = time.monotonic() + 60
                while "ready to accept connections" not in log.read_text():
                    if server.poll() is not None or time.monotonic() > deadline:
                        sys.exit(f"postgres did not start: {log.read_text()[-250:]}")
                    time.sleep(0.02)
                print(f"postgresql://postgres:{password}@127.0.0.1:{port}/postgres", flush=True)
                sys.stdin.read()
            finally:
                server.send_signal(signal.SIGQUIT)  # immediate shutdown: the data is scratch


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    account = _account()
    # Another user may have no way into root's own TMPDIR.
    with tempfile.TemporaryDirectory("", "langgraph-dst-pg-", "/tmp" if account else None) as home:
        serve(Path(sys.argv[1]), Path(home), account)


if __name__ == "__main__":
    main()
