"""The output contract: which replies are accepted."""

from __future__ import annotations

from reyn.jsonio import Json, JsonObject, brief
from reyn.kernel.frame import Offer
from reyn.skill.model import END
from reyn.skill.op_table import entry_for
from reyn.skill.schema import Schema

MAX_FINDINGS = 100

_DECISIONS = {"transition": "continue", "finish": "finish", "abort": "abort"}


def _closed(required: list[str], **properties: Json) -> JsonObject:
    return {"required": required, "properties": properties, "additionalProperties": False}


_ENVELOPE = Schema(
    _closed(
        [],
        control={"type": ["object", "null"]}
        | _closed(
            ["type", "decision", "next_phase", "confidence", "reason"],
            type={"enum": list(_DECISIONS)},
            decision={"enum": list(_DECISIONS.values())},
            next_phase={"type": ["string", "null"]},
            confidence={"type": "number", "minimum": 0, "maximum": 1},
            reason={"type": "object"} | _closed(["summary"], summary={"type": "string"}),
        ),
        artifact={"type": ["object", "null"]} | _closed([], type=True, data=True),
        control_ir={"type": ["array", "null"]},
    )
)


def check_reply(reply: JsonObject, offer: Offer, strict: bool) -> list[str]:
    """Every way in which the reply breaks the contract, each with its path."""
    findings = [finding.under("") for finding in _ENVELOPE.check(reply)]
    control, artifact, ops = reply.get("control"), reply.get("artifact"), reply.get("control_ir")
    if isinstance(control, dict):
        findings += _check_decision(control, artifact, offer, strict)
    elif control is None and (artifact is not None or not ops):
        findings.append("control: it is missing; only a reply with ops and a null artifact may leave it out")
    if isinstance(ops, list):
        for index, op in enumerate(ops):
            findings += _check_op(op, f"control_ir.{index}", offer)
    if len(findings) > MAX_FINDINGS:
        findings[MAX_FINDINGS:] = [f"and {len(findings) - MAX_FINDINGS} more"]
    return findings


def _check_decision(control: JsonObject, artifact: Json, offer: Offer, strict: bool) -> list[str]:
    type, next_phase = str(control.get("type")), control.get("next_phase")
    if type not in _DECISIONS:
        return []
    findings = []
    if control.get("decision") != _DECISIONS[type]:
        findings.append(f'control.decision: type "{type}" goes with decision "{_DECISIONS[type]}"')
    if type != "transition" and next_phase is not None:
        findings.append(f'control.next_phase: type "{type}" goes with null')
    if type == "abort":
        return findings
    phases = [name for name in offer.routes if name != END]
    if type == "finish" and END not in offer.routes:
        return [*findings, f"control.type: this phase cannot finish; go on to one of {brief(phases, 400)}"]
    if type == "transition" and next_phase not in phases:
        choices = f"choose from {brief(phases, 400)}" if phases else "there is no next phase"
        ending = '; to end, use type "finish" with a null next_phase' if END in offer.routes else ""
        return [*findings, f"control.next_phase: {brief(next_phase)} is not offered; {choices}{ending}"]
    return findings + _check_artifact(artifact, offer.routes[str(next_phase) if type == "transition" else END], strict)


def _check_artifact(artifact: Json, accepted: dict[str, Schema], strict: bool) -> list[str]:
    if not isinstance(artifact, dict) or "data" not in artifact:
        return ['artifact: it must be an object with "type" and "data"']
    if not isinstance(type := artifact.get("type"), str) or type not in accepted:
        return [f"artifact.type: {brief(type)} is not what this route takes; use one of {brief(list(accepted), 400)}"]
    return [finding.under("artifact.data") for finding in accepted[type].check(artifact["data"], not strict)]


def _check_op(request: Json, place: str, offer: Offer) -> list[str]:
    try:
        return [finding.under(place) for finding in entry_for(request, offer.ops).schema.check(request)]
    except LookupError as error:
        return [f"{place}: {error}"]
