"""Which datetimes are suspects, and how one stands to a zone that the user named."""

import functools
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from zoneinfo import ZoneInfo

from ...containment import ContainmentError, Policy, _zone, recover
from ..values.search import Found
from . import zone_data

Kept = tuple[str, datetime | timedelta]  # a wall clock, or an instant
YEARS_AHEAD = _YEARS_BACK = 2
_DAY = timedelta(days=1)
POLICIES: tuple[Policy, ...] = ("keep_instant", "keep_wall")


class Standing(StrEnum):
    """What a suspect is to its thread's zone. The audit's and the migration's columns follow it."""

    FITS = "fits"
    DRIFTED = "drifted"  # the zone had its offset in that year, or in the two before
    OTHER_OFFSET = "other offset"
    DISPUTED = "disputed"  # between the system's zone data and the tzdata package
    # These two may be mere instants.
    FITS_IN_UTC = "fits in UTC"  # as in a London winter
    IN_UTC = "in UTC"  # as in a London summer


def zone_named(key: str, given_as: str = "zone") -> ZoneInfo:
    """Read the key as `recover` does. An error begins with `given_as`."""
    zone = _zone(key, given_as)
    recover(datetime(2000, 1, 1, tzinfo=UTC), zone, on_mismatch="keep_wall")  # it warns of "EST"
    return zone


@functools.lru_cache(maxsize=8192)
def _changes(zone: ZoneInfo, year: int) -> dict[date, set[timedelta | None]]:
    """The days of a year on which the offset changes, with the offsets on both sides."""
    days = [
        datetime(year, 1, 1, tzinfo=zone) + _DAY * n for n in range(366 if year < 9999 else 364)
    ]
    pairs = ((day.date(), {day.utcoffset(), (day + _DAY).utcoffset()}) for day in days)
    return {day: offsets for day, offsets in pairs if len(offsets) > 1}


@functools.lru_cache(maxsize=8192)
def _is_at_utc_for_a_season(zone: ZoneInfo, year: int) -> bool:
    return any(timedelta() in sides for sides in _changes(zone, year).values())


@functools.lru_cache(maxsize=8192)
def _recent_offsets(zone: ZoneInfo, year: int) -> set[timedelta | None]:
    """The zone's offsets in this year and the two before, since it may have given one up."""
    years = range(max(year - _YEARS_BACK, 1), year + 1)
    offsets = {datetime(year, 1, 1, tzinfo=zone).utcoffset()}
    return offsets.union(*(sides for one in years for sides in _changes(zone, one).values()))


def _by_one_source(value: datetime, zone: ZoneInfo) -> tuple[Standing, list[timedelta | None]]:
    """Return the fit, and the zone's offsets at the value's wall clock and at its instant."""
    offsets = [value.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1)]
    if value.utcoffset() in offsets:
        return Standing.FITS, offsets
    with suppress(OverflowError):
        offsets.append(value.astimezone(zone).utcoffset())
    had_it = value.utcoffset() in _recent_offsets(zone, value.year)
    return Standing.DRIFTED if had_it else Standing.OTHER_OFFSET, offsets


@functools.lru_cache(maxsize=1024)  # one value recurs in many checkpoints
def fit_of(text: str, zone: ZoneInfo) -> Standing:
    """Compare an aware value's offset with its zone's, by both sources of zone data."""
    value = datetime.fromisoformat(text)
    in_use = _by_one_source(value, zone)
    return (
        in_use[0]
        if in_use == _by_one_source(value, zone_data.in_package(zone))
        else Standing.DISPUTED
    )


def kept_by_a_move(text: str) -> set[Kept]:
    """Its wall clock and its instant. A value that is moved or given another zone keeps one."""
    value = datetime.fromisoformat(text)
    wall_clock = value.replace(tzinfo=None)
    instant = wall_clock - datetime.min - (value.utcoffset() or timedelta())
    return {("wall clock", wall_clock), ("instant", instant)}


def is_suspect(found: Found, zone: ZoneInfo | None) -> bool:
    offset = found.value.utcoffset()
    if found.zone_stored or offset is None:
        return False
    if offset or found.zone_unusable:
        return True
    return zone is not None and _is_at_utc_for_a_season(zone, found.value.year)


def is_in_plain_utc(no_suspect: Found) -> bool:
    """Whether it has an offset and no stored zone. Any offset but UTC would make it a suspect."""
    return no_suspect.value.tzinfo is not None and not no_suspect.zone_stored


def needs_a_zone(no_suspect: Found, zone: ZoneInfo | None) -> bool:
    """Whether it is in UTC, where only its thread's zone could tell whether that is a lost zone."""
    return zone is None and is_in_plain_utc(no_suspect)


@functools.lru_cache(maxsize=1024)
def goes_wrong_on(text: str, zone: ZoneInfo) -> str | None:
    """The first day after the value's own on which the zone has another offset at that hour."""
    value = datetime.fromisoformat(text)
    for year in range(value.year, min(value.year + YEARS_AHEAD, 9999) + 1):
        for change in _changes(zone, year):
            for day in (change, change + _DAY):
                later = datetime.combine(day, value.time(), zone)
                if day > value.date() and later.utcoffset() != value.utcoffset():
                    return day.isoformat()
    return None


@functools.lru_cache(maxsize=1024)
def assess(text: str, zone: ZoneInfo) -> dict[str, object]:
    """Describe a suspect for the audit's JSON. `fits` and `recover` go by the zone data in use."""
    fits = _by_one_source(datetime.fromisoformat(text), zone)[0] is Standing.FITS
    about: dict[str, object] = {"zone": zone.key, "fits": fits, "recovered": None}
    try:
        if fits:
            local = recover(text, zone)
            about |= {"recovered": local.isoformat(), "fold": local.fold}
            about["goes_wrong_on"] = goes_wrong_on(text, zone)
        else:
            about |= {way: recover(text, zone, on_mismatch=way).isoformat() for way in POLICIES}
    except ContainmentError as error:
        about["refused"] = str(error)
    if fit_of(text, zone) in (Standing.OTHER_OFFSET, Standing.DISPUTED):
        about["standing"] = fit_of(text, zone)
    return about
