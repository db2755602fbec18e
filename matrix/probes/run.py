"""`python -I run.py PROBE...`: run probes and print one JSON line for each observation."""

import gc
import hashlib
import importlib
import json
import marshal
import os
import platform
import re
import sys
import sysconfig
from importlib import machinery, util
from pathlib import Path
from types import CodeType
from typing import Any


class SharedBytecode(machinery.SourceFileLoader):
    """Compile each distinct source file once for all environments.

    Neighbouring releases share most of their files, and compiling them is most of the cost of
    a new environment. The key is the file's content, so no release ever runs another's code.
    """

    def source_to_code(self, data: Any, path: Any, *args: Any, **kwargs: Any) -> CodeType:  # type: ignore[override]
        key = hashlib.sha256(util.MAGIC_NUMBER + data).hexdigest()
        shared = Path(os.environ["PROBE_BYTECODE"], key)
        try:
            return _relocated(marshal.loads(shared.read_bytes()), path)
        except (OSError, EOFError, ValueError):
            code = compile(data, path, "exec", dont_inherit=True)
        draft = shared.with_suffix(f".{os.urandom(8).hex()}")
        draft.write_bytes(marshal.dumps(code))
        draft.replace(shared)
        return code


def _relocated(code: CodeType, path: str) -> CodeType:
    inner = tuple(_relocated(c, path) if type(c) is CodeType else c for c in code.co_consts)
    return code.replace(co_filename=path, co_consts=inner)


def share_bytecode() -> None:
    os.makedirs(os.environ["PROBE_BYTECODE"], exist_ok=True)
    finder = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (SharedBytecode, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
    sys.path_hooks.insert(0, finder)
    sys.path_importer_cache.clear()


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

    def report(name: str, value: object) -> None:
        print(json.dumps([name, value]), file=channel)

    request = json.loads(Path("request.json").read_text())
    if "tzdata" in request:  # another release's zone rules
        sys.path.insert(0, request["tzdata"])
    sys.path.append(str(Path(__file__).resolve().parents[2]))
    share_bytecode()
    report("python", platform.python_version())
    report("installed", installed())
    for name in sys.argv[1:]:
        try:
            for fact in importlib.import_module(f"matrix.probes.{name}").observe(request):
                report(*fact)
        except Exception as error:
            report("failed", f"{type(error).__name__}: {error}")
    os._exit(0)  # tearing the modules down takes longer than most probes


if __name__ == "__main__":
    main()
