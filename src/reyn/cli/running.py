"""Commands that start, continue and end runs."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING, Any

import click

from reyn.cli import flags, terminal
from reyn.errors import ReynError

if TYPE_CHECKING:
    from reyn.runtime.runtime import Runtime


# Unknown options pass, so that an input such as "- milk" is text.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("skill")
@click.argument("input", required=False)
@flags.model
@flags.new_run
@click.option("--run-id", metavar="ID", help="The same id and input resume that run, or print its result again.")
@flags.events
def run(skill: str, input: str | None, run_id: str | None, events: bool, **options: Any) -> None:
    """Run a skill and print its result.

    SKILL is a name or a path. INPUT, or else standard input, is text, an artifact as JSON, or its bare data.
    """
    from reyn.cli.progress import Progress
    from reyn.cli.session import print_result, with_runtime
    from reyn.runtime.options import Options
    from reyn.skill.inputs import from_text

    for word in (skill, input or ""):
        if "--" not in sys.argv and (flag := re.fullmatch(r"(--?[a-zA-Z][\w-]*)(=.*)?", word)):
            raise click.NoSuchOption(flag[1], possibilities=[name for each in run.params for name in each.opts])
    text = terminal.read_stdin() if input in (None, "-") else input
    print_result(
        with_runtime(lambda runtime: runtime.run(skill, text, Options.of(options), run_id, from_text), Progress(events))
    )


@click.command()
@click.argument("run_id", required=False)
@click.option("--answer", metavar="TEXT", help="The answer to the run's question.")
@click.option("--retry", is_flag=True, help="Run the effect in doubt again.")
@click.option("--skip", is_flag=True, help="Go on without the effect in doubt.")
@click.option("--op", metavar="ID", help="Which one is meant, where several wait.")
@flags.model
@flags.limits
@flags.events
def resume(
    run_id: str | None,
    answer: str | None,
    retry: bool,
    skip: bool,
    op: str | None,
    events: bool,
    **options: Any,
) -> int:
    """Go on with a paused or interrupted run.

    With no RUN_ID, go on with every interrupted run.
    """
    from reyn.cli.progress import Progress
    from reyn.cli.session import print_result, with_runtime
    from reyn.runtime.options import Options
    from reyn.runtime.waits import Decision

    changes, decision, progress = Options.of(options), Decision(answer, retry, skip, op), Progress(events)
    if decision and not run_id:
        raise click.UsageError("--answer, --retry and --skip need a RUN_ID; `reyn runs` lists the runs")

    async def go_on(runtime: Runtime) -> int:
        run_ids = [run_id] if run_id else [each.run_id for each in runtime.store.runs(["interrupted"])][::-1]
        if not run_ids:
            terminal.say("No run is interrupted. `reyn runs --status paused` lists those that wait for you.")
        codes = []
        for each in run_ids:
            try:
                with progress.shown():
                    result = await runtime.resume(each, changes, decision)
                print_result(result)
            except ReynError as error:
                terminal.report(error)
                codes.append(error.exit_code)
        return min(codes, default=0)

    return with_runtime(go_on, progress)


@click.command()
@click.argument("run_id")
def cancel(run_id: str) -> None:
    """End a run for good, even one that another process is running."""
    from reyn.cli.session import with_runtime

    with_runtime(lambda runtime: runtime.cancel(run_id))
    terminal.say(f"cancelled {run_id}")


COMMANDS = [run, resume, cancel]
