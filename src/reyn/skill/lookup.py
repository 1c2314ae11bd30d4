"""From what a user calls a skill to its folder."""

from __future__ import annotations

import os
import posixpath

from reyn.errors import NotFoundError, suggest
from reyn.skill.files import PROJECT_HOMES, SKILL_HOMES, DiskFiles, Files, in_project, is_within


def skill_file(folder: str) -> str:
    return posixpath.normpath(f"{folder}/skill.md")


def is_name(text: str) -> bool:
    return 0 < len(text) < 200 and not text.startswith(".") and not set(text) & set("/\\\0")


def by_name(files: Files, name: str, beside: str | None = None) -> str | None:
    """With `beside`, the name is a step's, and may also be a path from that skill's folder or the root."""
    homes: tuple[str, ...] = (posixpath.normpath(f"{beside}/.."), *SKILL_HOMES) if beside else SKILL_HOMES
    if not is_name(name):
        name, homes = name.removesuffix("/skill.md"), (beside, ".") if beside else ()
    folders = (posixpath.normpath(posixpath.join(home, name)) for home in homes)
    for folder in folders:
        # A path in a cloned skill stays within the project, or among that skill's neighbours.
        outside = folder.startswith(("/", "..")) and not is_within(folder, posixpath.dirname(beside or "") or "?")
        if not outside and files.has(skill_file(folder)):
            return folder
    return None


def require(files: DiskFiles, name_or_path: str) -> str:
    """The folder for a name, or for a path from the current folder."""
    if folder := by_name(files, name_or_path):
        return folder
    path = os.path.abspath(os.path.expanduser(name_or_path))
    path = os.path.dirname(path) if os.path.basename(path) == "skill.md" else path
    if os.path.isfile(os.path.join(path, "skill.md")):
        return in_project(files.root, os.path.realpath(path))
    raise not_found(files, name_or_path)


def not_found(files: Files, name: str) -> NotFoundError:
    cure = suggest(posixpath.basename(name), all_skills(files), "`reyn skills` lists the skills")
    return NotFoundError(f"there is no skill `{name}`\n  {cure}")


def all_skills(files: Files) -> dict[str, str]:
    """Each name that can be looked up, and its folder."""
    found: dict[str, str] = {}
    for folder in _folders(files, SKILL_HOMES):
        found.setdefault(posixpath.basename(folder), folder)
    return found


def project_skills(files: Files) -> list[str]:
    """The folders of the project's own skills, even one that another hides."""
    return _folders(files, PROJECT_HOMES)


def _folders(files: Files, homes: tuple[str, ...]) -> list[str]:
    folders = (f"{home}/{name}" for home in homes for name in files.names(home) if is_name(name))
    return [folder for folder in folders if files.has(skill_file(folder))]
