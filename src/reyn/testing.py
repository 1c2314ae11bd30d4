"""A stand-in for a model, for your own tests."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

import msgspec

from reyn import jsonio
from reyn.errors import UsageError
from reyn.jsonio import JsonObject
from reyn.kernel.calls import Completion, ModelCall
from reyn.models.base import Report
from reyn.proving.formats import Reply
from reyn.proving.replies import completion_of

__all__ = ["ScriptedModel"]

Script = JsonObject | Callable[[JsonObject], JsonObject]


class ScriptedModel:
    """Pass it as `model=`. It gives its replies in order, and then `always`.

    A reply is written as in a skill's test file, such as `{"next": "end", "data": {...}}`, or is a function from the
    frame to one. `frames` holds the frame of every call so far.
    """

    def __init__(self, *replies: Script, always: Script | None = None) -> None:
        self._replies, self._always = deque(replies), always
        self.frames: list[JsonObject] = []

    async def complete(self, call: ModelCall, report: Report) -> Completion:
        self.frames.append(frame := jsonio.decode(jsonio.encode(call.frame)))
        if (script := self._replies.popleft() if self._replies else self._always) is None:
            findings = f"; its last was rejected: {'; '.join(call.rejected[-1].findings)}" if call.rejected else ""
            raise UsageError(f"the scripted model has no reply for the phase `{frame['current_phase']}`{findings}")
        try:
            reply = msgspec.json.decode(jsonio.encode(script(frame) if callable(script) else script), type=Reply)
        except msgspec.ValidationError as error:
            raise UsageError(f"bad scripted reply: {error}") from None
        return completion_of(reply, call.menu)

    async def close(self) -> None:
        pass
