"""The grid's rows for a process that starts with LANGGRAPH_STRICT_MSGPACK=true.

There, `compile()` hands the saver a copy of its serializer that allows the classes of the state.
"""

from collections.abc import Iterator
from typing import Any

from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from ..protocol import Facts, GridRow, Request
from .resume import State, pause_and_resume
from .support.models import Holder
from .support.values import NotRun, in_each_form, serializers_for, through

ROW = "`LANGGRAPH_STRICT_MSGPACK=true`, after a resume"


class StateWithAModel(State):
    model: Holder


def _alone(serializer: Any, value: Any) -> Any:
    if not hasattr(serializer, "with_msgpack_allowlist"):
        raise NotRun("this release has no strict mode")
    if isinstance(through(serializer())(Holder(at=None)), Holder):
        raise RuntimeError("strict mode is not on")
    return pause_and_resume(value, serializer(), StateWithAModel)


def _encrypted_in_a_model(serializer: Any, value: Any) -> Any:
    """The model comes back only if the copy was made."""
    _alone(serializer, "a control")
    serde = EncryptedSerializer.from_pycryptodome_aes(serializer(), key=b"k" * 16)
    return pause_and_resume(Holder(at=value), serde, StateWithAModel).at


def observe(request: Request) -> Iterator[Facts]:
    rows: list[GridRow] = []
    for name, send in ((ROW, _alone), (f"{ROW}, in a model, encrypted", _encrypted_in_a_model)):
        rows.append(("serializers", name, "", in_each_form(serializers_for(request), send)))
    yield {"grid": rows}
