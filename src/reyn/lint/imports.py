"""Imports and names in the Python that a skill's steps can reach."""

from __future__ import annotations

import ast
import builtins
import posixpath
import sys
from collections.abc import Collection, Iterable, Iterator

from reyn.lint.code import Code, Function, Module
from reyn.lint.issues import Issue, error
from reyn.sandbox.policy import SAFE_MODULES
from reyn.skill import formats
from reyn.skill.model import Skill

_UNSAFE = "give the function `mode: unsafe` in `permissions.python`"
_CATCHING = {"ImportError", "ModuleNotFoundError", "NameError", "OSError", "Exception", "BaseException"}


def check(skill: Skill, code: Code, allowed_modules: Collection[str] | None) -> Iterator[Issue]:
    allowed = None if allowed_modules is None else SAFE_MODULES | {name.partition(".")[0] for name in allowed_modules}
    for is_safe in (True, False):
        walk = _Walk(code, is_safe, allowed)
        for step in skill.steps.values():
            if isinstance(step.spec, formats.PythonStep) and step.is_unsafe != is_safe:
                walk.reach(step.module, [step.spec.function])
        yield from walk.issues()


class _Walk:
    """Visits each module's top level, and each of its functions that is named by code already visited."""

    def __init__(self, code: Code, is_safe: bool, allowed: Collection[str] | None) -> None:
        self.code, self.is_safe, self.allowed = code, is_safe, allowed
        self.pending: list[tuple[Module, str | None]] = []
        self.reached: set[tuple[Module, str | None]] = set()

    def reach(self, name: str, wanted: Iterable[str] = ()) -> Module | None:
        if module := self.code.module(name):
            self.add(module, None, *wanted)
        return module

    def add(self, module: Module, *names: str | None) -> None:
        for name in names:
            if (name is None or name in module.functions) and (module, name) not in self.reached:
                self.reached.add((module, name))
                self.pending.append((module, name))

    def issues(self) -> Iterator[Issue]:
        for module, name in self.pending:  # it grows
            if not module.is_valid:
                yield from (Issue(problem, "error", "load") for problem in module.why_it_lacks(""))
            top = [module.functions[name]] if name else [each for each in module.body if not isinstance(each, Function)]
            for node in _unguarded(top):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    yield from self.imported(module, node)
                elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                    yield from self.named(module, node)

    def named(self, module: Module, node: ast.Name) -> Iterator[Issue]:
        self.add(module, node.id)
        if module.defines(node.id) or node.id.startswith("__"):
            return
        if node.id == "open" and self.is_safe:
            cure = f"read or write the file in a `run_op` step, or {_UNSAFE}"
            yield error("forbidden-import", module.at(node), "safe Python cannot open files", cure)
        elif not hasattr(builtins, node.id) and module.why_it_lacks(node.id):
            cure = f"add `import {node.id}`" if node.id in sys.stdlib_module_names else "define it, or mend the name"
            yield error("missing-name", module.at(node), f"`{node.id}` is not defined", cure)

    def imported(self, module: Module, node: ast.Import | ast.ImportFrom) -> Iterator[Issue]:
        wanted = [each.name for each in node.names]
        if isinstance(node, ast.Import):
            for name in wanted:
                yield from self.one(module, node, name, None)
        elif not node.level:
            yield from self.one(module, node, node.module or "", wanted)
        else:
            path = posixpath.join(module.file, *[".."] * node.level, node.module or "")
            yield from self.own(module, node, posixpath.normpath(path).replace("/", ".").strip("."), wanted)

    def one(self, module: Module, node: ast.stmt, name: str, wanted: list[str] | None) -> Iterator[Issue]:
        top = name.partition(".")[0]
        if self.is_own(top, module):
            yield from self.own(module, node, name, wanted)
        elif self.is_safe and self.allowed is not None and top not in self.allowed:
            message = f"safe Python may not import `{top}`, and the skill has no {top}.py"
            cure = f"add it to `python.allowed_modules` in reyn.yaml, or {_UNSAFE}"
            yield error("forbidden-import", module.at(node), message, cure)

    def own(self, importer: Module, node: ast.stmt, name: str, wanted: list[str] | None) -> Iterator[Issue]:
        for each in wanted or ():
            self.reach(f"{name}.{each}".lstrip("."))
        if not (module := self.reach(name, wanted or ())) or module.file.endswith("__init__.py"):
            return
        for each in wanted or ():
            if each != "*" and module.is_valid and module.why_it_lacks(each):
                message = f"{module.shown_as} has no `{each}`"
                yield error("missing-name", importer.at(node), message, "define it there, or mend the name")

    def is_own(self, top: str, importer: Module) -> bool:
        """As the sandbox decides: a module does not import itself, and a bare folder hides no library."""
        if own := self.code.module(top):
            return own is not importer or own.file.endswith("__init__.py")
        is_folder = any(file.startswith(f"{top}/") for file in self.code.skill.sources)
        return is_folder and top not in sys.stdlib_module_names


def _unguarded(top: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Leaves out what is tried or tested for, as under `except ImportError` or `if TYPE_CHECKING`."""
    pending = list(top)
    for node in pending:
        yield node
        match node:
            case ast.If() if {"TYPE_CHECKING", "__name__", "platform", "version_info"} & _words(node.test):
                pass
            case ast.Try() if any(not each.type or _words(each.type) & _CATCHING for each in node.handlers):
                pending += node.finalbody
            case _:
                pending += ast.iter_child_nodes(node)


def _words(test: ast.expr) -> set[str]:
    return {getattr(node, "id", "") or getattr(node, "attr", "") for node in ast.walk(test)}
