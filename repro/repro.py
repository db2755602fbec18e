# /// script
# requires-python = ">=3.10"
# dependencies = ["langgraph-checkpoint", "tzdata"]
# ///
"""A checkpointed datetime loses its ZoneInfo and fold: langchain-ai/langgraph#8826."""

import platform
from datetime import datetime, timedelta
from importlib.metadata import distributions
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

NEEDS = ("langgraph-checkpoint", "tzdata")


def survives() -> bool:
    from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

    serde, zone, day = JsonPlusSerializer(), ZoneInfo("America/New_York"), timedelta(days=1)
    before = datetime(2026, 3, 7, 9, 0, tzinfo=zone)  # clocks go forward the next night
    second = datetime(2026, 11, 1, 1, 30, tzinfo=zone, fold=1)  # 01:30 comes twice that night
    after, second_after = (serde.loads_typed(serde.dumps_typed(v)) for v in (before, second))
    before_plus1, after_plus1 = before + day, (after + day).astimezone(zone)

    print("before_tz=", repr(before.tzinfo))
    print("after_tz=", repr(after.tzinfo))
    print("equal=", after == before)
    print("before_plus1=", before_plus1)
    print("after_plus1=", after_plus1)
    print("fold=", second.fold, "->", second_after.fold)
    zone_kept = all(getattr(v.tzinfo, "key", None) == zone.key for v in (after, second_after))
    return zone_kept and second_after.fold == second.fold and str(after_plus1) == str(before_plus1)


def report() -> int:
    found = [f"python={platform.python_version()}"]
    for name in NEEDS:
        found.append(f"{name}={next((d.version for d in distributions(name=name)), 'absent')}")
    print(*found)
    try:
        fixed = survives()
    except Exception as error:
        missing = isinstance(error, ImportError | ZoneInfoNotFoundError)
        print(f"cause: {type(error).__name__}: {error}")
        print(f"remedy: pip install {'' if missing else '--force-reinstall '}{' '.join(NEEDS)}")
        print("ERROR")
        return 125  # "could not test", as `git bisect run` reads it
    print("FIXED" if fixed else "REPRODUCED")
    return 1 if fixed else 0


def main() -> int:
    try:
        return report()
    except Exception:  # as when the output is closed. A traceback would exit 1, which means FIXED
        return 125


if __name__ == "__main__":
    raise SystemExit(main())
