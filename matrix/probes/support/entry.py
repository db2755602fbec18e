"""`python -I entry.py MODULE...`: run probes, and print each observation as a line of JSON."""

import gc
import importlib
import json
import os
import platform
import re
import sys
import sysconfig
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[3]))

from matrix.probes.support.bytecode import share_bytecode
from matrix.protocol import Facts, Request


def installed() -> dict[str, str]:
    """Read straight from METADATA: importlib.metadata would parse every package's README."""
    found = {}
    for path in sorted(Path(sysconfig.get_path("purelib")).glob("*.dist-info/METADATA")):
        head = dict(re.findall(r"(?m)^(Name|Version): (\S+)", path.read_text().split("\n\n")[0]))
        found[re.sub(r"[-_.]+", "-", head["Name"]).lower()] = head["Version"]
    return found


def main() -> None:
    gc.disable()  # collecting during LangChain's import frees nothing and costs a fifth of it
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever the code under test prints must not pass for an observation

    def report(facts: Facts) -> None:
        print(json.dumps(facts, default=vars), file=channel)

    request: Request = json.loads(Path("request.json").read_text())
    if "tzdata" in request:
        sys.path.insert(0, request["tzdata"])
    share_bytecode()
    report({"python": platform.python_version(), "installed": installed()})
    report({"machine offset": time.timezone})
    for module in sys.argv[1:]:
        try:
            for facts in importlib.import_module(module).observe(request):
                report(facts)
        except Exception as error:
            report({"failed": f"{type(error).__name__}: {error}"})
    os._exit(0)  # tearing the modules down takes longer than most probes


if __name__ == "__main__":
    main()
