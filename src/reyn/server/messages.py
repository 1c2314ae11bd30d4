"""What requests and responses hold. The same types check a request and describe it in the OpenAPI document."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta, Struct

from reyn.journal.records import Spend, Status
from reyn.jsonio import Json, JsonObject

Seq = Annotated[int, Meta(ge=0, le=2**53, description="Only what follows the event with this `seq`.")]


class Request(Struct, forbid_unknown_fields=True):
    """An unknown field is refused, so that nobody believes a `model` or `allow_shell` to have been heeded."""


class NewRun(Request):
    skill: Annotated[str, Meta(description="A skill's name, never a path.", examples=["word_stats_demo"])]
    input: Annotated[Json, Meta(description="Text, an artifact or its bare data.", examples=["some text of mine"])]


class Answer(Request):
    answer: str
    op: Annotated[str | None, Meta(description="The `op_id` of the question, where several wait.")] = None


class Resumption(Request):
    decision: Annotated[Literal["retry", "skip"] | None, Meta(description="For an effect in doubt.")] = None
    op: Annotated[str | None, Meta(description="The `op_id` of the effect, where several wait.")] = None


class RunsQuery(Request):
    status: list[Status] = []
    skill: str = ""
    batch: str = ""
    before: Annotated[str, Meta(description="The `next` of the previous page.")] = ""
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50


class EventsQuery(Request):
    after: Seq = 0
    kind: Annotated[list[str], Meta(max_length=50)] = []
    limit: Annotated[int, Meta(ge=1, le=10_000, description="A stream has no limit.")] = 1000


class VisitsQuery(Request):
    after: Annotated[int, Meta(ge=0, le=2**53, description="The `settled_seq` of an earlier response.")] = 0


class Fault(Struct):
    code: str
    message: str


class Failure(Struct):
    error: Fault


class RunRow(Struct):
    run_id: str
    skill: str
    status: Status
    current_phase: str | None
    started: str
    updated: str
    batch_id: str | None
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None


class Artifact(Struct):
    type: str
    data: Json


class Waiting(Struct):
    reason: str
    message: str
    op_id: str
    suggestions: list[str]


class RunState(RunRow):
    output: Artifact | None = None
    error: str | None = None
    waits: list[Waiting] = []


class RunPage(Struct):
    runs: list[RunRow]
    next: str | None


class EventPage(Struct):
    events: list[JsonObject]
    next: Annotated[int | None, Meta(description="The `after` of the next page, if more is recorded.")]


class VisitRow(Struct):
    key: str
    skill: str
    phase: str
    depth: int
    started: float
    seconds: float
    completed: bool
    next_phase: str | None
    spend: Spend
    rejected: Annotated[int, Meta(description="How many replies were invalid.")]


class VisitPage(Struct):
    visits: list[VisitRow]
    settled: Annotated[int, Meta(description="How many of `visits` will not change. The rest come again.")]
    settled_seq: int
    more: bool


class Frames(Struct):
    frames: Annotated[dict[str, JsonObject], Meta(description="By the key of the model call.")]


class GraphPhase(Struct):
    name: str
    role: str | None
    steps: list[str]
    next_phases: list[str]
    can_finish: bool


class Graph(Struct):
    description: str
    entry: str
    phases: list[GraphPhase]
    postprocessor: Annotated[list[str] | None, Meta(description="Its steps, if there is one.")]


class SkillRow(Struct):
    name: str
    description: str = ""
    input: Annotated[dict[str, Json], Meta(description="The schema of each type that it takes.")] = {}
    error: Annotated[str | None, Meta(description="Why it does not load.")] = None


class SkillList(Struct):
    skills: list[SkillRow]
