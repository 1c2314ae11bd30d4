"""A call as readable text, after fixed worked examples. A small model loses its way in the frame's JSON."""

from __future__ import annotations

from typing import NamedTuple

import msgspec

from reyn.jsonio import Json, JsonObject, decode, dumps
from reyn.kernel.calls import ModelCall, Rejection
from reyn.models.embedded import leaning, opening
from reyn.models.embedded.choices import NO_TOOL, Choice, choices_of, split_op
from reyn.models.embedded.opening import DESCRIBED, Turn
from reyn.skill.op_table import entry_for
from reyn.skill.shapes import resolved

_LONGEST_REMINDER = 300
_SKETCH_DEPTH = 4
_SKETCH_WIDTH = 2000


class Question(NamedTuple):
    opening: tuple[Turn, ...]
    turns: list[Turn]
    choices: list[Choice]
    leaning: dict[str, float] = {}  # added to the logits of labels that the model would choose too seldom or too often


def questions(call: ModelCall) -> list[Question]:
    """Which tool to use, where any is on offer, and then which route to take."""
    choices, frame = choices_of(call.menu), call.frame
    lines = [f"{choice.label}: {choice.origin['description']}" for choice in choices if choice.is_route]
    if len(lines) == 1 and choices[0].type == "transition":
        # Offered only the next phase's task, the model may take its own for impossible.
        choices[0], lines = choices[0]._replace(label="finish"), [opening.ONLY_LINE]
    ops, routes = [each for each in choices if each.type == "op"], [each for each in choices if each.type != "op"]
    task, retries = _task(frame), [turn for each in call.rejected for turn in _retry(each, choices)]
    listed = "".join(f"- {line}\n" for line in (*lines, opening.ABORT_LINE))
    turns = [Turn("user", f"{task}{_reminder(frame)}Choices:\n{listed}"), *retries]
    if len(lines) > 1:  # no leaning to abort, since the author may have a route for a failure
        route = Question(opening.ROUTES, turns, routes)
    else:
        route = Question(opening.DATA, turns, routes, leaning.on_only_route(frame))
    if not ops:
        return [route]
    asked = _tools(frame["available_control_ops"]) + task
    on_ops = leaning.on_ops(ops, _task(frame | {"control_ir_results": []}), frame)
    return [Question(opening.TOOLS, [Turn("user", asked), *retries], [NO_TOOL, *ops], on_ops), route]


def is_grounded(op: JsonObject, frame: JsonObject) -> bool:
    """A small model invents files, asks the user's question back, and repeats an op whose result it has."""
    data = frame["input_artifact"]["data"]
    if op["kind"] == "ask_user" and dumps(op["question"])[1:-1] in _lines(data):
        return False
    if isinstance(data, dict) and op.get("path", "").removeprefix("data.") in data:
        return False
    if op.get("op") in ("read", "edit", "delete") and dumps(op["path"])[1:-1] not in _task(frame):
        return False
    results = frame.get("control_ir_results", [])
    return not any(all(result.get(key, value) == value for key, value in op.items()) for result in results[-1:])


def _task(frame: JsonObject) -> str:
    """Each op's result extends the text before it, so that text's cache is reused."""
    lines = [f"Role: {frame['current_phase_role']}"] if frame["current_phase_role"] else []
    lines.append(f"Task: {frame['instructions']}")
    if frame["output_language"] != "en":
        lines.append(f"Write in this language: {frame['output_language']}")
    if frame["finish_criteria"] and any(each["control_type"] == "finish" for each in frame["candidate_outputs"]):
        lines.append(f"Finish only when: {'; '.join(frame['finish_criteria'])}")
    if (visit := frame["execution"]["current_visit"]) > 1:
        cap = frame["constraints"]["max_phase_visits"]
        lines.append(f"This is visit {visit}{f' of at most {cap}' if cap else ''} to this task.")
    results = "".join(map(_result, frame.get("control_ir_results", [])))
    return "\n".join([*lines, "Input:", _lines(frame["input_artifact"]["data"]) + results])


def _reminder(frame: JsonObject) -> str:
    """A question is answered better from just after the text that holds its answer."""
    input = _lines(frame["input_artifact"]["data"])
    return f"The input again:\n{input}" if frame.get("control_ir_results") and len(input) <= _LONGEST_REMINDER else ""


def _result(result: JsonObject) -> str:
    label, fields = split_op(result)
    asked = {key: fields.pop(key) for key in entry_for(result).schema.raw["properties"] if key in fields}
    if fields["status"] == "ok" and len(fields) > 1:
        del fields["status"]
    return f"Result of {label} {_inline(asked)}:\n{_lines(fields)}"


def _retry(rejection: Rejection, choices: list[Choice]) -> tuple[Turn, Turn]:
    findings = "".join(f"- {finding}\n" for finding in rejection.findings[:10])
    cure = f"That reply was rejected:\n{findings}Reply again, with that corrected."
    return Turn("assistant", _short_form(rejection, choices)), Turn("user", cure)


def form(choice: Choice, frame: JsonObject) -> str:
    """What the model is shown of a choice's data, once it has chosen."""
    schema = choice.schema
    if choice.type == "op" and schema["required"]:  # a small model fills in every field that it sees
        schema = {"properties": {name: schema["properties"][name] for name in schema["required"]}}
    # Told beforehand where it may write, it would write there whatever the task.
    reach = "".join(
        op["description"].removeprefix(entry_for(op["example"]).description)
        for op in frame["available_control_ops"]
        if choice.type == "op" and split_op(op["example"])[0] == choice.label in DESCRIBED
    )
    return _sketch(schema, schema, _SKETCH_DEPTH) + reach


def _tools(ops: list[JsonObject]) -> str:
    """Those that the opening does not describe."""
    parts = [(*split_op(op["example"]), op["description"]) for op in ops]
    lines = [f"- {label}: {text} Data: {_inline(data)}\n" for label, data, text in parts if label not in DESCRIBED]
    return "".join(["More steps:\n", *lines] if lines else [])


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
