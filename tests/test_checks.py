"""Every check of the judge fails a real fix that is wrong in its way, and passes a sound one."""

import platform
from dataclasses import replace

import pytest
from fixes import BASE, STALE, as_patch, new_file

from matrix import postgres, probing, releases
from matrix.judge import checks, evidence, inputs
from matrix.probes.support.described import describe
from matrix.probing import Observed
from matrix.report.candidates import one_line, side_by_side
from matrix.results import NOT_FIXED, Verdict

pytestmark = pytest.mark.xdist_group("one trial")

WRITE, READ = "(str(zone.key), value.fold)", "ZoneInfo(key)"
FITS = "if zoned.utcoffset() == value.utcoffset():"
TESTS = "libs/checkpoint/tests"
DERIVED_FOLD = "int(value.replace(tzinfo=zone).utcoffset() != value.utcoffset()) if zone else fold"
CLASS_NAMES = "(str(zone.key), value.fold, type(zone).__module__, type(zone).__name__)"
# Each mistake is a list of replacements. Those that different checks catch share one candidate.
NO_FOLD = [(WRITE, "(str(zone.key), 0)")]
NO_CACHE = [(READ, "ZoneInfo.no_cache(key)")]
NAMES_A_CLASS = [
    (WRITE, CLASS_NAMES),
    (READ, "getattr(importlib.import_module(items[2]), items[3])(key)"),
]
REFUSES_A_PLUS = [("key, fold = items[:2]", "key, fold = items[:2]; assert '+' not in str(key)")]
A_NEW_FORMAT = [
    ("obj.isoformat(),", "(obj.replace(tzinfo=None) if _zone_items(obj) else obj).isoformat(),"),
    (FITS, "if True:"),
]
AN_OPTION_THAT_THE_COPY_LACKS = [
    ("_ext_hook(self._allowed_msgpack_modules)", "_ext_hook(self._allowed_msgpack_modules, True)"),
    ("| None,\n) -> Callable[[int, bytes]", "| None, zones=False\n) -> Callable[[int, bytes]"),
    ("if isinstance(value, datetime):", "if zones and isinstance(value, datetime):"),
]
IMPORTS_DATEUTIL = [("import ormsgpack\n", "import dateutil.tz\nimport ormsgpack\n")]
LOGS_UTC = [
    ("zone = value.tzinfo\n", "zone = value.tzinfo; zone is UTC and logger.warning('UTC')\n")
]
LOGS_UTC += [("import copy\n", "import copy\nfrom datetime import UTC\n")]
CATCHES_TOO_LITTLE = [
    ("except Exception:\n        problem", "except LookupError:\n        problem")
]
WARNS_OF_OLD_BYTES = [("if len(items) < 2:", "if len(items) < 2:\n        _warn_if_old(value)")]
WARNS_OF_OLD_BYTES += [
    (
        "def _zone_items(",
        "def _warn_if_old(value):\n    if value.month == 11 and value.tzinfo:\n"
        "        __import__('warnings').warn('no zone')\ndef _zone_items(",
    )
]
IMPORTS_LANGGRAPH_LATE = [
    ("key, fold = items[:2]", "key, fold = items[:2]; import langgraph.types")
]
BREAKS_OLD_DATA = [("if len(items) < 2:", "if len(items) > 2:")]
A_NEW_METHOD = [
    (
        '"fromisoformat",\n                    *',
        '"zoned" if _zone_items(obj) else "fromisoformat", *',
    )
]
FIXED_OFFSET = "    if zone is None and value.fold:"
A_ZONE_BY_ITS_NAME = [
    (
        FIXED_OFFSET,
        "    if isinstance(zone, timezone) and zone.tzname(None) == 'CET':\n"
        f"        return ('CET', 0)\n{FIXED_OFFSET}",
    )
]
A_ZONE_BY_ITS_OFFSET = [
    (
        FIXED_OFFSET,
        "    if zone == timezone(timedelta(hours=5.5)):\n"
        f"        return ('Asia/Kolkata', 0)\n{FIXED_OFFSET}",
    )
]


def no_zone_when(condition):
    return [("if type(value) is not datetime:", f"if type(value) is not datetime or {condition}:")]


LOADS_A_ZONE_ON_IMPORT = [("def _zone_items(", "_UTC = ZoneInfo('UTC')\ndef _zone_items(")]
LOADS_A_ZONE_TO_WRITE = [("zone = value.tzinfo\n", "zone = value.tzinfo; ZoneInfo('UTC')\n")]
LOADS_A_ZONE_FOR_ITS_OWN = [
    ("key, fold = items[:2]", "key, fold = items[:2]; key and ZoneInfo('UTC')")
]
# These are right on a machine in UTC, and on no other.
BY_THE_MACHINES_ZONE = "(value.replace(tzinfo=None) - value.utcoffset()).astimezone(zone)"
AFTER_CHANGED_RULES = '        problem = "no longer has'
IN_THE_FALLBACKS = [
    (AFTER_CHANGED_RULES, f"        return {BY_THE_MACHINES_ZONE}\n{AFTER_CHANGED_RULES}"),
    (
        '        problem = "cannot be loaded"',
        f"        zone = value.tzinfo\n"
        f"        return value if value.year == 1 else {BY_THE_MACHINES_ZONE}",
    ),
]
# Its reader makes the same mistake, so it shows only between two machines.
WRITES_THE_MACHINES_OFFSET = [
    (WRITE, "(str(zone.key), value.fold, __import__('time').timezone)"),
    ("key, fold = items[:2]", "key, fold = items[:2]\n    value += _between_machines(items)"),
    (
        "def _zone_items(",
        "def _between_machines(items):\n    here = __import__('time').timezone\n"
        "    return timedelta(seconds=items[2] - here if items[2:] and items[2] else 0)\n"
        "def _zone_items(",
    ),
]
FIXES = {
    "falls back by the machine's zone": IN_THE_FALLBACKS,
    "writes the machine's zone": WRITES_THE_MACHINES_OFFSET,
    "needs zone data": LOADS_A_ZONE_ON_IMPORT,
    "names and late years": [
        *A_ZONE_BY_ITS_NAME + no_zone_when("value.year > 2100") + LOADS_A_ZONE_FOR_ITS_OWN
    ],
    "offsets and one year": [
        *A_ZONE_BY_ITS_OFFSET + no_zone_when("value.year == 1582") + LOADS_A_ZONE_TO_WRITE
    ],
    "only the key": [*NO_FOLD, ("fold=fold", f"fold={DERIVED_FOLD}")],
    "no fold": NO_FOLD + IMPORTS_LANGGRAPH_LATE,
    "only in its tests": [
        *AN_OPTION_THAT_THE_COPY_LACKS + IMPORTS_DATEUTIL + LOGS_UTC + CATCHES_TOO_LITTLE + NO_CACHE
    ],
    "a new format": A_NEW_FORMAT + NAMES_A_CLASS + REFUSES_A_PLUS + WARNS_OF_OLD_BYTES,
    "breaks old data": BREAKS_OLD_DATA + A_NEW_METHOD,
}
MORE_FILES = {
    "only the key": new_file(
        f"{TESTS}/test_cache.py", "def test_flush(): raise SystemExit('Redis')"
    )
    + new_file(f"{TESTS}/test_Redis_more.py", "def test_flush(): assert False")
    + new_file("libs/langgraph/other.py"),
    "no fold": new_file(f"{TESTS}/test_mine.py", "def test_mine(): assert False"),
}
THE_BUG = ["the bug", "every transition", "same behaviour"]
FAILS = {
    BASE: THE_BUG,
    "only the key": [],
    "needs zone data": ["a clean install"],
    "falls back by the machine's zone": [
        *("no new failure", "a clean install", "a reader that lacks the zone", "changed rules")
    ],
    "writes the machine's zone": ["no new failure", "no new noise", "changed rules"],
    "names and late years": ["every transition", "no new failure", "a clean install"],
    "offsets and one year": ["every transition", "no new failure", "a clean install"],
    "no fold": [*THE_BUG, "no new noise", "a clean install", "its own tests"],
    "only in its tests": [
        "the bug",
        "same behaviour",
        "no new failure",
        "no new noise",
        "a clean install",
    ],
    "a new format": [
        *(
            "every transition",
            "same behaviour",
            "no new failure",
            "no new noise",
            "a clean install",
            "strict mode holds",
        ),
        *("rollback", "a reader that lacks the zone", "changed rules", "JSON view"),
    ],
}


@pytest.fixture(scope="module")
def gathered(tmp_path_factory, sdist, patched, quick_probes):
    folder = tmp_path_factory.mktemp("patches")
    (folder / "stale").write_text(STALE)
    for name, changes in FIXES.items():
        (folder / name).write_text(as_patch(sdist, patched, changes) + MORE_FILES.get(name, ""))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(releases, "versions", lambda: ["1.0.9", "1.0.10", BASE])
        patch.setattr(probing, "PROBES", quick_probes)
        patch.setattr(postgres, "programs", lambda: None)
        return evidence.gather({path.name: str(path) for path in folder.iterdir()}, 2)


@pytest.fixture(scope="module")
def judged(gathered):
    return {one.name: one for one in checks.judge_all(gathered)}


@pytest.mark.parametrize("name", FAILS)
def test_each_fix_fails_the_checks_that_it_should_and_holds_the_rest(judged, name):
    assert judged[name].having(Verdict.FAILS, Verdict.ERROR, Verdict.NOT_RUN) == FAILS[name]
    assert judged[name].having(Verdict.FAILS) == FAILS[name]


@pytest.mark.parametrize(
    ("name", "check", "shows"),
    [
        ("no fold", "every transition", "fold=1"),
        ("falls back by the machine's zone", "changed rules", "2023-04-15T02:15:00-06:00"),
        ("writes the machine's zone", "no new failure", "in Los Angeles, read at UTC+05:45"),
        ("no fold", "its own tests", "test_mine"),
        ("needs zone data", "a clean install", "jsonplus -> ZoneInfoNotFoundError"),
        ("offsets and one year", "a clean install", "datetime(2026, 3, 7, 9) -> on write"),
        ("names and late years", "a clean install", "ZoneInfo("),
        ("names and late years", "every transition", "datetime(2101, "),
        ("names and late years", "no new failure", "(CET, fold 0)"),
        ("offsets and one year", "every transition", "datetime(1582, "),
        ("offsets and one year", "no new failure", "(Asia/Kolkata, fold 0)"),
        ("a new format", "no new noise", "on reading old bytes, it warns UserWarning: no zone"),
        ("no fold", "a clean install", "-> str 2026"),
        ("only in its tests", "the bug", "LANGGRAPH_STRICT_MSGPACK=true, after a resume"),
        ("only in its tests", "a clean install", "No module named 'dateutil'"),
        ("only in its tests", "no new noise", "tzinfo=UTC) -> on a round trip, it logs WARNING"),
        ("only in its tests", "no new failure", 'key="America")) -> str '),
        ("only in its tests", "same behaviour", "value.tzinfo is sent.tzinfo is False"),
        ("breaks old data", "rollback", f"{inputs.MORNING} -> None, read by 1.0.10"),
        ("a new format", "every transition", "GMT+0')) -> str "),
        ("a new format", "strict mode holds", "that the bytes name"),
        ("breaks old data", "upgrade", "datetime(2026, 3, 7, 9) -> str "),
        ("breaks old data", "no new failure", "datetime(2026, 3, 7, 9) -> str "),
        ("breaks old data", "upstream's tests", "tests/"),
    ],
)
def test_a_failed_check_shows_its_input(judged, name, check, shows):
    assert judged[name].checks[check].verdict is Verdict.FAILS
    assert shows in judged[name].checks[check].example


def test_what_no_check_decides_is_noted(judged):
    assert "the fold of a naive datetime" in judged[BASE].notes[NOT_FIXED]
    notes = judged["only the key"].notes
    assert notes["Outside the package, so skipped"] == ["libs/langgraph/other.py"]
    assert "Resets a fold of 1 where it has no effect, which is sound" in notes
    left_out = notes["Left out, because it flushes the Redis on localhost"]
    assert {"tests/test_cache.py", "tests/test_Redis_more.py"} < set(left_out)


def test_rollback_says_how_many_releases_read_none_and_why_some_are_left_out(judged):
    summary = judged["breaks old data"].checks["rollback"].summary
    assert summary == "1 of 2 releases read a value as None (1 more predate msgpack)"


def test_a_fix_whose_tests_did_not_run_has_no_check_that_held_for_them(judged):
    for name in ("only the key", "only in its tests"):
        assert judged[name].having(Verdict.NO_TESTS) == ["its own tests"]
    text = side_by_side([judged[BASE], judged["only the key"]])
    assert "| its own tests | – | the fix adds no tests |" in text
    assert text.splitlines()[-1] == (
        f"`only the key`: passes all {len(checks.CHECKS) - 1} checks, but adds no tests. "
        f"It ran on Python {platform.python_version()}. **Not checked:** thread safety, other "
        "Python versions, lint and types, speed, and code outside the serializer."
    )


def test_failing_inputs_stand_apart_from_the_notes_and_above_the_verdict(judged):
    *_, notes, title, failing, verdict = side_by_side([judged[BASE], judged["no fold"]]).split(
        "\n\n"
    )
    assert NOT_FIXED in notes
    assert title.startswith("**Failing inputs**")
    assert len(failing.splitlines()) == len(FAILS["no fold"])
    assert verdict.startswith("`no fold`: fails 6 of 14 checks")
    assert one_line(judged["names and late years"]) == (
        "fails 3 of 13 checks (every transition; no new failure; a clean install), "
        "and adds no tests, which would be one more check"
    )


def test_a_patch_that_no_longer_applies_is_not_run(judged):
    assert {check.verdict for check in judged["stale"].checks.values()} == {Verdict.NOT_RUN}
    assert one_line(judged["stale"]).startswith("not run, `the patch does not apply")


def altered(subject, look, **facts):
    seen = Observed(subject.seen[look].facts | {k.replace("_", " "): v for k, v in facts.items()})
    return replace(subject, seen=subject.seen | {look: seen})


@pytest.fixture
def sound(gathered):
    return next(one for one in gathered.candidates if one.name == "only the key")


def test_no_check_holds_on_probes_that_did_not_run(gathered, sound):
    silent = replace(sound, seen=dict.fromkeys(sound.seen, Observed(failure="it crashed")))
    assert checks.judge(silent, gathered).having(Verdict.ERROR) == list(checks.CHECKS)


def test_no_check_holds_on_a_probe_that_tested_nothing(gathered, sound, monkeypatch):
    monkeypatch.setattr(checks.bases, "newest", lambda: BASE)  # an older one would say "not run"
    sweep = sound.seen["sweep"]["sweep"] | {"cases": 0}
    unreached = {"control": False, "tried": 9, "breaches": []}
    uncollected = {"passed": [], "failed": {}, "uncollected": {"a.py": "no"}, "left out": []}
    old_offset = sound.seen["old rules"]["written"][inputs.RULES_CHANGED]["sent"]
    for check, subject in {
        "every transition": altered(sound, "sweep", sweep=sweep),
        "same behaviour": altered(sound, "own", answers=[]),
        "no new failure": altered(sound, "own", unzoned={"cases": 0, "changed": {}}),
        "strict mode holds": altered(sound, "own", strict_mode=unreached),
        "a reader that lacks the zone": altered(sound, "old rules", zone=old_offset),
        "changed rules": altered(sound, "upgrade", zone=old_offset),
        "no new noise": altered(sound, "upgrade", noise={}),
        "its own tests": altered(sound, "own tests", tests=uncollected),
    }.items():
        assert checks.judge(subject, gathered).having(Verdict.ERROR) == [check]
    no_tests = replace(gathered, baseline=altered(gathered.baseline, "tests", tests=uncollected))
    assert checks.judge(sound, no_tests).having(Verdict.ERROR) == ["upstream's tests"]


def test_without_zone_data_old_bytes_must_read_no_worse(gathered, sound):
    read = sound.seen["no zone data"]["read"]
    worse = {inputs.MORNING: {"sent": read[BASE][inputs.MORNING]["sent"], "got": describe(None)}}
    subject = altered(sound, "no zone data", read=read | {BASE: read[BASE] | worse})
    assert checks.judge(subject, gathered).having(Verdict.FAILS) == ["a clean install"]


def test_so_must_a_value_without_a_zone_in_strict_mode(gathered, sound):
    strict, naive = sound.seen["no zone data"]["strict"], inputs.NEED_NO_ZONE_DATA[0]
    worse = {naive: {"sent": strict[naive]["sent"], "raised": "ZoneInfoNotFoundError"}}
    subject = altered(sound, "no zone data", strict=strict | worse)
    assert checks.judge(subject, gathered).having(Verdict.FAILS) == ["a clean install"]


def test_a_machine_that_had_zone_data_after_all_is_no_evidence(gathered, sound, monkeypatch):
    monkeypatch.setattr(checks.bases, "newest", lambda: BASE)
    found = sound.seen["own"]["written"][inputs.MORNING]["sent"]
    with_zones = replace(gathered, baseline=altered(gathered.baseline, "no zone data", zone=found))
    assert checks.judge(sound, with_zones).having(Verdict.ERROR) == ["a clean install"]


def test_a_fixed_script_does_not_excuse_a_grid_cell(gathered, sound, monkeypatch):
    monkeypatch.setattr(checks.bases, "newest", lambda: BASE)

    def with_cell(subject, row, trips):
        grid = [
            (table, name, saver, trips if name == row and "sent" in seen["raw"] else seen)
            for table, name, saver, seen in subject.seen["grid"]["grid"]
        ]
        return altered(subject, "grid", grid=grid)

    today = {row: trips for _, row, _, trips in gathered.baseline.seen["grid"]["grid"]}
    raised = {"raw": {"sent": today["list"]["raw"]["sent"], "raised": "Error"}}
    for row, trips in (
        ("list", today["list"]),  # still lost
        ("list", {"raw": {"not run": "skipped"}}),
        ("within one run", raised),  # kept today
    ):
        assert checks.the_bug(with_cell(sound, row, trips), gathered).verdict is Verdict.FAILS
    broken = replace(
        gathered, baseline=with_cell(gathered.baseline, "a second invoke on the thread", raised)
    )
    assert checks.judge(sound, broken).having(Verdict.ERROR) == ["the bug"]


def test_a_value_that_only_strict_mode_reads_worse_is_a_new_failure(gathered, sound):
    strict = sound.seen["own"]["strict"]
    worse = {inputs.MORNING: {"sent": strict[inputs.MORNING]["sent"], "raised": "Error"}}
    check = checks.no_new_failure(altered(sound, "own", strict=strict | worse), gathered)
    assert check.verdict is Verdict.FAILS
    assert check.example.endswith("in strict mode")
    assert check.summary == "in strict mode only: ZoneInfo"


def test_text_is_no_datetime_and_a_datetime_is_no_text(gathered, sound):
    sent = sound.seen["own"]["written"][inputs.NEW_ZONE]["sent"]
    as_text = {"own": {inputs.NEW_ZONE: {"sent": sent, "got": describe(sent["text"])}}}
    subject = altered(sound, "old rules", read=as_text)
    subject = altered(subject, "own", JSON_view=sound.seen["own"]["default"])
    failed = checks.judge(subject, gathered).having(Verdict.FAILS)
    assert failed == ["a reader that lacks the zone", "JSON view"]


def test_raising_is_worse_even_than_a_value_of_which_nothing_survives(gathered, sound):
    def reading(subject, **ending):
        default = subject.seen["own"]["default"]
        one = {inputs.MORNING: {"sent": default[inputs.MORNING]["sent"], **ending}}
        return altered(subject, "own", default=default | one)

    today = replace(gathered, baseline=reading(gathered.baseline, got=describe(None)))
    assert checks.no_new_failure(reading(sound, raised="Error"), today).verdict is Verdict.FAILS


@pytest.mark.parametrize("name", ["no fold", "only in its tests", "a new format"])
def test_an_older_base_excuses_only_what_it_cannot_do_itself(gathered, name, monkeypatch):
    monkeypatch.setattr(checks.bases, "newest", lambda: "99")
    subject = next(one for one in gathered.candidates if one.name == name)
    assert checks.judge(subject, gathered).having(Verdict.FAILS) == FAILS[name]


def test_a_machine_that_was_in_utc_after_all_is_no_evidence(gathered, sound, monkeypatch):
    monkeypatch.setattr(checks.bases, "newest", lambda: BASE)
    for look, errors in {
        "western machine": ["no new failure"],
        "old rules": ["a reader that lacks the zone"],
        "upgrade": ["no new failure", "changed rules"],
    }.items():
        subject = altered(sound, look, machine_offset=0)
        assert checks.judge(subject, gathered).having(Verdict.ERROR) == errors


def test_an_input_that_raised_is_shown_before_a_smaller_one(gathered, sound):
    default, small = sound.seen["own"]["default"], next(iter(inputs.WITHOUT_ZONE))
    worse = {
        small: {"sent": default[small]["sent"], "got": describe(None)},
        inputs.MORNING: {"sent": default[inputs.MORNING]["sent"], "raised": "KeyError: 'tz'"},
    }
    check = checks.no_new_failure(altered(sound, "own", default=default | worse), gathered)
    assert (check.example, check.harm) == (f"{inputs.MORNING} -> KeyError: 'tz'", Verdict.RAISED)
