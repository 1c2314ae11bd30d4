"""Commands that serve the project over HTTP."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from reyn.cli import flags, terminal

if TYPE_CHECKING:
    from reyn.journal.records import Event

_LOOPBACK = "127.0.0.1"
_MAX_RUNS = 256


def _port(default: int) -> flags.Decorator:
    kind = click.IntRange(0, 65535)
    return click.option("--port", type=kind, default=default, show_default=True, metavar="N", help="0: any free one.")


def _address(context: click.Context, parameter: click.Parameter, text: str) -> str:
    if not text.strip():  # as from an unset variable; the system would take it for every address
        raise click.BadParameter("it is empty; for every address, give 0.0.0.0")
    return text


@click.command()
@_port(8765)
@click.option(
    "--host", default=_LOOPBACK, show_default=True, metavar="ADDRESS", callback=_address, help="Where to listen."
)
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name that clients reach it by; may be repeated.")
@click.option(
    "--max-runs", type=click.IntRange(1), default=_MAX_RUNS, show_default=True, metavar="N", help="Runs in flight."
)
@flags.model
@flags.new_run
def serve(port: int, host: str, allow_host: tuple[str, ...], max_runs: int, **options: Any) -> None:
    """Serve the project's skills and the viewer over HTTP, and resume interrupted runs.

    Every API request needs the bearer token: REYN_TOKEN, or else one that is made and printed. The model, limits and
    allowances given here hold for each run, and no client can change them.
    """
    _operate(options, host=host, port=port, allowed_hosts=allow_host, max_runs=max_runs, resumes=True)


@click.command()
@_port(0)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@flags.model
@flags.limits
@flags.allowances
def ui(port: int, no_browser: bool, **options: Any) -> None:
    """Open the viewer in a browser.

    No run goes on until you answer or resume it there. The model, limits and allowances are for those runs.
    """
    _operate(options, host=_LOOPBACK, port=port, max_runs=_MAX_RUNS, opens_browser=not no_browser)


def _operate(options: dict[str, Any], **choices: Any) -> None:
    from reyn.cli.progress import Progress
    from reyn.cli.session import with_runtime
    from reyn.runtime.options import Options
    from reyn.server.operating import Plan, operate

    class RunLines(Progress):
        def __call__(self, event: Event) -> None:
            if event.kind.startswith("workflow_"):
                _say(f"{event.run_id} {event.kind.removeprefix('workflow_')}")

    plan = Plan(options=Options.of(options), **choices)
    with_runtime(lambda runtime: operate(runtime, plan, _say), RunLines(), asks=False)


def _say(text: str) -> None:
    with suppress(OSError):  # the server outlives whatever read its log
        terminal.say(text)


COMMANDS = [serve, ui]
