"""The short form: a model names one choice and fills in its data, and that becomes a reply of the contract."""

from __future__ import annotations

from collections import Counter
from typing import Literal, NamedTuple

from reyn.jsonio import Json, JsonObject
from reyn.kernel.calls import Menu

ABORT = "abort"
# A label is chosen by its first token, so each is a plain verb of its own.
_VERBS = {"glob": "list", "grep": "search", "write": "save", "edit": "patch", "ask_user": "ask"}
_TAGS = ("kind", "op")
_DECISIONS = {"transition": "continue", "finish": "finish", "abort": "abort"}


class Choice(NamedTuple):
    label: str
    type: Literal["transition", "finish", "abort", "op", "none"]
    schema: Json = None  # of its data
    origin: JsonObject = {}  # its candidate, or the fields that name its op

    @property
    def is_route(self) -> bool:
        return self.type in ("transition", "finish")

    def reply(self, data: Json, reason: str, confidence: float) -> JsonObject:
        if self.type == "op":
            return {"control": None, "artifact": None, "control_ir": [self.origin | data]}
        control = {
            "type": self.type,
            "decision": _DECISIONS[self.type],
            "next_phase": self.origin["next_phase"] if self.type == "transition" else None,
            "confidence": round(confidence, 2),
            "reason": {"summary": reason},
        }
        artifact = None if self.type == "abort" else {"type": self.origin["schema_name"], "data": data}
        return {"control": control, "artifact": artifact, "control_ir": []}


NO_TOOL = Choice("answer", "none")


def choices_of(menu: Menu) -> list[Choice]:
    ops = [_op_choice(schema) for schema in menu.ops]
    taken = {ABORT, *(op.label for op in ops)}
    names = ["finish" if each["control_type"] == "finish" else each["next_phase"] for each in menu.candidates]
    counts, routes = Counter(names), []
    for name, candidate in zip(names, menu.candidates, strict=True):
        label = f"{name} with {candidate['schema_name']}" if counts[name] > 1 else name
        while label in taken:
            label += " phase"
        taken.add(label)
        routes.append(Choice(label, candidate["control_type"], candidate["artifact_schema"], candidate))
    return [*routes, *ops, Choice(ABORT, "abort")]


def split_op(op: JsonObject) -> tuple[str, JsonObject]:
    """An op's label, and its other fields."""
    name = str(op.get("op", op["kind"]))
    return _VERBS.get(name, name), {key: op[key] for key in op if key not in _TAGS}


def _op_choice(schema: JsonObject) -> Choice:
    properties = schema["properties"]
    tags = {tag: properties[tag]["const"] for tag in _TAGS if tag in properties}
    fields = {"properties": split_op(properties)[1], "required": [key for key in schema["required"] if key not in tags]}
    return Choice(split_op(tags)[0], "op", schema | fields, tags)
