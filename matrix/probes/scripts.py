"""The two real scripts, as `python SCRIPT` runs them, and the code that is responsible."""

import io
import re
import runpy
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path

from ..protocol import Facts, Request, Script

ROOT = Path(__file__).resolve().parents[2]


def _run(script: str) -> Script:
    status: int | str | None = 0
    with redirect_stdout(io.StringIO()) as output:
        try:
            runpy.run_path(str(ROOT / script), run_name="__main__")
        except SystemExit as stop:
            status = stop.code
    return {"status": status, "lines": output.getvalue().splitlines()}


def _branch() -> int | None:
    """The line on which jsonplus.py starts to write a datetime as ISO text."""
    module = sys.modules.get("langgraph.checkpoint.serde.jsonplus")
    source = Path(module.__file__).read_text() if module and module.__file__ else ""
    found = list(re.finditer(r"isinstance\(obj, datetime\):(?:(?!elif).)*isoformat", source, re.S))
    return source.count("\n", 0, found[-1].start()) + 1 if found else None


def observe(request: Request) -> Iterator[Facts]:
    yield {"repro": _run("repro/repro.py")}
    yield {"containment": _run("fixed/containment.py")}
    yield {"branch": _branch()}
