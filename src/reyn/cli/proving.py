"""Commands that turn runs into tests, replay tests, fork runs and score skills."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, BinaryIO

import click

from reyn.cli import flags, terminal

if TYPE_CHECKING:
    from reyn.runtime.results import Result
    from reyn.runtime.runtime import Runtime


@click.command()
@click.argument("run_id")
@click.option("--name", metavar="NAME", help="The test's name. [default: the run's id]")
@click.option("--force", is_flag=True, help="Replace a test of that name.")
def record(run_id: str, name: str | None, force: bool) -> None:
    """Save a run as a test in its skill's folder."""
    import asyncio

    from reyn.cli.inspecting import open_store
    from reyn.proving import recording

    terminal.out(asyncio.run(recording.record(open_store(), run_id, name, force)))


@click.command()
@click.argument("names", metavar="[SKILL]...", nargs=-1)
@click.option("--allow-unsafe-python", is_flag=True, help="Run unsafe Python too, instead of using what was recorded.")
def test(names: tuple[str, ...], allow_unsafe_python: bool) -> int:
    """Replay skills' tests, with no model, network or side effect.

    With no SKILL, replay all of the project's. The exit code is 1 if any fails, or if there are none.
    """
    import asyncio

    from reyn.cli.verdicts import run_tests

    return asyncio.run(run_tests(names, allow_unsafe_python))


@click.command()
@click.argument("source", metavar="RUN_ID")
@click.option(
    "--at", required=True, metavar="PHASE", help="A phase's latest visit, a visit such as review.2, or __post__."
)
@flags.model
@flags.new_run
@click.option("--run-id", metavar="ID", help="The new run's id.")
@flags.events
def fork(source: str, at: str, run_id: str | None, events: bool, **options: Any) -> None:
    """Start a new run, on today's files, from a visit of an old one."""
    from reyn.cli.progress import Progress
    from reyn.cli.session import print_result, with_runtime
    from reyn.runtime import forking
    from reyn.runtime.options import Options
    from reyn.runtime.runtime import check_id, new_id

    async def work(runtime: Runtime) -> Result:
        run = await forking.fork(
            runtime, source, at, Options.of(options), new_id() if run_id is None else check_id(run_id)
        )
        if not events:
            terminal.say(f"forked {source} at {run.cursor.key}")
        return await runtime.drive(run)

    print_result(with_runtime(work, Progress(events)))


@click.command("eval")
@click.argument("skill")
@click.argument("dataset", type=click.File("rb"))
@click.option("--model", "models", multiple=True, metavar="MODEL", help="Repeat it to compare models.")
@click.option("--judge", metavar="MODEL", help="The model that judges rubrics. [default: the settings' model]")
@click.option("--threshold", type=click.FloatRange(0, 1), default=1.0, show_default=True, help="The least pass rate.")
@flags.concurrency
@flags.new_run
@flags.as_json
def evaluate(
    skill: str,
    dataset: BinaryIO,
    models: tuple[str, ...],
    judge: str | None,
    threshold: float,
    concurrency: int,
    as_json: bool,
    **options: Any,
) -> int:
    """Score a skill on DATASET, a file of JSON Lines.

    Each row has `input`, and `expected` (fields that must match), `route` or `rubric`. The exit code is 1 if any
    model's pass rate is under the threshold, or if there are no rows.
    """
    from reyn.cli.progress import Progress
    from reyn.cli.session import with_runtime
    from reyn.cli.verdicts import print_scores
    from reyn.errors import ReynError
    from reyn.proving.evals import Evaluation, Score, read_examples
    from reyn.runtime.options import Options

    progress = Progress(for_many=True)

    async def work(runtime: Runtime) -> list[Score]:
        loaded = runtime.project.load(skill)
        if not (examples := read_examples(loaded, dataset, dataset.name)):
            raise ReynError(f"{dataset.name} has no cases\n  add a row with `input` and `expected`")
        choices = [Options.of(options | {"model": model}) for model in models or [None]]
        evaluation = Evaluation(runtime, loaded, examples, choices, judge)
        tick = progress.counter("cases", len(examples) * len(choices))
        return [await evaluation.score(choice, concurrency, tick) for choice in choices]

    scores = with_runtime(work, progress, asks=False)
    print_scores(scores, as_json)
    return 0 if all(score.passed / score.cases >= threshold for score in scores) else 1


COMMANDS = [record, test, fork, evaluate]
