"""What `reyn test` and `reyn eval` print."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING

import msgspec

from reyn.cli import terminal, wording
from reyn.errors import SkillError
from reyn.kernel.seam import Rules
from reyn.proving import cases
from reyn.proving.playback import play
from reyn.runtime.project import Project
from reyn.runtime.python_steps import PythonSteps
from reyn.skill import loader, lookup
from reyn.skill.files import STDLIB, DiskFiles

if TYPE_CHECKING:
    from reyn.proving.evals import Score

_LISTED_FAILURES = 20


async def run_tests(names: Sequence[str], run_unsafe: bool) -> int:
    project = Project()
    files, settings = DiskFiles(project.root), project.offline_settings
    bundled = (f"{STDLIB}/{name}" for name in files.names("reyn/tests"))
    folders = list(map(project.find, names)) or [*lookup.project_skills(files), *bundled]
    rules, passed, failed = Rules(settings.strict, settings.output_language), 0, 0
    async with aclosing(PythonSteps(project.root, settings.allowed_modules)) as python:
        for folder in folders:
            skill = None
            for path in cases.test_files(project.root, folder):
                try:
                    skill = skill or loader.load(files, folder)
                    reasons = await play(skill, cases.read_test(project.root, path), rules, python, run_unsafe)
                except SkillError as error:
                    reasons = str(error).split("\n")
                terminal.out(f"{'FAIL' if reasons else 'ok  '} {path}" + "".join(f"\n     {line}" for line in reasons))
                passed, failed = passed + (not reasons), failed + bool(reasons)
    if not passed + failed:
        terminal.say("There are no tests. Run a skill, then `reyn record RUN_ID`.")
        return 1
    terminal.out(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


def print_scores(scores: Sequence[Score], as_json: bool) -> None:
    if as_json:
        for score in scores:
            terminal.out_json(msgspec.to_builtins(score) | {"pass_rate": score.passed / score.cases})
        return
    for score in scores:
        for failure in score.failures[:_LISTED_FAILURES]:
            reasons = "".join(f"\n     {terminal.one_line(reason, 300)}" for reason in failure.reasons)
            terminal.out(f"FAIL line {failure.line} on {score.model} (reyn show {failure.run_id}){reasons}")
        if len(score.failures) > _LISTED_FAILURES:
            terminal.out(f"and {len(score.failures) - _LISTED_FAILURES} more; --json lists them all")
    rows = (
        (
            *(score.model, f"{score.passed}/{score.cases}", f"{score.passed / score.cases:.1%}", str(score.reprompts)),
            *(f"{score.spend.tokens:,}", wording.cost(score.spend.cost), f"{score.seconds:.1f} s"),
        )
        for score in scores
    )
    terminal.table(("MODEL", "PASSED", "RATE", "RE-PROMPTS", "TOKENS", "COST", "TIME"), rows)
    for score in (score for score in scores if score.judging.calls):
        terminal.out(f"judging {score.model} took {wording.spend(score.judging)}")
