"""Every error that Reyn raises, sorted by who must act.

ReynError
├── UsageError                the caller: nothing was run
│   ├── SkillError            a skill's files
│   ├── SettingsError         settings, a model's name or a missing key
│   ├── InputError            the input does not fit the skill
│   ├── GrantError            a grant, a flag or trust is missing
│   ├── NotFoundError         no such skill or run
│   └── ConflictError         the run is in no state for that
├── WorkflowAbortedError      the author: the run has ended without a result
├── WorkflowPausedError       whoever it waits for: the run can go on
├── OutputError               the caller: the run finished, and its result is not of the type asked for
└── StoreError                the operator: the disk or the journal
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple


class Problem(NamedTuple):
    """One mistake in a file."""

    file: str
    line: int
    message: str
    cure: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" + (f"\n  {self.cure}" if self.cure else "")


class Wait(NamedTuple):
    """One thing that a paused run waits for."""

    reason: Literal["question", "doubt", "limit", "budget", "provider", "grant"]
    message: str
    op_id: str = ""
    suggestions: tuple[str, ...] = ()


class ReynError(Exception):
    exit_code = 1
    run_id: str | None = None


class UsageError(ReynError):
    exit_code = 2


class SkillError(UsageError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class SettingsError(UsageError):
    pass


class InputError(UsageError):
    pass


class GrantError(UsageError):
    pass


class NotFoundError(UsageError):
    pass


class ConflictError(UsageError):
    pass


class WorkflowAbortedError(ReynError):
    pass


class WorkflowPausedError(ReynError):
    exit_code = 3

    def __init__(self, *waits: Wait) -> None:
        self.waits = waits
        super().__init__(*waits)

    def __str__(self) -> str:
        return "\n".join(dict.fromkeys(wait.message for wait in self.waits))


class OutputError(ReynError):
    pass


class StoreError(ReynError):
    pass


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """The cure for a mistyped name: the nearest known one, or else `otherwise`, or else the choices."""
    import difflib

    names = sorted(known)
    if nearest := difflib.get_close_matches(word.lower(), names, n=1):
        return f"did you mean `{nearest[0]}`?"
    return otherwise or (f"choose from: {', '.join(names[:30])}" if names else "remove it")
