"""What both commands know of LangGraph: its channels, what wraps a user's value, its namespaces."""

import functools
import re

import ormsgpack

INPUT, SENDS, INTERRUPT, RESUME = "__start__", "__pregel_tasks", "__interrupt__", "__resume__"
# Before checkpoint format 4, the Sends lie beside the channels, under this key. A user's channel
# can have that name too, so in here the Sends get a name of their own. Output spells the key.
OLD_SENDS_KEY, OLD_SENDS = "pending_sends", "__pregel_pending_sends"
TASK_RESULTS = ("__return__", "__no_writes__")
_OTHERS = ("__end__", "__error__", "__error_source_node__", "__scheduled__")
KNOWN_INTERNAL = frozenset({INPUT, SENDS, INTERRUPT, RESUME, *TASK_RESULTS, *_OTHERS})
# The names of the channels that start a node begin with these. Today's hold None or a node's name.
TRIGGER, OLD_TRIGGER = "branch:to:", "start:"
ALL_TRIGGERS = ("branch:", "join:", OLD_TRIGGER)
# The functional API's `__previous__` and a graph's single `__root__` hold state.
_INTERNAL = re.compile(r"(?!__previous__$|__root__$)(__\w+__|__pregel_\w+)")


# The channels that wrap the user's value, and the key at which each holds it, if any. The wrapper
# stands alone in a write, and in a list in a checkpoint.
WRAPPERS = {SENDS: "arg", INTERRUPT: "value", RESUME: None}
NEVER_RAW_BYTES = (SENDS, OLD_SENDS, INTERRUPT)  # since each holds an object of LangGraph's own
SEND_CLASS, SEND_FIELDS = "Send", ("node", "arg", "timeout")  # which are stored by position
# An Overwrite is an object or a dict. Either way, the first step into it leads to the new state.
OVERWRITE_CLASS = ormsgpack.packb("langgraph.types") + ormsgpack.packb("Overwrite")


def is_overwrite_as_a_dict(write: dict[object, object]) -> bool:
    is_tagged = write.get("type") == "__overwrite__" and "value" in write
    return is_tagged or list(write) == ["__overwrite__"]


def without_input(path: tuple[object, ...]) -> tuple[object, ...]:
    """Drop the `__start__` of a graph's input, which is a write to the channel that it names."""
    is_input = path[:1] == (INPUT,) and len(path) > 1 and type(path[1]) is str
    return path[1:] if is_input else path


def is_internal(channel: object) -> bool:
    """Whether LangGraph keeps this channel for itself. Its name tells, also in later releases."""
    return bool(_INTERNAL.fullmatch(str(channel)))


def parts_of(namespace: str) -> list[str]:
    """Split `plan:1f0a…|2|ask:77c2…`. A part is a node and its task, or numbers a further call."""
    return namespace.split("|") if namespace else []


def graphs_in(namespace: str) -> list[str]:
    """List its graphs, the outermost first. `plan:1f0a…|2` is one, and lies beside `plan:1f0a…`."""
    return re.split(r"\|(?!\d+(?:\||$))", namespace) if namespace else []


def tasks_in(namespace: str) -> set[str]:
    """The ids of its tasks. A subgraph that keeps its own state has none."""
    return {part.partition(":")[2] for part in parts_of(namespace)} - {""}


@functools.lru_cache(maxsize=256)
def callers_in(namespace: str) -> tuple[str, ...]:
    nodes = (part for part in parts_of(namespace) if part and not part.isdigit())
    return tuple(part.partition(":")[0] for part in nodes)
