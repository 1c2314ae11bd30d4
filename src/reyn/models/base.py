"""The one interface that every model back end offers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from reyn.jsonio import JsonObject
from reyn.kernel.calls import Completion, ModelCall

DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM3-3B"

# Takes an event's kind and fields, among them a `message` for people. It is called on the event loop.
# The kind `progress` (with `tokens`, or `message`, `done` and `total`) is shown live and never stored.
Report = Callable[[str, JsonObject], None]


class ModelSpec(Struct, frozen=True):
    name: str  # provider/name
    parameters: JsonObject = {}
    api_base: str | None = None
    timeout: float = 120
    retries: int = 3


class Model(Protocol):
    async def complete(self, call: ModelCall, report: Report) -> Completion:
        """Raises WorkflowPausedError where the provider is down, spent or refuses the key."""

    async def close(self) -> None: ...
