"""Mistakes in what a phase tells its model."""

from __future__ import annotations

import re
from collections.abc import Iterator

from reyn.lint.issues import Issue, line_of, warning
from reyn.lint.shape import UNKNOWN, Absent, Shape, described, record
from reyn.skill import formats, paths
from reyn.skill.document import Node, Path
from reyn.skill.model import Phase, Skill
from reyn.skill.op_table import KINDS

_FENCE = re.compile(r"\s*(```|~~~)")
_FIELD = re.compile(r"(?<![A-Za-z0-9_./-])(?:(?:input_)?artifact\.)?data((?:\.\w[\w-]*+|\[[\w*]*\])++)(?![(/])")
_SEGMENT = re.compile(r"\.([\w-]+)|\[")
# `data.csv` is a file and `data.gov` a site.
_NOT_FIELDS = re.compile(r"(csv|tsv|jsonl?|ya?ml|xml|txt|md|xlsx?|parquet|db|zip|py|js|ts|gov|org|com|io)\b", re.ASCII)
_REFERENCE = re.compile(r"(?<!\$)\$\{ *(?:artifact|data)\.[\w.]+ *\}|\{\{ *[a-z_][\w.]* *\}\}")
_OP_SYNTAX = re.compile(
    rf"""\b(?i:control[_ ]ir)\b|\bkind["']? *[:=] *["']?(?:{"|".join(KINDS)})\b"""
    r"""|\bop["']? *[:=] *["']?(?:read|write|edit|delete|glob|grep)\b""",
    re.ASCII,
)
_MECHANICS = r"\b(?:python|iterate|validate|run_skill|run_op|lint_plan)`? step\b|\bon_error\b"
_PREPROCESSOR = re.compile(rf"\bpre-?process(?:or|ing step)\b|プリプロセッサ|{_MECHANICS}", re.ASCII | re.IGNORECASE)
_POSTPROCESSOR = re.compile(r"\bpost-?process(?:or|ing step)\b|ポストプロセッサ", re.ASCII | re.IGNORECASE)


def check(skill: Skill, phase: Phase, seen: list[Shape]) -> Iterator[Issue]:
    """`seen` is the `data` that the model may be shown: one shape for each input type."""
    # Instructions may also say what to put in a declared field of the output.
    outputs = [schema for name in phase.next_phases for schema in skill.phases[name].inputs.values()]
    shapes = seen + [record(described(each).fields) for each in outputs + [skill.final_output] * phase.can_finish]
    mechanics = _mechanics(skill, phase, shapes)
    is_code = False
    for number, line in enumerate(phase.instructions.split("\n"), phase.instructions_line):
        place = line_of(phase.node.file, number)
        is_code ^= bool(_FENCE.match(line))
        if not is_code:
            yield from _fields(line, place, shapes)
        if not is_code and (found := _REFERENCE.search(line)):
            message = f"instructions are passed on untouched, so `{found[0]}` is not filled in"
            yield warning("literal-reference", place, message, "name the field, as in `data.text`")
        if found := _OP_SYNTAX.search(line):
            message = f"the instructions spell out op syntax (`{found[0]}`)"
            yield warning("op-syntax", place, message, "say what to do: the frame describes each op, with an example")
        if found := next(filter(None, (pattern.search(line) for pattern in mechanics)), None):
            message = f"the instructions explain how steps work (`{found[0]}`)"
            yield warning("step-mechanics", place, message, "name the field and its use, not where it comes from")


def _mechanics(skill: Skill, phase: Phase, shapes: list[Shape]) -> list[re.Pattern[str]]:
    patterns = [_PREPROCESSOR] * bool(phase.preprocessor) + [_POSTPROCESSOR] * bool(skill.postprocessor)
    specs = [(step.apply or step).spec for step in phase.preprocessor]
    names = {spec.function for spec in specs if isinstance(spec, formats.PythonStep)}
    names |= {spec.skill for spec in specs if isinstance(spec, formats.RunSkillStep)}
    # A plain word, or a name that is a field's too, may be meant otherwise.
    telling = sorted(name for name in names if "_" in name and not any(name in shape.fields for shape in shapes))
    if telling:
        patterns.append(re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, telling))})\b", re.ASCII))
    return patterns


def _fields(line: str, place: Node, shapes: list[Shape]) -> Iterator[Issue]:
    for found in _FIELD.finditer(line):
        keys = _SEGMENT.findall(found[1])
        is_quoted = line[found.start() - 1 : found.start()] == "`"
        # Unquoted, `data.Then` and `data.次に` are sentences that lack a space.
        if _NOT_FIELDS.match(keys[0]) or not (is_quoted or re.match("[a-z_]", keys[0])):
            continue
        absences = [_absence(shape, keys) for shape in shapes]
        if all(absences) and (first := absences[0]):
            yield warning("missing-field", place, f"the phase's input has no `data{found[1]}`", first.cure)


def _absence(shape: Shape, keys: list[str]) -> Absent | None:
    """Prose is looser than a path: `data.rows.name` and `data.rows[].name` both mean each row's name."""
    path: Path = paths.DATA
    for key in keys:
        if not key or key.isdigit():
            shape = shape.item if shape.types == {"array"} else UNKNOWN
            continue
        if key == "length":
            return None
        shape = shape.item if shape.types == {"array"} else shape
        if (member := shape.member(key)) is None:
            # The name may run into the next word, as in `data.textを` or `data.text-based`.
            stem = re.match(r"\w*", key, re.ASCII)
            return None if stem and stem[0] in shape.fields else Absent(shape, path, key)
        shape, path = member, (*path, key)
    return None
