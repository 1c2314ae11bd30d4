"""The structural checks of a `lint_plan` step."""

from __future__ import annotations

from reyn.jsonio import Json
from reyn.skill import graphs
from reyn.skill.inputs import MESSAGE
from reyn.skill.model import END
from reyn.skill.schema import Schema

_TEXT = {"type": "string"}


def _record(required: dict[str, Json], **optional: Json) -> Json:
    return {"type": "object", "required": list(required), "properties": required | optional}


def _list_of(item: Json) -> Json:
    return {"type": "array", "items": item}


_PLAN = Schema(
    _record(
        {"entry_phase": _TEXT, "phases": _list_of(_record({"name": _TEXT}, input_artifact=_TEXT))},
        transitions=_list_of(_record({"from": _TEXT, "to": _list_of(_TEXT)})),
        artifacts=_list_of(_record({"name": _TEXT})),
        final_output=_record({"name": _TEXT}),
    )
)


def lint_plan(plan: Json) -> list[str]:
    if malformed := _PLAN.check(plan):
        return [finding.under("plan") for finding in malformed]
    findings = []
    graph: dict[str, list[str]] = {}
    for phase in plan["phases"]:
        if phase["name"] in graph:
            findings.append(f"the phase `{phase['name']}` is listed twice")
        graph[phase["name"]] = []
    for transition in plan.get("transitions", ()):
        source, targets = transition["from"], [name for name in transition["to"] if name != END]
        findings += [
            f"a transition names the unknown phase `{name}`" for name in (source, *targets) if name not in graph
        ]
        graph.get(source, []).extend(name for name in targets if name in graph)
    if (entry := plan["entry_phase"]) in graph:
        reached = graphs.reachable(graph, [entry])
        findings += [f"the phase `{name}` is unreachable from `{entry}`" for name in graph if name not in reached]
    else:
        findings.append(f"the entry is the unknown phase `{entry}`")
    if cycle := graphs.find_cycle(graph):
        findings.append(f"the phases form a cycle: {' -> '.join(cycle)}")

    declared = {MESSAGE, *(artifact["name"] for artifact in plan.get("artifacts", ()))}
    used = [name.strip() for phase in plan["phases"] for name in phase.get("input_artifact", MESSAGE).split("|")]
    used += [plan["final_output"]["name"]] if "final_output" in plan else []
    findings += [f"the artifact `{name}` is used but not declared" for name in used if name not in declared]
    return list(dict.fromkeys(findings))
