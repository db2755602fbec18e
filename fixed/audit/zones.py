"""Which datetimes are suspects, and how one stands to a zone that the user named."""

import functools
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from ..containment import ContainmentError, OffsetMismatchError, Policy, recover
from .decode import Found

YEARS_AHEAD = 2
_DAY = timedelta(days=1)
_WAYS_OUT: tuple[Policy, ...] = ("keep_instant", "keep_wall")


def named(key: str) -> ZoneInfo:
    """Read the key as `recover` does, so that it is forgiven and refused in the same way."""
    zone = recover(datetime(2000, 1, 1, tzinfo=UTC), key, on_mismatch="keep_wall").tzinfo
    assert isinstance(zone, ZoneInfo)
    return zone


@functools.lru_cache(maxsize=8192)
def _changes(zone: ZoneInfo, year: int) -> dict[date, set[timedelta | None]]:
    """The days of a year on which the offset changes, with the offsets on both sides."""
    days = [
        datetime(year, 1, 1, tzinfo=zone) + _DAY * n for n in range(366 if year < 9999 else 364)
    ]
    pairs = ((day.date(), {day.utcoffset(), (day + _DAY).utcoffset()}) for day in days)
    return {day: offsets for day, offsets in pairs if len(offsets) > 1}


def is_seasonal(value: datetime, zone: ZoneInfo) -> bool:
    """Whether the zone has the value's offset for part of the value's year."""
    return any(value.utcoffset() in sides for sides in _changes(zone, value.year).values())


def is_suspect(found: Found, zone: ZoneInfo | None) -> bool:
    offset = found.value.utcoffset()
    if found.zone_stored or offset is None:
        return False
    if offset or found.zone_unusable:
        return True
    return zone is not None and is_seasonal(found.value, zone)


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


@functools.lru_cache(maxsize=1024)  # one value recurs in many checkpoints
def assess(text: str, zone: ZoneInfo) -> dict[str, object]:
    value = datetime.fromisoformat(text)
    try:
        try:
            local = recover(text, zone)
        except OffsetMismatchError:
            ways = {str(w): recover(text, zone, on_mismatch=w).isoformat() for w in _WAYS_OUT}
            return {"zone": zone.key, "fits": False, "recovered": None, **ways}
    except ContainmentError as error:
        fits = any(
            value.replace(tzinfo=zone, fold=f).utcoffset() == value.utcoffset() for f in (0, 1)
        )
        return {"zone": zone.key, "fits": fits, "recovered": None, "refused": str(error)}
    return {
        "zone": zone.key,
        "fits": True,
        "recovered": local.isoformat(),
        "fold": local.fold,
        "goes_wrong_on": goes_wrong_on(text, zone),
    }
