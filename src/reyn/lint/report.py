"""Lints skills, and the sub-skills that their steps name."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from reyn.errors import SkillError
from reyn.lint import imports, instructions, permissions, routes, schemas
from reyn.lint.flow import Flows
from reyn.lint.issues import Issue
from reyn.skill import loader
from reyn.skill.files import DiskFiles

__all__ = ["Issue", "lint", "lint_all"]


def lint(root: str, folder: str, allowed_modules: Collection[str] | None = None) -> list[Issue]:
    """`allowed_modules` is the setting `python.allowed_modules`. Where it is unknown, no import is refused."""
    return lint_all(root, [folder], allowed_modules)


def lint_all(root: str, folders: Iterable[str], allowed_modules: Collection[str] | None = None) -> list[Issue]:
    """As `lint`, but a sub-skill that several skills share is checked once."""
    issues: set[Issue] = set()
    checked: set[str] = set()
    flows = Flows()
    for folder in folders:
        if folder in checked:
            continue
        files = DiskFiles(root)
        try:
            family = loader.load(files, folder).family
        except SkillError as error:
            issues.update(Issue(problem, "error", "load") for problem in error.problems)
            continue
        issues.update(routes.cycles(family))
        for skill in (each for each in family.values() if each.folder not in checked):
            checked.add(skill.folder)
            flow = flows.of(skill)
            issues.update(
                flow.issues,
                routes.check(skill, files),
                schemas.check(skill),
                permissions.check(skill, root),
                imports.check(skill, flow.code, allowed_modules),
                *(instructions.check(skill, phase, flow.seen[name]) for name, phase in skill.phases.items()),
            )
    return sorted(issues)
