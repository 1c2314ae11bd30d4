"""Ops and sub-skills, as both a model's reply and a step ask for them."""

from __future__ import annotations

from msgspec.structs import replace

from reyn import limits
from reyn.errors import InputError, WorkflowAbortedError
from reyn.jsonio import Json, JsonObject
from reyn.kernel.calls import LoadCall, OpCall
from reyn.kernel.seam import Cursor, Site, SkillJob
from reyn.skill import inputs, loader
from reyn.skill.files import Files
from reyn.skill.model import Skill
from reyn.skill.op_table import entry_for, result_of


async def run_ops(site: Site, requests: list[JsonObject]) -> list[JsonObject]:
    results, all_ok = [], True
    for index, request in enumerate(requests):
        if all_ok or not entry_for(request).may_change_things:
            result = await run_op(site.at(index), request, for_model=True)
        else:
            result = result_of(request, {"status": "skipped", "error": "an earlier op did not succeed"})
            site.at(index).note("op_skipped", op=request)
        all_ok = all_ok and result["status"] == "ok"
        results.append(result)
    return results


async def run_op(
    site: Site, request: JsonObject, named_skill: Skill | None = None, for_model: bool = False
) -> JsonObject:
    if request["kind"] == "ask_user":
        outcome = {"answer": await site.host.ask(site, request["question"], request.get("suggestions", []))}
    elif request["kind"] == "run_skill":
        outcome = await _run_skill_op(site, request, named_skill)
    else:
        outcome = await site.host.do(site, OpCall(request, for_model))
    if outcome.get("status") == "denied":
        site.note("permission_denied", op=request["kind"], error=outcome["error"])
    return result_of(request, outcome)


async def _run_skill_op(site: Site, request: JsonObject, skill: Skill | None) -> JsonObject:
    if not skill:
        found = await site.host.do(site.at("load"), LoadCall(request["skill"]))
        if "error" in found:
            return found
        skill = loader.load(Files(found["texts"]), found["folder"])
    try:
        return {"final_output": await run_sub_skill(site, skill, request["input"])}
    except WorkflowAbortedError as error:
        return {"status": "error", "error": str(error)}


async def run_sub_skill(site: Site, skill: Skill, input: Json) -> Json:
    """The data of its result."""
    if site.depth >= limits.SUB_SKILL_DEPTH:
        raise WorkflowAbortedError(f"sub-skills are nested more than {limits.SUB_SKILL_DEPTH} levels deep")
    try:
        artifact = inputs.checked(skill, input)
    except InputError as error:
        raise WorkflowAbortedError(str(error)) from None
    site.note("skill_started", skill=skill.name)
    inner = replace(site, skill=skill, key=site.key + "/")
    try:
        result = await site.host.run_child(SkillJob(inner, Cursor(skill.spec.entry, artifact)))
    except WorkflowAbortedError as error:
        site.note("skill_aborted", skill=skill.name, error=str(error))
        raise
    site.note("skill_finished", skill=skill.name)
    return result["data"]
