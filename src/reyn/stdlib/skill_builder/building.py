"""Turns a plan into a skill's files."""

import json
from typing import Any

Record = dict[str, Any]

_NEEDED = {"phases": ("instructions", "input_artifact"), "artifacts": ("fields",)}


def check(artifact: Record) -> list[str]:
    """What would stop the plan from being written, even where replies are checked leniently."""
    plan = artifact["data"]
    findings = [
        f"`{part.get('name')}` in {kind} lacks `{key}`"
        for kind, keys in _NEEDED.items()
        for part in plan[kind]
        for key in keys
        if not part.get(key)
    ]
    return findings + ["a phase cannot be called `end`" for phase in plan["phases"] if phase.get("name") == "end"]


def render(artifact: Record) -> list[Record]:
    plan = artifact["data"]
    if plan["existing"]["matches"]:
        raise ValueError(f"a skill called {plan['name']} exists already; ask for another name")
    if findings := check(artifact):
        raise ValueError("; ".join(findings))
    graph: dict[str, list[str]] = {phase["name"]: [] for phase in plan["phases"]}
    for transition in plan["transitions"]:
        graph[transition["from"]] += transition["to"]
    header = _keys(name=plan["name"], description=plan["description"], entry=plan["entry_phase"])
    header += _keys(final_output=plan["final_output"]["name"]) + "graph:\n" + _keys("  ", **graph)
    files = {f"artifacts/{each['name']}.yaml": _schema(each["fields"]) for each in plan["artifacts"]}
    files.pop("artifacts/user_message.yaml", None)
    for phase in plan["phases"]:
        keys = _keys(input=phase["input_artifact"], description=phase.get("description", ""), allowed_ops=[])
        files[f"phases/{phase['name']}.md"] = f"---\n{keys}---\n\n{phase['instructions'].strip()}\n"
    files["skill.md"] = f"---\n{header}---\n"  # last, so that a half-written skill is not yet a skill
    return [{"path": f"reyn/local/{plan['name']}/{path}", "content": text} for path, text in files.items()]


def report(artifact: Record) -> Record:
    plan = artifact["data"]
    return {
        "name": plan["name"],
        "folder": f"reyn/local/{plan['name']}",
        "files": [file["path"] for file in plan["files"]],
        "passed": plan["lint"]["passed"],
        "issues": plan["lint"]["issues"],
    }


def _keys(indent: str = "", /, **values: Any) -> str:
    # Each value is JSON, which is YAML too, so a model's text cannot add keys of its own.
    return "".join(f"{indent}{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())


def _schema(fields: list[Record]) -> str:
    properties = {}
    for field in fields:
        is_list = field["type"] == "list of strings"
        shape = {"type": "array", "items": {"type": "string"}} if is_list else {"type": field["type"]}
        properties[field["name"]] = shape | {"description": field.get("description", "")}
    return _keys(type="object", required=list(properties)) + "properties:\n" + _keys("  ", **properties)
