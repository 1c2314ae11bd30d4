"""Commands for those who write skills."""

from __future__ import annotations

import click

from reyn.cli import flags, terminal
from reyn.errors import Problem, SkillError


@click.command()
@click.argument("name", required=False)
def skills(name: str | None) -> None:
    """List the skills, or describe one."""
    from reyn.skill import loader, lookup
    from reyn.skill.files import DiskFiles, find_root

    files = DiskFiles(find_root())
    if name:
        from reyn.cli.skill_card import card

        terminal.out(card(loader.load(files, lookup.require(files, name))))
        return
    rows = []
    for each, folder in lookup.all_skills(files).items():
        problems: list[Problem] = []
        try:
            description = loader.read_header(files, folder, problems)[0].description
        except SkillError as error:
            problems += error.problems
        home = folder.split("/")[-2].strip("<>")
        rows.append((each, home, f"(it has mistakes: reyn lint {each})" if problems else description))
    terminal.table(("SKILL", "FROM", "DESCRIPTION"), rows)


@click.command()
@click.argument("names", metavar="[SKILL]...", nargs=-1)
@flags.as_json
def lint(names: tuple[str, ...], as_json: bool) -> int:
    """Find mistakes in skills, without running them.

    With no SKILL, check all of the project's. The exit code is 1 if there are errors.
    """
    from reyn.lint import report
    from reyn.runtime.project import Project
    from reyn.skill import lookup
    from reyn.skill.files import DiskFiles

    project = Project()
    files = DiskFiles(project.root)
    folders = [lookup.require(files, name) for name in names] or lookup.project_skills(files)
    issues = report.lint_all(files.root, folders, project.offline_settings.allowed_modules)
    for issue in issues:
        if as_json:
            terminal.out_json(issue.as_json())
        else:
            terminal.out(str(issue))
    errors = sum(issue.severity == "error" for issue in issues)
    terminal.say(f"{len(folders)} skill(s): {errors} error(s), {len(issues) - errors} warning(s)")
    return 1 if errors else 0


@click.command()
@click.argument("skill")
def graph(skill: str) -> None:
    """Print a skill's graph as a Mermaid flowchart."""
    from reyn.authoring.mermaid import flowchart
    from reyn.runtime.project import Project

    terminal.out(flowchart(Project().load(skill)))


@click.command()
@click.argument("name", type=click.Choice(["skill", "phase", "artifact", "settings", "test"]), required=False)
def schema(name: str | None) -> None:
    """Print the JSON Schema of a file format, for an editor.

    With no format, print them all, by name.
    """
    from reyn.authoring.editor_schemas import FORMATS, schema_of

    terminal.out_json(schema_of(name) if name else {each: schema_of(each) for each in FORMATS}, indent=True)


COMMANDS = [skills, lint, graph, schema]
