"""Notice a serializer that wraps its bytes, by the places whose content LangGraph itself decides.

Only PostgreSQL needs this. SQLite's whole checkpoints pass through the serializer, so there a
wrapped one is unreadable anyway.
"""

from ..layout import OLD_TRIGGER, TRIGGER
from ..storage.database import Session, Unreadable
from .channels import search_values
from .search import Search
from .wire import load

FOUND = (
    "LangGraph's own rows hold raw bytes or an envelope, so the application's serializer probably "
    "compresses or encrypts values. What it has wrapped cannot be read here"
)
# One write of each type and length is enough: they all hold None, or the name of a node.
_TRIGGERS = f"""
SELECT starts_with(channel, '{TRIGGER}'), type, min(encode(blob, 'hex')) FROM checkpoint_writes
WHERE (starts_with(channel, '{TRIGGER}') OR starts_with(channel, '{OLD_TRIGGER}'))
  AND blob IS NOT NULL AND {{threads}}
GROUP BY 1, 2, octet_length(blob)
"""
# A serializer may leave None as it is. But a graph with named channels takes no bytes as its input.
_RAW_INPUT = r"""
SELECT 1 FROM checkpoint_blobs
WHERE (starts_with(type, 'byte') OR substring(blob FOR 1) IN ('\xc4', '\xc5', '\xc6')
  AND type = 'msgpack') AND {threads}
GROUP BY thread_id, checkpoint_ns
HAVING bool_or(channel = '__start__') AND bool_or(NOT starts_with(channel, '__')) LIMIT 1
"""


def _is_wrapped(is_surely_a_trigger: str, kind: str, data: str) -> bool:
    try:
        content = load(kind, bytes.fromhex(data))
    except Unreadable:  # the same is reported of each value that matters
        return False
    if is_surely_a_trigger == "True":
        return content is not None and type(content) is not str
    return bool(search_values([("", kind, content)], "write", "", Search()).raw_bytes)


def shows_in(database: Session, threads: list[str]) -> bool:
    """Whether such a serializer shows in these threads, or in any if none is given."""
    if not all(map(str.isprintable, threads)):  # such an id may be no text that a query can take
        threads = []
    where = f"thread_id IN ({', '.join(['{mark}'] * len(threads))})" if threads else "true"
    triggers = database.rows(_TRIGGERS.format(threads=where), threads)
    if any(_is_wrapped(*one) for one in triggers):
        return True
    return bool(database.rows(_RAW_INPUT.format(threads=where), threads))
