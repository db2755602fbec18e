"""Seeded values, for what a list of examples leaves out. Every run gets the same ones."""

from collections.abc import Iterator, Sequence
from datetime import MAXYEAR, MINYEAR, datetime, timedelta, timezone
from random import Random
from zoneinfo import ZoneInfo

_SEED = 8826
_YEARS = range(MINYEAR, MAXYEAR + 1)
_YEARS_WITH_DST = range(1970, 2038)


def _wall(random: Random, year: int) -> datetime:
    microsecond = random.choice([0, random.randrange(10**6)])
    return datetime(year, 1, 1) + timedelta(0, random.randrange(365 * 86400), microsecond)


def in_every_year(keys: Sequence[str]) -> Iterator[datetime]:
    """One value for each year from 1 to 9999, with the zones taking turns in a random order."""
    random = Random(_SEED)
    turns = random.sample(keys, len(keys))
    for year in _YEARS:
        zone = ZoneInfo(turns[year % len(turns)])
        yield _wall(random, year).replace(tzinfo=zone, fold=random.randrange(2))


def without_a_zone(keys: Sequence[str]) -> Iterator[datetime]:
    """Naive values and fixed offsets, many of which look just like one of these zones."""
    random = Random(_SEED)
    for years in (_YEARS_WITH_DST, _YEARS):
        for quarters in range(-95, 96):
            offset = timedelta(minutes=15 * quarters)
            for zone in (None, timezone(offset), timezone(offset, "Office")):
                yield _wall(random, random.choice(years)).replace(tzinfo=zone)
        for key in keys:
            local = _wall(random, random.choice(years)).replace(tzinfo=ZoneInfo(key))
            offset = local.utcoffset() or timedelta(0)
            yield local.replace(tzinfo=timezone(offset))
            yield local.replace(tzinfo=timezone(offset, key))
            yield local.replace(tzinfo=timezone(offset, str(local.tzname())))
