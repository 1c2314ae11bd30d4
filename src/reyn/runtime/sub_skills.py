"""The skills that a model can pick at run time."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from reyn.errors import GrantError, SkillError, UsageError
from reyn.jsonio import JsonObject
from reyn.skill import inputs, loader, lookup
from reyn.skill.files import DiskFiles
from reyn.skill.model import Skill

_LISTED = 50


def catalog(root: str) -> list[JsonObject]:
    files, entries = DiskFiles(root), []
    for name, folder in islice(lookup.all_skills(files).items(), _LISTED):
        with suppress(SkillError):
            skill = loader.load(files, folder)
            entries.append({"skill": name, "description": skill.spec.description, "input": inputs.wanted(skill)})
    return entries


def load_picked(root: str, caller: Skill, name: str, admit: Callable[[Skill], None]) -> JsonObject:
    """The outcome of a `LoadCall`. `admit` raises UsageError for a skill that lacks a grant of its own."""
    files = DiskFiles(root)
    try:
        # A path could lead to a skill that the model has just written in its workspace.
        if not lookup.is_name(name):
            raise GrantError("a skill that is picked at run time is named, and never given by its path")
        if not (folder := lookup.by_name(files, name, beside=caller.folder)):
            raise lookup.not_found(files, name)
        admit(loader.load(files, folder))
    except UsageError as error:
        return {"status": "denied" if isinstance(error, GrantError) else "error", "error": str(error)}
    return {"folder": folder, "texts": files.texts}
