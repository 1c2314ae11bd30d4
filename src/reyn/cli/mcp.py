"""The command that serves the project over MCP."""

from __future__ import annotations

import os
from typing import Any

import click

from reyn.cli import flags, terminal


@click.command()
@click.argument("skills", nargs=-1, metavar="[SKILL]...")
@click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, executable=True),
    metavar="FOLDER",
    help="Work as if started in this folder.",
)
@flags.model
@flags.new_run
def mcp(skills: tuple[str, ...], project: str | None, **options: Any) -> None:
    """Offer skills as MCP tools, over standard input and output.

    With no SKILL, all of the project's own. The flags hold for each run, and a client cannot change them.
    """
    import asyncio

    from reyn.cli import INTERRUPTED
    from reyn.mcp_server.server import Tools, serve
    from reyn.runtime.options import Options
    from reyn.runtime.project import Project

    os.chdir(project or ".")
    tools = Tools(Project(), skills, Options.of(options), terminal.say)
    if terminal.is_interactive():
        terminal.say("Waiting for an MCP client on standard input. Ctrl-C ends it.")
    asyncio.run(serve(tools, INTERRUPTED))


COMMANDS: list[click.Command] = [mcp]
