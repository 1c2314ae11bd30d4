"""What a paused run waits for, and what a person can say to it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from reyn.errors import ConflictError, UsageError, Wait
from reyn.jsonio import JsonObject, brief, check_limits
from reyn.kernel.calls import Call, OpCall, PythonCall

SKIPPED: JsonObject = {
    "status": "skipped",
    "error": "it was cut off and may have taken effect; the user chose not to run it again",
}


def subject_of(call: Call) -> JsonObject:
    """What an event says of the call that it begins or answers."""
    if isinstance(call, PythonCall):
        return {"function": f"{call.module}.{call.function}"} | ({"idempotent": True} if call.idempotent else {})
    return {"op": call.op} if isinstance(call, OpCall) else {}


def in_doubt(key: str, subject: JsonObject) -> Wait:
    what = brief(subject["op"], 300) if "op" in subject else f"the unsafe Python function {subject['function']}"
    return Wait("doubt", f"{key} was cut off, and may or may not have taken effect: {what}", key)


def next_commands(run_id: str, waits: Sequence[Wait]) -> list[str]:
    resume = f"reyn resume {run_id}"
    doubts = [wait for wait in waits if wait.reason == "doubt"]
    commands = [f"{resume} --answer TEXT" for wait in waits if wait.reason == "question"]
    for wait in doubts:
        which = f" --op {wait.op_id}" * (len(doubts) > 1)
        commands += [
            f"{resume}{which} --retry    # run it again",
            f"{resume}{which} --skip     # go on without it",
        ]
    # Without a higher figure it would only pause again.
    limits = (re.findall(r"raise (--[\w-]+)", wait.message) for wait in waits if wait.reason in ("limit", "budget"))
    return commands or [resume + "".join(sorted({f" {flag} N" for flags in limits for flag in flags}))]


class Decision(Struct, frozen=True):
    answer: str | None = None
    retry: bool = False
    skip: bool = False
    op: str | None = None

    def __post_init__(self) -> None:
        if (given := (self.answer is not None) + self.retry + self.skip) > 1 or (self.op and not given):
            raise UsageError("give exactly one of --answer, --retry and --skip")
        try:
            check_limits(self.answer)
        except ValueError as error:
            raise UsageError(f"the answer is refused: {error}") from None

    def __bool__(self) -> bool:
        return self.answer is not None or self.retry or self.skip

    def as_event(self) -> tuple[str, JsonObject]:
        if self.answer is not None:
            return "question_answered", {"answer": self.answer}
        return "op_decided", {"decision": "retry" if self.retry else "skip"}

    def target(self, run_id: str, waiting: Mapping[str, str]) -> str:
        """The key that it is meant for. `waiting` gives the reason for each key that waits."""
        reason, noun = ("doubt", "effect in doubt") if self.answer is None else ("question", "open question")
        keys = [key for key, why in waiting.items() if why == reason]
        fitting = [key for key in keys if self.op in (None, key)]
        if len(fitting) == 1:
            return fitting[0]
        if not keys:
            raise ConflictError(f"the run {run_id} has no {noun}\n  `reyn resume {run_id}` says what it waits for")
        raise ConflictError(f"say which {noun} of {run_id} is meant, with --op: {', '.join(keys)}")
