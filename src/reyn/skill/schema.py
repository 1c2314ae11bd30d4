"""Checking values against an author's JSON Schema."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import jsonschema_rs

from reyn.jsonio import Json
from reyn.skill.document import Node, Path

_MESSAGE_WIDTH = 400


class Finding(NamedTuple):
    path: Path
    message: str
    unexpected: tuple[str, ...] = ()  # the keys that the object at `path` has no room for

    @property
    def dotted(self) -> str:
        return ".".join(map(str, self.path))

    def under(self, place: str) -> str:
        return f"{'.'.join(filter(None, (place, self.dotted)))}: {self.message}".removeprefix(": ")


class Schema:
    def __init__(self, raw: Json, name: str | None = None, description: str = "", node: Node | None = None) -> None:
        self.raw, self.name, self.description, self.node = raw, name, description, node

    @cached_property
    def validator(self) -> jsonschema_rs.Validator:
        if isinstance(self.raw, dict) and "$schema" in self.raw:
            return jsonschema_rs.validator_for(self.raw, offline=True)
        return jsonschema_rs.Draft7Validator(self.raw, offline=True)

    def check(self, value: Json, lenient: bool = False, in_full: Sequence[Path] = ()) -> list[Finding]:
        """With `lenient`, `required` binds the top level alone, and whatever lies under a path of `in_full`."""
        if self.validator.is_valid(value):
            return []
        errors, places = self.validator.iter_errors(value), set(in_full)
        return [_finding(error) for error in errors if not (lenient and _forgiven(error, places))]


def summary(findings: Sequence[Finding], place: str = "data") -> str:
    more = f"; and {len(findings) - 10} more" if len(findings) > 10 else ""
    return "; ".join(finding.under(place) for finding in findings[:10]) + more


def prefixes(path: Path) -> list[Path]:
    """From the root down to the path itself, spelt as an author's paths are."""
    spelt = tuple(map(str, path))
    return [spelt[:length] for length in range(len(path) + 1)]


def _branches(error: Any) -> list[list[Any]]:
    """For an `anyOf` or `oneOf` that nothing matched, the errors of each alternative."""
    unmatched = jsonschema_rs.ValidationErrorKind.AnyOf | jsonschema_rs.ValidationErrorKind.OneOfNotValid
    return error.kind.context if isinstance(error.kind, unmatched) else []


def _forgiven(error: Any, in_full: set[Path]) -> bool:
    # Filtering errors, where one might have cut `required` from the schema, leaves `not`, `if` and `oneOf` whole.
    if error.kind.name == "required" and error.schema_path[-1] == "required":
        path = tuple(error.instance_path)
        return bool(path) and in_full.isdisjoint(prefixes(path))
    return any(all(_forgiven(each, in_full) for each in branch) for branch in _branches(error))


def _finding(error: Any) -> Finding:
    message = error.message
    if len(message) > _MESSAGE_WIDTH:  # it quotes the value, which may be huge
        message = f"{message[: _MESSAGE_WIDTH // 2]} … {message[-_MESSAGE_WIDTH // 2 :]}"
    if reasons := [_finding(branch[0]) for branch in _branches(error)[:5] if branch]:
        depth = len(error.instance_path)
        message += f" ({'; or '.join(Finding(each.path[depth:], each.message).under('') for each in reasons)})"
    return Finding(tuple(error.instance_path), message, tuple(getattr(error.kind, "unexpected", ())))
