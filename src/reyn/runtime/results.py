"""How a run ends, as its caller sees it."""

from __future__ import annotations

from typing import Any, Generic

from msgspec import Struct
from typing_extensions import TypeVar

from reyn.errors import ReynError, Wait, WorkflowAbortedError, WorkflowPausedError
from reyn.journal.records import Event, Spend
from reyn.jsonio import JsonObject

CANCELLED = "the run was cancelled"

Data = TypeVar("Data", default=Any)


class Result(Struct, Generic[Data], frozen=True):
    """What a finished run gave, and what it spent."""

    run_id: str
    type: str
    data: Data
    spend: Spend

    @property
    def artifact(self) -> JsonObject:
        return {"type": self.type, "data": self.data}


def ending_of(outcome: JsonObject | WorkflowAbortedError | WorkflowPausedError) -> tuple[str, JsonObject]:
    """The kind and fields of a run's last event, from its final artifact or what stopped it."""
    if isinstance(outcome, WorkflowPausedError):
        return "workflow_paused", {"waits": [wait._asdict() for wait in dict.fromkeys(outcome.waits)]}
    if isinstance(outcome, WorkflowAbortedError):
        return "workflow_aborted", {"error": str(outcome)}
    return "workflow_finished", {"output": outcome}


def result_of(last: Event, spend: Spend) -> Result:
    """The inverse of `ending_of`: it returns or raises."""
    fields = last.fields
    if last.kind == "workflow_finished":
        return Result(last.run_id, fields["output"]["type"], fields["output"]["data"], spend)
    error: ReynError
    if last.kind == "workflow_paused":
        error = WorkflowPausedError(
            *(Wait(**wait | {"suggestions": tuple(wait["suggestions"])}) for wait in fields["waits"])
        )
    else:
        error = WorkflowAbortedError(fields["error"])
    error.run_id = last.run_id
    raise error
