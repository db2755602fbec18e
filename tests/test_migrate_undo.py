"""`--undo` gives the old bytes back, restores later copies, and lists what the log cannot tell."""

import json
import random
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from audit_helpers import MORNING, execute, rows, store
from helpers import MORNING as ZONED
from helpers import NEW_YORK, REPEATED, degraded, facets, thread
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from paused_app import App
from test_migrate import everything, stored_values

from fixed.serializer import ZoneSerializer
from matrix.probes.support.paths import chain

WRITE = ("--zone", NEW_YORK.key, "--field", "value", "--write")
MEND = (*WRITE, "--drifted", "keep_wall")
DRIFTED = datetime.fromisoformat("2026-07-01T09:00-05:00")
MENDED = DRIFTED.replace(tzinfo=NEW_YORK)


@pytest.fixture
def undo(db, migrate, log):
    return lambda *options: migrate(db.address, "--undo", log, "--write", *options)


def run(db, step, name="1", serde=None):
    """The application takes another step. Return its state afterwards."""
    db.saver.serde = serde or ZoneSerializer()
    return chain(step).compile(db.saver).invoke({}, thread(name))


def state(db, name="1"):
    db.saver.serde = ZoneSerializer()
    return db.saver.get_tuple(thread(name)).checkpoint["channel_values"]


def test_a_preview_one_thread_and_then_all(db, migrate, log, undo):
    for name in "ab":
        store(db, everything(degraded(REPEATED)), name)
    before = rows(db)
    migrate(db.address, *WRITE, "--log", log)
    migrated = rows(db)
    status, preview, _ = migrate(db.address, "--undo", log, "--json", "--thread", "a")
    assert (status, rows(db)) == (1, migrated)
    status, lines, _ = undo("--json", "--thread", "a")
    assert (status, rows(db)) == (0, {"a": before["a"], "b": migrated["b"]})
    assert [one | {"outcome": "would restore"} for one in lines] == preview
    assert {(one["outcome"], one["old_zone"], one["zone"]) for one in lines} == {
        ("restored", NEW_YORK.key, None)
    }
    for restored in (len(lines), 0):
        status, text, _ = undo()
        assert (status, rows(db)) == (0, before)
        assert text.startswith(f"Restored {restored} values")


def test_an_encrypted_row_gets_its_old_plain_bytes(db, migrate, log, undo, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 16)
    db.saver.serde = EncryptedSerializer.from_pycryptodome_aes()
    store(db, [MORNING])
    migrate(db.address, *WRITE, "--log", log)
    monkeypatch.delenv("LANGGRAPH_AES_KEY")
    assert undo()[0] == 2
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 16)
    assert undo()[0] == 0
    [(kind, data)] = stored_values(db)
    assert kind == "msgpack+aes"
    assert (
        db.saver.serde.cipher.decrypt("aes", data) == JsonPlusSerializer().dumps_typed([MORNING])[1]
    )


@pytest.mark.parametrize("spilled", [False, True], ids=["in memory", "on disk"])
def test_generated_threads_and_runs_are_undone_byte_for_byte(
    db, migrate, log, undo, request, spilled
):
    if spilled:
        request.getfixturevalue("everything_on_disk")
    keys = [NEW_YORK.key, "America/Chicago", "America/Lima", "Europe/London"]
    random_ = random.Random(spilled)

    def value():
        """Few wall clocks, so that different old values often become one new one."""
        zone = ZoneInfo(random_.choice(keys))
        wall = random_.choice([ZONED, REPEATED, MENDED]) + timedelta(hours=random_.randrange(2))
        zoned = wall.replace(tzinfo=zone, fold=random_.randrange(2))
        return random_.choice([zoned, degraded(zoned), degraded(zoned) + timedelta(days=116)])

    for name in range(12):
        db.saver.serde = random_.choice([ZoneSerializer(), JsonPlusSerializer()])
        given = {"due": value(), "legs": everything(value()), "times": [value(), value()]}
        app = App(given, {"times": value()}, {"book": value()}, value(), passed={"due": value()})
        app.pause(db.saver, str(name))
    before, states = rows(db), set()
    for turn in range(8):
        for _ in range(random_.randrange(1, 5)):
            fields = random_.sample(["due", "legs", "times", "book:__pregel_tasks"], 3)
            options = ["--zone", random_.choice(keys), *(f"--field={one}" for one in fields)]
            options += [
                f"--replace-zone={key}" for key in random_.sample(keys, random_.randrange(5))
            ]
            options += random_.choice([[], ["--drifted=keep_wall"], ["--drifted=keep_instant"]])
            assert migrate(db.address, *options, "--write", "--log", log)[0] in (0, 1)
        states.add(rows(db) != before)
        assert (undo()[0], rows(db)) == (0, before), turn
        if turn % 2:
            log.unlink()
    assert states == {True}


def test_later_copies_are_restored_and_all_else_stays(db, migrate, log, undo):
    store(db, {"due": DRIFTED})
    migrate(db.address, *MEND, "--log", log)
    later = ZONED.astimezone(ZoneInfo("Asia/Tokyo"))
    run(db, lambda state: {"value": state["value"] | {"new": later, "note": "kept"}})
    assert undo()[0] == 0
    due, new, note = state(db)["value"].values()
    assert (facets(due), facets(new), note) == (facets(DRIFTED), facets(later), "kept")
    assert undo()[1].startswith("Restored 0 values")


def test_so_are_copies_in_a_shape_of_their_own(db, migrate, log, undo):
    (app := App({"trips": [{"at": DRIFTED}]})).pause(db.saver)
    migrate(
        db.address,
        *WRITE[:2],
        "--write",
        "--field",
        "trips",
        "--drifted",
        "keep_wall",
        "--log",
        log,
    )
    app.resume(db.saver)
    app = App({}, {"trips": {"item": {"at": MENDED}}}, {"book": MENDED}, {"when": MENDED})
    app.pause(db.saver)
    assert undo()[0] == 0
    got = app.resume(db.saver)
    assert set(got) == {"trips.0.at", "trips.1.at", "book", "asked.0.when"}
    assert set(map(facets, got.values())) == {facets(DRIFTED)}


def test_a_copy_that_a_second_run_changed_goes_all_the_way_back(db, migrate, log, undo):
    store(db, MORNING)
    migrate(db.address, "--zone", "America/Chicago", *MEND[2:], "--log", log)
    run(db, lambda state: state)
    migrate(db.address, *MEND, "--replace-zone", "America/Chicago", "--log", log)
    run(db, lambda state: state)
    assert undo()[0] == 0
    assert facets(state(db)["value"]) == facets(MORNING)
    assert "America" not in repr(rows(db))


def test_a_value_that_had_its_zone_keeps_it_and_its_copies_are_listed(db, migrate, log, undo):
    store(db, MORNING)
    run(db, lambda _: {"value": ZONED})
    before = rows(db)
    migrate(db.address, *WRITE, "--log", log)
    assert (undo()[0], rows(db)) == (0, before)
    migrate(db.address, *WRITE, "--log", log)
    run(db, lambda state: state)
    status, text, _ = undo()
    assert status == 1
    assert "several old values" in text
    assert facets(state(db)["value"]) == facets(ZONED)
    assert before["1"] <= rows(db)["1"]


def test_two_old_texts_that_became_one_value(db, migrate, log, undo):
    store(db, DRIFTED)
    store(db, degraded(MENDED))
    before = rows(db)
    migrate(db.address, *MEND, "--log", log)
    run(db, lambda state: state)
    assert undo()[0] == 1
    assert before["1"] <= rows(db)["1"]
    assert facets(state(db)["value"]) == facets(MENDED)


def test_a_match_in_another_field_is_listed(db, migrate, log, undo):
    store(db, DRIFTED)
    migrate(db.address, *MEND, "--log", log)
    run(db, lambda state: {"seen": state["value"]})
    status, text, _ = undo()
    assert status == 1
    assert "in a field that the log does not name" in text
    assert [facets(state(db)[name]) for name in ("value", "seen")] == [
        facets(DRIFTED),
        facets(MENDED),
    ]
    assert [
        row for row in rows(db)["1"] if "writes'" in row and "'seen'" in row and "America" in row
    ]


def test_a_moved_text_that_the_stock_serializer_copied_is_listed(db, migrate, log, undo):
    store(db, DRIFTED)
    migrate(db.address, *MEND, "--log", log)
    run(db, lambda state: state, serde=JsonPlusSerializer())
    status, text, _ = undo()
    assert status == 1
    assert "was moved to, but no zone" in text


def test_but_not_one_that_was_there_before(db, migrate, log, undo):
    graph = chain(lambda _: {}).compile(db.saver)
    graph.invoke({"value": DRIFTED, "seen": degraded(MENDED)}, thread())
    before = rows(db)
    migrate(db.address, *MEND, "--log", log)
    assert (undo()[0], rows(db)) == (0, before)


def test_after_a_commit_an_equal_value_passes_for_a_copy(db, migrate, log, undo):
    store(db, DRIFTED)
    migrate(db.address, *MEND, "--log", log)
    undo()
    run(db, lambda _: {"value": MENDED})
    status, text, _ = undo()
    assert (status, facets(state(db)["value"])) == (0, facets(DRIFTED))
    assert "taken for a copy that was stored since" in " ".join(text.split())


def test_a_value_stored_between_two_attempts_is_no_copy(db, migrate, log, undo, never_committed):
    store(db, DRIFTED)
    never_committed(*MEND, "--log", log)
    run(db, lambda _: {"value": MENDED})
    before = rows(db)
    migrate(db.address, *MEND, "--log", log)
    assert (undo()[0], rows(db)) == (0, before)


def test_a_logged_row_that_holds_something_else_by_now_stays(db, migrate, log, undo):
    store(db, [MORNING])
    migrate(db.address, *WRITE, "--log", log)
    table, column = ("checkpoint_writes", "blob") if "://" in db.address else ("writes", "value")
    data = ZoneSerializer().dumps_typed([MENDED])[1]
    literal = f"'\\x{data.hex()}'" if "://" in db.address else f"x'{data.hex()}'"
    execute(db, f"UPDATE {table} SET {column} = {literal} WHERE channel = 'value'")
    assert undo()[0] == 1
    assert stored_values(db) == [("msgpack", data)]


def test_it_reads_a_thread_again_that_changed_meanwhile(db, migrate, log, undo, before_first_write):
    store(db, ["old", MORNING])
    migrate(db.address, *WRITE, "--log", log)

    def start_again():
        db.saver.delete_thread("1")
        store(db, ["new", DRIFTED])

    before_first_write(start_again)
    assert undo()[0] == 0
    assert (state(db)["value"][0], facets(state(db)["value"][1])) == ("new", facets(DRIFTED))


@pytest.mark.parametrize(("field", "status"), [("value", 2), ("__return__", 2), ("seen", 0)])
def test_an_unreadable_row_counts_where_it_may_hold_a_copy(db, migrate, log, undo, field, status):
    config = store(db, MORNING).get_state(thread()).config
    migrate(db.address, *WRITE, "--log", log)
    db.saver.serde = JsonPlusSerializer(pickle_fallback=True)
    db.saver.put_writes(config, [(field, [ZONED, 2**70])], "task")
    assert undo()[0] == status


def print_to(log, lines):
    log.write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_it_reads_what_json_printed(db, migrate, log, undo):
    store(db, [DRIFTED, MORNING, datetime.fromisoformat("2026-07-01T09:00+09:00")])
    print_to(log, migrate(db.address, *MEND, "--json")[1])
    run(db, lambda state: state)
    assert undo()[0] == 0
    assert list(map(facets, state(db)["value"][:2])) == [facets(DRIFTED), facets(MORNING)]
    assert "America" not in repr(rows(db))


def test_printed_lines_do_not_tell_two_blobs_apart(db, migrate, log, undo):
    store(db, DRIFTED)
    store(db, degraded(MENDED))
    before = rows(db)
    print_to(log, migrate(db.address, *MEND, "--json")[1])
    on_postgres = "://" in db.address
    assert (undo()[0], rows(db) != before) == (on_postgres, on_postgres)
    assert facets(state(db)["value"]) == facets(MENDED if on_postgres else degraded(MENDED))


def test_the_log_may_go_on_below_printed_lines(db, migrate, log, undo):
    store(db, MORNING)
    before = rows(db)
    print_to(log, migrate(db.address, "--zone", "America/Chicago", *MEND[2:], "--json")[1])
    migrate(db.address, *MEND, "--replace-zone", "America/Chicago", "--log", log)
    assert (undo()[0], rows(db)) == (0, before)
