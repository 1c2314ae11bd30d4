"""The phase loop."""

from __future__ import annotations

from itertools import count

from msgspec.structs import replace

from reyn.errors import Wait, WorkflowAbortedError, WorkflowPausedError
from reyn.jsonio import Json, JsonObject, dumps
from reyn.kernel import chains
from reyn.kernel.actions import run_ops
from reyn.kernel.calls import ModelCall, Rejection
from reyn.kernel.contract import check_reply
from reyn.kernel.frame import build_frame, describe_ops, offer_at
from reyn.kernel.seam import Cursor, ItemsJob, Job, Site
from reyn.kernel.steps import run_items
from reyn.skill.model import POST, Phase

MAX_INVALID_REPLIES = 3


async def work(job: Job) -> Json:
    """The kernel's one entry point."""
    if isinstance(job, ItemsJob):
        return await run_items(job)
    cursor = job.cursor
    while True:
        site = replace(job.site, key=job.site.key + cursor.key, phase=cursor.phase)
        site.host.reach(site, cursor)
        if cursor.phase == POST:
            return await chains.postprocess(site, cursor.artifact)
        cursor = await _visit(site, site.skill.phases[cursor.phase], cursor)


async def _visit(site: Site, phase: Phase, cursor: Cursor) -> Cursor:
    if (cap := site.rules.max_phase_visits) and cursor.visit > cap:
        message = f"the phase `{phase.name}` has had its {cap} visits; raise --max-phase-visits (0: no cap)"
        raise WorkflowPausedError(Wait("limit", message, site.key))
    site.note("phase_started", visit=cursor.visit)
    artifact = cursor.artifact
    if phase.preprocessor:
        artifact = await chains.preprocess(site, phase, artifact, lenient=cursor.total > 0 and not site.rules.strict)
    reply = await _decide(site, phase, cursor, artifact)
    control = reply["control"]
    site.note(
        "phase_completed",
        next_phase=control["next_phase"],
        reason=control["reason"]["summary"],
        confidence=control["confidence"],
        artifact=reply["artifact"],
    )
    return cursor.advanced(control["next_phase"], reply["artifact"])


async def _decide(site: Site, phase: Phase, cursor: Cursor, artifact: JsonObject) -> JsonObject:
    """Asks until a valid reply takes a route."""
    turns_left = phase.spec.max_act_turns
    described = await describe_ops(site, offer_at(site, phase, turns_left > 0).ops)
    results: list[JsonObject] = []
    rejected: tuple[Rejection, ...] = ()
    numbers = count()
    while True:
        here = site.at(f"call.{next(numbers)}")
        offer = offer_at(site, phase, turns_left > 0)
        frame = build_frame(site, phase, cursor, artifact, offer, described)
        if results:
            frame |= {"control_ir_results": results, "remaining_act_turns": turns_left}
        here.note("context_built")
        answer = await site.host.do(here, ModelCall(frame, offer.menu, rejected, phase.spec.model_class))
        if "failure" in answer:
            raise _failed(site, answer["failure"])

        reply: JsonObject | None = answer.get("reply")
        findings = [answer["unreadable"]] if reply is None else check_reply(reply, offer, site.rules.strict)
        if reply is None or findings:
            here.note("validation_error", findings=findings)
            rejected += (Rejection(answer.get("text", "") if reply is None else dumps(reply), findings),)
            if len(rejected) == MAX_INVALID_REPLIES:
                listed = "".join(f"\n  {finding}" for finding in findings)
                raise _failed(site, f"{MAX_INVALID_REPLIES} invalid replies in a row. The last one:{listed}")
            continue

        control = reply.get("control")
        if control and control["type"] == "abort":
            raise _failed(site, f"the model gave up: {control['reason']['summary']}")
        new = await run_ops(here, reply.get("control_ir") or [])
        # A decision made before an answer, or on the strength of an op that failed, is set aside.
        if control and all(result["status"] == "ok" and result["kind"] != "ask_user" for result in new):
            return reply
        results, rejected, turns_left = results + new, (), turns_left - 1


def _failed(site: Site, reason: str) -> WorkflowAbortedError:
    return WorkflowAbortedError(f"{site.skill.name}, phase `{site.phase}`: {reason}")
