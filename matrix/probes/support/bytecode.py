"""Compile each distinct source file once for all environments.

Neighbouring releases share most of their files, and compiling them is most of the cost of a new
environment. The key is the file's content, so no release ever runs another's code.
"""

import hashlib
import marshal
import os
import sys
from contextlib import suppress
from importlib import machinery, util
from pathlib import Path
from types import CodeType
from typing import Any


class SharedBytecode(machinery.SourceFileLoader):
    def source_to_code(self, data: Any, path: Any, *args: Any, **kwargs: Any) -> CodeType:  # type: ignore[override]
        key = hashlib.sha256(util.MAGIC_NUMBER + data).hexdigest()
        shared = Path(os.environ["PROBE_BYTECODE"], key)
        with suppress(OSError):
            stored = shared.read_bytes()
            checksum, body = stored[:32], stored[32:]
            if checksum == hashlib.sha256(body).digest():  # a damaged file is written again
                return _relocated(marshal.loads(body), path)
        code: CodeType = compile(data, path, "exec", dont_inherit=True)
        body = marshal.dumps(code)
        with suppress(OSError):  # it only saves time
            draft = shared.with_suffix(f".{os.urandom(8).hex()}")
            draft.write_bytes(hashlib.sha256(body).digest() + body)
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
