"""One skill, described for someone who may want to run it."""

from __future__ import annotations

import msgspec

from reyn.jsonio import dumps
from reyn.skill import inputs, shapes
from reyn.skill.model import END, Skill


def card(skill: Skill) -> str:
    spec, post, raw = skill.spec, skill.postprocessor, skill.output.raw
    keys = ", ".join(shapes.properties(raw, raw))
    description = (post.description if post else spec.final_output_description).strip()
    lines = [
        f"{skill.name}: {spec.description.strip()}".removesuffix(": "),
        f"folder: {skill.folder}",
        f"takes:  {inputs.wanted(skill)}",
        f"gives:  `{skill.output_type}`"
        + (f" (keys: {keys})" if keys else "")
        + (f". {description}" if description else ""),
        "phases:",
    ]
    for phase in skill.phases.values():
        before = f"  (first: {', '.join(step.label for step in phase.preprocessor)})" if phase.preprocessor else ""
        lines.append(f"  {phase.name} -> {', '.join([*phase.next_phases, *[END] * phase.can_finish])}{before}")
    if post:
        lines.append(f"postprocessor: {', '.join(step.label for step in post.steps) or 'a check of the schema'}")
    declared = msgspec.to_builtins(spec.permissions) | {"credentials": spec.required_credentials}
    lines += [f"needs {kind}: {dumps(value)}" for kind, value in declared.items() if value and value != "deny"]
    return "\n".join(lines) + (f"\n\n{skill.about}" if skill.about else "")
