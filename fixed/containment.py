"""Carry a datetime's instant, zone and fold through a LangGraph checkpoint.

Checkpoints return a zone-aware datetime with a fixed offset and fold 0
(https://github.com/langchain-ai/langgraph/issues/8826). Keep `pack(value)` in state and call
`unpack(payload)` where you use it. This is a workaround, not an upstream fix.

Copy this file as it is: it needs only the standard library (Python 3.10+). MIT licence.
It builds on XBSTACK's instant + zone + fold workaround:
https://github.com/xbstack/langgraph-zoneinfo-fold-checkpoint-repro
"""

import functools
import re
import warnings
import zoneinfo
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from typing import Any, Literal, TypedDict, get_args
from zoneinfo import ZoneInfo

__all__ = ["ContainmentError", "OffsetMismatchError", "Packed", "pack", "recover", "unpack"]
__version__ = "0.9.0"  # of langgraph-dst, whose CHANGELOG.md says when to replace a copy

UTC = timezone.utc  # datetime.UTC needs Python 3.11
Policy = Literal["raise", "keep_instant", "keep_wall"]


class Packed(TypedDict):
    """Plain JSON, so that every saver and Store returns it unchanged."""

    instant: str  # local ISO text with its offset
    zone: str  # IANA key
    fold: int


def _json_schema(_schema: object, _handler: object) -> dict[str, object]:
    """What a model that fills in a tool's arguments gets to see."""
    return {
        "type": "object",
        # Ollama's client drops the properties, so this must be enough to fill them in.
        "description": (
            "A time in a zone, as an object with three fields: instant (local time with its UTC "
            "offset), zone (IANA key) and fold (1 for the second of two equal clock times, and "
            'else 0). Example: {"instant": "2026-03-07T09:00:00-05:00", '
            '"zone": "America/New_York", "fold": 0}'
        ),
        "properties": {
            "instant": {
                "type": "string",
                "description": "Local time with its UTC offset, as in 2026-03-07T09:00:00-05:00",
            },
            "zone": {"type": "string", "description": "IANA key, as in America/New_York"},
            "fold": {
                "type": "integer",  # no enum, because Gemini's client takes only text in one
                "description": "1 for the second of two equal clock times, and else 0",
            },
        },
        "required": ["instant", "zone", "fold"],
    }


# pydantic rejects a typing.TypedDict field before Python 3.12. The first hook has it take any
# dict, older payloads included, and leaves the checking to unpack.
Packed.__get_pydantic_core_schema__ = staticmethod(  # type: ignore[attr-defined]
    lambda _source, handler: handler.generate_schema(dict[str, Any])
)
Packed.__get_pydantic_json_schema__ = staticmethod(_json_schema)  # type: ignore[attr-defined]


class ContainmentError(ValueError):
    """A value cannot be packed or restored exactly. The message names the field and the cause."""


class OffsetMismatchError(ContainmentError):
    """The zone does not have the value's offset at the value's wall time."""


def pack(value: datetime) -> Packed:
    """Return a payload from which `unpack` restores `value`, or refuse with a reason."""
    if type(value) is datetime and type(tz := value.tzinfo) is ZoneInfo and (key := tz.key):
        zone = _zone(key, _OWN_ZONE)
        if zone is tz:  # the very rules that unpack will use, so there is nothing to check
            return {"instant": value.isoformat(), "zone": key, "fold": value.fold}
    fixed = _with_fixed_offset(value, "value")
    zone = _zone(_key_of(value), _OWN_ZONE)
    local = _attach(fixed, zone, value.fold)
    if local is None:
        raise OffsetMismatchError(
            f"{_mismatch('value', fixed, zone, value.fold)} Build the one you mean with ZoneInfo. "
            "With pytz, use tz.localize(naive) in place of tzinfo=tz, and tz.normalize() after "
            "arithmetic."
        )
    return {"instant": local.isoformat(), "zone": zone.key, "fold": local.fold}


def unpack(payload: Mapping[str, object], *, on_mismatch: Policy = "raise") -> datetime:
    """Return the packed datetime, with a ZoneInfo and the same wall clock and offset.

    If the zone no longer has that offset at that wall time, raise OffsetMismatchError, unless
    `on_mismatch` says which to keep: the instant or the wall clock.
    """
    _check_policy(on_mismatch)
    if type(payload) is not dict and not isinstance(payload, Mapping):
        raise ContainmentError(
            f"payload: expected the dict that pack() returns, got {_show(payload)}. "
            "For a datetime that was stored unpacked, use recover(value, zone)."
        )
    if not ("instant" in payload and "zone" in payload and "fold" in payload):
        field = next(name for name in Packed.__annotations__ if name not in payload)
        raise ContainmentError(f"payload: {field!r} is missing. Store all that pack() returns.")
    instant, zone, fold = payload["instant"], _zone(payload["zone"], "zone"), payload["fold"]
    if type(fold) is not int or fold not in (0, 1):
        fold = _fold_from_float_or_text(fold)

    if isinstance(instant, str):
        if "[" in instant:
            instant = _without_brackets(instant, zone, "instant")
        fixed = _parse(instant, "instant")
        # RFC 9557: these name an instant and no local offset, whereas +00:00 is a local offset.
        instant_only = fixed.tzinfo is UTC and instant.endswith(_NO_LOCAL_OFFSET)
    elif isinstance(instant, datetime):
        fixed, instant_only = _with_fixed_offset(instant, "instant"), _is_utc(instant)
    else:
        raise ContainmentError(f"instant: expected ISO text or a datetime, got {_show(instant)}.")
    if instant_only:
        return _convert(fixed, zone, "instant")
    return _attach(fixed, zone, fold) or _settle("instant", fixed, zone, fold, on_mismatch)


def recover(
    value: datetime | str, zone: str | ZoneInfo, *, on_mismatch: Policy = "raise"
) -> datetime:
    """Re-attach `zone`, known from your own records, to a value that a checkpoint degraded.

    ISO text is taken too, because that is how a pendulum or pandas value comes back. UTC counts
    as an offset like any other, because that is how a London winter value comes back.
    """
    _check_policy(on_mismatch)
    if isinstance(zone, ZoneInfo) and not zone.key:
        raise ContainmentError("zone: this ZoneInfo has no key. Pass the IANA key instead.")
    rules = _zone(zone.key if isinstance(zone, ZoneInfo) else zone, "zone")
    if rules.key in _NEVER_CHANGE:
        warnings.warn(
            f"zone: {rules.key!r} is a real key, but its clocks never change. For a place with "
            f"daylight saving time, use a key such as {_NEVER_CHANGE[rules.key]!r}.",
            stacklevel=2,
        )
    if isinstance(value, str):
        text = _without_brackets(value, rules, "value") if "[" in value else value
        fixed = _parse(text, "value")
        if text != value and text.endswith(_NO_LOCAL_OFFSET):  # RFC 9557 text was never degraded
            return _convert(fixed, rules, "value")
    else:
        fixed = _with_fixed_offset(value, "value")
    return _attach(fixed, rules, 0) or _settle("value", fixed, rules, 0, on_mismatch)


# Putting a zone on a fixed offset


def _attach(fixed: datetime, zone: ZoneInfo, fold: int) -> datetime | None:
    """The same wall clock and offset in `zone`, if it has them.

    Never goes through UTC, which would move a time inside a gap and overflow at datetime.min.
    """
    f, offset = fixed, fixed.utcoffset()
    # Twice as fast as replace().
    local = datetime(
        f.year, f.month, f.day, f.hour, f.minute, f.second, f.microsecond, zone, fold=fold
    )
    if zone.utcoffset(local) == offset:
        return local
    local = local.replace(fold=1 - fold)
    return local if zone.utcoffset(local) == offset else None


def _convert(fixed: datetime, zone: ZoneInfo, field: str) -> datetime:
    try:
        return fixed.astimezone(zone)
    except OverflowError:
        raise ContainmentError(
            f"{field}: {fixed.isoformat()} in {zone.key} is outside the years 1 to 9999."
        ) from None


def _settle(field: str, fixed: datetime, zone: ZoneInfo, fold: int, policy: Policy) -> datetime:
    if policy == "keep_instant":
        return _convert(fixed, zone, field)
    if policy == "keep_wall":
        return fixed.replace(tzinfo=zone, fold=fold)
    raise OffsetMismatchError(
        f"{_mismatch(field, fixed, zone, fold)} The zone's rules changed, the value had drifted, "
        "or this is the wrong zone. Choose one with on_mismatch=."
    )


def _mismatch(field: str, fixed: datetime, zone: ZoneInfo, fold: int) -> str:
    try:
        same_instant = _convert(fixed, zone, field).isoformat()
    except ContainmentError:
        same_instant = "a year out of range"
    return (
        f"{field}: {zone.key} does not have the offset of {fixed.isoformat()} at that wall time. "
        f'"keep_instant" gives {same_instant}, '
        f'"keep_wall" gives {fixed.replace(tzinfo=zone, fold=fold).isoformat()}.'
    )


# Reading input

_OWN_ZONE = "value's zone"  # the field of a key that nobody typed
_POLICIES = get_args(Policy)
_LONGEST_TEXT = 100  # about three times the longest real key or instant
_NO_LOCAL_OFFSET = ("Z", "z", "-00", "-0000", "-00:00", "-00:00:00")
_NEVER_CHANGE = {"EST": "America/New_York", "MST": "America/Denver"}
# Stricter than fromisoformat, which misreads "09:30.5" and silently cuts a long fraction.
_ISO = re.compile(
    r"(?P<minute>\d{4}-\d\d-\d\d[Tt ](?:[01]\d|2[0-3]):\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})(?P<excess>\d*))?)?"
    r"(?P<offset>[Zz]|[+-]\d\d(?:[0-5]\d|(?::[0-5]\d){0,2}))?",
    re.ASCII,
)
# RFC 9557: a zone in brackets, then tags such as a calendar. A "!" marks one as critical.
_BRACKETS = re.compile(r"(?:\[!?(?P<zone>[^][=!]+)\])?(?P<tags>(?:\[!?[\w-]+=[\w-]+\])*)", re.ASCII)


def _check_policy(policy: object) -> None:
    if not isinstance(policy, str) or policy not in _POLICIES:
        raise ContainmentError(f"on_mismatch: expected one of {_POLICIES}, got {_show(policy)}.")


def _fold_from_float_or_text(fold: object) -> int:
    """A model may send 1.0 or "1" where its schema asks for an integer."""
    if isinstance(fold, float | str) and fold in (0.0, 1.0, "0", "1"):
        return int(fold)
    raise ContainmentError(f"fold: expected the integer 0 or 1, got {_show(fold)}.")


def _too_long(text: str, field: str) -> ContainmentError:
    return ContainmentError(f"{field}: {len(text):,} characters is too long for a real value.")


def _without_brackets(text: str, zone: ZoneInfo, field: str) -> str:
    """The ISO part of RFC 9557 text, which Java and JavaScript's Temporal write."""
    if len(text) > 2 * _LONGEST_TEXT:
        raise _too_long(text, field)
    start = text.index("[")
    match = _BRACKETS.fullmatch(text, start)
    if not match:
        raise ContainmentError(f"{field}: {text!r} is not RFC 9557 text. Check its brackets.")
    if match["zone"] and match["zone"].lower() != zone.key.lower():
        raise ContainmentError(
            f"{field}: its text names the zone {match['zone']!r}, but zone is {zone.key!r}. "
            "Use one name in both places, also if the two are names of one zone."
        )
    for critical, tag in re.findall(r"\[(!?)(.*?)\]", match["tags"]):
        if tag.startswith("_"):  # RFC 9557 has a reader refuse an experiment that it is no part of
            raise ContainmentError(f"{field}: the tag {tag!r} is experimental. Remove it.")
        if critical and tag not in ("u-ca=iso8601", "u-ca=gregory"):
            raise ContainmentError(f"{field}: a datetime cannot hold the critical tag {tag!r}.")
    return text[:start]


def _as_isoformat_writes(match: re.Match[str]) -> str:
    """The only spelling that Python 3.10 reads."""
    minute, second, fraction, _, offset = match.groups()
    if second and not fraction and len(offset) == 6:
        return match[0]
    if offset in "Zz":
        offset = "+00:00"
    elif ":" not in offset:
        offset = f"{offset[:3]}:{offset[3:] or '00'}"
    return f"{minute}:{second or '00'}.{fraction or '':0<6}{offset}"


def _parse(text: str, field: str) -> datetime:
    if len(text) > _LONGEST_TEXT:
        raise _too_long(text, field)
    match = _ISO.fullmatch(text)
    if not match:
        cause = "is not ISO text such as '2026-03-07T09:00:00-05:00'"
    elif not match["offset"]:
        cause = "has no UTC offset, so it names no instant. Store value.isoformat()"
    elif match["excess"] and match["excess"].strip("0"):
        cause = "has nanoseconds, which a datetime would drop. Round it to microseconds first"
    else:
        try:
            return datetime.fromisoformat(_as_isoformat_writes(match))
        except ValueError as error:
            cause = f"is not a real time: {error}"
    raise ContainmentError(f"{field}: {text!r} {cause}.")


def _with_fixed_offset(value: object, field: str) -> datetime:
    """A plain datetime with the wall clock and offset of any library's aware datetime."""
    if not isinstance(value, datetime):
        raise ContainmentError(f"{field}: expected an aware datetime, got {_show(value)}.")
    try:
        offset = value.utcoffset()
        clock = (value.hour, value.minute, value.second, value.microsecond)
        fixed = datetime(value.year, value.month, value.day, *clock)
    except Exception as error:  # pandas' NaT, a year past 9999, a broken tzinfo
        raise ContainmentError(
            f"{field}: this {type(value).__name__} has no usable time ({error}). "
            "Pass a datetime with a ZoneInfo, and store None for a missing one."
        ) from None
    if offset is None:
        raise ContainmentError(
            f"{field}: {fixed.isoformat()} is naive. If it is a time on someone's clock, use "
            "value.replace(tzinfo=ZoneInfo(key)). If it is UTC, as what MongoDB returns is, use "
            "value.replace(tzinfo=timezone.utc).astimezone(ZoneInfo(key))."
        )
    if getattr(value, "nanosecond", 0):
        raise ContainmentError(
            f"{field}: its nanoseconds would be dropped. Round it first, as in value.floor('us')."
        )
    return fixed.replace(tzinfo=timezone(offset))


def _named(value: datetime) -> str | None:
    """ZoneInfo, pendulum and dateutil 4 call the IANA key `key`, and pytz calls it `zone`."""
    key = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
    return key if isinstance(key, str) else None


def _is_utc(value: datetime) -> bool:
    """Offset zero is not enough: London has it in winter, under the name GMT."""
    if value.tzinfo is None or value.utcoffset():
        return False
    try:
        name = value.tzname()
        nameless = name in (None, "Z", "+00:00", "UTC+00:00")
        return name == "UTC" or (nameless and value.tzinfo.utcoffset(None) is not None)
    except Exception:  # a home-made tzinfo need not implement either call
        return False


def _key_of(value: datetime) -> str:
    if key := _named(value):
        return key
    if _is_utc(value):
        return "UTC"
    raise ContainmentError(
        f"value: its tzinfo ({type(value.tzinfo).__name__}) is a fixed offset or a zone without "
        "an IANA key, and a zone is never guessed. Use value.astimezone(ZoneInfo(key)), or "
        "recover(value, key) if it came out of a checkpoint. For a mere instant, convert to UTC."
    )


_KEYS: dict[str, str] = {}  # by their lower case


@functools.lru_cache(maxsize=1)
def _list_keys(_search_path: object) -> None:
    """Read the list once for each search path. `localtime` differs from machine to machine."""
    try:
        keys = zoneinfo.available_timezones()
    except Exception:
        # `langgraph dev` forbids reading a folder on its event loop, but allows waiting for a
        # thread. That comes second, as does its import: both can fail once the main thread ends.
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor() as pool:
            keys = pool.submit(zoneinfo.available_timezones).result()
    _KEYS.update({key.lower(): key for key in keys - {"localtime"}})


# No dot and no leading slash, so stored text never chooses a file outside the zone data. The last
# two names are files of the zone data that differ from machine to machine.
_WELL_FORMED = re.compile(r"(?!localtime$|posixrules$)[\w+-]+(/[\w+-]+)*", re.ASCII | re.IGNORECASE)


_OFFSET = re.compile(r"\(?(utc?|gmt|z)? ?[-+\u2212\u00b1] ?\d+([:.,]\d+)*\)?")


def _zone(key: object, field: str) -> ZoneInfo:
    if not isinstance(key, str):
        raise ContainmentError(f"{field}: expected an IANA key as text, got {_show(key)}.")
    if len(key) > _LONGEST_TEXT:
        raise _too_long(key, field)
    wanted = key.strip().lower()
    if wanted not in _KEYS:
        _list_keys(zoneinfo.TZPATH)
    if wanted in _KEYS:
        try:
            return ZoneInfo(_KEYS[wanted])
        except Exception as error:  # listed, but since removed or damaged
            raise ContainmentError(
                f"{field}: {key!r} cannot be loaded ({error}). "
                "Install the zone data: pip install tzdata"
            ) from None
    if _WELL_FORMED.fullmatch(key.strip()):
        with suppress(Exception):  # the list leaves out folders that are symbolic links
            return ZoneInfo(key.strip())
    raise ContainmentError(f"{field}: {key!r} {_why_no_zone(wanted, field == _OWN_ZONE)}")


def _why_no_zone(wanted: str, is_own_zone: bool) -> str:
    use_a_key = "Use an IANA key such as 'America/New_York'"
    if wanted.startswith(("/", ".", "~")) or ".." in wanted or "\\" in wanted:
        return f"looks like a path. {use_a_key}"
    if _OFFSET.fullmatch(wanted):  # no hint: the sign of Etc/GMT-5 is the other way round
        return f"is an offset, and an offset is not a zone. {use_a_key}"
    if not _KEYS:
        _list_keys.cache_clear()
        return "cannot be looked up: this machine has no zone data. Run: pip install tzdata"
    if inside := sorted(_KEYS[k] for k in _KEYS if k.startswith(wanted.rstrip("/") + "/")):
        return f"is a folder of zones, not a zone. Use a full key such as {inside[0]!r}"
    unknown, typed = "is not a known IANA key.", wanted.replace(" ", "_")
    if is_own_zone or wanted in ("local", "localtime"):
        return (
            f"{unknown} It is only a label, such as ZoneInfo.from_file and tzlocal give a zone. "
            f"{use_a_key}, as in value.astimezone(ZoneInfo(key))"
        )
    near = [k for k in _KEYS if "/" in k and (k == typed or k.endswith(f"/{typed}"))]
    if not near and re.fullmatch(r"[a-z]{1,5}", wanted):
        return f"{unknown} An abbreviation is not a zone. {use_a_key}"
    if not near and re.search(r" time\b|^\(utc", wanted):
        return f"{unknown} A Windows name is not a zone. {use_a_key}"
    # A slip in a number, as in Etc/GMT+15, says nothing of which number was meant.
    near = near or [k for k in _KEYS if not k[-1].isdigit() and _one_slip_apart(typed, k)]
    hint = f" Did you mean {' or '.join(repr(_KEYS[k]) for k in sorted(near))}?" if near else ""
    return f"{unknown}{hint} If the zone is new, run: pip install -U tzdata"


def _one_slip_apart(typed: str, key: str) -> bool:
    """One character is missing, extra or wrong, or two neighbours are swapped."""
    while typed and key and typed[0] == key[0]:
        typed, key = typed[1:], key[1:]
    swapped = typed[1::-1] + typed[2:]
    return key in (typed[1:], swapped) or key[1:] in (typed, typed[1:])


def _show(value: object) -> str:
    if isinstance(value, str):
        return repr(value[:40])
    if value is None or (isinstance(value, int | float) and abs(value) < 1e9):
        return repr(value)
    return f"a value of type {type(value).__name__}"


# The demonstration


def _demonstrate() -> int:
    try:
        from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

        serde, zone = JsonPlusSerializer(), _zone("America/New_York", "zone")
        sent = [
            datetime(2026, 3, 7, 9, 0, tzinfo=zone),
            datetime(2026, 11, 1, 1, 30, tzinfo=zone, fold=1),
        ]
        got = [unpack(serde.loads_typed(serde.dumps_typed(pack(value)))) for value in sent]
    except Exception as error:
        print(f"cause: {type(error).__name__}: {error}")
        print("remedy: pip install langgraph-checkpoint tzdata\nERROR")
        return 125
    sent.append(sent[0] + timedelta(days=1))
    got.append((got[0] + timedelta(days=1)).astimezone(UTC).astimezone(zone))
    print("restored_tz=", repr(got[0].tzinfo))
    print("next_day=", got[2])
    print("fold=", sent[1].fold, "->", got[1].fold)
    before, after = ([(v.isoformat(), _named(v), v.fold) for v in side] for side in (sent, got))
    print("CONTAINMENT_OK" if before == after else "CONTAINMENT_FAILED")
    return 0 if before == after else 1


if __name__ == "__main__":
    try:
        raise SystemExit(_demonstrate())
    except Exception:  # as when the output is closed. A traceback would exit 1, which is a verdict
        raise SystemExit(125) from None
