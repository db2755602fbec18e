"""Put stored text, times and counts into words that are safe for a terminal."""

from datetime import datetime


def printable(text: object) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def short(text: object, longest: int = 80) -> str:
    line = printable(text)
    return line if len(line) <= longest else line[: longest - 1] + "…"


def shown_time(text: str) -> str:
    value = datetime.fromisoformat(text)
    return value.isoformat(timespec="seconds" if value.second else "minutes")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
