"""The shape that one step yields, and its mistakes, as `kernel.steps` would meet them."""

from __future__ import annotations

import re
from collections.abc import Callable

from reyn.lint import calls
from reyn.lint.code import Code
from reyn.lint.fitting import misfits, refusal
from reyn.lint.issues import Issue, error, warning
from reyn.lint.shape import TEXT, UNKNOWN, Absent, Shape, constant, described, list_of, record, typed
from reyn.skill import formats, inputs, op_table, paths
from reyn.skill.document import Node, Path
from reyn.skill.model import Skill, Step

_INTEGER, _FLAG = typed("integer"), typed("boolean")
_COMMAND = {"returncode": _INTEGER, "stdout": TEXT, "stderr": TEXT}
# What each op adds to the fields that it was asked with, by its verb or else its kind.
_OUTCOMES: dict[str, dict[str, Shape]] = {
    "read": {"content": TEXT},
    "glob": {"matches": list_of(TEXT), "count": _INTEGER},
    "grep": {"matches": list_of(UNKNOWN), "count": _INTEGER, "too_large_to_search": list_of(TEXT)},
    "lint": {"passed": _FLAG, "issues": list_of(TEXT)},
    "web_fetch": {"content": TEXT, "status_code": _INTEGER},
    "mcp": {"content": TEXT},
    "shell": _COMMAND,
    "sandboxed_exec": _COMMAND,
}
_SOMETIMES = {"truncated": {"type": "boolean"}, "error": {"type": "string"}}
# Only at the start of a text: further in, it may be a template that the step means to write.
_OTHER_SYNTAX = re.compile(r"(?:\{\{? *|\$\(?)((?:artifact|data|item)\.[\w.]*\w)")


class Steps:
    def __init__(self, skill: Skill, code: Code, result_of: Callable[[Skill], Shape]) -> None:
        self.skill, self.code, self.result_of = skill, code, result_of
        self.issues: list[Issue] = []

    def evaluate(self, step: Step, scope: Shape) -> Shape:
        """`scope` holds the artifact and, inside an `iterate`, the item and its index."""
        item = scope.fields.get("item")
        subject = step.source or (paths.ITEM if item else paths.DATA)
        match step.spec:
            case formats.PythonStep():
                return self.python(step, paths.ITEM if item else ("artifact",), scope)
            case formats.RunSkillStep() as spec:
                skill, artifact = self.skill.family[step.sub_skill or ""], scope.fields["artifact"]
                if spec.input is not None:
                    return self.sub_skill(skill, self.template(step.node.at("input"), scope), step.node.at("input"))
                knows_type = any(type in skill.entry.inputs for type in artifact.fields["type"].values or ())
                return self.sub_skill(skill, item or (artifact if knows_type else artifact.fields["data"]), step.node)
            case formats.IterateStep():
                return self.iterate(step, subject, scope)
            case formats.ValidateStep():
                target = self.find(subject, step.node.at("target"), scope)
                for misfit in misfits(target, described(step.schema)) if step.schema and not step.has_place else ():
                    message = f"this check can never pass: {misfit.under(paths.show(subject))}"
                    self.issues.append(error("wrong-type", step.node, message, misfit.cure))
                return list_of(record({"path": TEXT, "message": TEXT}))
            case formats.LintPlanStep():
                return self.lint_plan(step, subject, scope)
            case formats.RunOpStep() as spec:
                return self.op(step, spec, scope)

    def find(self, path: Path, place: Node, scope: Shape) -> Shape:
        try:
            return scope.at(path)
        except Absent as absent:
            self.issues.append(error("missing-path", place, f"there is nothing at `{paths.show(path)}`", absent.cure))
            return UNKNOWN

    def template(self, node: Node, scope: Shape) -> Shape:
        """As `paths.expand`."""
        members = {str(key): self.template(child, scope) for key, child in node.children.items()}
        if isinstance(node.value, dict):
            return record(members)
        if isinstance(node.value, list):
            return list_of(members["0"] if len(members) == 1 else UNKNOWN)
        if not isinstance(node.value, str):
            return constant(node.value)
        if lookalike := _OTHER_SYNTAX.match(node.value):
            cure = f"write `${{{re.sub(r'^data', 'artifact', lookalike[1])}}}`"
            self.issues.append(warning("literal-reference", node, f"`{lookalike[1]}` is passed on as text", cure))
        found = [self.find(paths.parse_reference(text), node, scope) for _, text in paths.references(node.value)]
        if paths.sole_reference(node.value) is not None:
            return found[0]
        return TEXT if "${" in node.value else constant(node.value)

    def python(self, step: Step, argument: Path, scope: Shape) -> Shape:
        returned = calls.follow(self.code, step, scope.at(argument), argument, self.issues)
        if not step.schema:
            return returned
        declared = described(step.schema)
        for misfit in misfits(returned, declared):
            message = f"`{step.label}` cannot fit its output_schema: {misfit.under('result')}"
            self.issues.append(error("wrong-type", step.node.at("output_schema"), message, misfit.cure))
            returned = UNKNOWN
        return returned.held_to(declared)

    def sub_skill(self, skill: Skill, given: Shape, place: Node) -> Shape:
        if reason := refusal(given, skill):
            message = f"the input cannot fit `{skill.name}`: {reason}"
            self.issues.append(error("sub-skill-input", place, message, f"give {inputs.wanted(skill)} as `input`"))
        return self.result_of(skill)

    def iterate(self, step: Step, over: Path, scope: Shape) -> Shape:
        assert step.apply, "the loader refuses an `iterate` without `apply`"
        items = self.find(over, step.node.at("over"), scope)
        if not items.may_be("array"):
            shown = paths.show(over)
            lists = [f"`{shown}.{key}`" for key, field in items.fields.items() if field.types == {"array"}]
            cure = f"did you mean {' or '.join(lists)}?" if lists else "name a list, or make one in an earlier step"
            self.issues.append(
                error("not-a-list", step.node.at("over"), f"`{shown}` is {items.noun}, not a list", cure)
            )
        return list_of(self.evaluate(step.apply, record(scope.fields | {"item": items.item, "index": _INTEGER})))

    def lint_plan(self, step: Step, subject: Path, scope: Shape) -> Shape:
        plan = self.find(subject, step.node.at("over"), scope)
        if plan.member("phases") is None:
            message, cure = f"`{paths.show(subject)}` is no plan: it has no `phases`", "name the plan with `over`"
            self.issues.append(error("wrong-type", step.node.at("over"), message, cure))
        if not step.has_place:
            self.issues.append(warning("lost-result", step.node, "the findings go nowhere", "add `into: findings`"))
        return list_of(TEXT)

    def op(self, step: Step, spec: formats.RunOpStep, scope: Shape) -> Shape:
        op, written, taken = op_table.entry_for(spec.op), step.node.at("op"), step.node.at("args_from")
        places = {key: written.at(key) for key in spec.op} | {key: taken.at(key) for key in spec.args_from}
        request = {key: self.template(written.at(key), scope) for key in spec.op if key not in spec.args_from}
        request |= {key: self.find(paths.parse(path), taken.at(key), scope) for key, path in spec.args_from.items()}
        for misfit in misfits(record(request), described(op.schema)):
            place = places.get(str(misfit.path[0]), written)
            self.issues.append(error("wrong-type", place, misfit.under("op"), "take the value from another place"))
        outcome = _OUTCOMES.get(op.verb or op.kind, {})
        if op.kind == "run_skill":
            skill = self.skill.family.get(step.sub_skill or "")
            outcome = {"final_output": self.sub_skill(skill, request["input"], places["input"]) if skill else UNKNOWN}
        fields = op_table.result_of(request, outcome) | {"status": TEXT}
        return Shape({"type": "object", "properties": _SOMETIMES}, written=fields)
