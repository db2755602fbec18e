"""The undo exits 0 only once nothing is left that its log has changed, or that came of that."""

import json
import random
import re
import shutil
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from audit_helpers import as_role, copy_thread, execute, postgres_only, prune, rows, store
from helpers import facets, thread
from langgraph.types import Command, interrupt
from paused_app import datetimes_in
from test_migrate_undo import run, state

from fixed.serializer import ZoneSerializer
from matrix.probes.support.paths import chain

ROME, TOKYO = ZoneInfo("Europe/Rome"), ZoneInfo("Asia/Tokyo")
TRIP = datetime.fromisoformat("2027-07-01T08:00+01:00")
CHANGED, WEEK = TRIP.replace(tzinfo=ROME), timedelta(weeks=1)
ANOTHER = datetime(2027, 9, 9, 9, tzinfo=ROME)
FIELD = ("--field", "value", "--write")
TO_ROME = ("--zone", ROME.key, "--drifted", "keep_wall", *FIELD)
ON_TO_TOKYO = ("--zone", TOKYO.key, "--replace-zone", ROME.key, "--drifted", "keep_wall", *FIELD)


def copy(state):
    return {"value": state["value"]}


def add_a_week(state):
    return {"value": state["value"] + WEEK}


@pytest.fixture
def migrated(db, migrate, log):
    store(db, TRIP)
    assert migrate(db.address, *TO_ROME, "--log", log)[0] == 0


@pytest.fixture
def undo(db, migrate, log):
    """The status, and the thread and reason of each value that was left."""

    def run(*options, file=log, address=db.address):
        status, lines, _ = migrate(address, "--undo", file, "--write", "--json", *options)
        return status, {(one["thread_id"], one["reason"]) for one in lines if "reason" in one}

    return run


def assert_listed(result, words, name="1"):
    status, left = result
    assert status == 1
    assert {thread for thread, _ in left} == {name}
    assert all(words in reason for _, reason in left), left


def value(db, name="1"):
    return facets(state(db, name)["value"])


def keep_lines(log, wanted):
    lines = log.read_text().splitlines(keepends=True)
    log.write_text("".join(line for line in lines if wanted(json.loads(line))))


def killed_after_the_commit(log):
    keep_lines(log, lambda line: "committed" not in line)


def test_a_computed_value_is_listed_each_time_and_the_rest_is_restored(db, migrate, log, undo):
    store(db, TRIP)
    before = rows(db)
    migrate(db.address, *TO_ROME, "--log", log)
    run(db, add_a_week)
    for _ in range(2):
        assert_listed(undo(), "may have been computed")
        assert before["1"] <= rows(db)["1"]
        assert value(db) == facets(CHANGED + WEEK)


@pytest.mark.parametrize("then", ["another field", "another zone", "an equal value"])
def test_so_it_is_after_a_later_run_into_the_same_log(db, migrate, log, undo, migrated, then):
    run(db, add_a_week)
    if then == "another zone":
        migrate(db.address, *ON_TO_TOKYO, "--log", log)
    else:
        late = TRIP + WEEK * (1 if then == "an equal value" else 5)
        run(db, lambda _: {"seen": late})
        migrate(db.address, *TO_ROME, "--field", "seen", "--log", log)
    before = value(db)
    assert_listed(undo(), "may have been computed")
    assert value(db) == before


def test_and_if_no_line_confirms_the_first_of_those_runs(db, migrate, log, undo, migrated):
    killed_after_the_commit(log)
    run(db, add_a_week)
    migrate(db.address, *ON_TO_TOKYO, "--log", log)
    assert_listed(undo(), "may have been computed")


def test_and_without_any_evidence_of_the_commit(db, log, undo, migrated):
    run(db, add_a_week)
    killed_after_the_commit(log)
    prune(db)
    assert_listed(undo(), "may have been computed")


@pytest.mark.parametrize("spilled", [False, True], ids=["in memory", "on disk"])
def test_what_did_not_come_of_a_change_is_not_listed(db, migrate, log, undo, request, spilled):
    if spilled:
        request.getfixturevalue("everything_on_disk")
    store(db, TRIP)
    earlier = [ANOTHER + timedelta(minutes=number) for number in range(1100)]
    run(db, lambda _: {"seen": earlier})
    migrate(db.address, *TO_ROME, "--log", log)
    new = [datetime.now(UTC), datetime(2027, 1, 1), ANOTHER.replace(tzinfo=TOKYO)]
    new.append(TRIP.replace(tzinfo=TOKYO))  # no run has touched this field
    run(db, lambda state: copy(state) | {"seen": [*state["seen"], *new]})
    prune(db)
    assert undo() == (0, set())
    run(db, add_a_week)
    assert undo() == (0, set())
    assert value(db) == facets(TRIP + WEEK)


@pytest.mark.parametrize("first", ["never committed", "a rehearsal"])
def test_nor_is_what_was_stored_before_the_run_that_counts(
    db, migrate, log, undo, never_committed, first
):
    store(db, TRIP)
    never_committed(*TO_ROME, "--log", log, elsewhere=first == "a rehearsal")
    run(db, lambda _: {"seen": ANOTHER})
    before = rows(db)
    migrate(db.address, *TO_ROME, "--log", log)
    assert (undo(), rows(db)) == ((0, set()), before)


def test_but_a_run_that_was_undone_has_counted(db, migrate, log, undo, migrated):
    run(db, add_a_week)
    undo()
    migrate(db.address, *TO_ROME, "--log", log)
    assert_listed(undo(), "may have been computed")


def test_a_repeat_restores_what_a_running_graph_stored_afterwards(db, undo, migrated):
    def undo_meanwhile(state):
        assert undo()[0] == 0
        return copy(state)

    db.saver.serde = ZoneSerializer()
    chain(undo_meanwhile).compile(db.saver).invoke({}, thread(), durability="exit")
    assert value(db) == facets(CHANGED)
    assert (undo(), value(db)) == ((0, set()), facets(TRIP))


def test_a_copy_is_restored_after_history_was_pruned(db, undo, migrated):
    run(db, copy)
    prune(db)
    assert (undo(), value(db)) == ((0, set()), facets(TRIP))


@postgres_only
def test_the_commit_counts_for_another_role_too(db, undo, migrated, log):
    run(db, copy)
    prune(db)
    assert undo(address=as_role(db, "SELECT, UPDATE")) == (0, set())
    assert "127.0.0.1" not in log.read_text()


def test_if_the_run_was_killed_just_after_its_commit_a_row_still_shows_it(db, log, undo, migrated):
    killed_after_the_commit(log)
    run(db, copy)
    assert (undo(), value(db)) == ((0, set()), facets(TRIP))


@pytest.mark.parametrize("elsewhere", [False, True], ids=["never committed", "a rehearsal"])
@pytest.mark.parametrize("pruned", [False, True])
def test_a_change_that_was_not_committed_here_restores_nothing(
    db, log, undo, never_committed, elsewhere, pruned
):
    store(db, TRIP)
    never_committed(*TO_ROME, "--log", log, elsewhere=elsewhere)
    run(db, lambda _: {"value": CHANGED})
    if pruned:
        prune(db)
    before = rows(db)
    assert_listed(undo(), "no logged row shows the change")
    assert rows(db) == before


def test_a_later_commit_does_not_vouch_for_it(db, migrate, log, undo, never_committed):
    store(db, TRIP)
    never_committed(*TO_ROME, "--log", log)
    keep_lines(log, lambda line: line["log"] == 1)
    run(db, lambda _: {"value": CHANGED, "seen": TRIP + WEEK})
    migrate(db.address, *TO_ROME[:4], "--field", "seen", "--write", "--log", log)
    assert_listed(undo(), "no logged row shows the change")
    assert value(db) == facets(CHANGED)


@pytest.mark.parametrize("db", ["SQLite"], indirect=True)
def test_a_file_that_took_the_databases_place_is_another_database(db, migrate, log, undo):
    store(db, TRIP)
    execute(db, f"VACUUM INTO '{db.address}.backup'")
    migrate(db.address, *TO_ROME, "--log", log)
    db.saver.conn.close()
    shutil.move(f"{db.address}.backup", db.address)
    with type(db.saver).from_conn_string(db.address) as saver:
        run(db._replace(saver=saver), lambda _: {"value": CHANGED})
    assert_listed(undo(), "no logged row shows the change")


def asks(db, *questions):
    return chain(lambda _: [interrupt(one) for one in questions] and {}).compile(db.saver)


def test_nor_does_an_interrupt_that_langgraph_has_replaced(db, log, undo, never_committed):
    asks(db, TRIP).invoke({"value": TRIP}, thread())
    never_committed(*TO_ROME, "--log", log)
    db.saver.serde = ZoneSerializer()
    asks(db, TRIP, CHANGED).invoke(Command(resume="yes"), thread())
    before = rows(db)
    assert_listed(undo(), "no logged row shows the change")
    assert rows(db) == before


def test_an_interrupt_is_restored_if_another_row_shows_the_commit(db, migrate, log, undo):
    asks(db, {"value": datetime.fromisoformat(ANOTHER.isoformat())}).invoke(
        {"value": TRIP}, thread()
    )
    before = rows(db)
    assert migrate(db.address, *TO_ROME, "--field", "__interrupt__", "--log", log)[0] == 0
    killed_after_the_commit(log)
    assert (undo(), rows(db)) == ((0, set()), before)


def test_the_next_question_in_an_interrupts_place_is_no_later_change(db, migrate, log, undo):
    asks(db, TRIP).invoke({"value": TRIP}, thread())
    migrate(db.address, *TO_ROME, "--log", log)
    db.saver.serde = ZoneSerializer()
    asks(db, TRIP, datetime.now(UTC)).invoke(Command(resume="yes"), thread())
    assert undo() == (0, set())


@pytest.mark.parametrize("history", ["kept", "pruned"])
def test_the_later_log_must_be_undone_first(db, migrate, log, undo, migrated, history):
    if history == "pruned":
        run(db, copy)
        prune(db)
    migrate(db.address, *ON_TO_TOKYO, "--log", later := log.with_name("later"))
    before = rows(db)
    assert_listed(undo(), "Undo the later log first")
    assert rows(db) == before
    assert (undo(file=later), undo(), value(db)) == ((0, set()), (0, set()), facets(TRIP))


def test_also_if_the_first_is_what_json_printed(db, migrate, log, undo):
    store(db, TRIP)
    printed = migrate(db.address, *TO_ROME, "--json")[1]
    log.write_text("".join(f"{json.dumps(one)}\n" for one in printed))
    migrate(db.address, *ON_TO_TOKYO)
    assert_listed(undo(), "Undo the later log first")


def test_two_logs_that_took_turns_are_undone_in_turns(db, migrate, log, undo, migrated):
    migrate(db.address, *ON_TO_TOKYO, "--log", other := log.with_name("other"))
    to_lima = ("--zone", "America/Lima", "--replace-zone", TOKYO.key, *ON_TO_TOKYO[4:])
    migrate(db.address, *to_lima, "--log", log)
    assert_listed(undo(), "Undo the later log first")
    assert (undo(file=other), undo(), value(db)) == ((0, set()), (0, set()), facets(TRIP))


def test_a_rehearsal_with_other_options_is_not_this_migration(
    db, migrate, log, undo, never_committed
):
    store(db, TRIP)
    other_options = ("--zone", ROME.key, "--drifted", "keep_instant", *FIELD)
    never_committed(*other_options, "--log", log, elsewhere=True)
    migrate(db.address, *TO_ROME)
    assert_listed(undo(), "Undo the later log first")


@pytest.mark.parametrize("name", ["0", "2"], ids=["read before", "read after"])
@pytest.mark.parametrize(
    "case", ["at once", "renamed", "after pruning", "computed", "migrated since"]
)
def test_a_copied_thread_is_named_and_not_restored(db, migrate, log, undo, migrated, case, name):
    if case in ("after pruning", "computed"):
        run(db, add_a_week if case == "computed" else copy)
        prune(db)
    copy_thread(db, "1", name)
    if case == "renamed":
        db.saver.delete_thread("1")
    if case == "migrated since":
        run(db, lambda _: {"seen": TRIP + WEEK}, name)
        migrate(db.address, *TO_ROME[:4], "--field", "seen", "--write", "--log", log)
    before = value(db, name)
    for options in ([], [], ["--thread", name]):
        status, left = undo(*options)
        assert_listed((status, {one for one in left if one[0] == name}), "a copy of a logged", name)
        assert value(db, name) == before
    assert name in migrate(db.address, "--undo", log)[1]


@postgres_only
@pytest.mark.parametrize("name", ["0", "2"], ids=["read before", "read after"])
def test_so_is_one_that_shares_only_a_row_without_the_value(db, undo, migrated, name):
    run(db, lambda _: {"seen": ["a blob that never changes"]})
    copy_thread(db, "1", name)
    run(db, copy, name)
    prune(db)
    for _ in range(2):
        assert_listed(undo(), "a copy of a logged", name)


@pytest.mark.parametrize("threads", [[], ["--thread", "1"]], ids=["both migrated", "one"])
def test_one_that_was_copied_before_the_migration_is_not(db, migrate, log, undo, threads):
    store(db, TRIP)
    run(db, lambda _: {"seen": CHANGED})
    copy_thread(db, "1", "2")
    for name, written in (("1", TRIP + WEEK), ("2", ANOTHER)):
        newest = db.saver.get_tuple(thread(name)).config
        db.saver.put_writes(newest, [("value", written)], "the same task")
        run(db, lambda _, later=WEEK * int(name): {"seen": ANOTHER + later}, name)
    before = rows(db)
    migrate(db.address, *TO_ROME, *threads, "--log", log)
    assert (undo(), rows(db)) == ((0, set()), before)


@pytest.mark.parametrize("kind", ["a log without notes", "--json"])
@pytest.mark.parametrize("stored", ["before", "since"])
def test_an_old_log_restores_all_and_lists_what_may_have_been_computed(
    db, migrate, log, undo, kind, stored
):
    store(db, TRIP)
    if stored == "before":
        run(db, lambda _: {"seen": ANOTHER})
    printed = migrate(db.address, *TO_ROME, "--log", log, "--json")[1]
    keep_lines(log, lambda line: line["log"] == 1)
    if kind == "--json":
        log.write_text("".join(f"{json.dumps(line)}\n" for line in printed))
    if stored == "since":
        run(db, lambda state: {"seen": state["value"] + WEEK})
    assert_listed(undo(), "computed")
    assert value(db) == facets(TRIP)
    status, text, _ = migrate(db.address, "--undo", log, "--write")
    assert (status, text[:10]) == (1, "Restored 0")
    assert "were there before" in text


def test_an_old_log_still_restores_a_value_that_had_its_zone_all_along(db, migrate, log, undo):
    store(db, TRIP)
    run(db, lambda _: {"seen": ANOTHER})
    before = rows(db)
    migrate(db.address, *TO_ROME, "--log", log)
    migrate(db.address, *ON_TO_TOKYO, "--field", "seen", "--log", log)
    keep_lines(log, lambda line: line["log"] == 1)
    assert_listed(undo(), "computed")
    assert rows(db) == before


def test_the_advice_on_a_computed_value_tells_a_wrong_zone_from_a_wrong_policy(
    db, migrate, log, migrated
):
    run(db, add_a_week)
    text = migrate(db.address, "--undo", log)[1]
    (advice,) = re.findall(".*--replace-zone", text)
    assert "After a wrong zone" in advice
    assert re.search("wrong policy, a node must set the right time from your own records", text)


def test_a_later_booking_that_equals_a_changed_value_is_marked_as_a_presumed_copy(
    db, migrate, log, migrated
):
    run(db, lambda _: {"value": [CHANGED, ANOTHER]})
    assert '--json marks them with "copy"' in migrate(db.address, "--undo", log)[1]
    for write in ([], ["--write"]):
        marks = defaultdict(set)
        for line in migrate(db.address, "--undo", log, "--json", *write)[1]:
            marks[line["path"]].add(line.get("copy", "no key"))
        assert marks["__start__.value"] == marks["value[1]"] == {"no key"}
        assert marks["value[0]"] == {True}


def test_an_ambiguous_copy_leads_to_the_earlier_log_which_ends_that(db, migrate, log, undo):
    store(db, [datetime.fromisoformat(CHANGED.isoformat()), TRIP])
    migrate(db.address, "--zone", ROME.key, *FIELD, "--log", earlier := log.with_name("earlier"))
    migrate(db.address, *TO_ROME, "--log", log)
    run(db, copy)
    assert_listed(undo(), "several old values")
    assert "earlier log" in migrate(db.address, "--undo", log, "--write")[1]
    assert undo(file=earlier) == (0, set())
    assert "ambiguous" not in migrate(db.address, "--undo", log)[1]


ACTIONS = ["migrate", "migrate", "copy", "compute", "prune", "undo"]


def history(db, name):
    """Every datetime that a graph can read, from the oldest checkpoint to the newest."""
    db.saver.serde, found = ZoneSerializer(), []
    for one in reversed(list(db.saver.list(thread(name)))):
        writes = [(channel, written) for _, channel, written in one.pending_writes]
        for part in (one.checkpoint["channel_values"], dict(writes)):
            found.append({path: facets(at) for path, at in datetimes_in(part)})
    return found


@pytest.mark.parametrize("seed", range(4))
def test_whenever_it_exits_0_the_thread_equals_a_twin_that_was_never_migrated(
    db, migrate, tmp_path, seed
):
    """It leaves out what the manual says cannot be found.

    No result is converted to UTC, to text or to another zone, or goes to another thread. None
    equals a value that its thread has held: each step adds another number of minutes. All runs of a
    thread go to one log, and the application never stores a changed value by itself.
    """
    random_, statuses = random.Random(seed), []
    keys = [ROME.key, "Europe/Lisbon", "Europe/Paris"]
    for number in range(8):
        name, twin, log = f"thread {number}", f"twin {number}", tmp_path / str(number)
        minutes = (timedelta(minutes=3**power) for power in range(14))
        winter = datetime.fromisoformat("2027-01-05T10:00+01:00")
        start = {"trip": TRIP, "winter": winter, "zoned": ANOTHER.replace(year=2060, tzinfo=TOKYO)}
        for one in (name, twin):
            db.saver.serde = ZoneSerializer()
            store(db, start, one)
        for action in [*random_.choices(ACTIONS, k=10), "undo"]:
            if action == "migrate":
                options = ["--zone", random_.choice(keys), "--thread", name, "--log", log]
                options += ["--field", random_.choice(["value.trip", "value.winter", "value"])]
                options += ["--drifted", random_.choice(["keep_wall", "keep_instant"])]
                options += [f"--replace-zone={key}" for key in keys if random_.random() < 0.5]
                assert migrate(db.address, *options, "--write")[0] in (0, 1)
            elif action == "undo" and log.exists():
                statuses.append(migrate(db.address, "--undo", log, "--write")[0])
                assert statuses[-1] == 1 or history(db, name) == history(db, twin), number
            elif action == "prune":
                prune(db)
            elif action != "undo":
                key = random_.choice(list(start))
                step = next(minutes) if action == "compute" else timedelta()
                for one in (name, twin):
                    run(db, lambda state, k=key, s=step: moved(state["value"], k, s), one)
    assert set(statuses) == {0, 1}


def moved(values, key, step):
    return {"value": values | {key: values[key] + step}}
