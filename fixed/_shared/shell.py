"""Quote text for a POSIX shell, on one line, with no character that a terminal would act on."""

import os
import shlex
from itertools import groupby

# A shell drops the line breaks at the end of what $(…) gives, so this one has a dot after it.
_SET_LINE_BREAK, _LINE_BREAK = r"nl=$(printf '\n.'); ", '"${nl%.}"'


def _unprintable(character: str) -> str:
    if character == "\n":
        return _LINE_BREAK
    octal = "".join(f"\\{byte:03o}" for byte in os.fsencode(character))
    return f"\"$(printf '{octal}')\""


def shell_word(text: str) -> str:
    parts = [
        shlex.quote("".join(run)) if is_printable else "".join(map(_unprintable, run))
        for is_printable, run in groupby(text, str.isprintable)
    ]
    return "".join(parts) or "''"


def shell_line(words: list[str]) -> str:
    start = _SET_LINE_BREAK if "\n" in "".join(words) else ""
    return start + " ".join(map(shell_word, words))
