"""The limits on tokens, money and time, which pause a run."""

from __future__ import annotations

from reyn.errors import Wait, WorkflowPausedError
from reyn.journal.records import Spend
from reyn.runtime.options import Options


def check_budget(spend: Spend, options: Options) -> None:
    """Called before a model call, whose own cost is not known until it is over."""
    if options.max_tokens and spend.tokens >= options.max_tokens:
        message = f"{spend.tokens:,} tokens are spent, of a budget of {options.max_tokens:,}; raise --max-tokens"
        raise WorkflowPausedError(Wait("budget", message))
    if options.max_cost and (spend.cost or 0) >= options.max_cost:
        message = f"${spend.cost:g} is spent, of a budget of ${options.max_cost:g}; raise --max-cost"
        raise WorkflowPausedError(Wait("budget", message))


def out_of_time(phase: str, seconds: float) -> WorkflowPausedError:
    message = f"the phase `{phase}` took more than {seconds:g} s (safety.timeout.phase_seconds); raise --phase-seconds"
    return WorkflowPausedError(Wait("limit", message))
