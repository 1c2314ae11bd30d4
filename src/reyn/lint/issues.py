"""What the linter reports."""

from __future__ import annotations

from typing import Literal, NamedTuple

from reyn.errors import Problem
from reyn.jsonio import JsonObject
from reyn.skill.document import Node


class Issue(NamedTuple):
    problem: Problem
    severity: Literal["error", "warning"]
    rule: str

    def as_json(self) -> JsonObject:
        return self.problem._asdict() | {"severity": self.severity, "rule": self.rule}

    def __str__(self) -> str:
        return str(self.problem._replace(message=f"{self.severity}: {self.problem.message}"))


def error(rule: str, place: Node, message: str, cure: str) -> Issue:
    return Issue(place.problem(message, cure), "error", rule)


def warning(rule: str, place: Node, message: str, cure: str) -> Issue:
    return Issue(place.problem(message, cure), "warning", rule)


def line_of(file: str, line: int) -> Node:
    """A place outside YAML: in instructions, or in Python."""
    return Node(None, file, line, {})
