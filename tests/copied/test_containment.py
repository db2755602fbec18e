import json
import sys
import zoneinfo
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone, tzinfo
from importlib.resources import files
from types import MappingProxyType
from typing import TypedDict
from zoneinfo import ZoneInfo

import dateutil.tz
import pandas
import pendulum
import pydantic
import pytest
import pytz
from helpers import (
    MORNING,
    NEW_YORK,
    REPEATED,
    ROOT,
    alone,
    degraded,
    facets,
    labelled,
    reload,
    thread,
)
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.store.sqlite import SqliteStore

from fixed import containment
from fixed.containment import ContainmentError, OffsetMismatchError, Packed, pack, recover, unpack

UTC = timezone.utc
CASES = json.loads((ROOT / "tests/containment-cases.json").read_text())
KEY, LONDON = NEW_YORK.key, ZoneInfo("Europe/London")
PYTZ = pytz.timezone(KEY)
GOOD = {"instant": "2026-03-07T09:00:00-05:00", "zone": KEY, "fold": 0}


def keyless(rules):
    return labelled(rules, None)


def cases(group):
    return pytest.mark.parametrize("case", CASES[group], ids=lambda case: case["why"])


@cases("round_trip")
def test_case_round_trips(case):
    value = datetime.fromisoformat(case["wall"])
    value = value.replace(tzinfo=ZoneInfo(case["zone"]), fold=case["fold"])
    assert pack(value) == {name: case[name] for name in ("instant", "zone", "fold")}
    assert facets(unpack(reload(pack(value)))) == (case["instant"], case["zone"], case["fold"])


@cases("offset_mismatch")
def test_case_mismatches_and_has_two_ways_out(case):
    payload = reload(case["payload"])
    with pytest.raises(OffsetMismatchError) as error:
        unpack(payload)
    for policy in ("keep_instant", "keep_wall"):
        assert f'"{policy}" gives {case[policy]}' in str(error.value)
        assert facets(unpack(payload, on_mismatch=policy)) == (case[policy], payload["zone"], 0)


@cases("also_readable")
def test_case_is_readable(case):
    assert facets(unpack(reload(case["payload"]))) == (
        case["gives"],
        KEY,
        case.get("gives_fold", 0),
    )


@cases("refused")
def test_case_is_refused(case):
    with pytest.raises(ContainmentError) as error:
        unpack(reload(case["payload"]))
    assert not isinstance(error.value, OffsetMismatchError)
    assert repr(case.get("never_suggests")) not in str(error.value)


@pytest.mark.parametrize("fold", [0, 1])
@pytest.mark.parametrize(
    "make",
    [
        lambda fold: pendulum.datetime(2026, 11, 1, 1, 30, tz=KEY, fold=fold),
        lambda fold: PYTZ.localize(datetime(2026, 11, 1, 1, 30), is_dst=not fold),
        lambda fold: REPEATED.replace(tzinfo=dateutil.tz.gettz(KEY), fold=fold),
        lambda fold: pandas.Timestamp(REPEATED.replace(fold=fold)),
        lambda fold: pandas.Timestamp("2026-11-01 01:30").tz_localize(PYTZ, ambiguous=not fold),
        lambda fold: REPEATED.replace(tzinfo=ZoneInfo.no_cache(KEY), fold=fold),
    ],
    ids=["pendulum", "pytz", "dateutil", "pandas", "pandas with pytz", "uncached ZoneInfo"],
)
def test_each_library_keeps_the_repeated_hour(make, fold):
    restored = unpack(reload(pack(make(fold))))
    assert facets(restored) == facets(REPEATED.replace(fold=fold))
    assert (type(restored), type(restored.tzinfo)) == (datetime, ZoneInfo)


@pytest.mark.parametrize(
    "utc",
    [
        *(UTC, timezone(timedelta(0), "UTC"), ZoneInfo("UTC"), keyless("UTC"), pytz.utc),
        *(dateutil.tz.UTC, dateutil.tz.tzoffset(None, 0), pendulum.UTC, pendulum.fixed_timezone(0)),
        pydantic.TypeAdapter(datetime).validate_python("2026-01-01T00:00:00Z").tzinfo,
    ],
    ids=lambda utc: type(utc).__name__,
)
def test_every_spelling_of_utc_packs_as_utc(utc):
    payload = pack(datetime(2026, 3, 7, 9, tzinfo=utc))
    assert payload == {"instant": "2026-03-07T09:00:00+00:00", "zone": "UTC", "fold": 0}


@pytest.mark.parametrize(
    ("value", "says"),
    [
        (datetime(2026, 3, 7, 9), "is naive.*ZoneInfo"),
        (degraded(MORNING), "fixed offset.*recover"),
        (datetime(2026, 1, 5, tzinfo=timezone(timedelta(0), "GMT")), "never guessed"),
        (datetime(2026, 1, 5, tzinfo=timezone(timedelta(hours=1), "UTC")), "fixed offset"),
        (datetime(2026, 1, 5, tzinfo=keyless("Europe/London")), "without an IANA key"),
        (datetime(2026, 1, 5, tzinfo=labelled(KEY, "office")), "not a known IANA key"),
        (datetime(2026, 1, 5, tzinfo=labelled(KEY, "localtime")), "not a known IANA key"),
        (datetime(2026, 1, 5, tzinfo=labelled(KEY, "local")), r"key\. It is only a label.*tzlocal"),
        (datetime(2026, 1, 5, tzinfo=labelled(KEY, "mine")), r"key\. It is only a label"),
        (datetime(2026, 1, 5, tzinfo=tzinfo()), "no usable time"),
        (pandas.Timestamp("2026-03-07 09:00:00.000000001", tz=KEY), "nanoseconds.*floor"),
        (pandas.NaT, "no usable time"),
        (date(2026, 3, 7), "expected an aware datetime, got a value of type date"),
        (GOOD["instant"], "expected an aware datetime"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_pack_refuses_and_says_why(value, says):
    with pytest.raises(ContainmentError, match=f"^value.*{says}"):
        pack(value)


@pytest.mark.parametrize(
    "value",
    [
        datetime(2026, 3, 7, 9, tzinfo=PYTZ),
        PYTZ.localize(datetime(2026, 3, 7, 9)) + timedelta(days=1),
        datetime(2026, 3, 7, 9, tzinfo=labelled("Asia/Tokyo", KEY)),
    ],
)
def test_pack_refuses_what_unpack_could_not_read(value):
    with pytest.raises(OffsetMismatchError, match="localize"):
        pack(value)


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"zone": "America/New_Yrok"}, "Did you mean 'America/New_York'"),
        ({"zone": "new york"}, "Did you mean 'America/New_York'"),
        ({"zone": "Europe/Lonon"}, "Did you mean 'Europe/London'"),
        ({"zone": "Europe/Londdon"}, "Did you mean 'Europe/London'"),
        ({"zone": "Europe/Lundon"}, "Did you mean 'Europe/London'"),
        ({"zone": "Europe/Londo"}, "Did you mean 'Europe/London'"),
        ({"zone": "Tokyo"}, "Did you mean 'Asia/Tokyo'"),
        ({"instant": "2026-03-07T09:00-05:00[America/Lima]"}, "America/Lima.*America/New_York"),
        ({"instant": "2026-03-07T09:00-05:00[!u-ca=hebrew]"}, "critical tag"),
        ({"instant": "2026-03-07T09:00-05:00[America/New_York][_foo=bar]"}, "experimental"),
        (
            {"instant": "2026-03-07T09:00+05:30[Asia/Calcutta]", "zone": "Asia/Kolkata"},
            r"Kolkata'\. Use one name in both places, also if the two are names of one zone\.$",
        ),
        ({"zone": "local"}, "only a label"),
        ({"instant": "2026-03-07T09:00-05:00[America/New_York"}, "brackets"),
        ({"zone": "America"}, "a folder"),
        ({"zone": "../../etc/passwd"}, "looks like a path"),
        ({"zone": "/etc/localtime"}, "looks like a path"),
        ({"zone": "America/../UTC"}, "looks like a path"),
        ({"zone": "America\\New_York"}, "looks like a path"),
        ({"zone": "tzdata.zi"}, "not a known"),
        ({"zone": "a\0b"}, "not a known"),
        ({"zone": "x" * 10**6}, "too long"),
        ({"zone": None}, "got None"),
        ({"instant": "9" * 10**6}, "too long"),
        ({"instant": "2026-02-30T09:00:00-05:00"}, "not a real time"),
        ({"instant": "2026-03-07T09:30.5-05:00"}, "not ISO"),
        ({"instant": "2026-03-07T09:00:00-04:60"}, "not ISO"),
        ({"instant": "2026-03-07T09:00:00+00:00:00.5"}, "not ISO"),
        ({"instant": "2026-03-07T09:00:00,0000001-05:00"}, "nanoseconds"),
        ({"instant": "0001-01-01T00:00:00Z"}, "outside the years"),
        ({"instant": datetime(2026, 3, 7)}, "naive"),
        ({"instant": 1772892000}, "expected ISO text"),
        ({"fold": True}, "got True"),
        ({"fold": False}, "got False"),
        ({"fold": None}, "got None"),
        ({"fold": 2}, "got 2"),
        ({"fold": 0.5}, "got 0.5"),
        ({"fold": 2.0}, "got 2.0"),
        ({"fold": "2"}, "got '2'"),
        ({"fold": "1.0"}, "got '1.0'"),
        ({"fold": ""}, "got ''"),
        ({"fold": 10**5000}, "type int"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_unpack_names_the_field_and_the_cause(change, says):
    with pytest.raises(ContainmentError, match=f"^{next(iter(change))}: .*{says}"):
        unpack(GOOD | change)


@pytest.mark.parametrize(("sent", "fold"), [(0.0, 0), ("0", 0), (1.0, 1), ("1", 1)])
def test_a_fold_may_be_a_float_or_text(sent, fold):
    """At this time both folds have the same offset, so the offset cannot decide."""
    assert facets(unpack(reload(GOOD | {"fold": sent}))) == facets(MORNING.replace(fold=fold))


def test_a_missing_fold_is_refused():
    with pytest.raises(ContainmentError, match="'fold' is missing"):
        unpack({"instant": GOOD["instant"], "zone": KEY})


def test_any_mapping_is_a_payload():
    assert facets(unpack(MappingProxyType(reload(GOOD)))) == facets(MORNING)


def test_a_raw_datetime_is_pointed_to_recover():
    with pytest.raises(ContainmentError, match=r"^payload: .*recover"):
        unpack(MORNING)


def test_an_unknown_policy_is_refused_even_when_it_would_not_be_needed():
    with pytest.raises(ContainmentError, match=r"^on_mismatch: .*keep_wall"):
        unpack(GOOD, on_mismatch="keep")
    with pytest.raises(ContainmentError, match=r"^on_mismatch"):
        recover(MORNING, KEY, on_mismatch=None)


@pytest.mark.parametrize(
    "value",
    [
        *(MORNING, REPEATED, datetime(2026, 3, 8, 2, 30, tzinfo=NEW_YORK)),
        datetime(2026, 10, 25, 1, 30, tzinfo=LONDON, fold=1),
    ],
)
def test_what_xbstacks_workaround_stored_is_read(value):
    stored = {"instant": value, "zone": value.tzinfo.key, "fold": value.fold, "note": "ignored"}
    assert facets(unpack(stored)) == facets(unpack(reload(stored))) == facets(value)


@pytest.mark.parametrize(
    "instant",
    [REPEATED.astimezone(UTC), "2026-11-01T06:30:00.000000000Z", "2026-11-01T06:30-00:00"],
)
def test_an_instant_without_a_local_offset_gets_its_fold_from_the_conversion(instant):
    assert facets(unpack(reload(GOOD | {"instant": instant}))) == facets(REPEATED)


@pytest.mark.parametrize("fold", [0, 1])
def test_in_a_repeated_hour_the_offset_overrules_a_wrong_fold(fold):
    value = REPEATED.replace(fold=fold)
    assert facets(unpack(pack(value) | {"fold": 1 - fold})) == facets(value)


def test_plus_zero_is_a_local_offset():
    with pytest.raises(OffsetMismatchError):
        unpack(GOOD | {"instant": "2026-03-07T14:00:00+00:00"})


@pytest.mark.parametrize(
    "value",
    [
        *(MORNING, REPEATED, REPEATED.replace(fold=0), pandas.Timestamp(REPEATED)),
        datetime(2026, 1, 5, 9, tzinfo=LONDON),
    ],
)
def test_recover_undoes_the_loss(value):
    for zone in (value.tzinfo, value.tzinfo.key):
        assert facets(recover(reload(value), zone)) == facets(value)
        assert facets(recover(degraded(value), zone)) == facets(value)


def test_recover_gives_utc_no_pass():
    drifted = degraded(datetime(2026, 3, 28, 9, tzinfo=LONDON)) + timedelta(days=1)
    with pytest.raises(OffsetMismatchError):
        recover(drifted, LONDON)
    with pytest.raises(OffsetMismatchError):
        recover("2026-03-29T09:00:00Z", LONDON)
    assert str(recover(drifted, LONDON, on_mismatch="keep_wall")) == "2026-03-29 09:00:00+01:00"
    assert str(recover(drifted, LONDON, on_mismatch="keep_instant")) == "2026-03-29 10:00:00+01:00"


def test_keep_wall_takes_the_first_of_a_repeated_hour():
    value = recover("2026-11-01T01:30:00+09:00", KEY, on_mismatch="keep_wall")
    assert facets(value) == facets(REPEATED.replace(fold=0))


@pytest.mark.parametrize("zone", [None, UTC, keyless(KEY), "Mars/Olympus"])
def test_recover_needs_a_real_zone(zone):
    with pytest.raises(ContainmentError, match=r"^zone: "):
        recover(reload(MORNING), zone)


@pytest.mark.parametrize(
    "carry",
    [
        lambda payload: json.loads(json.dumps(payload)),
        lambda payload: reload(payload, JsonPlusSerializer(allowed_msgpack_modules=None)),
        lambda payload: reload(payload, EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16)),
    ],
    ids=["json", "strict msgpack", "encrypted"],
)
def test_a_packed_value_survives(carry):
    assert facets(unpack(carry(pack(REPEATED)))) == facets(REPEATED)


def test_a_packed_value_survives_a_sqlite_store(tmp_path):
    with SqliteStore.from_conn_string(str(tmp_path / "store")) as store:
        store.put(("a",), "b", {"due": pack(REPEATED)})
    with SqliteStore.from_conn_string(str(tmp_path / "store")) as store:
        assert facets(unpack(store.get(("a",), "b").value["due"])) == facets(REPEATED)


class DictState(TypedDict):
    due: Packed


@dataclass
class DataState:
    due: Packed


class ModelState(pydantic.BaseModel):
    due: Packed


@pytest.mark.parametrize("schema", [DictState, DataState, ModelState])
def test_packed_is_a_field_of_any_kind_of_state(schema, tmp_path):
    seen = []
    builder = StateGraph(schema).add_node("look", lambda s: seen.append(s)).add_edge(START, "look")
    for given_ in ({"due": pack(REPEATED)}, None):
        with SqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
            builder.compile(saver, interrupt_before=["look"]).invoke(given_, thread())
    (state,) = seen
    assert facets(unpack(state["due"] if schema is DictState else state.due)) == facets(REPEATED)


@pytest.fixture
def no_zone_data(monkeypatch):
    """Neither the system's zone files nor the tzdata package."""
    for name in [name for name in sys.modules if name.startswith("tzdata.")] + ["tzdata"]:
        monkeypatch.setitem(sys.modules, name, None)
    path = zoneinfo.TZPATH
    zoneinfo.reset_tzpath([])
    yield
    zoneinfo.reset_tzpath(path)


UNUSED = GOOD | {"zone": "Antarctica/Vostok"}


def test_a_machine_without_zone_data_is_told_to_install_it(monkeypatch, no_zone_data):
    monkeypatch.setattr(containment, "_KEYS", {})
    ZoneInfo.clear_cache(only_keys=[UNUSED["zone"]])
    with pytest.raises(ContainmentError, match=r"no zone data\. Run: pip install tzdata"):
        unpack(UNUSED)


def test_a_zone_that_was_listed_and_is_gone_says_so(request):
    unpack(GOOD)
    ZoneInfo.clear_cache(only_keys=[UNUSED["zone"]])
    request.getfixturevalue("no_zone_data")
    with pytest.raises(ContainmentError, match=r"cannot be loaded .* pip install tzdata"):
        unpack(UNUSED)


def test_text_with_endless_brackets_is_refused_by_its_length():
    with pytest.raises(ContainmentError, match="too long"):
        recover(f"{GOOD['instant']}{'[a=b]' * 50}", KEY)


def test_a_home_made_zone_at_offset_zero_is_not_taken_for_utc():
    class Nameless(tzinfo):
        def utcoffset(self, value):
            return timedelta(0)

    with pytest.raises(ContainmentError, match="never guessed"):
        pack(datetime(2026, 1, 5, tzinfo=Nameless()))


def test_a_key_that_loads_is_a_zone_though_its_folder_is_a_link(tmp_path):
    (tmp_path / "zones").mkdir()
    (tmp_path / "zones/America").symlink_to(files("tzdata") / "zoneinfo/America")
    for name in ("outside", "zones/localtime"):
        (tmp_path / name).write_bytes((files("tzdata") / "zoneinfo" / KEY).read_bytes())

    def read(zone):
        return alone(f"print(unpack({GOOD | {'zone': zone}}))", zone_folder=tmp_path / "zones")

    assert read(KEY) == "2026-03-07 09:00:00-05:00\n"
    for path in ("../outside", "America/../../outside", str(tmp_path / "outside")):
        assert "looks like a path" in read(path)
    assert read("localtime").startswith("zone: 'localtime'")


@pytest.mark.parametrize(
    ("zone", "says"),
    [
        ("PST", "An abbreviation is not a zone"),
        ("CEST", "An abbreviation is not a zone"),
        ("Pacific Standard Time", "A Windows name is not a zone"),
        ("Asia/Mumbai", "not a known"),
        ("Europe/Munich", "not a known"),
        ("Etc/GMT+15", "not a known"),
        *((one, "an offset is not a zone") for one in ("GMT-5", "UTC+2", "-05:00", "+0530")),
        *((one, "an offset is not a zone") for one in ("utc \u22123:30", "(GMT+01:00)")),
    ],
)
def test_only_a_slip_of_the_keyboard_gets_a_suggestion(zone, says):
    with pytest.raises(ContainmentError, match=says) as error:
        unpack(GOOD | {"zone": zone})
    assert "Did you mean" not in str(error.value)
    with pytest.raises(ContainmentError, match=says):
        recover(MORNING, zone)


@pytest.mark.parametrize("key", ["EST", " mst"])
def test_recover_warns_of_a_key_whose_clocks_never_change(key):
    with pytest.warns(UserWarning, match="never change") as warned:
        value = recover(degraded(MORNING), key, on_mismatch="keep_wall")
    assert value.tzinfo.key == key.strip().upper()
    assert warned[0].filename == __file__


def test_the_advice_for_a_naive_value_names_both_cases():
    with pytest.raises(ContainmentError, match=r"someone's clock.*MongoDB.*astimezone"):
        recover(datetime(2026, 3, 7, 14), KEY)


@pytest.mark.parametrize("text", ["09:00-05:00[America/New_York]", "14:00Z[america/new_york][x=y]"])
def test_recover_reads_rfc_9557_text_whose_zone_agrees(text):
    assert facets(recover(f"2026-03-07T{text}", KEY)) == facets(MORNING)
    with pytest.raises(ContainmentError, match=r"(?i)America/New_York.*America/Lima"):
        recover(f"2026-03-07T{text}", "America/Lima")


@pytest.mark.parametrize(
    "text", ["09:00-05", "09:00:00,0-0500", "09:00:00.000000000-05:00:00", "14:00:00.0z"]
)
def test_each_spelling_of_a_time_reads_alike_on_every_python(text):
    assert facets(unpack(GOOD | {"instant": f"2026-03-07t{text}"})) == facets(MORNING)


def test_packed_shows_its_fields_to_a_model_and_still_takes_any_dict():
    @tool
    def remind(due: Packed) -> str:
        """Set a reminder."""
        return str(unpack(due))

    due = convert_to_openai_tool(remind)["function"]["parameters"]["properties"]["due"]
    assert list(due["properties"]) == due["required"] == ["instant", "zone", "fold"]
    assert json.loads(due["description"].partition("Example: ")[2]) == pack(MORNING)
    assert remind.invoke({"due": GOOD}) == str(MORNING)
    assert ModelState(due={"instant": MORNING, "more": 1}).due == {"instant": MORNING, "more": 1}


seeded = settings(derandomize=True, max_examples=500, deadline=None, database=None)
keys = st.sampled_from(sorted(zoneinfo.available_timezones() - {"localtime"}))
policies = st.sampled_from(["raise", "keep_instant", "keep_wall"])
offsets = st.integers(-86399, 86399).map(lambda s: timezone(timedelta(seconds=s)))
aware = st.datetimes(timezones=offsets | keys.map(ZoneInfo))
junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=3,
)


@seeded
@given(st.datetimes(), keys, st.integers(0, 1))
@example(datetime.min, "Asia/Tokyo", 0)
@example(datetime.max, KEY, 1)
@example(datetime(2011, 12, 30, 12), "Pacific/Apia", 1)
def test_any_zoned_datetime_round_trips(wall, key, fold):
    value = wall.replace(tzinfo=ZoneInfo(key), fold=fold)
    assert facets(unpack(reload(pack(value)))) == facets(value)


@seeded
@given(
    junk
    | st.fixed_dictionaries(
        {
            "instant": st.one_of(aware, aware.map(datetime.isoformat), st.datetimes(), junk),
            "zone": st.one_of(keys, keys.map(str.upper), junk),
            "fold": st.one_of(st.just(0), st.just(1), junk),
        }
    ),
    policies,
)
@example({"instant": "0001-01-01T00:00:00+23:00", "zone": KEY, "fold": 0}, "raise")
@example({"instant": "9999-12-31T23:59:59-23:00", "zone": KEY, "fold": 0}, "keep_instant")
def test_any_payload_gives_a_datetime_or_a_containment_error(payload, policy):
    try:
        value = unpack(payload, on_mismatch=policy)
    except ContainmentError as error:
        assert str(error).partition(":")[0] in ("payload", "instant", "zone", "fold")
    else:
        assert (type(value), type(value.tzinfo)) == (datetime, ZoneInfo)
        assert facets(unpack(reload(pack(value)))) == facets(value)
