"""Every check of the judge fails a real fix that is wrong in its way, and passes a sound one."""

from dataclasses import replace

import pytest
from fixes import BASE, new_file, spoiled

from matrix import releases
from matrix.judge import checks, evidence, inputs
from matrix.probes.support.values import describe
from matrix.probing import Observed
from matrix.report.candidates import one_line, side_by_side
from matrix.results import NOT_FIXED, Verdict

WRITE, READ = "(str(zone.key), value.fold)", "ZoneInfo(key)"
FITS = "if zoned.utcoffset() == value.utcoffset():"
TESTS = "libs/checkpoint/tests"
DERIVED_FOLD = "int(value.replace(tzinfo=zone).utcoffset() != value.utcoffset()) if zone else fold"
CLASS_NAMES = "(str(zone.key), value.fold, type(zone).__module__, type(zone).__name__)"
FIXES = {
    "nothing": f"Base: {BASE}\n"
    + new_file("libs/checkpoint/langgraph/checkpoint/base/nothing.py")
    + new_file("libs/langgraph/other.py"),
    "stale": spoiled((" class JsonPlusSerializer(", " class Renamed(")),
    "only the key": spoiled((WRITE, "(str(zone.key), 0)"), ("fold=fold", f"fold={DERIVED_FOLD}"))
    + new_file(f"{TESTS}/test_cache.py", "def test_flush(): raise SystemExit('no Redis')")
    + new_file(f"{TESTS}/test_Redis_more.py", "def test_flush(): assert False"),
    "no fold": spoiled((WRITE, "(str(zone.key), 0)"))
    + new_file(f"{TESTS}/test_mine.py", "def test_mine(): assert False"),
    "breaks old data": spoiled(("len(items) < 2:", "len(items) > 2:")),
    "names a class": spoiled(
        (WRITE, CLASS_NAMES), (READ, "getattr(importlib.import_module(items[2]), items[3])(key)")
    ),
    "no plus": spoiled(
        ("if len(items) < 2:", "if len(items) < 2 or not _checked(items[0]):"),
        ("set()\n \n", "set(); _checked = lambda k: re.fullmatch(r'[\\w/-]+', k or 'x')[0]\n \n"),
    ),
    "no cache": spoiled((READ, "ZoneInfo.no_cache(key)")),
    "a new format": spoiled(
        ("+                    *_zone_items(obj),", "+                    )[:2] + _mine(obj) + ("),
        ("set()\n \n", "set(); _mine = lambda v: _items(v, _zone_items(v))\n \n"),
        (
            "+def _zone_items(",
            "+def _items(v, zone): return (v.replace(tzinfo=None if zone else v.tzinfo)"
            ".isoformat(), 'fromisoformat', *zone)\n+def _zone_items(",
        ),
        ("+    Older readers ignore trailing items, so they still get the right instant.\n", ""),
        (FITS, "if True:"),
    ),
}
FAILS = {
    "nothing": ["the bug", "every transition", "same behaviour"],
    "only the key": [],
    "no fold": ["the bug", "every transition", "same behaviour", "its own tests"],
    "names a class": ["strict mode holds"],
    "no plus": ["every transition", "same behaviour"],
    "no cache": ["same behaviour"],
    "a new format": ["rollback", "a reader that lacks the zone", "changed rules", "JSON view"],
}


@pytest.fixture(scope="module")
def gathered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patches")
    for name, text in FIXES.items():
        (folder / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(releases, "versions", lambda: ["1.0.9", "1.0.10", BASE])
        return evidence.gather({name: str(folder / name) for name in FIXES}, 2)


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
        ("no fold", "its own tests", "test_mine"),
        ("no plus", "every transition", "GMT+0')) -> str "),
        ("no cache", "same behaviour", "value.tzinfo is sent.tzinfo is False"),
        ("names a class", "strict mode holds", "that the bytes name"),
        ("breaks old data", "upgrade", "datetime(2026, 3, 7, 9) -> str "),
        ("breaks old data", "no new failure", "datetime(2026, 3, 7, 9) -> str "),
        ("breaks old data", "upstream's tests", "tests/"),
    ],
)
def test_a_failed_check_shows_its_input(judged, name, check, shows):
    assert judged[name].checks[check].verdict is Verdict.FAILS
    assert shows in judged[name].checks[check].example


def test_what_no_check_decides_is_noted(judged):
    assert judged["nothing"].notes["Outside the package, so skipped"] == ["libs/langgraph/other.py"]
    assert "the fold of a naive datetime" in judged["nothing"].notes[NOT_FIXED]
    notes = judged["only the key"].notes
    assert "Resets a fold of 1 where it has no effect, which is sound" in notes
    left_out = notes["Left out, because it flushes the Redis on localhost"]
    assert {"tests/test_cache.py", "tests/test_Redis_more.py"} < set(left_out)


def test_a_patch_that_no_longer_applies_is_not_run(judged):
    assert {check.verdict for check in judged["stale"].checks.values()} == {Verdict.NOT_RUN}
    assert one_line(judged["stale"]).startswith("not run, `the patch does not apply")


def test_a_slow_round_trip_gets_a_note(judged):
    both = [judged[BASE], judged["only the key"]]
    assert "**Slow:** a round trip with `only the key` takes 4×" in side_by_side(both, [10, 40])
    assert "Slow" not in side_by_side(both, [10, 20])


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
        "strict mode holds": altered(sound, "own", strict_mode=unreached),
        "a reader that lacks the zone": altered(sound, "old rules", zone=old_offset),
        "changed rules": altered(sound, "upgrade", zone=old_offset),
        "its own tests": altered(sound, "own tests", tests=uncollected),
    }.items():
        assert checks.judge(subject, gathered).having(Verdict.ERROR) == [check]
    no_tests = replace(gathered, today=altered(gathered.today, "tests", tests=uncollected))
    assert checks.judge(sound, no_tests).having(Verdict.ERROR) == ["upstream's tests"]


def test_a_fixed_script_does_not_excuse_a_grid_cell(gathered, sound, monkeypatch):
    monkeypatch.setattr(checks.bases, "newest", lambda: BASE)

    def with_cell(subject, row, trips):
        grid = [(*c[:3], trips) if c[1] == row else c for c in subject.seen["grid"]["grid"]]
        return altered(subject, "grid", grid=grid)

    today = {row: trips for _, row, _, trips in gathered.today.seen["grid"]["grid"]}
    raised = {"raw": {"sent": today["list"]["raw"]["sent"], "raised": "Error"}}
    for row, trips in (
        ("list", today["list"]),  # still lost
        ("list", {"raw": {"not run": "skipped"}}),
        ("within one run", raised),  # kept today
    ):
        assert checks.the_bug(with_cell(sound, row, trips), gathered).verdict is Verdict.FAILS
    broken = replace(gathered, today=with_cell(gathered.today, "`get_state`", raised))
    assert checks.judge(sound, broken).having(Verdict.ERROR) == ["the bug"]


def test_a_value_that_only_strict_mode_reads_worse_is_a_new_failure(gathered, sound):
    strict = sound.seen["own"]["strict"]
    worse = {inputs.MORNING: {"sent": strict[inputs.MORNING]["sent"], "raised": "Error"}}
    check = checks.no_new_failure(altered(sound, "own", strict=strict | worse), gathered)
    assert (check.verdict, check.example.endswith("in strict mode")) == (Verdict.FAILS, True)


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

    today = replace(gathered, today=reading(gathered.today, got=describe(None)))
    assert checks.no_new_failure(reading(sound, raised="Error"), today).verdict is Verdict.FAILS


@pytest.mark.parametrize("name", ["nothing", "a new format"])
def test_an_older_base_excuses_only_what_it_cannot_do_itself(gathered, name, monkeypatch):
    monkeypatch.setattr(checks.bases, "newest", lambda: "99")
    subject = next(one for one in gathered.candidates if one.name == name)
    assert checks.judge(subject, gathered).having(Verdict.FAILS) == FAILS[name]
