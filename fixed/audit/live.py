"""Tell the subgraph calls that have finished from those that a future run will read.

A call stores its checkpoints under a namespace with task ids, such as `plan:1f0a…|ask:77c2…`, and
its metadata names the checkpoint of each graph above it. A subgraph that keeps its own state has a
namespace without ids. Whatever is in doubt counts as live.
"""

import json

from .._shared.layout import TASK_RESULTS, is_internal, parts_of, tasks_in
from .database import Checkpoint, Database

_IT_AND_THE_NEXT = (
    "SELECT checkpoint_id FROM checkpoints WHERE thread_id = {mark} AND checkpoint_ns = {mark} "
    "AND checkpoint_id >= {mark} ORDER BY checkpoint_id LIMIT 2"
)
_WRITERS = (
    "SELECT task_id, channel FROM {writes} "
    "WHERE thread_id = {mark} AND checkpoint_ns = {mark} AND checkpoint_id = {mark}"
)


def _is_result(channel: str) -> bool:
    """Whether a write here ends its task. After an interrupt or an error, the task runs again."""
    return not is_internal(channel) or channel in TASK_RESULTS


def _is_done_with(tasks: set[str], database: Database, key: list[str]) -> bool:
    """Whether the graph that has the checkpoint with this key will not run these tasks again."""
    ids = [id_ for (id_,) in database.rows(_IT_AND_THE_NEXT, key)]
    if key[-1] not in ids:  # below a @task, the metadata names a checkpoint of another namespace
        return False
    if len(ids) > 1:  # the graph has moved on, and its tasks have new ids
        return True
    # If the task's result is stored, only a sibling is still waiting.
    return any(task in tasks and _is_result(name) for task, name in database.rows(_WRITERS, key))


def has_finished(database: Database, checkpoint: Checkpoint) -> bool:
    tasks = tasks_in(checkpoint.namespace)
    if not tasks:
        return False
    try:
        parents = dict(json.loads(checkpoint.metadata or "{}")["parents"])
    except (ValueError, TypeError, KeyError):
        return False
    for namespace in sorted(parents, key=lambda one: -len(parts_of(one))):  # the nearest first
        key = [checkpoint.thread, namespace, str(parents[namespace])]
        if _is_done_with(tasks, database, key):
            return True
        if not tasks_in(namespace):  # this graph keeps its state, whatever those above it do
            break
    return False
