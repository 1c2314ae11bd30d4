"""The flags that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

from reyn.cli import terminal

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


model = click.option("--model", metavar="MODEL", help="provider/name, or a class from `models`.")
limits = _together(
    click.option("--max-phase-visits", type=click.IntRange(0), metavar="N", help="Visits to any one phase; 0: no cap."),
    click.option("--max-tokens", type=click.IntRange(0), metavar="N", help="Pause once this many tokens are spent."),
    click.option("--max-cost", type=click.FloatRange(0), metavar="USD", help="Pause once this much is spent."),
    click.option("--phase-seconds", type=click.FloatRange(0), metavar="S", help="Pause when a visit takes longer."),
)
allowances = _together(
    click.option("--allow-shell", is_flag=True, help="Let a skill that was granted `shell` run commands."),
    click.option("--allow-unsafe-python", is_flag=True, help="Let Python steps marked `unsafe` run unconfined."),
)
# All that a new run takes, but for its model.
new_run = _together(
    click.option(
        "--strict/--lenient",
        default=None,
        help="Enforce `required` at every depth of a reply, or at the top.",
    ),
    click.option("--output-language", metavar="LANG", help="The language that the model writes in."),
    limits,
    allowances,
)
concurrency = click.option(
    "--concurrency", type=click.IntRange(1, 10_000), default=8, show_default=True, metavar="N", help="Runs at once."
)


def _remember(context: click.Context, parameter: click.Parameter, address: str | None) -> str | None:
    terminal.where = f" --temporal {address}" if address else ""
    return address


temporal = click.option(
    "--temporal", metavar="HOST:PORT", callback=_remember, help="Use this Temporal server; `off` overrides the setting."
)
events = click.option("--events", is_flag=True, help="Print each event on standard error, as JSON.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
