"""A runtime for LLM workflows that are predictable, auditable and cheap to debug."""

from importlib import import_module
from typing import TYPE_CHECKING

from reyn.errors import (
    ConflictError,
    GrantError,
    InputError,
    NotFoundError,
    OutputError,
    ReynError,
    SettingsError,
    SkillError,
    StoreError,
    UsageError,
    Wait,
    WorkflowAbortedError,
    WorkflowPausedError,
)

if TYPE_CHECKING:
    from reyn.api.calls import aresume, arun, astream, resume, run, stream
    from reyn.journal.records import Spend
    from reyn.runtime.results import Result
else:

    def __getattr__(name: str) -> object:
        # Loaded at first use, since the command line imports this package too.
        if name not in __all__:
            raise AttributeError(f"module 'reyn' has no attribute {name!r}")
        module = {"Result": "runtime.results", "Spend": "journal.records"}.get(name, "api.calls")
        return getattr(import_module(f"reyn.{module}"), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "ConflictError",
    "GrantError",
    "InputError",
    "NotFoundError",
    "OutputError",
    "Result",
    "ReynError",
    "SettingsError",
    "SkillError",
    "Spend",
    "StoreError",
    "UsageError",
    "Wait",
    "WorkflowAbortedError",
    "WorkflowPausedError",
    "aresume",
    "arun",
    "astream",
    "resume",
    "run",
    "stream",
]
