"""A tool-calling agent from `create_agent`, with a chat model that follows a script."""

from typing import Any

from langchain.agents import AgentState, create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool


class Scheduler(AgentState[Any]):
    due: Any


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *_: Any, **__: Any) -> Any:
        return self


def agent(saver: Any, artifact: Any) -> Any:
    """It calls its tool in the first turn, and only answers in the second."""
    tool = StructuredTool(
        name="schedule",
        description="Schedule the reminder.",
        args_schema={"type": "object", "properties": {}},
        func=lambda: ("Scheduled.", artifact),
        response_format="content_and_artifact",
    )
    call = AIMessage("", tool_calls=[{"name": tool.name, "args": {}, "id": "1"}])
    model = ScriptedModel(messages=iter([call, AIMessage("Done."), AIMessage("At 01:30.")]))
    return create_agent(model, [tool], state_schema=Scheduler, checkpointer=saver)
