"""The schema of a whole reply to one menu, in one dialect."""

from __future__ import annotations

from collections import Counter

from msgspec import Raw

from reyn.jsonio import Json, JsonObject, check_limits, encode
from reyn.kernel.calls import Menu
from reyn.models.dialects import Dialect
from reyn.models.translation import any_of, closed, translate

_NULL = {"type": "null"}
_DECISIONS = {"transition": "continue", "finish": "finish", "abort": "abort"}
# The reply holds the artifact or the list of ops, which holds the data or one op.
_PAYLOAD_DEPTH = 3


class ReplySchema:
    def __init__(self, menu: Menu, dialect: Dialect) -> None:
        self._dialect = dialect
        self._data = {
            candidate["schema_name"]: translate(candidate["artifact_schema"], dialect, _PAYLOAD_DEPTH)
            for candidate in menu.candidates
        }
        forms = Counter(_tags(op)["kind"][0] for op in menu.ops)
        ops = menu.ops if dialect.optional_properties else [_own_tag_first(op, forms) for op in menu.ops]
        self._ops = [(_tags(op), translate(op, dialect, _PAYLOAD_DEPTH)) for op in ops]
        build = self._branch_for_each_route if dialect.root_union else self._union_under_each_key
        self.encoded = encode(build(menu.candidates))
        self.raw = Raw(self.encoded)

    def undo(self, reply: JsonObject) -> JsonObject:
        """The reply as the contract has it. Raises ValueError where JSON inside a string is not valid."""
        artifact, ops = reply.get("artifact"), reply.get("control_ir")
        restored = dict(reply)
        if isinstance(artifact, dict) and isinstance(artifact.get("type"), str) and "data" in artifact:
            data = self._data.get(artifact["type"])
            if data and data.undo:
                restored["artifact"] = artifact | {"data": data.undo(artifact["data"])}
                check_limits(restored)
        if ops and isinstance(ops, list):
            restored["control_ir"] = [self._undo_op(op) for op in ops]
            check_limits(restored)
        return restored

    def _undo_op(self, op: Json) -> Json:
        for tags, form in self._ops:
            if isinstance(op, dict) and all(op.get(name) in values for name, values in tags.items()):
                return form.undo(op) if form.undo else op
        return op

    def _branch_for_each_route(self, candidates: list[JsonObject]) -> JsonObject:
        """No route can be paired with the wrong artifact."""
        routes = [
            self._reply(self._control([each["control_type"]], [_target(each)]), self._artifact(each["schema_name"]))
            for each in candidates
        ]
        routes.append(closed({"control": self._control(["abort"], [None]), "artifact": _NULL}))
        if self._ops:
            routes.append(self._reply(_NULL, _NULL, minItems=1))
        return any_of(routes)

    def _union_under_each_key(self, candidates: list[JsonObject]) -> JsonObject:
        """For servers that want one object at the root. The local check catches a wrong pairing."""
        control = self._control(
            [*(each["control_type"] for each in candidates), "abort"], [*map(_target, candidates), None]
        )
        artifact = any_of([*map(self._artifact, self._data), _NULL])
        return self._reply(any_of([control, _NULL]) if self._ops else control, artifact)

    def _reply(self, control: JsonObject, artifact: JsonObject, **bounds: int) -> JsonObject:
        keys = {"control": control, "artifact": artifact}
        if self._ops:
            keys["control_ir"] = {
                "type": "array",
                "items": any_of(form.schema for _, form in self._ops),
                **bounds,
            }
        return closed(keys)

    def _control(self, types: list[str], targets: list[str | None]) -> JsonObject:
        types = list(dict.fromkeys(types))
        control = {
            "type": {"enum": types},
            "decision": {"enum": [_DECISIONS[kind] for kind in types]},
            "next_phase": {"enum": list(dict.fromkeys(targets))},
            "confidence": {"type": "number", "minimum": 0, "maximum": 1},
            "reason": closed({"summary": {"type": "string"}}),
        }
        return translate(closed(control), self._dialect).schema

    def _artifact(self, name: str) -> JsonObject:
        return closed({"type": {"type": "string", "enum": [name]}, "data": self._data[name].schema})


def _target(candidate: JsonObject) -> str | None:
    return None if candidate["control_type"] == "finish" else str(candidate["next_phase"])


def _tags(op: JsonObject) -> dict[str, list[Json]]:
    """The fields that tell one form of op from another, with their values."""
    return {
        name: [field["const"]] if "const" in field else field["enum"]
        for name, field in op["properties"].items()
        if name in op["required"] and isinstance(field, dict) and field.keys() & {"const", "enum"}
    }


def _own_tag_first(op: JsonObject, forms: Counter[str]) -> JsonObject:
    """OpenAI refuses a union whose branches open alike, as the forms of one kind would."""
    tags = _tags(op)
    own = next((name for name in tags if name != "kind"), None)
    if own is None or forms[tags["kind"][0]] == 1:
        return op
    return op | {"properties": {own: op["properties"][own]} | op["properties"]}
