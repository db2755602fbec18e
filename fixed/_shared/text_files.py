"""Read a file of the user's line by line, so that a large one takes no memory."""

import functools
import io
import math
import os
from collections.abc import Iterator
from typing import BinaryIO

_CHUNK = 1_000_000


class Refused(Exception):
    """The message says why, and the caller adds which file."""


def lines_of(file: BinaryIO, longest_line: int, most_bytes: float = math.inf) -> Iterator[str]:
    too_large = Refused(
        f"it is larger than the limit of {most_bytes / 1e9:g} GB. Split it, and run with each part"
    )
    if os.fstat(file.fileno()).st_size > most_bytes:
        raise too_large
    import webencodings  # only here: most runs read no such file

    chunks = iter(functools.partial(file.read, _CHUNK), b"")
    texts, _ = webencodings.iter_decode(chunks, "utf-8", errors="surrogateescape")
    rest = ""
    for count, text in enumerate(texts):
        *whole, rest = io.StringIO(f"{rest}{text}", newline="").readlines() or [""]
        if count * _CHUNK > most_bytes:  # a pipe has no size
            raise too_large
        if len(rest) > longest_line:
            raise Refused(f"it has a line of more than {longest_line:,} characters")
        yield from whole
    yield rest
