"""All of `--field` and `--except`. One that no stored value has must not pass for a clean field."""

import functools
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

from ..layout import INPUT, NEVER_RAW_BYTES, OLD_SENDS_KEY, SENDS, is_internal
from ..storage.database import CommandError
from ..values.channels import raw_problems
from ..values.search import Callers, Search, Setting, ValuePath
from .names import Field
from .overlap import Nesting, paths_overlap
from .paths import ParsedPath, Shape, may_hide_any_copy, parse_path, steps_of
from .patterns import BYTES, Likeness, Pattern
from .rest import Rest


class Selection:
    """Says what the options take. `takes` is the audit's generous rule, not the migration's."""

    def __init__(
        self, patterns: Iterable[str], excepted: Iterable[str], exact_positions: bool = False
    ) -> None:
        self._exact_positions, self._nesting = exact_positions, Nesting()
        self._adopt(list(map(Pattern.parse, patterns)), list(map(Pattern.parse, excepted)))
        if any(field.only_bytes for field in self.fields):
            raise CommandError(f"a pattern with {BYTES}: takes no datetime. Give it to --except")
        self.patterns = [field.text for field in self.fields]
        self._named_channels: dict[object, bool] = {}
        # The patterns whose whole path has not been met
        self.never_seen = {one.text for one in self._given}
        self._seen_by_last_name: set[str] = set()
        self._seen_in_its_writes: set[str] = set()
        self._seen_under_another_path: set[str] = set()
        self._seen_elsewhere_in_its_channel: set[str] = set()

    def _adopt(self, fields: list[Pattern], exceptions: list[Pattern]) -> None:
        self._given_fields, self._given_exceptions = fields, exceptions
        self._given = fields + exceptions
        self.fields = [one if self._exact_positions else one.at_any_position() for one in fields]
        self.bytes_exceptions = [one for one in exceptions if one.only_bytes]
        for_values = [one for one in exceptions if not one.only_bytes]
        self.rest = Rest(fields, for_values, self._nesting)
        # Those that win over every --field
        self.exceptions = [one for one in for_values if one not in self.rest.exceptions]
        self._noted = self.fields + for_values
        self._last_names = {one.last_name for one in self._noted}

    def _read_again(self, reread: Callable[[Pattern], Pattern]) -> None:
        fields = list(map(reread, self._given_fields))
        exceptions = list(map(reread, self._given_exceptions))
        if fields + exceptions != self._given:
            self._adopt(fields, exceptions)

    @property
    def is_narrowed(self) -> bool:
        return bool(self.fields or self.exceptions)

    @property
    def has_prefixes(self) -> bool:
        return any(one.node for one in self._given)

    def meet_channel(self, name: str) -> None:
        """Read the patterns again, now that this channel is known. Its name wins over a node's."""
        if not self.has_prefixes:
            return
        channel = steps_of(name)

        def reread(pattern: Pattern) -> Pattern:
            whole = Pattern.parse(pattern.text, with_node=False)
            return whole if whole.steps[: len(channel)] == channel else pattern

        self._read_again(reread)

    @property
    def names_pending_sends(self) -> bool:
        return any(one.steps[0] == OLD_SENDS_KEY for one in self._given)

    def take_pending_sends_for_sends(self) -> None:
        self._read_again(
            lambda one: one.on_channel(SENDS) if one.steps[0] == OLD_SENDS_KEY else one
        )

    @property
    def depends_on_nesting(self) -> bool:
        """Whether a --field and an --except would overlap if one's subgraph ran in the other's."""
        pairs = product(self.fields, self.exceptions + self.rest.exceptions)
        return any(a.node and b.node and a.node != b.node and paths_overlap(a, b) for a, b in pairs)

    def meet_subgraphs(self, subgraphs: Iterable[Callers]) -> None:
        self._nesting.subgraphs.update(subgraphs)
        self._adopt(self._given_fields, self._given_exceptions)

    def bytes_for_a_named_channel(self) -> Pattern | None:
        """An --except for a whole channel's bytes, where a --field enters. Both commands refuse it.

        A channel whose name has a dot is several steps long, which shows only once it is met.
        """
        met = (steps_of(str(name)) for name, is_named in self._named_channels.items() if is_named)
        entered = {*met, *(field.steps[:1] for field in self.fields)}
        of_the_state = {channel for channel in entered if not is_internal(channel[0])}
        return next((one for one in self.bytes_exceptions if one.steps in of_the_state), None)

    def _parse(self, path: ValuePath, source: str, setting: Setting) -> ParsedPath:
        parsed = parse_path(path, source, setting)
        if ":" in str(path[0]):
            self.meet_channel(str(path[0]))
        return parsed

    def _by_last_name(self, parsed: ParsedPath) -> list[Pattern]:
        """The fields whose last name is enough here, because the shape is not the state's.

        A write has the shape that its reducer takes, and a Send whatever its node takes.
        """
        if parsed.is_in_a_send:
            return [field for field in self.fields if field.reaches(parsed)]
        if parsed.shape is Shape.WRITE or parsed.setting.overwritten:
            return [field for field in self.fields if field.is_on_channel(parsed)]
        return []

    def names_channel(self, name: object) -> bool:
        """Whether a --field enters this channel, in any graph."""
        if name not in self._named_channels:
            if ":" in str(name):
                self.meet_channel(str(name))
            channel = steps_of(str(name))
            is_named = any(field.steps[: len(channel)] == channel for field in self.fields)
            self._named_channels[name] = is_named
        return self._named_channels[name]

    def new_search(self, empty: set[bytes]) -> Search:
        """Make the search for one row. The searches of a thread share `empty`."""
        if self.never_seen:
            return NotingSearch(self)
        return Search(empty, self.names_channel if self.fields else None)

    def takes_text(self, path: ValuePath, source: str, setting: Setting) -> bool:
        """Whether a --field names this very path. No Send counts: tool calls are text there."""
        parsed = self._parse(path, source, setting)
        if parsed.shape is Shape.INTERNAL or setting.sent_to:
            return False
        is_named = any(field.covers(parsed) for field in self.fields)
        return is_named and not self.excepts(path, source, setting)

    def takes_bytes(self, path: ValuePath, source: str, setting: Setting) -> bool:
        """Whether raw bytes here count. A --field's channel is enough: an envelope hides paths."""
        if self.excepts_bytes(path, source, setting):
            return False
        if not self.fields:
            return True
        parsed = self._parse(path, source, setting)
        return not parsed.is_in_a_send and any(one.is_on_channel(parsed) for one in self.fields)

    def excepts_bytes(self, path: ValuePath, source: str, setting: Setting) -> bool:
        parsed = self._parse(path, source, setting)
        return self.excepts(path, source, setting) or bool(self._bytes_exceptions_at(parsed))

    def _bytes_exceptions_at(self, parsed: ParsedPath) -> list[Pattern]:
        here = (one for one in self.bytes_exceptions if one.is_exactly_at(parsed))
        return [one for one in here if is_excepted(parsed, one)]

    def expects_a_value_at(
        self, path: ValuePath, source: str, setting: Setting, name: Field
    ) -> bool:
        """Whether this is no place for bytes: LangGraph keeps an object here, a --field ends here,
        or one leads into this state channel. `name` tells a write of one item from a whole one."""
        parsed = self._parse(path, source, setting)
        if len(path) == 1 and path[0] in NEVER_RAW_BYTES:
            return True
        if len(name.steps) == 1 and parsed.shape is not Shape.INTERNAL:
            return any(field.is_on_channel(parsed) for field in self.fields)
        return any(field.is_exactly_at(parsed) for field in self.fields)

    def raw_problems(
        self, channels: list[str], source: str, setting: Setting
    ) -> list[tuple[ValuePath, str]]:
        """Which of these channels, whose whole value is raw bytes, count as unreadable."""

        def should_hold_a_datetime(channel: str) -> bool:
            parsed = self._parse((channel,), source, setting)
            return self.names_channel(channel) and not self._bytes_exceptions_at(parsed)

        return raw_problems(channels, should_hold_a_datetime)

    def excepts(self, path: ValuePath, source: str, setting: Setting) -> bool:
        if not self.exceptions:
            return False
        parsed = self._parse(path, source, setting)
        return any(is_excepted(parsed, one) for one in self.exceptions)

    def calls_excepted(self, path: ValuePath, source: str, setting: Setting) -> bool:
        """Whether a value that no --field takes counts as excepted. A wider --except will do."""
        if not self.rest.exceptions:
            return self.excepts(path, source, setting)
        parsed = self._parse(path, source, setting)
        return any(is_excepted(parsed, one) for one in self.exceptions + self.rest.exceptions)

    def takes(self, path: ValuePath, source: str, setting: Setting) -> bool:
        if self.exceptions and self.excepts(path, source, setting):
            return False
        if not self.fields:
            return True
        parsed = self._parse(path, source, setting)
        if self.rest.exceptions and self.rest.surely_holds(parsed):
            return False
        if any(field.covers(parsed) for field in self.fields):
            return True
        return any(
            field.last_name in parsed.channel + parsed.below for field in self._by_last_name(parsed)
        )

    def may_lie_in(
        self, path: ValuePath, source: str, setting: Setting, copies: bool = False
    ) -> bool:
        """Whether an unreadable value at this path could hide a chosen one, or a copy of one."""
        if path in ((), (INPUT,), ("metadata",)):
            return True
        if self.excepts(path, source, setting):
            return False
        parsed = self._parse(path, source, setting)
        if not self.fields or any(field.leads_through(parsed) for field in self.fields):
            return True
        if copies and may_hide_any_copy(path, source):
            return True
        # Any Send counts, because its node may be just as unreadable.
        return parsed.is_in_a_send or bool(self._by_last_name(parsed))

    def note(self, path: ValuePath, source: str, setting: Setting) -> None:
        # Nearly every path ends here. A channel's name may have to be taken apart first.
        if self._last_names.isdisjoint(path) and _is_plain(path[0]):
            return
        parsed = self._parse(path, source, setting)
        for pattern in self._noted:
            if pattern.text in self.never_seen:
                self._note(pattern, parsed, ends_in_last_name=pattern.ends_like(path))

    def note_bytes(self, path: ValuePath, source: str, setting: Setting) -> None:
        for pattern in self._bytes_exceptions_at(self._parse(path, source, setting)):
            self.never_seen.discard(pattern.text)

    def _note(self, pattern: Pattern, parsed: ParsedPath, ends_in_last_name: bool) -> None:
        # A field may be one that only Sends have. An exception would protect nothing there.
        is_sent = parsed.is_in_a_send and pattern in self.fields and pattern.reaches(parsed)
        sent = parsed._replace(channel=(), below=parsed.content, shape=Shape.STATE)
        ends_here = pattern.ends_at(parsed)
        if ends_here and pattern.names_state and pattern.takes_a_name_for_an_id(parsed):
            self._seen_in_its_writes.add(pattern.text)
        elif ends_here or (is_sent and pattern.ends_at(sent)):
            self.never_seen.remove(pattern.text)
        elif not ends_in_last_name or not pattern.names_state:
            return
        elif parsed.shape is Shape.WRITE and pattern.likeness(parsed) >= Likeness.END:
            self._seen_in_its_writes.add(pattern.text)
        elif pattern in self._by_last_name(parsed):
            self._seen_by_last_name.add(pattern.text)
        elif not pattern.leads_through(parsed):
            self._seen_under_another_path.add(pattern.text)
            if parsed.shape is Shape.STATE and pattern.is_on_channel(parsed):
                self._seen_elsewhere_in_its_channel.add(pattern.text)

    def unmatched(self) -> set[str]:
        """The patterns that met nothing. A Send's `due` counts for `plans[*].due`, unless the
        state's `plan[*].due` suggests a typo."""
        vouched_for = self._seen_by_last_name - self._seen_under_another_path
        vouched_for |= self._seen_in_its_writes - self._seen_elsewhere_in_its_channel
        return self.never_seen - vouched_for

    def unknown(self) -> set[str]:
        """The fields at which nothing is stored."""
        return self.unmatched().intersection(self.patterns)

    def idle_exceptions(self) -> list[Pattern]:
        return [one for one in self._given_exceptions if one.text in self.unmatched()]


@functools.lru_cache(maxsize=1024)
def _is_plain(channel: object) -> bool:
    return steps_of(str(channel)) == (channel,) and ":" not in str(channel)


def is_excepted(parsed: ParsedPath, exception: Pattern) -> bool:
    if exception.covers(parsed):
        return True
    if parsed.shape is not Shape.WRITE or exception.has_position:
        return False
    return exception.likeness(parsed) >= (Likeness.WHOLE if parsed.names else Likeness.END)


class NotingSearch(Search):
    """Also tells a selection of every path that it meets, whatever is stored there."""

    meets_every_path = True

    def __init__(self, selection: Selection) -> None:
        super().__init__(reads_text_in=selection.names_channel)
        self._selection = selection

    def _note(self, path: ValuePath) -> None:
        if self._selection.never_seen:
            self._selection.note(path, self.source, self.setting)

    def visit(self, value: Any, path: ValuePath, depth: int = 0, packed: bool = False) -> None:
        self._note(path)
        if type(value) is list and value:
            self._note((*path, 0))
        elif type(value) is bytes:
            self._selection.note_bytes(path, self.source, self.setting)
        super().visit(value, path, depth, packed)

    def _fields(self, fields: dict[Any, Any], path: ValuePath, depth: int) -> None:
        for key in fields:
            self._note((*path, key))
        super()._fields(fields, path, depth)
