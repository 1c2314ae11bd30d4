"""A skill's graph as a Mermaid flowchart."""

from __future__ import annotations

import re
from collections.abc import Iterable

from reyn.skill.model import Skill, Step


def flowchart(skill: Skill) -> str:
    # Names are only ever labels: `end`, for one, is a keyword of Mermaid.
    ids = {name: f"p{index}" for index, name in enumerate(skill.phases)}
    post = skill.postprocessor
    lines = ["input([input])", f"output([{_label(skill.output_type)}])"]
    lines += [f"{ids[name]}[{_label(name, phase.preprocessor)}]" for name, phase in skill.phases.items()]
    lines += [f"post[[{_label('postprocessor', post.steps)}]]"] if post else []

    def edge(source: str, target: str, types: Iterable[str]) -> str:
        return f"{source} -->|{_label(' or '.join(types))}| {target}"

    lines.append(edge("input", ids[skill.spec.entry], skill.entry.inputs))
    for name, phase in skill.phases.items():
        lines += [edge(ids[name], ids[target], skill.phases[target].inputs) for target in phase.next_phases]
        if phase.can_finish:
            lines.append(edge(ids[name], "post" if post else "output", [skill.spec.final_output]))
    return "\n    ".join(["flowchart TD", *lines, *(["post --> output"] if post else [])])


def _label(title: str, steps: Iterable[Step] = ()) -> str:
    texts = (title, *(step.label for step in steps))
    return '"' + "<br/>".join(re.sub(r"[^\w .-]", lambda sign: f"#{ord(sign[0])};", text) for text in texts) + '"'
