"""What a step's function reads and returns, as far as its straight-line code shows."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from reyn.lint.code import Code, Function, Module
from reyn.lint.issues import Issue, error, warning
from reyn.lint.shape import TEXT, UNKNOWN, Absent, Shape, list_of, record, typed
from reyn.skill import paths, shapes
from reyn.skill.document import Path
from reyn.skill.model import Step

_BUILTINS = {"len": "integer", "int": "integer", "float": "number", "str": "string", "bool": "boolean"}
_BUILTINS |= dict.fromkeys(("list", "sorted", "tuple"), "array")
_TEXT_METHODS = dict.fromkeys(("join", "format", "strip", "lower", "upper", "replace"), "string")
_TEXT_METHODS |= dict.fromkeys(("split", "splitlines"), "array")
_NOT_JSON = ("set", "frozenset", "map", "filter", "zip", "range", "reversed", "enumerate")
_MUTATORS = ("update", "setdefault", "pop", "popitem", "clear", "append", "extend", "insert", "remove")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


class _Value(NamedTuple):
    shape: Shape = UNKNOWN
    path: Path | None = None  # where in the argument it is from


_Names = dict[str, _Value]


def follow(code: Code, step: Step, argument: Shape, path: Path, issues: list[Issue]) -> Shape:
    """The shape of what the function returns. Its mistakes join `issues`."""
    if not (found := code.function(step)):
        return UNKNOWN
    module, function = found
    if flaw := _flaw(module, function):
        issues.append(error("bad-function", module.at(function), f"`{function.name}` {flaw[0]}", flaw[1]))
        return UNKNOWN
    exits = [node for node in _own_nodes(function.body) if isinstance(node, ast.Return | ast.Raise)]
    if step.has_place and not any(isinstance(node, ast.Raise) or node.value for node in exits):
        message = f"`{function.name}` returns nothing, so its step writes null"
        issues.append(warning("bad-function", module.at(function), message, "`return` the result"))
    parameters = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
    with suppress(RecursionError):
        return _Reader(module, issues).body(function, dict.fromkeys(parameters[:1], _Value(argument, path)))
    return UNKNOWN


def _flaw(module: Module, function: Function) -> tuple[str, str] | None:
    given = function.args
    positional = len(given.posonlyargs) + len(given.args)
    if positional - len(given.defaults) > 1 or None in given.kw_defaults or not (positional or given.vararg):
        return "cannot be called with one argument", "take just the artifact, or in an `iterate` the item"
    if isinstance(function, ast.AsyncFunctionDef):
        return "is async, and a step is never awaited", "make it a plain `def`"
    for node in _own_nodes(function.body):
        if isinstance(node, ast.Yield | ast.YieldFrom):
            return "is a generator, which is not JSON", "return a list"
        match node:
            case ast.Return(ast.Set() | ast.SetComp() | ast.GeneratorExp()):
                return "returns a set or a generator, which is not JSON", "wrap it in `sorted(…)` or `list(…)`"
            case ast.Return(ast.Call(ast.Name(name))) if name in _NOT_JSON and not module.defines(name):
                return f"returns `{name}(…)`, which is not JSON", "wrap it in `sorted(…)` or `list(…)`"
    return None


def _own_nodes(statements: list[ast.stmt]) -> Iterator[ast.AST]:
    """All in them, but for the insides of inner functions."""
    pending: list[ast.AST] = [*statements]
    for node in pending:
        yield node
        pending += () if isinstance(node, _SCOPES) else ast.iter_child_nodes(node)


class _Reader:
    """Reads only what is sure to run: a key that is used under a condition may be guarded by it."""

    def __init__(self, module: Module, issues: list[Issue]) -> None:
        self.module, self.issues = module, issues

    def body(self, function: Function, names: _Names) -> Shape:
        for statement in function.body:
            if isinstance(statement, ast.Return):
                return self.value(statement.value, names).shape if statement.value else UNKNOWN
            if isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name):
                value = self.value(statement.value, names)
                names[target.id] = value if self.survives(statement, names) else _Value()
                continue
            for field in ("value", "test", "iter"):
                if isinstance(head := getattr(statement, field, None), ast.expr):
                    self.value(head, names)
            self.survives(statement, names)
            if any(isinstance(node, ast.Return) for node in _own_nodes([statement])):
                break
        return UNKNOWN

    def survives(self, statement: ast.stmt, names: _Names) -> bool:
        """Drops the names that the statement binds. If it may change an object, drops them all and gives False."""
        if isinstance(statement, _SCOPES) or self.may_mutate(statement, names):
            names.clear()
            return False
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                names.pop(node.id, None)
        return True

    def may_mutate(self, top: ast.AST, names: _Names) -> bool:
        def is_container(node: ast.expr) -> bool:
            shape = _Reader(self.module, []).value(node, names).shape if _is_place(node) else TEXT
            return shape.may_be("object") or shape.may_be("array")

        for node in ast.walk(top):
            match node:
                case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.AugAssign():
                    return True
                case ast.Call(ast.Name(name)) if name in _BUILTINS:
                    pass
                case ast.Call(ast.Attribute(attr=name)) if name in _MUTATORS:
                    return True
                case ast.Call() if any(map(is_container, (*node.args, *(each.value for each in node.keywords)))):
                    return True
        return False

    def value(self, node: ast.expr, names: _Names) -> _Value:
        match node:
            case ast.Name():
                return names.get(node.id, _Value())
            case ast.Constant(value=str() | int() | float() as literal):
                return _Value(typed(shapes.type_of(literal)))
            case ast.Subscript(slice=ast.Constant(value=str() | int() as key)):
                return self.member(node, self.value(node.value, names), key)
            case ast.Dict():
                fields = [self.value(each, names).shape for each in node.values]
                keys = [key.value for key in node.keys if isinstance(key, ast.Constant) and isinstance(key.value, str)]
                is_literal = len(keys) == len(fields)
                return _Value(record(dict(zip(keys, fields, strict=True))) if is_literal else typed("object"))
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp():
                item = self.comprehension(node, names)
                return _Value(list_of(item) if isinstance(node, ast.ListComp) else UNKNOWN)
            case ast.IfExp(test=first) | ast.BoolOp(values=[first, *_]):
                self.value(first, names)
            case ast.Call():
                return _Value(self.call(node, names))
            case ast.Lambda() | ast.DictComp():
                pass
            case _:
                for child in ast.iter_child_nodes(node):
                    if isinstance(child, ast.expr):
                        self.value(child, names)
        if isinstance(node, ast.List | ast.Tuple):
            return _Value(list_of(UNKNOWN))
        return _Value(TEXT if isinstance(node, ast.JoinedStr) else UNKNOWN)

    def member(self, node: ast.expr, parent: _Value, key: str | int) -> _Value:
        if parent.path is None or (isinstance(key, int) and parent.shape.types != {"array"}):
            return _Value()
        path = (*parent.path, str(key))
        if (shape := parent.shape.member(str(key))) is None:
            message = f"there is nothing at `{paths.show(path)}`"
            cure = Absent(parent.shape, parent.path, str(key)).cure
            self.issues.append(error("missing-path", self.module.at(node), message, cure))
            return _Value()
        return _Value(shape, path)

    def comprehension(self, node: ast.ListComp | ast.GeneratorExp | ast.SetComp, names: _Names) -> Shape:
        loop, *others = node.generators
        items = self.value(loop.iter, names)
        if others or loop.ifs or not isinstance(loop.target, ast.Name):
            return UNKNOWN
        item = _Value(items.shape.item, items.path and (*items.path, "0"))
        return self.value(node.elt, names | {loop.target.id: item}).shape

    def call(self, node: ast.Call, names: _Names) -> Shape:
        receiver = self.value(node.func.value, names).shape if isinstance(node.func, ast.Attribute) else UNKNOWN
        for argument in (*node.args, *(each.value for each in node.keywords)):
            self.value(argument, names)
        match node.func:
            case ast.Name(name) if name in _BUILTINS and not self.module.defines(name):
                return typed(_BUILTINS[name])
            case ast.Attribute(attr=name) if name in _TEXT_METHODS and receiver.types == {"string"}:
                return list_of(TEXT) if _TEXT_METHODS[name] == "array" else TEXT
        return UNKNOWN


def _is_place(node: ast.expr) -> bool:
    while isinstance(node, ast.Subscript):
        node = node.value
    return isinstance(node, ast.Name)
