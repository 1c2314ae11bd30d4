"""Mistakes in a skill's graph, and among the skills that call each other."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from reyn.lint.issues import Issue, error, line_of, warning
from reyn.skill import graphs
from reyn.skill.document import Node
from reyn.skill.files import Files
from reyn.skill.model import Skill, Step


def check(skill: Skill, files: Files) -> Iterator[Issue]:
    graph = {name: phase.next_phases for name, phase in skill.phases.items()}
    reached = graphs.reachable(graph, [skill.spec.entry])
    finishing = graphs.leading_to(graph, [name for name, phase in skill.phases.items() if phase.can_finish])
    for name, place in _places(skill).items():
        if name not in reached:
            message = f"the phase `{name}` is unreachable from `{skill.spec.entry}`"
            yield error("unreachable-phase", place, message, "list it as another phase's next, or remove it")
        elif name not in finishing:
            message = f"no route from the phase `{name}` can finish"
            yield error("never-finishes", place, message, "add `end` to the next phases of one that should")
    folder = posixpath.normpath(f"{skill.folder}/phases")
    for file in files.names(folder):
        name, suffix = posixpath.splitext(file)
        if suffix == ".md" and name not in skill.phases and name != "README" and not name.startswith("."):
            message, cure = f"the graph does not name the phase `{name}`", "add it to the graph, or remove the file"
            yield warning("unreachable-phase", line_of(f"{folder}/{file}", 1), message, cure)


def _places(skill: Skill) -> dict[str, Node]:
    """Each phase's own row of the graph, or else a row that leads to it."""
    rows = {str(name): row for name, row in skill.node.at("graph").children.items()}
    return {target: row for name, row in rows.items() for target in skill.phases[name].next_phases} | rows


def cycles(family: dict[str, Skill]) -> Iterator[Issue]:
    """A cycle through steps that always run cannot end. Any other may be recursion that is meant."""
    for steps_of, report, outcome in (
        (_inevitable, error, "without end"),
        (_all_steps, warning, "and the run aborts unless that stops within the limit of levels"),
    ):
        calls = {
            folder: {step.sub_skill: step for step in steps_of(family[folder]) if step.sub_skill}
            for folder in sorted(family)
        }
        if cycle := graphs.find_cycle({folder: list(called) for folder, called in calls.items()}):
            start = cycle.index(min(cycle))  # so that it reads the same from each of its skills
            cycle = cycle[start:-1] + cycle[: start + 1]
            message = f"sub-skills call each other ({' -> '.join(family[each].name for each in cycle)}) {outcome}"
            yield report("sub-skill-cycle", calls[cycle[0]][cycle[1]].node, message, "remove one of the calls")
            return


def _inevitable(skill: Skill) -> list[Step]:
    steps = (*skill.entry.preprocessor, *(skill.postprocessor.steps if skill.postprocessor else ()))
    return [step for step in steps if step.spec.on_error == "fail"]


def _all_steps(skill: Skill) -> list[Step]:
    return list(skill.steps.values())
