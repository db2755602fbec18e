"""Make text from outside safe to print and to store."""

import re

_PASSWORD = re.compile(r"(?<=://)[^\s/@:]*(?::\S*)?(?=@)|(?<=password=)\S+")
_PATH = re.compile(r"(?<![\w:/.>])/(?:[\w.@+-]+/)+")


def printable(text: str) -> str:
    """One line, without control characters or the credentials of a URL."""
    line = _PASSWORD.sub("***", " ".join(text.split()))
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def reason(text: str, limit: int = 300) -> str:
    """Make it printable and short, without the folders and addresses that differ between runs."""
    line = re.sub(r" at 0x[0-9a-f]+", "", _PATH.sub("…/", printable(text)))
    return line if len(line) <= limit else line[: limit - 1] + "…"
