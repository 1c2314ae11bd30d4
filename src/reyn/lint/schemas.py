"""Mistakes in a schema that JSON Schema itself allows."""

from __future__ import annotations

import difflib
from collections.abc import Iterator

from reyn.lint.issues import Issue, warning
from reyn.skill import shapes
from reyn.skill.model import Skill


def check(skill: Skill) -> Iterator[Issue]:
    schemas = {skill.final_output, *(schema for phase in skill.phases.values() for schema in phase.inputs.values())}
    schemas |= {skill.postprocessor.schema} if skill.postprocessor else set()
    for node in (schema.node for schema in schemas if schema.node):
        for path, part in shapes.walk(node.value):
            declared, required = part.get("properties", {}), part.get("required", [])
            for index, name in enumerate(required):
                if name not in declared and (
                    near := difflib.get_close_matches(name, declared.keys() - required, 1, 0.8)
                ):
                    message = f"`{name}` is required, and is not among the properties"
                    yield warning(
                        "misspelt-key", node.at(*path, "required", index), message, f"did you mean `{near[0]}`?"
                    )
