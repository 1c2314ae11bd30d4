"""A loaded skill. Nothing here changes once the loader has returned it."""

from __future__ import annotations

from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct

from reyn.skill import formats, shapes
from reyn.skill.document import Node, Path
from reyn.skill.schema import Schema

END = "end"
POST = "__post__"


class Step(Struct, frozen=True, eq=False, kw_only=True):
    address: str  # unique within its skill
    spec: formats.StepFormat
    node: Node
    into: Path | None = None  # inside `data`
    source: Path | None = None  # its `over` or `target`
    schema: Schema | None = None  # its `output_schema` or `schema`
    apply: Step | None = None
    sub_skill: str | None = None  # a key of `Skill.family`
    module: str = ""  # dotted
    permission: formats.PythonPermission | None = None
    has_place: bool = False  # it has an `into`, or is applied by an `iterate` that has a place

    @property
    def is_unsafe(self) -> bool:
        wants_safe = not isinstance(self.spec, formats.PythonStep) or self.spec.mode == "safe"
        return not wants_safe and self.permission is not None and self.permission.mode == "unsafe"

    @property
    def label(self) -> str:
        match self.spec:
            case formats.PythonStep(function=function):
                return f"python {self.module}.{function}"
            case formats.RunSkillStep(skill=skill):
                return f"run_skill {skill}"
            case formats.RunOpStep(op=op):
                return f"run_op {op.get('kind')} {op.get('op', '')}".rstrip()
            case _:
                return str(self.spec.__struct_config__.tag)

    @property
    def fills(self) -> list[Path]:
        """The keys that it is known to write."""
        if self.into is not None:
            return [self.into] if self.into else []
        if isinstance(self.spec, formats.PythonStep) and self.schema:
            return [(key,) for key in shapes.properties(self.schema.raw, self.schema.raw)]
        return []


class Phase(Struct, frozen=True, eq=False, weakref=True, dict=True):
    name: str
    spec: formats.PhaseFormat
    node: Node
    instructions: str
    instructions_line: int
    inputs: dict[str, Schema]
    next_phases: tuple[str, ...]
    can_finish: bool
    preprocessor: tuple[Step, ...]

    @cached_property
    def arrivals(self) -> dict[str, Schema]:
        """The input schemas as they bind whoever sends the artifact: what the steps fill is not required."""
        # After `into: data`, steps write into a new payload.
        filled = [path for step in takewhile(lambda step: step.into != (), self.preprocessor) for path in step.fills]
        relaxed = {}
        for name, schema in self.inputs.items():
            raw = shapes.not_requiring(schema.raw, *filled)
            relaxed[name] = schema if raw == schema.raw else Schema(raw, name, schema.description)
        return relaxed


class Postprocessor(NamedTuple):
    schema: Schema
    name: str
    description: str
    steps: tuple[Step, ...]


class Skill(Struct, frozen=True, eq=False, weakref=True, dict=True):
    folder: str
    spec: formats.SkillFormat
    node: Node
    about: str
    phases: dict[str, Phase]
    final_output: Schema
    postprocessor: Postprocessor | None
    steps: dict[str, Step]  # all of them, by address
    sources: dict[str, str]
    # Shared by a skill and all that its steps name: each by its folder, and the texts they were loaded from.
    family: dict[str, Skill]
    texts: dict[str, str]

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def entry(self) -> Phase:
        return self.phases[self.spec.entry]

    @property
    def output(self) -> Schema:
        """What the caller gets."""
        return self.postprocessor.schema if self.postprocessor else self.final_output

    @property
    def output_type(self) -> str:
        post = self.postprocessor
        return self.output.name or (post.name if post and post.steps else self.spec.final_output)

    def __repr__(self) -> str:
        return f"<Skill {self.name} at {self.folder}>"
