"""The user's policy for a value that does not fit its zone: from an option, or from a file."""

import json
import os
from collections.abc import Iterable

from .._shared.spill import Index
from .._shared.storage.database import CommandError
from .._shared.text_files import Refused, lines_of
from .._shared.values.search import Found
from .._shared.zones.fit import POLICIES
from ..containment import ContainmentError, Policy, _parse
from ._reasons import Why

_LONGEST_LINE = 1_000_000
_KEYS = ("thread_id", "value", "policy")
_Value = tuple[str, str]  # its thread, and its wall clock and offset as isoformat() spells them


def is_a_file(drifted: str | None) -> bool:
    return drifted is not None and drifted not in POLICIES


def _policy(name: str | None) -> Policy | None:
    return next((one for one in POLICIES if one == name), None)


def _answer(line: str) -> tuple[_Value, Policy]:
    try:
        pairs = json.loads(line, object_pairs_hook=tuple)  # a dict would hide a repeated key
    except (ValueError, RecursionError):
        pairs = None
    if type(pairs) is not tuple:
        raise Refused("it is no JSON object. Write one on each line")
    for key in _KEYS:
        if [type(item) for name, item in pairs if name == key] != [str]:
            raise Refused(f'it needs "{key}" once, with text in quotes')
    thread, value, name = map(dict(pairs).__getitem__, _KEYS)
    if (policy := _policy(name.strip().lower())) is None:
        raise Refused("its policy is neither keep_wall nor keep_instant")
    return (thread, _parse(value.strip(), "value").isoformat()), policy


class Answers:
    """Reads a whole file first, so that a faulty one is refused before any change."""

    def __init__(self, drifted: str | None, drifted_utc: Policy | None) -> None:
        policy = _policy(drifted)
        self._by_option = {
            Why.DRIFTED: policy,
            Why.DOES_NOT_FIT: policy,
            Why.UTC_OR_DRIFT: drifted_utc or (policy if policy == "keep_instant" else None),
        }
        self._lines: Index[_Value, tuple[Policy, int]] = Index()  # each with its number
        self._has_a_file = is_a_file(drifted)
        if self._has_a_file:
            self._read_file(str(drifted))

    def _read_file(self, name: str) -> None:
        try:
            with open(os.path.expanduser(name), "rb") as file:
                self._read(lines_of(file, _LONGEST_LINE))
        except OSError as error:
            cause = f"{error.strerror}. Give keep_wall, keep_instant or a file of answers"
            raise CommandError(f"--drifted {name}: {cause}") from None
        except (Refused, UnicodeError) as error:
            raise CommandError(f"--drifted {name}: {error}") from None

    def _read(self, lines: Iterable[str]) -> None:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                value, policy = _answer(line)
            except (Refused, ContainmentError) as error:
                raise Refused(f"line {number}: {error}") from None
            first_policy, first_number = self._lines.get(value) or (policy, number)
            if first_policy != policy:
                raise Refused(f"lines {first_number} and {number} give one value two policies")
            self._lines.put(value, (policy, first_number))

    def policy_for(self, thread: str, found: Found, why: Why) -> Policy | None:
        """`why` is the reason for which the value is listed without an answer."""
        if not self._has_a_file:
            return self._by_option.get(why)
        line = self._lines.get((thread, found.value.isoformat()))
        return line[0] if line else None
