"""Writes docs/cli.md from the commands themselves:  python tests/cli_reference.py"""

from pathlib import Path

import click

from reyn.cli import reyn

PAGE = Path(__file__).parent.parent / "docs/cli.md"


def sections(command, name, parent=None):
    context = click.Context(command, info_name=name, parent=parent, terminal_width=110)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from sections(command.get_command(context, child), child, context)


def page():
    heading = "# The command line\n\nThis page is made by `python tests/cli_reference.py`.\n"
    return "\n".join([heading, *sections(reyn, "reyn")])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
