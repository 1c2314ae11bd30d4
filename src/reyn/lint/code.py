"""A skill's Python as syntax trees. None of it is ever run."""

from __future__ import annotations

import ast
import posixpath
import warnings

from reyn.errors import Problem
from reyn.lint.issues import line_of
from reyn.skill import formats, functions
from reyn.skill.document import Node
from reyn.skill.model import Skill, Step
from reyn.skill.step_loader import module_file

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Module:
    def __init__(self, file: str, shown_as: str, source: str) -> None:
        self.file, self.shown_as, self.source = file, shown_as, source
        try:
            with warnings.catch_warnings(action="ignore"):
                self.body, self.is_valid = ast.parse(source).body, True
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self.body, self.is_valid = [], False
        self.functions = {node.name: node for node in self.body if isinstance(node, Function)}
        # Every name that is bound anywhere in it, other than by a top-level `def`.
        defs = set(self.functions.values())
        self.bound = {_bound_by(node) for top in self.body for node in ast.walk(top) if node not in defs}

    def at(self, node: ast.stmt | ast.expr) -> Node:
        return line_of(self.shown_as, node.lineno)

    def defines(self, name: str) -> bool:
        return name in self.functions or name in self.bound

    def why_it_lacks(self, name: str) -> list[Problem]:
        """The loader's judgement, which is silent on a module that makes names as it runs."""
        if self.defines(name):
            return []
        return functions.mistakes(self.source, self.shown_as, Node(name, self.shown_as, 1, {}))


class Code:
    def __init__(self, skill: Skill) -> None:
        self.skill = skill
        self._modules: dict[str, Module] = {}

    def module(self, name: str) -> Module | None:
        if not (file := module_file(name, self.skill.sources)):
            return None
        if file not in self._modules:
            shown_as = posixpath.normpath(f"{self.skill.folder}/{file}")
            self._modules[file] = Module(file, shown_as, self.skill.sources[file])
        return self._modules[file]

    def function(self, step: Step) -> tuple[Module, Function] | None:
        """The step's function, where it is a plain `def` that nothing wraps or may replace."""
        assert isinstance(step.spec, formats.PythonStep)
        module = self.module(step.module)
        found = module.functions.get(step.spec.function) if module else None
        if not module or not found or found.decorator_list or found.name in module.bound:
            return None
        return module, found


def _bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(ctx=ast.Store()):
            return node.id
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
        case ast.arg():
            return node.arg
        case ast.MatchMapping():
            return node.rest
        case _:  # a def, a class, an `except … as`, a pattern or a type parameter
            return name if isinstance(name := getattr(node, "name", None), str) else None
