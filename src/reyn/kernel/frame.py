"""The context frame: all that a model is told."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from reyn.jsonio import JsonObject, dumps
from reyn.kernel.calls import CatalogCall, Menu
from reyn.kernel.seam import Cursor, Site
from reyn.skill.formats import PathPermission, Permissions
from reyn.skill.model import END, Phase, Skill
from reyn.skill.op_table import OPS, Op
from reyn.skill.schema import Schema

_CATALOGUED = {"mcp": "Tools", "run_skill": "Skills"}


class Offer:
    """What a phase may answer."""

    def __init__(self, skill: Skill, phase: Phase, ops: tuple[Op, ...]) -> None:
        self.ops = ops
        # For each next phase, or `end`, the artifact types that it takes.
        self.routes: dict[str, dict[str, Schema]] = {name: skill.phases[name].arrivals for name in phase.next_phases}
        if phase.can_finish:
            self.routes[END] = {skill.spec.final_output: skill.final_output}
        candidates = [
            {
                "next_phase": target,
                "control_type": "finish" if target == END else "transition",
                "schema_name": type,
                "artifact_schema": schema.raw,
                "description": _when_to_choose(skill, target, schema),
            }
            for target, schemas in self.routes.items()
            for type, schema in schemas.items()
        ]
        self.menu = Menu(candidates, [op.schema.raw for op in ops])


_offers: WeakKeyDictionary[Phase, dict[tuple[bool, bool], Offer]] = WeakKeyDictionary()


def offer_at(site: Site, phase: Phase, with_ops: bool) -> Offer:
    known = _offers.setdefault(phase, {})
    if (with_ops, site.may_ask) not in known:
        kinds = {kind for kind in phase.spec.allowed_ops if with_ops and (site.may_ask or kind != "ask_user")}
        ops = tuple(op for op in OPS if op.kind in kinds and op.is_declared(site.skill.spec.permissions))
        known[with_ops, site.may_ask] = Offer(site.skill, phase, ops)
    return known[with_ops, site.may_ask]


async def describe_ops(site: Site, ops: tuple[Op, ...]) -> list[JsonObject]:
    described = []
    for op in ops:
        description = op.description + _reach(op, site.skill.spec.permissions)
        if heading := _CATALOGUED.get(op.kind):
            catalog = await site.host.do(site.at(op.kind), CatalogCall(op.kind))
            description += f" {heading}: {dumps(catalog['entries'])}"
        described.append({"kind": op.kind, "description": description, "example": op.example})
    return described


def build_frame(
    site: Site, phase: Phase, cursor: Cursor, artifact: JsonObject, offer: Offer, ops: list[JsonObject]
) -> JsonObject:
    # What is the same at every visit comes first, where a provider can cache it.
    return {
        "current_phase": phase.name,
        "current_phase_role": phase.spec.role,
        "instructions": phase.instructions,
        "candidate_outputs": offer.menu.candidates,
        "finish_criteria": site.skill.spec.finish_criteria,
        "output_language": site.rules.output_language,
        "constraints": {"max_phase_visits": site.rules.max_phase_visits},
        "available_control_ops": ops if offer.ops else [],
        "input_artifact": artifact,
        "execution": {
            "path": list(cursor.path),
            "current_visit": cursor.visit,
            "total_steps": cursor.total + 1,
        },
    }


def _when_to_choose(skill: Skill, target: str, schema: Schema) -> str:
    if target == END:
        text = skill.spec.final_output_description or schema.description or "Finish with the final output."
    else:
        text = skill.phases[target].spec.description or schema.description or f"Go on to {target}."
    return " ".join(text.split())


def _reach(op: Op, permissions: Permissions) -> str:
    """Where the op may go beyond the free zones, since a model cannot see the skill's permissions."""

    def places(entries: list[PathPermission]) -> list[str]:
        return [entry.path.rstrip("/") + "/**" if entry.scope == "recursive" else entry.path for entry in entries]

    if op.verb == "read" and permissions.file_read:
        return f" Also readable: {', '.join(places(permissions.file_read))}."
    if op.verb == "write" or op.kind == "sandboxed_exec":
        return f" Writable: {', '.join(['workspace:**', *places(permissions.file_write)])}."
    return f" Hosts: {', '.join(permissions.web_fetch)}." if op.kind == "web_fetch" else ""
