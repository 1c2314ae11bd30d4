"""Commands that set a project up and check it."""

from __future__ import annotations

import click

from reyn.cli import flags, terminal


@click.command()
def init() -> None:
    """Make the current folder a project, with settings and a first skill."""
    from pathlib import Path

    from reyn.authoring import scaffold

    written = scaffold.init_project(Path())
    for path in written:
        terminal.out(f"wrote {path}")
    if any(path.name == "skill.md" for path in written):
        terminal.out(f'\nTry it: reyn run {scaffold.FIRST_SKILL} "What is the capital of France?"')
    elif not written:
        terminal.out("This is a project already. `reyn new NAME` adds a skill.")


@click.command()
@click.argument("name")
@click.option("--local", is_flag=True, help="Put it in reyn/local, with your personal skills.")
def new(name: str, local: bool) -> None:
    """Start a new skill, with one phase and one test."""
    import os
    from pathlib import Path

    from reyn.authoring import scaffold
    from reyn.skill.files import find_root

    for path in scaffold.new_skill(Path(find_root()), name, local):
        terminal.out(f"wrote {os.path.relpath(path)}")


@click.command()
@flags.model
def doctor(model: str | None) -> int:
    """Show the settings in force, and try the sandbox and each model."""
    from reyn.cli.checkup import check_up
    from reyn.cli.progress import Progress
    from reyn.cli.session import with_runtime

    return with_runtime(lambda runtime: check_up(runtime, model), Progress(for_many=True))


COMMANDS = [init, new, doctor]
