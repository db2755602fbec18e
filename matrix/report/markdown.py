"""Markdown pieces. Text from outside goes through `code`, where it can do nothing."""

import re
from collections.abc import Iterable, Sequence

from ..text import printable

MOST_ITEMS = 14  # of any list of reasons, so that the whole fits in one GitHub comment


def code(text: str) -> str:
    text = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in lines)


def bullets(items: Sequence[str]) -> str:
    rest = [f"and {len(items) - MOST_ITEMS} more"] if len(items) > MOST_ITEMS else []
    return "\n".join(f"- {item}" for item in (*items[:MOST_ITEMS], *rest))


def blocks(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def details(summary: str, *parts: str) -> str:
    return blocks(f"<details>\n<summary>{summary}</summary>", *parts, "</details>")
