"""Follows each artifact through a skill's chains of steps, as `kernel.chains` does with the data itself."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from reyn import limits
from reyn.lint.code import Code
from reyn.lint.fitting import misfits
from reyn.lint.issues import Issue, error, warning
from reyn.lint.shape import UNKNOWN, Absent, Shape, constant, described, record
from reyn.lint.steps import Steps
from reyn.skill import formats, paths, yields
from reyn.skill.model import Phase, Skill, Step
from reyn.skill.schema import Schema

_ANYTHING = Schema(True)


class Flow(NamedTuple):
    issues: list[Issue]
    seen: dict[str, list[Shape]]  # for each phase, the `data` that its model may be shown
    result: Shape
    code: Code


class Flows:
    """Works out each skill's flow once, since its callers need its result."""

    def __init__(self) -> None:
        self._known: dict[str, Flow] = {}
        self._begun: set[str] = set()

    def of(self, skill: Skill) -> Flow:
        if skill.folder not in self._known:
            self._begun.add(skill.folder)
            self._known[skill.folder] = self._follow(skill)
            self._begun.remove(skill.folder)
        return self._known[skill.folder]

    def _result_of(self, skill: Skill) -> Shape:
        if skill.folder in self._begun or len(self._begun) > limits.SUB_SKILL_DEPTH:
            return UNKNOWN
        return self.of(skill).result

    def _follow(self, skill: Skill) -> Flow:
        code = Code(skill)

        def chain(type: str, arrived: Schema, receiving: Schema, enriches: bool) -> _Chain:
            return _Chain(Steps(skill, code, self._result_of), type, described(arrived), receiving, enriches)

        issues, seen = [], {}
        for name, phase in skill.phases.items():
            chains = [chain(type, schema, schema, enriches=True) for type, schema in phase.inputs.items()]
            seen[name] = [each.preprocess(phase) for each in chains]
            issues += _over_a_union(chains)
        last = chain(skill.spec.final_output, skill.final_output, skill.output, enriches=False)
        result = last.postprocess(skill)
        return Flow(issues + last.issues, seen, result, code)


class _Chain:
    def __init__(self, steps: Steps, type: str, data: Shape, schema: Schema, enriches: bool) -> None:
        self.steps, self.type, self.data, self.schema, self.enriches = steps, type, data, schema, enriches
        self.issues = steps.issues
        self.tolerated: set[Issue] = set()  # those of steps with `skip` or `empty`
        self.skippable: dict[str, Step] = {}  # keys that only a step with `skip` writes

    def preprocess(self, phase: Phase) -> Shape:
        self.run(phase.preprocessor)
        wanted = described(self.schema)
        for misfit in misfits(self.data, wanted, admits_written=True):
            if misfit.writer:
                message = f"after the preprocessor, {misfit.under('data')}"
                self.issues.append(error("wrong-type", misfit.writer.node, message, misfit.cure))
        return self.data.held_to(wanted)

    def postprocess(self, skill: Skill) -> Shape:
        if not skill.postprocessor:
            return self.data
        self.run(skill.postprocessor.steps)
        wanted, place = described(self.schema), skill.node.at("postprocessor", "output_schema")
        for misfit in misfits(self.data, wanted):
            rule = "missing-output" if misfit.is_missing else "wrong-type"
            message = f"in the postprocessor's result, {misfit.under('data')}"
            self.issues.append(error(rule, misfit.writer.node if misfit.writer else place, message, misfit.cure))
        for key in self.skippable.keys() & wanted.required:
            message = f"the output requires `{key}`, so the run still aborts when this step is skipped"
            cure = f"take `{key}` out of `required`, or choose another `on_error`"
            self.issues.append(warning("missing-output", self.skippable[key].node.at("on_error"), message, cure))
        return self.data.held_to(wanted)

    def run(self, steps: tuple[Step, ...]) -> None:
        for step in steps:
            before = len(self.issues)
            artifact = record({"type": constant(self.type), "data": self.data})
            value = self.steps.evaluate(step, record({"artifact": artifact}))
            if step.into is not None:
                self.write(step, value)
            elif isinstance(step.spec, formats.PythonStep):
                self.merge(step, value)
            if step.spec.on_error != "fail":
                self.tolerated.update(self.issues[before:])

    def write(self, step: Step, value: Shape) -> None:
        into = step.into or ()
        if yields.unwraps(step, self.schema.raw):
            if value.fields.keys() == {into[-1]}:
                value = value.fields[str(into[-1])]
            elif value.may_be("object") and not value.is_listed:
                value = UNKNOWN
        may_skip = step.spec.on_error == "skip" and not step.apply
        try:
            self.data.at(into)
            value = UNKNOWN if may_skip else value  # the old value may stay
            self.skippable = {key: each for key, each in self.skippable.items() if into and into != (key,)}
        except Absent:
            if may_skip and len(into) == 1:
                self.skippable[str(into[0])] = step
        try:
            self.data = self.data.with_value(into, replace(value, writer=step))
        except paths.PathError as reason:
            self.issues.append(error("wrong-type", step.node.at("into"), str(reason), "choose another place"))
        if not into and self.enriches:
            is_python = isinstance(step.spec, formats.PythonStep)
            self.schema = step.schema if step.schema and is_python and not may_skip else _ANYTHING

    def merge(self, step: Step, value: Shape) -> None:
        if not value.may_be("object") and not value.may_be("null"):
            message = f"`{step.label}` returns {value.noun}, which needs an `into` to land at"
            self.issues.append(error("lost-result", step.node, message, "add `into: NAME`"))
        written = {key: replace(field, writer=step) for key, field in value.fields.items()}
        if value.is_listed or not value.may_be("object"):
            self.data = replace(self.data, written={**self.data.written, **written})
        else:  # any key may have been overwritten
            self.data = Shape({"type": "object"}, written=written)
        self.skippable = {key: each for key, each in self.skippable.items() if value.member(key) is None}


def _over_a_union(chains: list[_Chain]) -> list[Issue]:
    """What goes wrong for only some of a phase's input types is a warning, or nothing where `on_error` covers it."""

    def place(issue: Issue) -> tuple[str, int, str]:
        return issue.problem.file, issue.problem.line, issue.rule

    types_at_fault = Counter(each for chain in chains for each in set(map(place, chain.issues)))
    found = []
    for chain in chains:
        for issue in chain.issues:
            if types_at_fault[place(issue)] == len(chains):
                found.append(issue)
            elif issue not in chain.tolerated:
                problem = issue.problem._replace(message=f"when the input is `{chain.type}`, {issue.problem.message}")
                found.append(Issue(problem, "warning", issue.rule))
    return found
