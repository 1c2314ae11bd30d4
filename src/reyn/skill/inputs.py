"""From what a caller gives to an artifact that the skill's entry accepts."""

from __future__ import annotations

from reyn import jsonio
from reyn.errors import InputError
from reyn.jsonio import Json, JsonObject
from reyn.skill import shapes
from reyn.skill.model import Skill
from reyn.skill.schema import summary

MESSAGE = "user_message"


def from_value(skill: Skill, value: Json) -> JsonObject:
    """`value` is an artifact, the bare data of one of the entry's types, or text."""
    accepted = skill.entry.arrivals
    if isinstance(value, str) and MESSAGE in accepted:
        value = {"type": MESSAGE, "data": {"text": value}}
    tries = dict.fromkeys(accepted, value)
    if _is_artifact(value) and value["type"] in accepted:
        tries = {value["type"]: value["data"]}
    elif _is_artifact(value) and not _names_a_field(skill, value):
        raise InputError(f"`{skill.name}` takes {wanted(skill)}, not `{value['type']}`")
    reasons = []
    for type, data in tries.items():
        if not (findings := accepted[type].check(data)):
            return {"type": type, "data": data}
        reasons.append(f"as `{type}`, {summary(findings)}")
    raise InputError(f"the input does not fit `{skill.name}`: {'; '.join(reasons)}\n  give {wanted(skill)}")


def from_text(skill: Skill, text: str) -> JsonObject:
    """As `from_value`, for what was typed or piped, which may or may not be JSON."""
    takes_text = MESSAGE in skill.entry.arrivals
    try:
        value = jsonio.parse(text)
    except ValueError as error:
        if not takes_text and text.lstrip().startswith(("{", "[")):
            raise InputError(f"the input is not JSON: {error}\n  give {wanted(skill)}") from None
        return checked(skill, text)
    if takes_text and not isinstance(value, dict):
        return checked(skill, text)
    try:
        return from_value(skill, value)
    except InputError:
        # JSON that is no attempt at the skill's own types is a text like any other.
        if takes_text and not _is_artifact(value) and not _names_a_field(skill, value):
            return checked(skill, text)
        raise


def checked(skill: Skill, value: Json) -> JsonObject:
    """As `from_value`, for a value whose size is not yet known to be within the limits."""
    try:
        jsonio.check_limits(value)
    except ValueError as error:
        raise InputError(f"the input is refused: {error}") from None
    return from_value(skill, value)


def _is_artifact(value: Json) -> bool:
    return isinstance(value, dict) and value.keys() == {"type", "data"} and isinstance(value["type"], str)


def _names_a_field(skill: Skill, value: JsonObject) -> bool:
    return any(value.keys() & shapes.properties(each.raw, each.raw) for each in skill.entry.arrivals.values())


def wanted(skill: Skill) -> str:
    def described(name: str, raw: Json) -> str:
        keys = ", ".join(shapes.properties(raw, raw))
        return "text" if name == MESSAGE else f"`{name}` as JSON" + (f" (keys: {keys})" if keys else "")

    return " or ".join(described(name, schema.raw) for name, schema in skill.entry.arrivals.items())
