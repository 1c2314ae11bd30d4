"""`lint`: the linter, for skills that write skills."""

from __future__ import annotations

import asyncio
import os

from reyn.jsonio import JsonObject
from reyn.lint import report
from reyn.ops.context import DEFAULT_SECONDS, Context, OpError
from reyn.skill import lookup
from reyn.skill.files import DiskFiles, in_project
from reyn.skill.zones import WORKSPACE

_MAX_ISSUES = 100


async def lint(context: Context, op: JsonObject) -> JsonObject:
    root, path = context.zones.root, op["skill_path"].removesuffix("/skill.md")
    if path.startswith(WORKSPACE) or not (folder := lookup.by_name(DiskFiles(root), path)):
        located = context.zones.for_reading(path)
        if not os.path.isfile(os.path.join(located, "skill.md")):
            raise OpError(f"there is no skill.md in {path}")
        folder = in_project(root, located)
    try:
        issues = await asyncio.wait_for(
            asyncio.to_thread(report.lint, root, folder, context.allowed_modules), DEFAULT_SECONDS
        )
    except TimeoutError:
        raise OpError(f"it ran past its time limit of {DEFAULT_SECONDS} s") from None
    passed = all(issue.severity != "error" for issue in issues)
    cut = {"truncated": True} if len(issues) > _MAX_ISSUES else {}
    return {"passed": passed, "issues": [str(issue)[:900] for issue in issues[:_MAX_ISSUES]]} | cut
