"""Loads a skill, and each sub-skill that its steps name, with all their mistakes at once."""

from __future__ import annotations

import posixpath
import re

from reyn.errors import Problem, SkillError, suggest
from reyn.skill import formats, lookup, op_table
from reyn.skill.artifacts import Artifacts
from reyn.skill.document import Node, parse_markdown
from reyn.skill.files import SHARED_HOMES, Files
from reyn.skill.model import END, POST, Phase, Postprocessor, Skill
from reyn.skill.reader import read
from reyn.skill.step_loader import StepLoader

_FILE_NAME = re.compile(r"[^./\\\0][^/\\\0]{0,199}")


def load(files: Files, folder: str) -> Skill:
    problems: list[Problem] = []
    family: dict[str, Skill] = {}
    wanted = [folder]
    for each in wanted:  # it grows as steps name sub-skills
        try:
            family[each] = _Loader(files, each, wanted, problems).skill(family)
        except SkillError as error:
            problems += error.problems
    if problems:
        raise SkillError(problems)
    return family[folder]


def read_header(files: Files, folder: str, problems: list[Problem]) -> tuple[formats.SkillFormat, Node, str]:
    """skill.md alone: its keys, their lines and its body."""
    path = lookup.skill_file(folder)
    node, about, _ = parse_markdown(files.read(path) or "", path, problems)
    return read(node, formats.SkillFormat, problems), node, about


class _Loader:
    def __init__(self, files: Files, folder: str, wanted: list[str], problems: list[Problem]) -> None:
        self.files, self.folder, self.wanted, self.problems = files, folder, wanted, problems
        self.spec, self.node, self.about = read_header(files, folder, problems)
        self.sources: dict[str, str] = {}
        self.artifacts = Artifacts(self.find, problems)
        self.steps = StepLoader(self.spec.permissions, self.artifacts, self.python, self.sub_skill, problems, folder)

    def skill(self, family: dict[str, Skill]) -> Skill:
        spec = self.spec
        self.refuse_patterns()
        phases = {name: phase for name, mentions in self.mentions().items() if (phase := self.phase(name, mentions))}
        named = self.node.at("final_output")
        final_output = self.artifacts.schema(named if spec.final_output else named._replace(value=True))
        return Skill(
            *(self.folder, spec, self.node, self.about, phases, final_output, self.postprocessor()),
            *(self.steps.by_address, self.sources, family, self.files.texts),
        )

    def refuse_patterns(self) -> None:
        """`out/**` would be granted as the name of one file."""
        for entry in (*self.spec.permissions.file_read, *self.spec.permissions.file_write):
            if entry and "*" in (entry.path or ""):
                folder = posixpath.dirname(entry.path.partition("*")[0]) or "."
                message, cure = (
                    f"`{entry.path}` is a pattern, not a path",
                    f"write {{path: {folder}, scope: recursive}}",
                )
                self.problems.append(self.node.at("permissions").problem(message, cure))

    def mentions(self) -> dict[str, list[tuple[Node, str]]]:
        """Each phase that skill.md names, with where and how it does so."""
        found: dict[str, list[tuple[Node, str]]] = {}
        if self.spec.entry:
            found[self.spec.entry] = [(self.node.at("entry"), f"the entry is `{self.spec.entry}`")]
        for name, targets in (self.spec.graph or {}).items():
            node = self.node.at("graph", name)
            found.setdefault(name, []).append((node, f"the graph lists `{name}`"))
            for index, target in enumerate(targets or ()):
                if target and target != END:
                    found.setdefault(target, []).append((node.at(index), f"the graph sends `{name}` to `{target}`"))
        return found

    def phase(self, name: str, mentions: list[tuple[Node, str]]) -> Phase | None:
        if name in (END, POST):
            self.problems += [node.problem(f"{how}, a reserved name", "name a phase") for node, how in mentions]
            return None
        try:
            found = self.locate("phases", name, (".md",))
            if not found:
                cure = suggest(name, [*self.known("phases"), END], f"create phases/{name}.md")
                missing = f"but there is no phases/{name}.md"
                self.problems += [node.problem(f"{how}, {missing}", cure) for node, how in mentions]
                return None
            node, instructions, line = parse_markdown(found[1], found[0], self.problems)
        except SkillError as error:
            self.problems += error.problems
            return None
        spec = read(node, formats.PhaseFormat, self.problems)
        for index, kind in enumerate(spec.allowed_ops):
            if kind and kind not in op_table.KINDS:
                place = node.at("allowed_ops", index)
                self.problems.append(place.problem(f"unknown op `{kind}`", suggest(kind, op_table.KINDS)))
        targets = dict.fromkeys((self.spec.graph or {}).get(name) or ())
        next_phases = tuple(target for target in targets if target != END)
        return Phase(
            *(name, spec, node, instructions, line),
            inputs={type: self.artifacts.named(type, place) for type, place in self.input_types(spec, node)},
            next_phases=next_phases,
            can_finish=spec.can_finish or END in targets or not next_phases,
            preprocessor=self.steps.chain(spec.preprocessor, node.at("preprocessor"), name),
        )

    def input_types(self, spec: formats.PhaseFormat, node: Node) -> list[tuple[str, Node]]:
        place = node.at("input" if spec.input else "input_schema")
        if spec.input and spec.input_schema:
            self.problems.append(place.problem("`input` and `input_schema` are one key", "keep one of them"))
        if not (written := spec.input or spec.input_schema):
            if node.at("input").value is None and place.value is None:
                self.problems.append(node.problem("`input` is missing", "add `input: user_message`, or another type"))
            return []
        return [(type.strip(), place) for type in written.split("|")]

    def postprocessor(self) -> Postprocessor | None:
        spec, node = self.spec.postprocessor, self.node.at("postprocessor")
        if not spec:
            return None
        steps = self.steps.chain(spec.steps, node.at("steps"), POST)
        if spec.output_schema is None:
            return None
        schema = self.artifacts.schema(node.at("output_schema"))
        return Postprocessor(schema, spec.output_name or f"{self.spec.name}_post", spec.output_description, steps)

    def locate(self, kind: str, name: str, suffixes: tuple[str, ...]) -> tuple[str, str] | None:
        for home in (self.folder, *SHARED_HOMES) if _FILE_NAME.fullmatch(name) else ():
            for suffix in suffixes:
                path = posixpath.normpath(f"{home}/{kind}/{name}{suffix}")
                if (text := self.files.read(path)) is not None:
                    return path, text
        return None

    def known(self, kind: str) -> set[str]:
        homes = (self.folder, *SHARED_HOMES)
        return {posixpath.splitext(name)[0] for home in homes for name in self.files.names(f"{home}/{kind}")}

    def find(self, kind: str, name: str, suffixes: tuple[str, ...], asked_by: Node) -> tuple[str, str] | None:
        found = self.locate(kind, name, suffixes)
        if not found:
            file = f"{kind}/{name}{suffixes[0]}"
            cure = suggest(name, self.known(kind), f"create {file}")
            self.problems.append(asked_by.problem(f"the artifact `{name}` has no file {file}", cure))
        return found

    def python(self) -> dict[str, str]:
        if not self.sources:
            try:
                self.sources.update(self.files.python(self.folder))
            except SkillError as error:
                self.problems += error.problems
        return self.sources

    def sub_skill(self, node: Node) -> str | None:
        folder = lookup.by_name(self.files, node.value, beside=self.folder)
        if not folder:
            cure = suggest(node.value, lookup.all_skills(self.files), "`reyn skills` lists them")
            self.problems.append(node.problem(f"there is no skill `{node.value}`", cure))
        elif folder not in self.wanted:
            self.wanted.append(folder)
        return folder
