"""A call as readable text, after fixed worked examples. A small model loses its way in the frame's JSON."""

from __future__ import annotations

import msgspec

from reyn.jsonio import Json, JsonObject, decode, dumps
from reyn.kernel.calls import ModelCall, Rejection
from reyn.models.embedded.choices import Choice, split_op
from reyn.models.embedded.opening import ABORT_LINE, DESCRIBED, Turn, going_on
from reyn.skill.op_table import entry_for
from reyn.skill.shapes import resolved

_SKETCH_DEPTH = 4
_SKETCH_WIDTH = 2000


def turns(call: ModelCall, choices: list[Choice]) -> list[Turn]:
    """What follows the opening. Each op's result extends the turns before it, so their cache is reused."""
    frame = call.frame
    said = [Turn("user", _task(frame, choices))]
    results = frame.get("control_ir_results", [])
    for result in results:
        label, fields = split_op(result)
        asked = {key: fields.pop(key) for key in entry_for(result).schema.raw["properties"] if key in fields}
        if fields["status"] == "ok" and len(fields) > 1:
            del fields["status"]
        said += [
            Turn("assistant", f"Choice: {label}\nData: {_inline(asked)}\n"),
            Turn("user", f"Result:\n{_lines(fields)}"),
        ]
    if results:
        said[-1] = Turn("user", said[-1].text + going_on(frame["remaining_act_turns"]))
    for rejection in call.rejected:
        findings = "".join(f"- {finding}\n" for finding in rejection.findings[:10])
        said += [
            Turn("assistant", _short_form(rejection, choices)),
            Turn("user", f"That reply was rejected:\n{findings}Reply again, with that corrected."),
        ]
    return said


def _task(frame: JsonObject, choices: list[Choice]) -> str:
    """The choices come after the input, where a small model heeds them best."""
    lines = _tools(frame["available_control_ops"])
    if frame["current_phase_role"]:
        lines.append(f"Role: {frame['current_phase_role']}")
    lines.append(f"Task: {frame['instructions']}")
    if frame["output_language"] != "en":
        lines.append(f"Write in this language: {frame['output_language']}")
    if frame["finish_criteria"] and any(choice.type == "finish" for choice in choices):
        lines.append(f"Finish only when: {'; '.join(frame['finish_criteria'])}")
    if (visit := frame["execution"]["current_visit"]) > 1:
        cap = frame["constraints"]["max_phase_visits"]
        lines.append(f"This is visit {visit}{f' of at most {cap}' if cap else ''} to this task.")
    routes = [f"{choice.label}: {choice.origin['description']}" for choice in choices if choice.is_route]
    listed = "".join(f"- {line}\n" for line in (*routes, ABORT_LINE))
    return "\n".join([*lines, "Input:", f"{_lines(frame['input_artifact']['data'])}Choices:", listed])


def form(choice: Choice) -> str:
    """What the model is shown of a choice's data, once it has chosen."""
    schema = choice.schema
    if choice.type == "op" and schema["required"]:  # a small model fills in every field that it sees
        schema = {"properties": {name: schema["properties"][name] for name in schema["required"]}}
    return _sketch(schema, schema, _SKETCH_DEPTH)


def _tools(ops: list[JsonObject]) -> list[str]:
    labels, details = [], []
    for op in ops:
        label, example = split_op(op["example"])
        labels.append(label)
        if label not in DESCRIBED:
            details.append(f"- {label}: {op['description']} Data: {_inline(example)}")
        elif reach := op["description"].removeprefix(DESCRIBED[label]).strip():
            details.append(f"- {label}: {reach}")
    return [f"Tools: {', '.join(labels)}", *details] if ops else []


def _sketch(root: Json, schema: Json, depth: int) -> str:
    """A schema in the shape of its values. The grammar holds the details."""
    schema = resolved(root, schema)
    if not isinstance(schema, dict) or not depth:
        return "any"

    def inner(part: Json) -> str:
        text = _sketch(root, part, depth - 1)
        note = part.get("description") if isinstance(part, dict) else None
        return ("any" if len(text) > _SKETCH_WIDTH else text) + (f" ({' '.join(note.split())})" if note else "")

    if "const" in schema or "enum" in schema:
        return " | ".join(map(_inline, schema.get("enum") or [schema.get("const")]))
    if properties := schema.get("properties"):
        return "{" + ", ".join(f"{dumps(name)}: {inner(part)}" for name, part in properties.items()) + "}"
    if isinstance(schema.get("items"), dict):
        return f"[{inner(schema['items'])}, ...]"
    for keyword, joint in (("anyOf", " | "), ("oneOf", " | "), ("allOf", " & ")):
        if keyword in schema:
            return joint.join(map(inner, schema[keyword]))
    types = schema.get("type", "any")
    bounds = "".join(f" {sign} {schema[key]}" for key, sign in (("minimum", ">="), ("maximum", "<=")) if key in schema)
    return (types if isinstance(types, str) else " | ".join(types)) + bounds


def _short_form(rejection: Rejection, choices: list[Choice]) -> str:
    """A rejected reply as the model wrote it. One that fits no choice is shown as it stands."""
    try:
        reply = decode(rejection.reply)
        if not reply["control"]:
            label, data = split_op(reply["control_ir"][0])
        else:
            route = (reply["control"]["next_phase"] or "end", reply["artifact"]["type"])
            labels = {(each.origin.get("next_phase"), each.origin.get("schema_name")): each.label for each in choices}
            label, data = labels[route], reply["artifact"]["data"]
    except (ValueError, LookupError, TypeError):
        return rejection.reply
    return f"Choice: {label}\nData: {_inline(data)}\n"


def _lines(data: Json) -> str:
    """Values stay JSON, so a line break in a user's text cannot start a line of the prompt."""
    if not isinstance(data, dict):
        return _inline(data) + "\n"
    return "".join(f"{dumps(key)[1:-1]}: {_inline(value)}\n" for key, value in data.items())


def _inline(value: Json) -> str:
    return msgspec.json.format(dumps(value), indent=0)
