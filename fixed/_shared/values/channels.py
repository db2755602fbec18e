"""Turn stored rows into the values of channels, and search those."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from .. import signals
from ..layout import NEVER_RAW_BYTES, OLD_SENDS, OLD_SENDS_KEY, callers_in
from ..storage.database import Blob, Unreadable
from .search import Search, ValuePath, shared_setting
from .wire import CORRUPT, DELTA_SNAPSHOT, OR_WRAPPED, Ext, load

# Channel, wire type, and the content or why there is none. The channel is None where a whole
# checkpoint was unreadable.
Value = tuple[str | None, str | None, Any]
UNEXPECTED = "a row of an unexpected shape"
_RAW = f"stored as raw bytes: it is no datetime, {OR_WRAPPED}"
SHAPE_ERRORS = (TypeError, ValueError, LookupError, AttributeError)


def values_in(channel: str | None, kind: str | None, content: Any) -> list[Value]:
    """Split a row's content into channels. Without a channel, it is a whole checkpoint."""
    if channel is not None:
        return [(channel, kind, content)]
    if type(content) is not dict:
        raise Unreadable(CORRUPT)
    channels = content.get("channel_values")
    if channels is None and "v" in content and "id" in content:  # it has no value yet
        channels = {}
    if type(channels) is not dict:
        raise Unreadable(CORRUPT)
    values = [(name, kind, value) for name, value in channels.items()]
    if sends := content.get(OLD_SENDS_KEY):  # which were no channel yet
        values.append((OLD_SENDS, kind, sends))
    return values


def is_of_channel(blob: Blob, name: str) -> bool:
    """Whether it is a value of this channel, or a whole checkpoint that has one."""
    channel, kind, data = blob
    if channel is None:
        with suppress(Unreadable):
            return any(one[0] == name for one in values_in(None, kind, load(kind, data)))
    return channel == name


def search_values(values: Iterable[Value], source: str, namespace: str, search: Search) -> Search:
    signals.stop_if_one_arrived()  # each row of either command comes by here
    search.source, setting = source, shared_setting(callers_in(namespace))
    for channel, kind, content in values:
        if type(content) is Unreadable:
            search.problems.append((() if channel is None else (channel,), str(content)))
            continue
        if content is None and not search.meets_every_path:
            continue
        search.json_wire = kind != "msgpack" and str(kind).startswith("json")
        search.setting = setting if source == "state" else setting.of_write(content)
        if type(content) is bytes:
            search.raw_channels.append(str(channel))
        search.enter_channel(channel)
        try:
            search.visit(content, (channel,))
        except SHAPE_ERRORS:
            search.problems.append(((channel,), UNEXPECTED))
        if type(content) is Ext and content.code == DELTA_SNAPSHOT:
            content = content.content
        if type(content) is dict and source == "state":
            search.dicts.append((setting.callers, channel))
    search.setting = setting
    return search


def raw_problems(
    channels: Iterable[str], is_named: Callable[[str], bool]
) -> list[tuple[ValuePath, str]]:
    """Call a channel unreadable if it is wholly raw bytes, and should hold a datetime or a Send."""
    return [((one,), _RAW) for one in channels if one in NEVER_RAW_BYTES or is_named(one)]
