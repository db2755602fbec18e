"""A value's policy depends on its text, its zone and the user's answer, and the summary asks."""

import re
import shlex
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from audit_helpers import prune, rows, sqlite_only, store, store_channels
from helpers import NEW_YORK, commands_in, examples, facets, table_in
from paused_app import App, all_facets

from fixed.serializer import ZoneSerializer

LONDON = ZoneInfo("Europe/London")
at = datetime.fromisoformat
# Neither fits London. Each is a time of the other season that has drifted, or has arrived so.
JUNE, DECEMBER = at("2027-06-10T08:00Z"), at("2027-12-10T11:00+01:00")
JANUARY = at("2027-01-10T08:00Z")
IN_LONDON = ("--zone", LONDON.key, "--field", "due")
BOTH_KINDS = 'both kinds, see docs/migration-reference.md, "An answer for each value"'


def result(value, policy, zone=LONDON):
    by_policy = {"keep_wall": value.replace(tzinfo=zone), "keep_instant": value.astimezone(zone)}
    return facets(by_policy.get(policy, value))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("options", "in_utc", "other"),
    [
        ("", None, None),
        ("--drifted keep_wall", None, "keep_wall"),
        ("--drifted keep_instant", None, "keep_instant"),
        ("--drifted-utc keep_wall", "keep_wall", None),
        ("--drifted-utc keep_instant", "keep_instant", None),
        ("--drifted keep_wall --drifted-utc keep_instant", "keep_instant", "keep_wall"),
        ("--drifted keep_instant --drifted-utc keep_wall", "keep_wall", "keep_instant"),
    ],
)
def test_utc_has_its_own_answer_and_so_have_its_copies(db, migrate, options, in_utc, other):
    (app := App({"due": [JUNE, DECEMBER, JANUARY]}, sent={"book": JUNE})).pause(db.saver)
    status, text, _ = migrate(db.address, *IN_LONDON, *options.split(), "--write")
    assert status == (0 if in_utc and other else 1)
    assert ("UTC or drift" in table_in(text)["due[*]"]) is (in_utc is None)
    assert all_facets(app.resume(db.saver)) == {
        **dict.fromkeys(["due.0", "book"], result(JUNE, in_utc)),
        "due.1": result(DECEMBER, other),
        "due.2": facets(JANUARY.astimezone(LONDON)),
    }


@pytest.mark.parametrize("policy", [None, "keep_wall", "keep_instant"])
@pytest.mark.parametrize("beside_it", ["nobody", "a user who has moved", "one who is pruned"])
def test_no_other_thread_has_a_say(db, migrate, beside_it, policy):
    (app := App({"due": JUNE, "when": JUNE})).pause(db.saver, "lon")
    if beside_it != "nobody":
        store_channels(db, {"due": JANUARY}, "nyc")
        store_channels(db, {}, "nyc")
    Path("zones.csv").write_text(f"thread_id,zone\nlon,{LONDON}\nnyc,{NEW_YORK}")
    options = ["--zones", "zones.csv", "--field", "due", "--field", "when", "--drifted=keep_wall"]
    options += ["--drifted-utc", policy] if policy else []
    printed = "".join(commands_in(migrate(db.address, *options)[1]))
    assert ("keep_instant" in printed) is (policy == "keep_instant")
    if beside_it == "one who is pruned":
        prune(db)
    assert migrate(db.address, *options, "--write")[0] == (0 if policy else 1)
    expected = dict.fromkeys(["due", "when"], result(JUNE, policy))
    assert all_facets(app.resume(db.saver, "lon")) == expected


def test_writing_again_moves_no_new_booking(db, migrate):
    store_channels(db, {"due": DECEMBER})
    write = [db.address, *IN_LONDON, "--drifted", "keep_wall", "--write"]
    assert migrate(*write)[0] == 0
    store_channels(db, {"due": JUNE}, "from a browser")
    before = rows(db)
    assert (migrate(*write)[0], rows(db)) == (1, before)


def test_a_value_with_the_stored_key_utc_goes_by_the_other_option(db, migrate):
    db.saver.serde = ZoneSerializer()
    (app := App({"due": JUNE.replace(tzinfo=ZoneInfo("UTC"))})).pause(db.saver)
    write = [db.address, *IN_LONDON, "--replace-zone", "UTC", "--write"]
    status, text, _ = migrate(*write, "--drifted-utc", "keep_wall")
    assert status == 1
    assert "it was given the wrong zone" in text
    assert migrate(*write, "--drifted", "keep_wall")[0] == 0
    assert all_facets(app.resume(db.saver)) == {"due": result(JUNE, "keep_wall")}


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--zone UTC --drifted-utc keep_wall", "name its field with --field"),
        ("--zone UTC --field due --drifted-utc answers.jsonl", "invalid choice"),
        ("--undo log --drifted-utc keep_wall", "leave out --drifted-utc"),
        ("--zone UTC --field due --drifted file --drifted-utc keep_wall", "give each value in UTC"),
        ("--zone UTC --field due --drifted file --drifted keep_wall", "one file of answers"),
        ("--zone UTC --field due --drifted keep_wall --drifted file", "one file of answers"),
        ("--zone UTC --field due --drifted keep_wall --drifted keep_instant", "file of answers"),
        ("--zone UTC --field a --drifted-utc keep_wall --drifted-utc keep_instant", "of answers"),
    ],
)
def test_options_that_do_not_go_together_are_refused(migrate, capsys, options, says):
    with pytest.raises(SystemExit, match="2"):
        migrate("checkpoints.sqlite", *options.split())
    assert says in capsys.readouterr().err


@sqlite_only
def test_one_answer_may_be_given_twice(db, migrate):
    store_channels(db, {"due": [JUNE, DECEMBER]})
    answers = ["--drifted=keep_wall", "--drifted-utc=keep_wall"]
    assert migrate(db.address, *IN_LONDON, *answers, *answers, "--write")[0] == 0


@sqlite_only
def test_two_questions_that_share_an_option_say_so(db, migrate):
    db.saver.serde = ZoneSerializer()
    store_channels(db, {"due": JUNE.replace(tzinfo=NEW_YORK)})
    preview = [db.address, *IN_LONDON, "--replace-zone", NEW_YORK.key]
    assert "answers both questions" not in migrate(*preview)[1]
    store_channels(db, {"due": DECEMBER}, "2")
    assert "answers both questions. Different answers take a file" in migrate(*preview)[1]


@sqlite_only
def test_no_write_is_printed_until_each_policy_is_answered(db, migrate):
    store_channels(db, {"due": [JUNE, DECEMBER, JANUARY]})
    command = [db.address, *IN_LONDON]
    for answer in ("--drifted", "--drifted-utc"):
        text = migrate(*command)[1]
        assert [shlex.split(one)[1:] for one in commands_in(text)] == [command]
        assert "--write would change only what is settled" in text
        command += [answer, "keep_instant"]
    (write,) = commands_in(migrate(*command)[1])
    assert migrate(*shlex.split(write)[1:])[1].startswith("Changed 3 values")


@sqlite_only
def test_each_question_has_its_fields_its_value_its_hint_and_both_options(db, migrate):
    later = JUNE + timedelta(hours=1)
    store_channels(db, {"due": [JUNE, later], "when": DECEMBER, "legs": JANUARY})
    text = migrate(db.address, *IN_LONDON, "--field", "when", "--field", "legs")[1]
    other, in_utc = (one for one in text.split("\n\n") if one.startswith("Did these times"))
    for question, option, field, follow, stored, wall, instant in (
        (other, "--drifted", "when", "0 of 1", "11:00+01:00", "11:00+00:00", "10:00+00:00"),
        (in_utc, "--drifted-utc", "due[*]", "1 of 2", "08:00+00:00", "08:00+01:00", "09:00+01:00"),
    ):
        assert f"They are in {field}.\n{follow} value" in question
        assert f"{stored} in Europe/London" in question
        offers = re.findall(r"(?m)^    (--\S+ \w+) +gives \S+T(\S+)\n +if (.*)", question)
        assert [one[:2] for one in offers] == [
            (f"{option} keep_wall", wall),
            (f"{option} keep_instant", instant),
        ]
        assert "with its zone or only its offset, and your code added days" in offers[0][2]
        assert "another clock and no days were added since, or they are deadlines" in offers[1][2]
        assert BOTH_KINDS in question
    assert "--drifted" not in "".join(commands_in(text))
    assert max(len(one) for one in text.splitlines() if one.strip() not in commands_in(text)) <= 120


@sqlite_only
def test_no_drift_is_claimed_of_a_time_from_a_session_in_chicago(db, audit, migrate):
    ten = datetime(2027, 6, 10, 10, tzinfo=NEW_YORK)
    (app := App(dict.fromkeys(["due", "when"], at("2027-06-10T09:00-05:00")))).pause(db.saver)
    options = [db.address, "--zone", NEW_YORK.key, "--field", "due"]
    keep_instant = [*options, "--drifted", "keep_instant", "--write"]
    for _, *output in (audit(*options), migrate(*options), migrate(*options, "--json")):
        assert not re.search("(?i)has drifted|drifted already|appointment", str(output))
    text = migrate(*keep_instant)[1]
    assert "mended" not in text
    assert "keeps the instant, and any drift with it" in text
    assert facets(app.resume(db.saver)["due"]) == facets(ten)


@sqlite_only
def test_a_preview_tells_how_many_that_keep_wall_would_move_show_no_trace(db, migrate):
    store_channels(db, {"due": [JUNE, JANUARY, DECEMBER, DECEMBER + timedelta(days=1)]})
    for options, says in {
        "--drifted keep_wall": ["2 values, of which 2"],
        "--drifted-utc keep_wall": ["1 value, of which 0"],
        "--drifted keep_wall --drifted-utc keep_wall": ["3 values, of which 2"],
        "--drifted keep_instant": [],
    }.items():
        text = migrate(db.address, *IN_LONDON, *options.split())[1]
        assert re.findall("keep_wall would move (.*) show no trace", text) == says


@sqlite_only
@pytest.mark.parametrize("write", [[], ["--write"]], ids=["preview", "write"])
@pytest.mark.parametrize(
    ("answers", "forgotten"),
    [("--drifted keep_instant", DECEMBER), ("--drifted-utc keep_wall", JUNE)],
    ids=["--drifted", "--drifted-utc"],
)
def test_a_forgotten_field_is_asked_for_its_policy_afresh(db, migrate, write, answers, forgotten):
    store_channels(db, {"due": forgotten, "when": forgotten + timedelta(days=1)})
    text = migrate(db.address, *IN_LONDON, *answers.split(), *write)[1]
    *tests_for_done, preview = (one for one in commands_in(text) if "--undo" not in one)
    assert [answers in one for one in tests_for_done] == [True] * len(write)
    assert shlex.split(preview)[2:] == list(IN_LONDON)
    text = migrate(*shlex.split(preview)[1:], "--field", "when")[1]
    assert re.search(r"Did these times drift.* They are in .*when", text)


@sqlite_only
def test_the_audit_that_is_printed_takes_no_policy(db, audit, migrate):
    store_channels(db, {"due": [JUNE, JANUARY.isoformat()]})
    text = migrate(db.address, *IN_LONDON, "--drifted-utc", "keep_wall", "--write")[1]
    assert audit(*shlex.split(re.search(".* --live", text)[0])[1:])[0] == 1


FOLLOWS = {
    "in another field": ({"when": JANUARY}, JANUARY),
    "one that has its zone by now": ({"due": JANUARY.astimezone(LONDON)}, JANUARY),
    "the earliest of several": ({"due": [JANUARY + timedelta(days=1), JANUARY]}, JANUARY),
    "another time of day": ({"due": JANUARY + timedelta(microseconds=1)}, None),
    "another offset": ({"due": at("2027-06-01T08:00+01:00")}, None),
    "one that does not fit either": ({"due": JUNE - timedelta(days=1)}, None),
    "a naive one": ({"due": JANUARY.replace(tzinfo=None)}, None),
}


@pytest.mark.parametrize(("earlier", "expected"), FOLLOWS.values(), ids=FOLLOWS)
def test_follows_is_a_value_that_fits_at_the_same_time_of_day_and_offset(
    db, migrate, earlier, expected
):
    db.saver.serde = ZoneSerializer()
    store(db, JANUARY - timedelta(days=1), "another thread")
    store(db, earlier)
    store(db, {"due": JUNE})

    def follows():
        lines = migrate(db.address, "--zone", LONDON.key, "--field", "value.due", "--json")[1]
        assert all(("follows" in one) == (one["outcome"] == "left") for one in lines)
        return {one["follows"] for one in lines if one["value"] == JUNE.isoformat()}

    assert follows() == {expected and expected.isoformat()}
    prune(db)
    assert follows() == {None}


@pytest.mark.usefixtures("everything_on_disk")
def test_each_value_that_an_answer_could_settle_has_the_hint(db, migrate):
    july, in_tokyo = at("2027-07-10T11:00+01:00"), at("2027-06-10T08:00+09:00")
    store_channels(db, {"due": [JUNE, DECEMBER, in_tokyo, JUNE.isoformat()], "when": july})
    lines = migrate(db.address, *IN_LONDON, "--json")[1]
    assert [one.get("follows", "-") for one in lines] == [None, july.isoformat(), None, "-"]


@sqlite_only
def test_a_value_that_keep_instant_would_take_past_the_year_9999_stays_listed(db, migrate):
    store_channels(db, {"due": at(f"{datetime.max}-05:00")})
    before = rows(db)
    options = ["--zone", "America/Chicago", "--field", "due", "--drifted", "keep_instant"]
    status, text, _ = migrate(db.address, *options, "--write")
    assert (status, rows(db)) == (1, before)
    assert "If neither changes it" in text


@sqlite_only
def test_a_value_that_has_drifted_into_the_repeated_hour_fits_and_gets_fold_1(db, migrate):
    drifted = at("2027-01-31T01:30Z") + timedelta(weeks=39)
    (app := App({"due": drifted})).pause(db.saver)
    assert migrate(db.address, *IN_LONDON, "--write")[0] == 0
    assert all_facets(app.resume(db.saver)) == {
        "due": facets(drifted.replace(tzinfo=LONDON, fold=1))
    }


@sqlite_only
def test_the_changelogs_line_shows_which_policy_each_value_was_given(db, migrate):
    store_channels(db, {"due": [JUNE, DECEMBER, JANUARY]})
    migrate(db.address, *IN_LONDON, "--drifted=keep_instant", "--drifted-utc=keep_wall", "--write")
    before = rows(db)
    lines = migrate(*shlex.split(examples("CHANGELOG.md", "sh")[0])[1:])[1]
    pairs = [(at(one["value"]), at(one["new_value"])) for one in lines]
    same = [(now.time() == old.time(), now.utcoffset() == old.utcoffset()) for now, old in pairs]
    assert same == [(True, False), (False, False), (True, True)]
    assert rows(db) == before
