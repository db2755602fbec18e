"""Run child processes, several at a time, so that none outlives the harness."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from .text import printable, reason

T = TypeVar("T")
Command = Sequence[str | Path]


class Failed(Exception):
    """One job could not be done. The others go on."""


class CannotTest(Exception):
    """The run as a whole cannot go on. The message is for the user."""


@dataclass(frozen=True)
class Finished:
    stdout: str
    stderr: str
    failure: str  # empty after exit status 0


_stopping = threading.Event()
_groups: set[int] = set()


def check_not_stopping() -> None:
    if _stopping.is_set():
        raise KeyboardInterrupt


def _kill(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


@contextmanager
def _process_group() -> Iterator[int]:
    # The leader waits on a pipe from us and then kills its group. The pipe closes however we
    # end, SIGKILL included, which no signal handler could cover.
    leader = ["/bin/sh", "-c", "read _; kill -s KILL 0"]
    with subprocess.Popen(leader, stdin=subprocess.PIPE, process_group=0) as process:
        _groups.add(process.pid)
        try:
            check_not_stopping()
            yield process.pid
        finally:
            _groups.discard(process.pid)


def _start(
    command: Command, group: int, stdin: int, env: Mapping[str, str] | None, cwd: Path | None
) -> subprocess.Popen[str]:
    try:
        return subprocess.Popen(
            command,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=env,
            cwd=cwd,
            process_group=group,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise Failed(f"cannot start {Path(command[0]).name}: {error.strerror}") from None


def run(
    command: Command,
    *,
    seconds: float,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Finished:
    with _process_group() as group, _start(command, group, subprocess.DEVNULL, env, cwd) as child:
        try:
            check_not_stopping()
            stdout, stderr = child.communicate(timeout=seconds)
            failure = f"exit status {child.returncode}" if child.returncode else ""
        except subprocess.TimeoutExpired:
            _kill(group)
            stdout, stderr = child.communicate()
            failure = f"no answer within {seconds:g} seconds"
        finally:
            _kill(group)
    check_not_stopping()
    return Finished(stdout, stderr, failure)


@contextmanager
def helper_process(command: Command, env: Mapping[str, str] | None = None) -> Iterator[str]:
    """Hold something that must be cleaned up, such as a server, in a process of its own.

    The process prints one line when it is ready, and cleans up when its input ends. So the
    clean-up happens even if the harness is killed.
    """
    with _start(command, 0, subprocess.PIPE, env, None) as child:
        assert child.stdout is not None
        try:
            if ready := child.stdout.readline().strip():
                yield ready
        finally:
            _, complaint = child.communicate()
        if child.returncode or not ready:
            raise Failed(reason(complaint))


def fan_out(title: str, jobs: Mapping[str, Callable[[], T]], workers: int) -> dict[str, T]:
    """Run the jobs and show progress on stderr. An exception in one stops them all."""
    terminal = sys.stderr.isatty()
    pool = ThreadPoolExecutor(workers)
    try:
        futures = {pool.submit(job): name for name, job in jobs.items()}
        with tqdm(desc=title, total=len(jobs), unit="job", disable=not terminal) as bar:
            for count, future in enumerate(as_completed(futures), 1):
                future.result()
                bar.update()
                if not terminal:
                    print(
                        f"{title} [{count}/{len(jobs)}] {printable(futures[future])}",
                        file=sys.stderr,
                    )
        return {name: future.result() for future, name in futures.items()}
    finally:
        _stopping.set()
        for group in _groups.copy():
            _kill(group)
        pool.shutdown(cancel_futures=True)
        _stopping.clear()
