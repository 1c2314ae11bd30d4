"""Lints one skill."""

from __future__ import annotations

from typing import Literal, NamedTuple

from reyn.errors import Problem, SkillError
from reyn.jsonio import JsonObject
from reyn.skill import loader
from reyn.skill.files import DiskFiles
from reyn.skill.op_table import OPS


class Issue(NamedTuple):
    problem: Problem
    severity: Literal["error", "warning"]
    rule: str

    def as_json(self) -> JsonObject:
        return self.problem._asdict() | {"severity": self.severity, "rule": self.rule}

    def __str__(self) -> str:
        return str(self.problem._replace(message=f"{self.severity}: {self.problem.message}"))


def lint(root: str, folder: str) -> list[Issue]:
    try:
        skill = loader.load(DiskFiles(root), folder)
    except SkillError as error:
        return [Issue(problem, "error", "load") for problem in error.problems]
    undeclared = {op.kind for op in OPS if not op.is_declared(skill.spec.permissions)}
    return [
        Issue(
            phase.node.at("allowed_ops", index).problem(
                f"`{kind}` is allowed here but never offered", "declare it in the skill's `permissions`"
            ),
            "warning",
            "undeclared-op",
        )
        for phase in skill.phases.values()
        for index, kind in enumerate(phase.spec.allowed_ops)
        if kind in undeclared
    ]
