"""The user's policy for a value that does not fit its zone: from an option, or from a file."""

import json
import os
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from .._shared.spill import Index, KeySet
from .._shared.storage.database import CommandError
from .._shared.text_files import Refused, lines_of
from .._shared.values.search import Found
from .._shared.zones.fit import POLICIES
from ..containment import ContainmentError, Policy, _parse
from ._reasons import Why

_LONGEST_LINE = 1_000_000
_KEYS = ("thread_id", "value", "policy")
_Value = tuple[str, str]  # its thread, and its wall clock and offset as isoformat() spells them


class _Answer(NamedTuple):
    policy: Policy
    first_line: int
    lines: int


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
            Why.UTC_OR_DRIFT: drifted_utc,
        }
        self._by_value: Index[_Value, _Answer] = Index()
        self.lines = self.unmatched_lines = 0  # of the file
        self._matched: KeySet[_Value] = KeySet()
        self.meet_suspect = lru_cache(maxsize=1024)(self._meet_suspect)  # one recurs in many rows
        self.has_a_file = is_a_file(drifted)
        if self.has_a_file:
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
            earlier = self._by_value.get(value) or _Answer(policy, number, lines=0)
            if earlier.policy != policy:
                both = f"lines {earlier.first_line} and {number}"
                raise Refused(f"{both} give one value two policies")
            self._by_value.put(value, earlier._replace(lines=earlier.lines + 1))
            self.lines += 1
        self.unmatched_lines = self.lines

    def _meet_suspect(self, thread: str, text: str) -> None:
        value = thread, datetime.fromisoformat(text).isoformat()
        if value not in self._matched and (answer := self._by_value.get(value)):
            self._matched.add(value)
            self.unmatched_lines -= answer.lines

    def policy_for(self, thread: str, found: Found, why: Why) -> Policy | None:
        """`why` is the reason for which the value is listed without an answer."""
        if not self.has_a_file:
            return self._by_option.get(why)
        answer = self._by_value.get((thread, found.value.isoformat()))
        return answer.policy if answer else None
