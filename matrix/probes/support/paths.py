"""The ways in which a value travels through a graph.

A path takes a thread and a value, and returns the value as the application would next see it.
To add one, write such a function under `@path`.
"""

import importlib
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Annotated, Any, TypedDict, TypeVar

from langchain_core.messages import HumanMessage
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import CachePolicy, Command, Send, interrupt

from . import new_process
from .savers import Thread
from .values import NotRun

Route = Callable[[Thread, Any], Any]
AnyRoute = TypeVar("AnyRoute", bound=Route)
PATHS: dict[str, Route] = {}
RESUME: Any = Command(resume="go on")


def path(name: str) -> Callable[[AnyRoute], AnyRoute]:
    def register(function: AnyRoute) -> AnyRoute:
        PATHS[name] = function
        return function

    return register


def needs(module: str) -> Any:
    """Import what the base of an older candidate may lack."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise NotRun(f"this release lacks it: {error.name}") from None


class State(TypedDict, total=False):
    value: Any
    seen: Any


def chain(*nodes: Any, schema: Any = State, **options: Any) -> Any:
    builder = StateGraph(schema)
    names = [START, *(f"node{i}" for i in range(len(nodes)))]
    for before, name, node in zip(names, names[1:], nodes, strict=False):
        builder.add_node(name, node, **options)
        builder.add_edge(before, name)
    return builder


def look(state: State) -> State:
    return {"seen": state["value"]}


def ask_then_look(state: State) -> State:
    interrupt("go on?")
    return look(state)


def pause(thread: Thread, graph: Any, given: object) -> None:
    if "__interrupt__" not in thread.call(graph, "invoke", given):
        raise RuntimeError("the graph did not pause")


def resumed(thread: Thread, builder: Any, value: Any) -> Any:
    graph = builder.compile(thread.saver)
    pause(thread, graph, {"value": value})
    return thread.call(graph, "invoke", RESUME)["seen"]


def finished(thread: Thread, value: Any, **options: Any) -> Any:
    graph = chain(look).compile(thread.saver)
    thread.call(graph, "invoke", {"value": value}, **options)
    return graph


def before_the_node(thread: Thread, graph: Any) -> Any:
    return next(s for s in list(thread.call(graph, "get_state_history")) if s.next == ("node0",))


@path("within one run")
def one_run(thread: Thread, value: Any) -> Any:
    graph = chain(lambda _: {"value": value}, look).compile(thread.saver)
    return thread.call(graph, "invoke", {})["seen"]


@path("a second invoke on the thread")
def second_invoke(thread: Thread, value: Any, **options: Any) -> Any:
    return thread.call(finished(thread, value, **options), "invoke", {}, **options)["seen"]


@path("`get_state`")
def get_state(thread: Thread, value: Any) -> Any:
    return thread.call(finished(thread, value), "get_state").values["value"]


@path("`get_state_history`")
def history(thread: Thread, value: Any) -> Any:
    return before_the_node(thread, finished(thread, value)).values["value"]


@path("resume after `interrupt`")
def resume(thread: Thread, value: Any) -> Any:
    return resumed(thread, chain(ask_then_look), value)


@path("resume in a new process")
def resume_in_new_process(thread: Thread, value: Any) -> Any:
    if thread.backend == "memory":
        raise NotRun("InMemorySaver ends with its process")
    pause(thread, chain(ask_then_look).compile(thread.saver), {"value": value})
    return new_process.call(_resume_there, thread)


def _resume_there(thread: Thread) -> Any:
    return thread.call(chain(ask_then_look).compile(thread.saver), "invoke", RESUME)["seen"]


@path("replay from an earlier checkpoint")
def replay(thread: Thread, value: Any) -> Any:
    graph = finished(thread, value)
    return thread.call(graph, "invoke", None, at=before_the_node(thread, graph).config)["seen"]


@path("a fork by `update_state`")
def fork(thread: Thread, value: Any) -> Any:
    graph = finished(thread, "another value")
    earlier = before_the_node(thread, graph).config
    forked = thread.call(graph, "update_state", {"value": value}, at=earlier)
    return thread.call(graph, "invoke", None, at=forked)["seen"]


@path("a subgraph, after a resume")
def subgraph(thread: Thread, value: Any) -> Any:
    return resumed(thread, chain(chain(ask_then_look).compile()), value)


@path("a `Send` argument, after a resume")
def send(thread: Thread, value: Any) -> Any:
    builder = StateGraph(State).add_node(ask_then_look)
    builder.add_conditional_edges(START, lambda _: [Send("ask_then_look", {"value": value})])
    return resumed(thread, builder, "another value")


@path("a `@task` result, after a resume")
def task_result(thread: Thread, value: Any) -> Any:
    @task
    def produce() -> Any:
        return value

    def ask(result: Any) -> State:
        return ask_then_look({"value": result})

    def flow(_: object) -> State:
        return ask(produce().result())

    async def async_flow(_: object) -> State:
        return ask(await produce())

    graph = entrypoint(checkpointer=thread.saver)(async_flow if thread.loop else flow)
    pause(thread, graph, "start")
    return thread.call(graph, "invoke", RESUME)["seen"]


@path("`Command(resume=value)`")
def resume_value(thread: Thread, value: Any) -> Any:
    graph = chain(lambda _: {"seen": interrupt("when?")}).compile(thread.saver)
    pause(thread, graph, {})
    return thread.call(graph, "invoke", Command(resume=value))["seen"]


@path("`Command(resume=value)`, after a second interrupt")
def resume_value_twice(thread: Thread, value: Any) -> Any:
    graph = chain(lambda _: ask_then_look({"value": interrupt("when?")})).compile(thread.saver)
    pause(thread, graph, {})
    pause(thread, graph, Command(resume=value))
    return thread.call(graph, "invoke", RESUME)["seen"]


@path("a node cache hit")
def cache_hit(thread: Thread, value: Any) -> Any:
    results = iter([value, "the node ran again"])
    policy = CachePolicy(key_func=lambda _: "always the same")
    builder = chain(lambda _: {"seen": next(results)}, cache_policy=policy)
    graph = builder.compile(thread.saver, cache=InMemoryCache(serde=thread.serde))
    thread.call(graph, "invoke", {})
    return thread.call(graph, "invoke", {})["seen"]


def _extend(items: list[Any], writes: Sequence[list[Any]]) -> list[Any]:
    return reduce(operator.add, writes, items)


def _state_with(channel: Any) -> Any:
    return TypedDict("Log", {"items": Annotated[list[Any], channel]})  # type: ignore[operator]


@path("a `DeltaChannel`, on a second invoke")
def delta_channel(thread: Thread, value: Any) -> Any:
    schema = _state_with(needs("langgraph.channels.delta").DeltaChannel(_extend))
    graph = chain(lambda _: {"items": ["more"]}, schema=schema).compile(thread.saver)
    thread.call(graph, "invoke", {"items": [value]})
    return thread.call(graph, "invoke", {"items": []})["items"][0]


@path("a `TranscriptChannel`, on a second invoke")
def transcript_channel(thread: Thread, value: Any) -> Any:
    schema = _state_with(needs("langgraph.channels.transcript").TranscriptChannel(list))
    if type(thread.saver).get_transcript is BaseCheckpointSaver.get_transcript:
        raise NotRun("this saver does not store transcripts")
    graph = chain(lambda _: {}, schema=schema).compile(thread.saver)
    thread.call(graph, "invoke", {"items": [HumanMessage("", additional_kwargs={"at": value})]})
    return thread.call(graph, "invoke", {"items": []})["items"][0].additional_kwargs["at"]


@path("`@entrypoint`'s `previous`")
def previous_value(thread: Thread, value: Any) -> Any:
    def flow(given: State, *, previous: Any = None) -> Any:
        return entrypoint.final(value=previous, save=given.get("value"))

    graph = entrypoint(checkpointer=thread.saver)(flow)
    thread.call(graph, "invoke", {"value": value})
    return thread.call(graph, "invoke", {"value": None})


@path("an `interrupt(value)` payload, through `get_state`")
def interrupt_payload(thread: Thread, value: Any) -> Any:
    graph = chain(lambda _: interrupt(value)).compile(thread.saver)
    pause(thread, graph, {})
    return thread.call(graph, "get_state").tasks[0].interrupts[0].value


class Visits(TypedDict, total=False):
    visits: int
    seen: Any


@path("a `checkpointer=True` subgraph, entered twice in one run")
def subgraph_twice(thread: Thread, value: Any) -> Any:
    # Only the subgraph's own state has `value`, so the second visit gets it from a checkpoint.
    def remember(state: State) -> State:
        return look(state) if "value" in state else {"value": value}

    builder = chain(chain(remember).compile(checkpointer=True), _count_visit, schema=Visits)
    builder.add_conditional_edges("node1", lambda state: "node0" if state["visits"] < 2 else END)
    return thread.call(builder.compile(thread.saver), "invoke", {"visits": 0})["seen"]


def _count_visit(state: Visits) -> Visits:
    return {"visits": state["visits"] + 1}


def _agent_state(thread: Thread, in_state: Any, in_artifact: Any) -> Any:
    """What a tool-calling agent holds when its second turn ends."""
    needs("langchain.agents.middleware")
    from .agent import agent

    graph = agent(thread.saver, in_artifact)
    thread.call(graph, "invoke", {"messages": ["Remind me."], "due": in_state})
    return thread.call(graph, "invoke", {"messages": ["When was that?"]})


@path("`create_agent`: its state, on a second turn")
def agent_state(thread: Thread, value: Any) -> Any:
    return _agent_state(thread, value, None)["due"]


@path("`create_agent`: a tool's artifact, on a second turn")
def agent_artifact(thread: Thread, value: Any) -> Any:
    messages = _agent_state(thread, None, value)["messages"]
    return next(message.artifact for message in messages if message.type == "tool")


for _mode in ("sync", "async", "exit"):
    path(f'a second invoke, `durability="{_mode}"`')(partial(second_invoke, durability=_mode))
