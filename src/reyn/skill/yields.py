"""What a step is known, from schemas alone, to yield."""

from __future__ import annotations

from reyn.jsonio import Json
from reyn.skill import formats, shapes
from reyn.skill.model import Skill, Step


def unwraps(step: Step, receiving: Json) -> bool:
    """Whether a function's `{word_count: 847}` lands at `word_count` as `847`."""
    if not isinstance(step.spec, formats.PythonStep) or not step.into:
        return False
    if step.schema:
        return shapes.properties(step.schema.raw, step.schema.raw).keys() == {step.into[-1]}
    wanted = shapes.types(receiving, shapes.at(receiving, step.into))
    return wanted is not None and "object" not in wanted


def known_types(skill: Skill, step: Step, receiving: Json) -> set[str] | None:
    match step.spec:
        case formats.PythonStep() if step.schema:
            raw = step.schema.raw
            return shapes.types(raw, shapes.at(raw, step.into[-1:]) if step.into and unwraps(step, receiving) else raw)
        case formats.PythonStep():
            return shapes.types(receiving, shapes.at(receiving, step.into)) if step.into is not None else None
        case formats.RunSkillStep():
            raw = skill.family[step.sub_skill or ""].output.raw
            return shapes.types(raw, raw) or {"object"}
        case formats.RunOpStep():
            return {"object"}
        case _:
            return {"array"}


def empty_value(skill: Skill, step: Step, receiving: Json) -> Json:
    """What `on_error: empty` writes."""
    empties: dict[str, Json] = {"array": [], "object": {}, "string": ""}
    types = known_types(skill, step, receiving) or set()
    return empties.get(next(iter(types))) if len(types) == 1 else None
