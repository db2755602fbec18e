"""Find the options that match nothing, before anything is written."""

import warnings
from collections.abc import Callable
from contextlib import closing

from ..._shared.fields.selection import NotingSearch, Selection
from ..._shared.summary import caveats
from ..._shared.summary.counts import Tally
from ..._shared.zones.fit import zone_named
from ...containment import ContainmentError
from .._decoded import decode
from .._storage.rows import Rows, Threads


def _vital_exceptions(selection: Selection) -> list[str]:
    """The exceptions on state. A typo in one would change what it was meant to protect."""
    return [one.text for one in selection.exceptions if one.names_state]


def typo(selection: Selection, tally: Tally) -> str | None:
    """The error for a pattern that no row has matched so far, if there is one."""
    vital = _vital_exceptions(selection)
    if idle := [one.text for one in selection.idle_exceptions() if one.text in vital]:
        return (
            f"{caveats.not_found('--except', idle, tally)}, so it would protect nothing. "
            + caveats.how_to_mend("--except")
        )
    return caveats.faulty_choice(selection, tally)


def _read_until(
    is_enough: Callable[[], bool], selection: Selection, threads: list[str], rows: Rows
) -> None:
    """Show the selection the rows of these threads first, and then those of any."""
    parts: list[Threads] = [("=", thread) for thread in threads]
    if is_enough():
        return
    for part in [*parts, None]:
        with closing(rows.read(part)) as its_rows:
            for row in its_rows:
                decode(row, NotingSearch(selection))
                if is_enough():
                    return


def has_no_typo(selection: Selection, threads: list[str], rows: Rows) -> bool:
    needed = {*selection.patterns, *_vital_exceptions(selection)}
    if threads:  # or the run would warn of bytes that only other threads have
        needed.update(one.text for one in selection.bytes_exceptions)
    _read_until(lambda: needed.isdisjoint(selection.never_seen), selection, threads, rows)
    return not typo(selection, Tally())


def chooses_fields(selection: Selection, threads: list[str], rows: Rows) -> bool:
    """Whether there is a --field, or an --except that matches. Else every field would change."""

    def has_chosen() -> bool:
        unmatched = selection.unmatched()
        matches = (one.text not in unmatched for one in selection.exceptions)
        return bool(selection.fields) or any(matches)

    _read_until(has_chosen, selection, threads, rows)
    return has_chosen()


def warn_of_unknown_zones(replaced_keys: list[str]) -> None:
    """Warn of a --replace-zone that is no zone. It is no error: a stored key can be unknown too."""
    for key in replaced_keys:
        try:
            zone_named(key, "--replace-zone")
        except ContainmentError as error:
            warnings.warn(str(error), stacklevel=1)
