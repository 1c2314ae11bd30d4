"""Runs a skill on a data set with a real model, and scores it."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import aclosing
from typing import BinaryIO, NamedTuple

from msgspec import Struct, field

from reyn.errors import InputError, Problem, SkillError, UsageError, WorkflowAbortedError, WorkflowPausedError
from reyn.journal.records import Spend
from reyn.jsonio import Json, JsonObject
from reyn.kernel.seam import Cursor
from reyn.proving.comparing import shortfalls
from reyn.proving.formats import Row
from reyn.runtime.options import Options
from reyn.runtime.runtime import Runtime, new_id
from reyn.runtime.streams import in_order, numbered_lines, parse_line
from reyn.skill import inputs, loader
from reyn.skill.document import Node
from reyn.skill.files import STDLIB, DiskFiles
from reyn.skill.model import Skill
from reyn.skill.reader import read


class Example(NamedTuple):
    line: int
    row: Row
    artifact: JsonObject


class Failure(Struct):
    line: int
    run_id: str
    reasons: list[str]


class Score(Struct):
    model: str
    cases: int = 0
    passed: int = 0
    reprompts: int = 0
    seconds: float = 0
    spend: Spend = field(default_factory=Spend)
    judging: Spend = field(default_factory=Spend)
    failures: list[Failure] = []


def read_examples(skill: Skill, file: BinaryIO, name: str) -> list[Example]:
    """Every row is checked before any is paid for."""
    problems: list[Problem] = []
    examples = []
    for number, line in numbered_lines(file):
        known = len(problems)
        try:
            row = read(_node(parse_line(line), name, number, depth=2), Row, problems)
            if len(problems) > known:
                continue
            if not (row.expected or row.route or row.rubric):
                raise InputError("the row expects nothing; add `expected`, `route` or `rubric`")
            if unknown := set(row.route or ()) - {*skill.phases, "end"}:
                raise InputError(f"the route names `{min(unknown)}`, which is no phase of `{skill.name}`")
            examples.append(Example(number, row, inputs.checked(skill, row.input)))
        except InputError as error:
            problems.append(Problem(name, number, str(error)))
    if problems:
        raise SkillError(problems[:50])
    return examples


def _node(value: Json, file: str, line: int, depth: int) -> Node:
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return Node(value, file, line, {key: _node(held, file, line, depth - 1) for key, held in members if depth})


class Evaluation:
    def __init__(
        self, runtime: Runtime, skill: Skill, examples: list[Example], models: list[Options], judge_model: str | None
    ) -> None:
        """One budget covers every model, and the judge."""
        self._runtime, self._skill, self._examples, self._spent = runtime, skill, examples, Spend()
        for options in models:
            runtime.world.admit(skill, options)
        self._classes = {phase.spec.model_class for each in skill.family.values() for phase in each.phases.values()}
        for asked in filter(None, (options.model for options in models)):
            if runtime.world.models.get(asked)[0] not in self._called(asked):
                raise UsageError(
                    f"{asked} would never be asked, since the class of each phase of `{skill.name}` wins over --model"
                    "\n  change the class under `models`, or take `model_class` out of a phase"
                )
        self._judge = loader.load(DiskFiles(runtime.project.root), f"{STDLIB}/judge")
        self._judge_options = Options(judge_model, max_tokens=models[0].max_tokens, max_cost=models[0].max_cost)
        if any(example.row.rubric for example in examples):
            runtime.world.admit(self._judge, self._judge_options)

    def _called(self, asked: str | None) -> set[str]:
        return {self._runtime.world.models.get(asked, model_class)[0] for model_class in self._classes}

    def _label(self, asked: str | None) -> str:
        """It names every model that has a part in the score."""
        if not asked:
            return " + ".join(sorted(self._called(None)))
        return " + ".join([asked, *sorted(self._called(asked) - {self._runtime.world.models.get(asked)[0]})])

    async def score(self, options: Options, concurrency: int, on_case: Callable[[], None]) -> Score:
        score, began = Score(self._label(options.model)), time.monotonic()
        async with aclosing(
            in_order(self._examples, lambda each: self._try(each, options, score), concurrency)
        ) as tried:
            async for failure in tried:
                score.cases += 1
                score.passed += failure is None
                score.failures += [failure] if failure else []
                on_case()
        score.seconds = time.monotonic() - began
        return score

    async def _try(self, example: Example, options: Options, score: Score) -> Failure | None:
        run_id, row, store = new_id(), example.row, self._runtime.store
        try:
            data = await self._run(self._skill, example.artifact, options, run_id, score.spend)
            visits = store.events(run_id, kinds=["phase_completed"], whole=False)
            reasons = shortfalls(row, data, [event.phase or "" for event in visits if not event.depth])
            if row.rubric and not reasons:
                reasons = await self._judged(
                    {"rubric": row.rubric, "input": example.artifact["data"], "output": data}, score
                )
        except WorkflowAbortedError as error:
            reasons = [f"it aborted: {error}"]
        except WorkflowPausedError as error:
            if any(wait.reason in ("provider", "budget") for wait in error.waits):
                # A score would blame the skill for it, and resuming this one row would give none.
                raise WorkflowPausedError(*error.waits) from None
            reasons = [f"it paused: {error}"]
        score.reprompts += sum(1 for _ in store.events(run_id, kinds=["validation_error"], whole=False))
        return Failure(example.line, run_id, reasons) if reasons else None

    async def _judged(self, case: JsonObject, score: Score) -> list[str]:
        verdict = await self._run(
            self._judge, inputs.from_value(self._judge, case), self._judge_options, new_id(), score.judging
        )
        return [] if verdict["passed"] else [f"rubric: {verdict['evidence']}"]

    async def _run(self, skill: Skill, artifact: JsonObject, options: Options, run_id: str, account: Spend) -> Json:
        run = self._runtime.begin(skill, Cursor(skill.spec.entry, artifact), options, run_id)
        try:
            return (await self._runtime.drive(run, self._spent)).data
        finally:
            account.add(run.log.summary.spend)
