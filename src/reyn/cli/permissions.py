"""Commands that grant, revoke and trust."""

from __future__ import annotations

from contextlib import suppress

import click

from reyn.cli import terminal
from reyn.errors import GrantError, NotFoundError, SkillError, UsageError


@click.group()
def permissions() -> None:
    """List, grant and revoke what skills declare."""


@permissions.command("list")
def list_permissions() -> None:
    """Show what each skill declares beyond the free zones, and whether it is granted."""
    from reyn.runtime import approvals, grants
    from reyn.runtime.project import Project
    from reyn.skill import loader, lookup
    from reyn.skill.files import DiskFiles

    project, rows = Project(), []
    files, granted = DiskFiles(project.root), approvals.grants(project.root)
    for folder in dict.fromkeys([*lookup.all_skills(files).values(), *granted]):
        try:
            skill = loader.load(files, folder)
        except SkillError:
            rows += [(folder, text, "granted, but the skill does not load") for text in granted.get(folder, ())]
            continue
        for need in grants.needs_of(project.root, skill):
            try:
                state = "granted" if grants.is_granted(project, skill, need) else "not granted"
            except GrantError as error:
                state = "denied in the settings" if str(error).endswith("denies") else "waits for `reyn trust`"
            rows.append((skill.name, need.text, state))
    if rows:
        terminal.table(("SKILL", "PERMISSION", "STATE"), rows)
    else:
        terminal.say("No skill declares anything that needs a grant.")


@permissions.command()
@click.argument("skill")
def grant(skill: str) -> None:
    """Grant a skill what it declares now."""
    from reyn.runtime import grants
    from reyn.runtime.project import Project

    project = Project()
    texts = grants.grant(project, loaded := project.load(skill))
    terminal.out(
        f"Granted to {skill}:" + "".join(f"\n  {text}" for text in texts) if texts else f"{skill} needs no grant."
    )
    if loaded.spec.permissions.has_shell:
        terminal.say("Each run of it still needs --allow-shell.")


@permissions.command()
@click.argument("skill")
def revoke(skill: str) -> None:
    """Take back a skill's grant."""
    from reyn.runtime import approvals, grants
    from reyn.runtime.project import Project

    project = Project()
    try:
        folder = project.find(skill)
    except NotFoundError:  # a deleted skill's grant would pass to the next one in its folder
        if not (
            folder := next((each for each in approvals.grants(project.root) if f"/{each}".endswith(f"/{skill}")), "")
        ):
            raise
    terminal.out(
        f"Revoked the grant of {skill}." if approvals.revoke(project.root, folder) else f"{skill} had no grant."
    )
    with suppress(UsageError):
        loaded = project.load(skill)
        for need in grants.needs_of(project.root, loaded):
            if grants.is_granted(project, loaded, need):
                terminal.say(f"`permissions` in the settings still allows {need.text}")


@click.command()
@click.option("--revoke", is_flag=True, help="Take the trust back.")
def trust(revoke: bool) -> None:
    """Let this project's settings reach outside it.

    That covers `api_base`, `temporal`, `mcp.servers`, ${VAR} and `permissions`, as they stand now.
    """
    from reyn.runtime import approvals
    from reyn.runtime.project import Project, listing

    project = Project()
    if revoke:
        approvals.distrust(project.root)
        terminal.out(f"{project.root} is no longer trusted.")
    elif covered := project.needing_trust():
        project.trust()
        terminal.out(f"Trusted in {project.root}, until they change:\n{listing(covered)}")
    else:
        terminal.out("This project's settings need no trust.")


COMMANDS = [permissions, trust]
