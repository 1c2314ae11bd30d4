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
    try:
        value = jsonio.parse(text)
    except ValueError as error:
        opening = text.lstrip()[:1]
        if isinstance(error, jsonio.LimitError) and (opening == "{" or not _takes(skill, "string")):
            raise InputError(f"the input is refused: {error}") from None
        if _takes(skill, "string"):
            return checked(skill, text)
        found = f"not JSON: {error}" if opening in ("{", "[") else f"plain text, a `{MESSAGE}`" if opening else "empty"
        raise InputError(f"the input is {found}\n  `{skill.name}` takes {wanted(skill)}") from None
    if isinstance(value, dict):
        is_data = _is_artifact(value) or _names_a_field(skill, value)
    else:
        is_data = not isinstance(value, str) and _takes(skill, shapes.type_of(value))
    if not is_data and not isinstance(value, dict) and MESSAGE in skill.entry.arrivals:
        return checked(skill, text)
    try:
        return from_value(skill, value)
    except InputError:
        # JSON that is no attempt at the skill's own types is a text like any other.
        if not is_data and _takes(skill, "string"):
            return checked(skill, text)
        raise


def _takes(skill: Skill, json_type: str) -> bool:
    """Whether one of the entry's types says that it is of this JSON type. A message counts as a string."""
    accepted = skill.entry.arrivals
    types = {name for each in accepted.values() for name in shapes.types(each.raw, each.raw) or ()}
    types |= {"string"} if MESSAGE in accepted else set()
    return json_type in types or (json_type == "integer" and "number" in types)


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
