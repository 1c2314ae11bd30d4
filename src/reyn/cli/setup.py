"""Commands that set a project up and check it."""

from __future__ import annotations

import click

from reyn.cli import flags


@click.command()
@flags.model
def doctor(model: str | None) -> int:
    """Show the settings in force, and try the sandbox and each model."""
    import tempfile

    from reyn.cli.checkup import check_up
    from reyn.cli.progress import Progress
    from reyn.cli.session import with_runtime

    with tempfile.TemporaryDirectory() as scratch:
        return with_runtime(lambda runtime: check_up(runtime, model), Progress(quiet=True), state_root=scratch)


COMMANDS = [doctor]
