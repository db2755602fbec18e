"""Choose a thread's named values, and their copies, which are known by their text."""

from collections.abc import Iterator
from functools import cached_property
from zoneinfo import ZoneInfo

from ..._shared.fields.names import Field
from ..._shared.fields.paths import Shape, setting_of
from ..._shared.fields.patterns import Likeness
from ..._shared.spill import KeySet
from ..._shared.values.search import Found
from ..._shared.zones.fit import Standing, fit_of
from .._answers import Answers
from .._decoded import Thread
from .._reasons import Why
from .._storage.rows import Row
from .by_path import ByPath, Choice, PathChoice
from .texts import Seen, Texts

_LEFT_OUT = (Choice.UNNAMED, Choice.EXCEPTED)


class ByValue:
    """Chooses by the path, and reads the thread's texts only if that leaves a value open."""

    def __init__(
        self, thread: Thread, zone: ZoneInfo | None, by_path: ByPath, answers: Answers
    ) -> None:
        self._thread, self._zone, self._by_path, self._answers = thread, zone, by_path, answers

    def choose_by_path(self, row: Row, found: Found) -> PathChoice:
        setting = setting_of(found, self._thread.dicts)
        return self._by_path.at(found.path, row.source, setting)

    def choose(self, row: Row, found: Found) -> Choice:
        path = self.choose_by_path(row, found)
        choice = path.choice
        if choice is Choice.UNDECIDED and path.parsed.shape is Shape.WRITE:
            choice = self._in_a_write(found, path, self._texts)
        elif choice is Choice.UNDECIDED:
            choice = self._in_an_internal_channel(found, path, self._texts)
        elif choice is Choice.UNNAMED and self._may_have_been_passed_in(row, found, path):
            choice = Choice.UNDECIDED
        return Choice.EXCEPTED if path.stays_if_in_doubt and choice is Choice.UNDECIDED else choice

    def is_at_a_named_path(self, row: Row, found: Found) -> bool:
        """Whether it is named, and not just as a copy. Most values need no index of the texts."""
        path = self.choose_by_path(row, found)
        if path.settled or (path.has_all_names and found.text in self._unnamed_texts):
            return self.choose(row, found) is Choice.NAMED
        return path.choice is Choice.NAMED or path.has_all_names

    def copies_another_field(self, row: Row, found: Found) -> bool:
        """Whether it is in a Send or the like, and an unnamed or excepted state has its text."""
        is_internal = self.choose_by_path(row, found).parsed.shape is Shape.INTERNAL
        return is_internal and self._texts.has(Seen.OTHER_IN_STATE, found)

    def zoned_original_of(self, copy: Found) -> Field | None:
        return self._texts.zoned_original_of(copy)

    def _with_paths(self) -> Iterator[tuple[Row, Found, PathChoice]]:
        for row, found in self._thread.values():
            if found.value.tzinfo and not found.packed:
                yield row, found, self.choose_by_path(row, found)

    @cached_property
    def _unnamed_texts(self) -> KeySet[str]:
        """Those of the state. Only such a text can overrule the names of a write."""
        texts: KeySet[str] = KeySet()
        for row, found in self._thread.values():
            may_be_state = found.setting.overwritten or row.source == "state"
            if may_be_state and self.choose_by_path(row, found).choice in _LEFT_OUT:
                texts.add(found.text)
        return texts

    @cached_property
    def _texts(self) -> Texts:
        texts = Texts()
        for row, found, path in self._with_paths():
            in_state = path.parsed.shape is Shape.STATE
            if in_state and path.in_named_channel:
                texts.add_names(path.parsed, is_named=path.choice is Choice.NAMED)
            if path.choice is Choice.NAMED:
                texts.add_named(row, found)
                if in_state:
                    texts.add(Seen.NAMED_IN_STATE, found)
            elif path.choice is not Choice.UNDECIDED:
                texts.add(Seen.OTHER_IN_STATE if in_state else Seen.OTHER_IN_WRITE, found)
                texts.add_other(row, path.parsed, found)
                if in_state and path.in_named_channel:
                    texts.add(Seen.OTHER_IN_NAMED_CHANNEL, found)
                if in_state and found.key and path.choice is Choice.UNNAMED:
                    texts.add_zoned_original(found, self._thread.field_names.of(found, row.source))
        # A DeltaChannel keeps its state in writes, and a pending write is about to be state.
        for row, found, path in self._with_paths():
            if path.choice is Choice.UNDECIDED and path.parsed.shape is Shape.WRITE:
                if self._in_a_write(found, path, texts) is Choice.NAMED:
                    texts.add_named(row, found)
                elif not texts.has(Seen.NAMED_IN_STATE, found):
                    texts.add(Seen.OTHER_IN_WRITE, found)
        return texts

    def _may_be_an_old_text(self, found: Found, texts: Texts) -> bool:
        return self._may_have_moved(found) and texts.was_named(found)

    def _may_have_moved(self, found: Found) -> bool:
        """Whether a run could have moved it. +09:00 in New York needs a key or its own answer."""
        if self._zone is None or found.key:
            return True
        if fit_of(found.text, self._zone) is not Standing.OTHER_OFFSET:
            return True
        return bool(self._answers.policy_for(self._thread.id, found, Why.OTHER_OFFSET))

    def _in_a_write(self, found: Found, path: PathChoice, texts: Texts) -> Choice:
        is_other, is_sibling = texts.has(Seen.OTHER_IN_STATE, found), texts.is_sibling(path.parsed)
        is_alike = path.likeness >= Likeness.END or path.may_land_in_a_field
        if texts.has(Seen.NAMED_IN_STATE, found) and not is_other and not is_sibling:
            return Choice.NAMED
        only_other = is_other and not texts.is_named(found)
        # A node may be copying `due` into `trips[*].at`, so a text at `due` does not rule that out.
        if only_other and (not is_alike or texts.has(Seen.OTHER_IN_NAMED_CHANNEL, found)):
            return Choice.UNNAMED
        if path.settled:
            return path.settled
        if path.has_all_names and not only_other:
            return Choice.NAMED
        if path.likeness is not Likeness.NONE:
            return Choice.UNDECIDED
        may_be_a_copy = texts.is_named(found) or self._may_be_an_old_text(found, texts)
        is_something_else = is_other or is_sibling
        return Choice.UNDECIDED if may_be_a_copy and not is_something_else else Choice.UNNAMED

    def _in_an_internal_channel(self, found: Found, path: PathChoice, texts: Texts) -> Choice:
        is_named, is_written = texts.is_named(found), texts.has(Seen.OTHER_IN_WRITE, found)
        is_other = texts.has(Seen.OTHER_IN_STATE, found)
        if is_named and not is_other and not is_written:
            return Choice.NAMED
        if is_other and not is_named:
            return Choice.UNNAMED
        if path.settled:
            return path.settled
        is_alike = path.likeness >= Likeness.END
        if is_written and not is_named:
            return Choice.UNDECIDED if is_alike else Choice.UNNAMED
        if is_named or self._may_be_an_old_text(found, texts):
            return Choice.UNDECIDED
        if is_alike and self._by_path.everything_is_named:
            return Choice.NAMED
        return Choice.UNNAMED if path.likeness is Likeness.NONE else Choice.UNDECIDED

    def _may_have_been_passed_in(self, row: Row, found: Found, path: PathChoice) -> bool:
        """Whether a subgraph's `when` may be its caller's `due`, and not the caller's `when`."""
        if not path.parsed.setting.callers or not self._by_path.follows_copies:
            return False
        if self._texts.is_other_in_a_caller(row, path.parsed, found):
            return False
        return self._texts.is_named_outside(row, found, or_was=self._may_have_moved(found))
