"""The short form in which people write a model's reply."""

from __future__ import annotations

from reyn.jsonio import JsonObject
from reyn.kernel.calls import Completion, Menu
from reyn.models.reading import read_reply
from reyn.proving.formats import Reply
from reyn.skill.model import END


def completion_of(reply: Reply, menu: Menu) -> Completion:
    if reply.failure is not None:
        return Completion(failure=reply.failure)
    if isinstance(reply.raw, str):
        try:
            return Completion(reply=read_reply(reply.raw))
        except ValueError as error:
            return Completion(unreadable=str(error), text=reply.raw)
    return Completion(reply=_in_full(reply, menu) if reply.raw is None else reply.raw)


def _in_full(reply: Reply, menu: Menu) -> JsonObject:
    def control(type: str, decision: str, next_phase: str | None, reason: str = "scripted") -> JsonObject:
        said = {"confidence": 1.0, "reason": {"summary": reason}}
        return {"type": type, "decision": decision, "next_phase": next_phase} | said

    if reply.abort is not None:
        return {"control": control("abort", "abort", None, reply.abort), "artifact": None, "control_ir": reply.ops}
    if reply.ops and reply.next is None and reply.data is None:
        return {"control": None, "artifact": None, "control_ir": reply.ops}
    routes = {each["next_phase"]: each["schema_name"] for each in reversed(menu.candidates)}
    # Where there is one way on, it need not be named.
    target = reply.next or (next(iter(routes)) if len(routes) == 1 else END)
    return {
        "control": control("finish", "finish", None) if target == END else control("transition", "continue", target),
        "artifact": {"type": reply.type or routes.get(target), "data": reply.data},
        "control_ir": reply.ops,
    }


def short_form(answer: JsonObject, is_valid: bool) -> JsonObject:
    """The inverse, from a journalled call. The reason and confidence steer nothing, and are left out."""
    reply = answer.get("reply")
    if "failure" in answer:
        return {"failure": answer["failure"]}
    if reply is None or not is_valid:
        return {"raw": answer.get("text", "") if reply is None else reply}
    control, ops = reply.get("control"), {"ops": reply["control_ir"]} if reply.get("control_ir") else {}
    if control and control["type"] == "abort":
        return {"abort": control["reason"]["summary"]}
    return ({"next": control["next_phase"] or END, **reply["artifact"]} if control else {}) | ops
