"""A skill declares, the user grants. This settles the two before anything runs."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable
from typing import NamedTuple

from reyn.errors import GrantError, SettingsError
from reyn.runtime import approvals
from reyn.runtime.options import Options
from reyn.runtime.project import Project
from reyn.runtime.settings import USER_FILE
from reyn.sandbox.policy import confinement
from reyn.skill import lookup, zones
from reyn.skill.files import DiskFiles, is_within
from reyn.skill.model import Skill


class Need(NamedTuple):
    kind: str
    text: str
    reaches_out: bool


def needs_of(root: str, skill: Skill) -> list[Need]:
    """What the skill declares beyond the free zones. Paths are resolved, so a changed link voids a grant."""
    return _needs(root, skill, zones.places_of(root, skill.spec.permissions))


def _needs(root: str, skill: Skill, places: list[zones.Place]) -> list[Need]:
    permissions, needs = skill.spec.permissions, []
    for kind, path, is_recursive in places:
        if kind == "file.write" or not zones.is_free(root, path):
            # Git runs what is written to its own folder.
            inside = is_within(path, root) and not zones.holds_home(root) and "/.git/" not in f"{path.lower()}/"
            needs.append(Need(kind, f"{kind} {_plain(path)}" + "/**" * is_recursive, not inside))
    # These could carry a credential away, so their grant lapses when the skill asks for another.
    credentials = ", ".join(map(_plain, sorted(skill.spec.required_credentials)))
    given = f" (with {credentials})" if credentials else ""
    needs += [Need("web.fetch", f"web.fetch {_plain(host)}{given}", True) for host in permissions.web_fetch]
    needs += [Need("mcp", f"mcp {_plain(server)}{given}", True) for server in permissions.mcp]
    # A project may allow the shell by itself, since the user must still pass --allow-shell.
    return needs + [Need("shell", f"shell{given}", False)] * permissions.has_shell


def _plain(name: str) -> str:
    """One line, so that a name cannot pose as a part of the prompt."""
    return name if name.isprintable() else ascii(name)


def is_granted(project: Project, skill: Skill, need: Need) -> bool:
    """Raises GrantError where the settings deny it."""
    in_force = project.settings.permissions.says(need.kind)
    by_user = project.configuration.user_grants.says(need.kind)
    if in_force is False:
        origin = project.configuration.origins["permissions"].at(need.kind)
        raise GrantError(f"`{skill.name}` needs {need.text}, which {origin.file}:{origin.line} denies")
    if in_force and (by_user or (by_user is None and not need.reaches_out) or project.is_trusted()):
        return True
    if by_user is False:
        raise GrantError(f"`{skill.name}` needs {need.text}, which {USER_FILE} denies")
    return need.text in approvals.grants(project.root).get(skill.folder, ())


def grant(project: Project, skill: Skill) -> list[str]:
    texts = [need.text for need in needs_of(project.root, skill)]
    approvals.grant(project.root, skill.folder, texts)
    return texts


def settle(project: Project, skills: Iterable[Skill], options: Options, may_prompt: bool = True) -> None:
    """Raises GrantError, with all that is missing and the commands that give it."""
    missing = []
    for skill in skills:
        missing += _missing_flags(skill, options)
        _check_environment(project, skill)
        places = zones.places_of(project.root, skill.spec.permissions)
        declared = _needs(project.root, skill, places)
        needs = [need for need in declared if not is_granted(project, skill, need)]
        listed = "".join(f"\n  {need.text}" for need in needs)
        question = f"`{_plain(skill.name)}` asks for:{listed}\nGrant this?"
        if needs and may_prompt and project.confirm and project.confirm(question):
            approvals.grant(project.root, skill.folder, [need.text for need in declared])
            needs = []
        if not needs:
            zones.pin(project.root, skill.spec.permissions, places)
            continue
        cure = f"to allow this, run: reyn permissions grant {shlex.quote(_name_to_type(project, skill))}"
        if any(project.settings.permissions.says(need.kind) for need in needs):
            cure += "\nor run `reyn trust`, so that the project's own `permissions` count beyond its folder"
        missing.append(f"`{skill.name}` has no grant for:{listed}\n{cure}")
    if missing:
        raise GrantError("\n".join(missing))


def _missing_flags(skill: Skill, options: Options) -> list[str]:
    missing = []
    if skill.spec.permissions.has_shell and not options.allow_shell:
        missing.append(f"`{skill.name}` runs shell commands, unconfined; to allow that, pass --allow-shell")
    python_steps = [] if options.allow_unsafe_python else [step for step in skill.steps.values() if step.permission]
    if unsafe := sorted({step.label for step in python_steps if step.is_unsafe}):
        missing.append(f"`{skill.name}` runs {', '.join(unsafe)} unconfined; to allow that, pass --allow-unsafe-python")
    elif python_steps and not confinement():
        missing.append(
            f"this system cannot confine the Python of `{skill.name}`; to run it anyway, pass --allow-unsafe-python"
        )
    return missing


def _check_environment(project: Project, skill: Skill) -> None:
    if unset := [name for name in skill.spec.required_credentials if not os.environ.get(name)]:
        raise SettingsError(f"`{skill.name}` needs credentials that are not set\n  export {'=... '.join(unset)}=...")
    for server in skill.spec.permissions.mcp:
        if server not in project.settings.mcp_servers:
            raise SettingsError(
                f"`{skill.name}` needs the MCP server `{server}`\n  add it to `mcp.servers` in reyn.yaml"
            )


def _name_to_type(project: Project, skill: Skill) -> str:
    name = os.path.basename(skill.folder)
    if lookup.by_name(DiskFiles(project.root), name) == skill.folder:
        return name
    return os.path.join(project.root, skill.folder)
