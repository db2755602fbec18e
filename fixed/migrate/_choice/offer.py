"""The pattern that settles a value in doubt, as `--field` or as `--except`."""

from functools import lru_cache

from ..._shared.fields.folding import looks_like_an_id
from ..._shared.fields.overlap import paths_overlap
from ..._shared.fields.paths import ANY, ParsedPath, Shape, Steps, dotted, spell
from ..._shared.fields.patterns import WRITES, Pattern
from ..._shared.fields.selection import Selection
from ..._shared.layout import without_input
from ..._shared.values.search import ValuePath
from .by_path import Choice, PathChoice


@lru_cache(maxsize=4096)  # one place recurs in each thread
def pattern_that_settles(path: ValuePath, by_path: PathChoice, selection: Selection) -> str:
    """The value's own path, with the prefix that it takes to mean nothing else."""
    parsed, callers = by_path.parsed, by_path.parsed.setting.callers
    channel = without_input(path)[0]
    if parsed.is_in_a_send:
        channel, *in_a_list = parsed.spellings[-1]
        return _pattern(parsed.setting.sent_to, channel, tuple(in_a_list), parsed)
    if parsed.shape is Shape.INTERNAL:
        return _pattern(None, channel, parsed.below, parsed)
    node = callers[-1] if callers else None
    own = _pattern(node, channel, parsed.content, parsed)
    as_an_option = Pattern.parse(own, with_node=bool(node))
    takes_a_field_along = any(paths_overlap(as_an_option, one) for one in selection.fields)
    if parsed.shape is Shape.STATE:  # of a subgraph. Its positions and ids can keep the two apart
        return f"{node}:{dotted((channel, *parsed.content))}" if takes_a_field_along else own
    if by_path.choice is not Choice.UNDECIDED:  # a subgraph's write, which its path will decide
        return own
    needs_the_prefix = (
        takes_a_field_along
        or by_path.may_be_excepted
        or _means_state_too(parsed, selection)
        or as_an_option.takes_a_name_for_an_id(parsed)  # which alone may be refused as a typo
    )
    return _pattern(WRITES, channel, parsed.content, parsed) if needs_the_prefix else own


def _means_state_too(parsed: ParsedPath, selection: Selection) -> bool:
    """Whether a write's own path would also take values that a given pattern is about."""
    on_state = (one for one in selection.fields + selection.exceptions if one.names_state)
    return any(one.at_any_position().leads_through(parsed) for one in on_state)


def _pattern(prefix: str | None, channel: object, below: Steps, parsed: ParsedPath) -> str:
    """Spell it with `[*]` for each key that looks like an id, so that it serves all threads."""
    start = f"{prefix}:" if prefix else ""
    steps = [ANY if _is_an_id(one, n == len(below)) else one for n, one in enumerate(below, 1)]
    general = start + spell((channel, *steps), fold_positions=True)
    if Pattern.parse(general, with_node=bool(prefix)).covers(parsed):
        return general
    return start + spell((channel, *below), fold_positions=True)


def _is_an_id(step: object, is_last: bool) -> bool:
    return looks_like_an_id(step) and not (is_last and str(step).isidentifier())
