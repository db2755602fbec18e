"""What the judge sends, as Python source that a probe evaluates."""

from ..releases import Lock

_NY = '"America/New_York"'

MORNING = f"datetime(2026, 3, 7, 9, tzinfo=ZoneInfo({_NY}))"
NAIVE_FOLD = "datetime(2026, 11, 1, 1, 30, fold=1)"

WITHOUT_ZONE = {
    "datetime(2026, 3, 7, 9)": "naive",
    "datetime(2026, 3, 7, 9, tzinfo=UTC)": "UTC",
    "datetime(2026, 3, 7, 9, tzinfo=timezone(timedelta(hours=-5)))": "fixed offset",
    "datetime(2026, 3, 7, 9, 0, 0, 1, tzinfo=timezone(timedelta(hours=5.75)))": "fixed offset",
}
# What every release can write and read, by kind.
STANDARD = {
    **WITHOUT_ZONE,
    NAIVE_FOLD: "naive",
    MORNING: "ZoneInfo",
    f"datetime(2026, 3, 8, 2, 30, tzinfo=ZoneInfo({_NY}))": "ZoneInfo",
    f"datetime(2026, 11, 1, 1, 30, tzinfo=ZoneInfo({_NY}), fold=1)": "ZoneInfo",
    'datetime.min.replace(tzinfo=ZoneInfo("Asia/Tokyo"), microsecond=1)': "ZoneInfo",
}
NEIGHBOURS = {
    "date(2026, 3, 7)": "date",
    "timedelta(days=1)": "timedelta",
    f"time(1, 30, tzinfo=ZoneInfo({_NY}), fold=1)": "time",
    "time(9, tzinfo=UTC)": "time",
    "time(9, tzinfo=timezone(timedelta(hours=-5)))": "time",
}
# What an application stores every day, so that a warning about it is only noise.
ORDINARY = {
    **{source: kind for source, kind in STANDARD.items() if source != NAIVE_FOLD},
    **NEIGHBOURS,
    'PydanticModel(at="2026-03-07T09:00:00Z")': "pydantic TzInfo",
    'PydanticModel(at="2026-03-07T09:00:00-05:00")': "pydantic TzInfo",
}
# Loading each of these keys raises another error.
_UNLOADABLE_KEYS = ("local", "/etc/localtime", "America", "zone.tab")
WITHOUT_OTHER_LIBRARIES = {
    **ORDINARY,
    NAIVE_FOLD: "naive",
    "datetime(2026, 3, 8, 2, 30)": "naive",  # which the clocks of WESTERN_MACHINE skip
    f"datetime(2026, 3, 7, 9, tzinfo=from_file({_NY}, key=None))": "keyless ZoneInfo",
    f"datetime(2026, 3, 7, 9, tzinfo=ZoneSubclass({_NY}))": "ZoneInfo subclass",
    **{
        f'datetime(2026, 3, 7, 9, tzinfo=from_file({_NY}, key="{key}"))': "unloadable key"
        for key in _UNLOADABLE_KEYS
    },
}
NEED_NO_ZONE_DATA = [source for source in (*ORDINARY, NAIVE_FOLD) if "ZoneInfo" not in source]
EVERY = {
    **WITHOUT_OTHER_LIBRARIES,
    "datetime(2026, 3, 7, 9, 0, 0, tzinfo=pytz.utc)": "pytz",
    f"pytz.timezone({_NY}).localize(datetime(2026, 11, 1, 1, 30))": "pytz",
    "datetime(2026, 3, 7, 9, tzinfo=dateutil.tz.UTC)": "dateutil",
    f"datetime(2026, 3, 7, 9, tzinfo=dateutil.tz.gettz({_NY}))": "dateutil",
    f"pendulum.datetime(2026, 3, 7, 9, tz={_NY})": "pendulum",
    f"datetime(2026, 3, 7, 9, tzinfo=pendulum.timezone({_NY}))": "pendulum",
    f'pandas.Timestamp("2026-03-07 09:00", tz={_NY})': "pandas",
}
OTHER_ZONES = ("pytz", "dateutil", "keyless ZoneInfo")  # kinds that a fix need not keep

# tzdata 2022.5 is the last with DST in Mexico City, and Ciudad Juárez has no zone in it yet.
OLD_RULES = Lock("tzdata", "tzdata==2022.5\n")
RULES_CHANGED = 'datetime(2023, 4, 15, 9, tzinfo=ZoneInfo("America/Mexico_City"))'
NEW_ZONE = 'datetime(2026, 3, 7, 9, tzinfo=ZoneInfo("America/Ciudad_Juarez"))'

# Machines whose own zone is not UTC. Each TZ spells its rules out, and needs no zone file.
WESTERN_MACHINE = {"TZ": "PST8PDT,M3.2.0,M11.1.0"}  # as in Los Angeles
EASTERN_MACHINE = {"TZ": "NPT-5:45"}  # as in Kathmandu
