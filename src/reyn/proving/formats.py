"""The keys of a skill's test file, and of a row of a data set."""

from typing import Any

from reyn.skill.formats import Format, Name, Positive

TEST_VERSION = 1


class Reply(Format, frozen=True, omit_defaults=True):
    """One reply of the model: a route with `data`, an `abort`, `ops` alone, or `raw` for anything else."""

    frame: dict[str, Any] | None = None  # the fields that differ from this phase's frame before
    next: Name | None = None  # a phase, or `end`
    type: Name | None = None  # needed where the route takes several
    data: Any = None
    abort: str | None = None
    ops: list[dict[str, Any]] = []
    raw: str | dict[str, Any] | None = None
    failure: str | None = None  # a refusal, or a cut reply


class Effect(Format, frozen=True, omit_defaults=True):
    """What an op, or an unsafe Python function, gave."""

    result: dict[str, Any]
    op: dict[str, Any] | None = None  # if given, it must be what the run asks for
    function: Name | None = None


class Case(Format, frozen=True, omit_defaults=True):
    input: Any
    expected: dict[str, Any] | None = None  # fields of the result's data that must match
    route: list[Name] | None = None  # the phases visited, in order


class SkillTest(Case, frozen=True, omit_defaults=True):
    """tests/NAME.yaml, in a skill's folder."""

    version: Positive = TEST_VERSION
    description: str = ""
    strict: bool | None = None
    output_language: Name | None = None
    replies: list[Reply] = []
    ops: list[Effect] = []
    answers: list[str] = []
    output: dict[str, Any] | None = None  # the whole result, exactly
    error: str | None = None  # the run must abort with this in its message


class Row(Case, frozen=True):
    """One line of a data set for `reyn eval`."""

    rubric: str | None = None
    id: str | int | None = None
