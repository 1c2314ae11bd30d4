"""Compares what a skill declares with what its phases and steps use."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from reyn.jsonio import JsonObject
from reyn.lint.issues import Issue, error, warning
from reyn.skill import formats
from reyn.skill.document import Node
from reyn.skill.files import is_within
from reyn.skill.model import Skill
from reyn.skill.op_table import OPS, Op, entry_for
from reyn.skill.zones import WORKSPACE, Zones, resolve

_KEYS = {"web_fetch": "web.fetch", "mcp": "mcp", "shell": "shell"}
# The ops, by verb or else by kind, that can make use of each permission.
_USERS = {
    "file.read": {"read", "glob", "grep", "lint", "sandboxed_exec"},
    "file.write": {"write", "edit", "delete", "sandboxed_exec"},
    "web.fetch": {"web_fetch"},
    "mcp": {"mcp"},
    "shell": {"shell", "sandboxed_exec"},
}
_PLAIN_HOST = re.compile(r"https?://([a-z0-9-]+(?:\.[a-z0-9-]+)*)(?::\d+)?[/?#]", re.IGNORECASE)


def check(skill: Skill, root: str) -> Iterator[Issue]:
    declared = skill.spec.permissions
    used: set[Op] = set()
    for phase in skill.phases.values():
        for index, kind in enumerate(phase.spec.allowed_ops):
            ops = {op for op in OPS if op.kind == kind and op.is_declared(declared)}
            used |= ops
            if not ops:
                cure = f"declare `{_KEYS[kind]}` in the skill's `permissions`"
                place = phase.node.at("allowed_ops", index)
                yield warning("undeclared-op", place, f"`{kind}` is allowed here but never offered", cure)
    for step in skill.steps.values():
        if isinstance(step.spec, formats.RunOpStep):
            used.add(entry_for(step.spec.op))
            written = {key: value for key, value in step.spec.op.items() if key not in step.spec.args_from}
            for message, cure in _denials(written, declared, root):
                yield error("missing-permission", step.node.at("op"), message, f"{cure} in the skill's `permissions`")
        elif isinstance(step.spec, formats.PythonStep) and step.spec.mode == "unsafe" and not step.is_unsafe:
            message = "the step asks for `unsafe`, but runs safe"
            yield warning("missing-permission", step.node.at("mode"), message, "say so in `permissions.python` too")
    yield from _unused(skill, {op.verb or op.kind for op in used})


def _denials(request: JsonObject, declared: formats.Permissions, root: str) -> Iterator[tuple[str, str]]:
    op = entry_for(request)
    if not op.is_declared(declared):
        yield f"`{op.kind}` is always denied", f"declare `{_KEYS[op.kind]}`"
    elif op.kind == "mcp" and "${" not in (server := request.get("server", "${")) and server not in declared.mcp:
        yield f"the server `{server}` is not permitted", "list it under `mcp`"
    elif op.kind == "web_fetch" and (url := _PLAIN_HOST.match(request.get("url", "") + "/")):
        if not any(_may_cover(entry.lower(), url[1].lower()) for entry in declared.web_fetch):
            yield f"the host {url[1]} is not permitted", "list it under `web.fetch`"
    elif request.get("network") is True and not declared.has_shell:
        yield "`network` is always denied", "declare `shell`"
    elif op.kind == "file" and op.verb != "glob" and "path" in request:
        key = "file.write" if op.nature == "file" else "file.read"
        if not _may_reach(request["path"], key == "file.write", declared, root):
            yield (
                f"the path {request['path']} is not permitted",
                f"use {WORKSPACE}NAME, or list it (a folder needs `scope: recursive`) under `{key}`",
            )


def _may_cover(entry: str, host: str) -> bool:
    return host.endswith(entry[1:]) if entry.startswith("*") else entry.partition(":")[0] == host


def _may_reach(path: str, writes: bool, declared: formats.Permissions, root: str) -> bool:
    """A path with a reference is judged by the folder before it."""
    start, reference, _ = path.partition("${")
    if path.startswith(WORKSPACE) or "\0" in path or (reference and "/" not in start):
        return True
    root = os.path.realpath(root)
    zones = Zones(root, os.path.join(root, ".reyn/workspace/run"), declared)
    allows = zones.may_write if writes else zones.may_read
    if not reference:
        return allows(zones.locate(path))
    folder = zones.locate(start[: start.rindex("/") + 1])
    entries = declared.file_write if writes else declared.file_read
    places = [resolve(root, each.path) for each in entries] + [root] * (not writes)
    return allows(os.path.join(folder, "name")) or any(is_within(place, folder) for place in places)


def _unused(skill: Skill, used: set[str]) -> Iterator[Issue]:
    declared, node = skill.spec.permissions, skill.node.at("permissions")
    steps = skill.steps.values()
    called = {step.permission and (step.permission.module, step.permission.function) for step in steps}
    for index, entry in enumerate(declared.python):
        if (entry.module, entry.function) not in called:
            yield _idle(node.at("python", index), f"no step calls `{entry.function}` of `{entry.module}`")
    given = (declared.file_read, declared.file_write, declared.web_fetch, declared.mcp, declared.has_shell)
    for (key, users), is_given in zip(_USERS.items(), given, strict=True):
        if is_given and not users & used:
            place = node.at(key) if key in node.children else node.at(*key.split("."))
            yield _idle(place, f"no step uses `{key}`, and no phase allows an op that does")
    if skill.spec.required_credentials and not used & _USERS["shell"] and not any(step.is_unsafe for step in steps):
        yield _idle(skill.node.at("required_credentials"), "there is no command or unsafe Python to give these to")


def _idle(place: Node, message: str) -> Issue:
    return warning("unused-permission", place, message, "remove it, or add what was meant to use it")
