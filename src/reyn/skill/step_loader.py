"""Turns the steps that an author wrote into steps that can run."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Sequence
from typing import Any

from reyn.errors import Problem, suggest
from reyn.skill import formats, functions, op_table, paths
from reyn.skill.artifacts import Artifacts
from reyn.skill.document import Node, Path
from reyn.skill.model import Step
from reyn.skill.reader import tagged


def module_name(written: str) -> str:
    """`stats`, `stats.py` and `./stats.py` are one module."""
    return posixpath.normpath(written.removesuffix(".py")).replace("/", ".")


def module_file(module: str, sources: dict[str, str]) -> str | None:
    stem = module.replace(".", "/")
    return next((file for file in (f"{stem}.py", f"{stem}/__init__.py") if file in sources), None)


class StepLoader:
    def __init__(
        self,
        permissions: formats.Permissions,
        artifacts: Artifacts,
        sources: Callable[[], dict[str, str]],
        sub_skill: Callable[[Node], str | None],
        problems: list[Problem],
        folder: str = ".",
    ) -> None:
        self._folder = folder
        self._permitted = {
            (module_name(entry.module), entry.function): entry for entry in permissions.python if entry and entry.module
        }
        self._artifacts, self._sources, self._sub_skill, self._problems = artifacts, sources, sub_skill, problems
        self.by_address: dict[str, Step] = {}

    def chain(self, specs: Sequence[formats.StepFormat], node: Node, owner: str) -> tuple[Step, ...]:
        nodes = node.children.values() if isinstance(node.value, list) else [node]
        return tuple(
            self._step(spec, child, f"{owner}.{index}", bool(spec.into), in_iterate=False)
            for index, (spec, child) in enumerate(zip(specs, nodes, strict=False))
            if spec
        )

    def _step(self, spec: formats.StepFormat, node: Node, address: str, has_place: bool, in_iterate: bool) -> Step:
        node = tagged(node)
        parts: dict[str, Any] = {}
        if spec.into and not in_iterate and (into := self._path(node.at("into"), in_iterate)):
            parts["into"] = into[len(paths.DATA) :]
        if spec.into and not has_place:
            message = "an `into` inside `apply` writes nothing"
            self._problems.append(node.at("into").problem(message, "move it up, beside `over`"))
        for key in ("over", "target"):
            if getattr(spec, key, None):
                parts["source"] = self._path(node.at(key), in_iterate)
        for key in ("output_schema", "schema"):
            if getattr(spec, key, None) is not None:
                parts["schema"] = self._artifacts.schema(node.at(key))
        match spec:
            case formats.PythonStep() if spec.module and spec.function:
                parts["module"] = module_name(spec.module)
                parts["permission"] = self._python(spec, parts["module"], node)
            case formats.RunSkillStep():
                parts["sub_skill"] = self._sub_skill(node.at("skill")) if spec.skill else None
                self._references(node.at("input"), in_iterate)
            case formats.IterateStep() if spec.apply:
                parts["apply"] = self._step(
                    spec.apply, node.at("apply"), f"{address}.apply", has_place, in_iterate=True
                )
            case formats.RunOpStep() if spec.op is not None:
                parts["sub_skill"] = self._op(spec, node, in_iterate)
        step = self.by_address[address] = Step(address=address, spec=spec, node=node, has_place=has_place, **parts)
        return step

    def _path(self, node: Node, in_iterate: bool, parse: Callable[[str], Path] = paths.parse) -> Path | None:
        try:
            path = parse(node.value)
        except paths.PathError as error:
            self._problems.append(node.problem(*str(error).split("; ", 1)))
            return None
        if path[0] != "artifact" and not in_iterate:
            message = f"`{node.value}` has a meaning only inside an `iterate`"
            self._problems.append(node.problem(message, "name a place in the artifact"))
        return path

    def _references(self, node: Node, in_iterate: bool) -> None:
        for place, text in paths.references(node.value):
            self._path(node.at(*place)._replace(value=text), in_iterate, paths.parse_reference)

    def _python(self, spec: formats.PythonStep, module: str, node: Node) -> formats.PythonPermission | None:
        sources = self._sources()
        if file := module_file(module, sources):
            shown = posixpath.normpath(f"{self._folder}/{file}")
            self._problems += functions.mistakes(sources[file], shown, node.at("function"))
        else:
            cure = suggest(f"{module}.py", sources, "put the file beside skill.md")
            self._problems.append(node.at("module").problem(f"the skill has no module `{spec.module}`", cure))
        permission = self._permitted.get((module, spec.function))
        if not permission:
            entry = f"{{module: {module}, function: {spec.function}, mode: {spec.mode or 'safe'}}}"
            message = f"`{module}.{spec.function}` has no entry in the skill's permissions"
            self._problems.append(node.problem(message, f"add `- {entry}` to `permissions.python` in skill.md"))
        return permission

    def _op(self, spec: formats.RunOpStep, node: Node, in_iterate: bool) -> str | None:
        """Checks what can be known of the op now, and gives the sub-skill that it names, if any."""
        written = node.at("op")
        self._references(written, in_iterate)
        for child in node.at("args_from").children.values():
            if isinstance(child.value, str):
                self._path(child, in_iterate)
        try:
            op = op_table.entry_for(spec.op)
        except LookupError as error:
            self._problems.append(written.problem(*str(error).split("; ", 1)))
            return None
        if op.kind == "ask_user":
            self._problems.append(written.problem("a step cannot use `ask_user`", "let a phase ask the question"))
        late = {*spec.args_from, *(place[0] for place, _ in paths.references(spec.op))}
        for finding in op.schema.check(spec.op | dict.fromkeys(spec.args_from)):
            if not (finding.path and finding.path[0] in late):
                cure = f"its fields are: {', '.join(op.schema.raw['properties'])}"
                self._problems.append(written.at(*finding.path).problem(finding.under("op"), cure))
        for tag in late & {"kind", "op"}:
            self._problems.append(written.problem(f"an op's `{tag}` cannot come from data", "write it out"))
        names_a_skill = op.kind == "run_skill" and "skill" not in late and isinstance(spec.op.get("skill"), str)
        return self._sub_skill(written.at("skill")) if names_a_skill else None
