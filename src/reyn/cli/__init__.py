"""The `reyn` command. Commands import what they need when they run, so that `--help` is quick."""

from __future__ import annotations

import gc
import os
import sys

import click

from reyn.cli import authoring, inspecting, mcp, permissions, proving, running, serving, setup, terminal
from reyn.errors import ReynError

INTERRUPTED = 130
# Imports and parsed JSON make many objects and few cycles. The default, 700, has them searched again and again.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


@click.group()
@click.version_option(package_name="reyn")
def reyn() -> None:
    """Run LLM workflows that are predictable, auditable and cheap to debug.

    Try: reyn run word_stats_demo "some text of mine"
    """


for module in (running, inspecting, authoring, proving, permissions, setup, serving, mcp):
    for command in module.COMMANDS:
        reyn.add_command(command)


def main() -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    terminal.use_utf8()
    try:
        code = reyn.main(prog_name="reyn", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        code = error.exit_code
    except ReynError as error:
        terminal.report(error)
        code = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        code = INTERRUPTED
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        if not isinstance(error, BrokenPipeError):
            terminal.say(f"error: {error}")
        code = 1
    gc.freeze()  # or the interpreter's exit would search every module for garbage
    sys.exit(code)
