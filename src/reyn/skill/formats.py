"""The keys of a skill's files. The loader reads by these types, and editors get them as JSON Schema."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Name = Annotated[str, Meta(min_length=1)]
TypeNames = Annotated[str, Meta(min_length=1, description="name a file in artifacts/, or several as `a | b`")]
Switch = bool | Literal["allow", "deny"]
Mode = Literal["safe", "unsafe"]
# An artifact's name, or a JSON Schema.
SchemaOrName = Name | dict[str, Any] | bool


class Format(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class _Step(Format, frozen=True, kw_only=True, tag_field="type"):
    into: Name | None = None
    on_error: Literal["fail", "skip", "empty"] = "fail"


class PythonStep(_Step, frozen=True, tag="python"):
    """Calls a function of the skill's own Python."""

    module: Name
    function: Name
    mode: Mode | None = None
    output_schema: SchemaOrName | None = None
    idempotent: bool = False


class RunSkillStep(_Step, frozen=True, tag="run_skill"):
    """Runs another skill to its end."""

    skill: Name
    input: Any = None


class IterateStep(_Step, frozen=True, tag="iterate"):
    """Applies a step to each item of a list."""

    over: Name
    apply: "StepFormat"
    max_parallel: Positive | None = None


class ValidateStep(_Step, frozen=True, tag="validate"):
    """Checks a value against a schema. Without `into`, a finding fails the step."""

    schema: SchemaOrName
    target: Name | None = None


class LintPlanStep(_Step, frozen=True, tag="lint_plan"):
    """Checks the structure of a plan for a skill."""

    over: Name | None = None


class RunOpStep(_Step, frozen=True, tag="run_op"):
    """Runs one op, with no model involved."""

    op: dict[str, Any]
    args_from: dict[str, str] = {}


StepFormat = PythonStep | RunSkillStep | IterateStep | ValidateStep | LintPlanStep | RunOpStep


class PythonPermission(Format, frozen=True):
    module: Name
    function: Name
    mode: Mode = "safe"
    timeout: Seconds = 30
    idempotent: bool = False


class PathPermission(Format, frozen=True):
    path: Name
    scope: Literal["just_path", "recursive"] = "just_path"


class Permissions(Format, frozen=True):
    """What the skill needs. The user grants it."""

    python: list[PythonPermission] = []
    file_read: list[PathPermission] = field(default=[], name="file.read")
    file_write: list[PathPermission] = field(default=[], name="file.write")
    web_fetch: list[Name] = field(default=[], name="web.fetch")
    mcp: list[Name] = []
    shell: Switch = False

    @property
    def has_shell(self) -> bool:
        return self.shell in (True, "allow")


class PostprocessorFormat(Format, frozen=True):
    """Steps between the model's last artifact and the caller."""

    output_schema: SchemaOrName
    output_name: Name | None = None
    output_description: str = ""
    steps: list[StepFormat] = []


class SkillFormat(Format, frozen=True):
    """The frontmatter of skill.md."""

    name: Name
    entry: Name
    final_output: Name
    graph: dict[str, list[Name] | None]
    type: Literal["skill"] = "skill"
    description: str = ""
    final_output_description: str = ""
    finish_criteria: list[str] = []
    permissions: Permissions = field(default_factory=Permissions)
    required_credentials: list[Name] = []
    postprocessor: PostprocessorFormat | None = None


class PhaseFormat(Format, frozen=True):
    """The frontmatter of phases/NAME.md."""

    input: TypeNames = ""
    input_schema: TypeNames = ""
    type: Literal["phase"] = "phase"
    name: str = ""
    role: str | None = None
    description: str = ""
    can_finish: bool = False
    allowed_ops: list[Name] = field(default_factory=lambda: ["file", "ask_user"])
    max_act_turns: Count = 10
    model_class: Name | None = None
    preprocessor: list[StepFormat] = []


class ArtifactFormat(Format, frozen=True):
    """The named form of artifacts/TYPE.yaml. The other form is a bare JSON Schema."""

    schema: dict[str, Any] | bool
    name: str = ""
    description: str = ""
