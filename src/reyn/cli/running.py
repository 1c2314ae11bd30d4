"""Commands that start, continue and end runs."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING, Any, BinaryIO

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
@flags.temporal
@flags.events
def run(skill: str, input: str | None, run_id: str | None, temporal: str | None, events: bool, **options: Any) -> None:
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

    async def work(runtime: Runtime) -> None:
        result = await runtime.run(skill, text, Options.of(options), run_id, from_text)
        progress.close()
        print_result(result)

    with_runtime(work, progress := Progress(events), temporal=temporal)


@click.command()
@click.argument("skill")
@click.argument("file", type=click.File("rb"))
@flags.concurrency
@flags.model
@flags.new_run
@click.option("--batch-id", metavar="ID", help="The batch's id, for `reyn resume`.")
@flags.temporal
@flags.events
def batch(
    skill: str,
    file: BinaryIO,
    concurrency: int,
    batch_id: str | None,
    temporal: str | None,
    events: bool,
    **options: Any,
) -> int:
    """Run a skill on each row of FILE, and print the results in the same order.

    FILE is JSON Lines, or - for standard input. A row is an artifact, bare data or a JSON string. --max-tokens and
    --max-cost are for the whole batch.
    """
    from reyn.cli.batch_output import print_batch
    from reyn.cli.progress import Progress
    from reyn.cli.session import with_runtime
    from reyn.runtime.batch import Batch
    from reyn.runtime.options import Options
    from reyn.runtime.runtime import check_id, new_id
    from reyn.runtime.streams import numbered_lines

    progress, batch_id = Progress(events, for_many=True), new_id() if batch_id is None else check_id(batch_id)

    async def work(runtime: Runtime) -> int:
        loaded, lines = runtime.project.load(skill), numbered_lines(file)
        return await print_batch(
            await Batch.start(runtime, loaded, lines, Options.of(options), concurrency, batch_id), progress
        )

    return with_runtime(work, progress, asks=False, temporal=temporal)


@click.command()
@click.argument("run_id", required=False)
@click.option("--answer", metavar="TEXT", help="The answer to the run's question.")
@click.option("--retry", is_flag=True, help="Run the effect in doubt again.")
@click.option("--skip", is_flag=True, help="Go on without the effect in doubt.")
@click.option("--op", metavar="ID", help="Which one is meant, where several wait.")
@flags.model
@flags.limits
@click.option("--concurrency", type=click.IntRange(1, 10_000), metavar="N", help="For a batch: runs at once.")
@flags.temporal
@flags.events
def resume(
    run_id: str | None,
    answer: str | None,
    retry: bool,
    skip: bool,
    op: str | None,
    concurrency: int | None,
    temporal: str | None,
    events: bool,
    **options: Any,
) -> int:
    """Go on with a paused or interrupted run or batch.

    With no RUN_ID, go on with every interrupted run.
    """
    from reyn.cli.batch_output import print_batch
    from reyn.cli.progress import Progress
    from reyn.cli.session import print_result, with_runtime
    from reyn.runtime.batch import Batch
    from reyn.runtime.options import Options
    from reyn.runtime.waits import Decision

    changes, decision, progress = Options.of(options), Decision(answer, retry, skip, op), Progress(events)
    if decision and not run_id:
        raise click.UsageError("--answer, --retry and --skip need a RUN_ID; `reyn runs` lists the runs")

    async def go_on(runtime: Runtime) -> int:
        codes = []
        if not (chosen := [run_id] if run_id else [each.run_id for each in runtime.interrupted()]):
            terminal.say("No run is interrupted. `reyn runs --status paused` lists those that wait for you.")
        for each in chosen:
            try:
                if runtime.is_batch(each) and not decision:
                    codes.append(await print_batch(Batch.reopen(runtime, each, changes, concurrency), progress))
                    continue
                with progress.shown():
                    result = await runtime.resume(each, changes, decision)
                print_result(result)
            except ReynError as error:
                terminal.report(error)
                codes.append(error.exit_code)
        return min(filter(None, codes), default=0)

    return with_runtime(go_on, progress, temporal=temporal)


@click.command()
@click.argument("run_id")
@flags.temporal
def cancel(run_id: str, temporal: str | None) -> None:
    """End a run or a batch for good, even one that another process is running."""
    from reyn.cli.session import with_runtime

    with_runtime(lambda runtime: runtime.cancel(run_id), temporal=temporal)
    terminal.say(f"cancelled {run_id}")


@click.command()
@flags.temporal
@flags.allowances
@click.option("--shared-disk", is_flag=True, help="All workers see this project's folder, so file ops may run.")
@click.option(
    "--concurrency", type=click.IntRange(1, 10_000), default=100, show_default=True, metavar="N", help="Calls at once."
)
def worker(temporal: str | None, concurrency: int, **allowances: bool) -> None:
    """Do the runs that are sent to a Temporal server, with this project's settings, keys and grants."""
    from reyn.cli.session import with_runtime

    async def work(runtime: Runtime) -> None:
        if not runtime.address:
            raise click.UsageError("give --temporal HOST:PORT, or set `temporal` in reyn.yaml")
        from reyn.temporal.admission import Allowances
        from reyn.temporal.worker import work

        await work(runtime.world, runtime.address, Allowances(**allowances), concurrency, terminal.say)

    with_runtime(work, asks=False, temporal=temporal)


COMMANDS = [run, batch, resume, cancel, worker]
