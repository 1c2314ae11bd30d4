"""The one seam between the kernel and the world.

A run is a deterministic function of its skill, its input and what the host answered. Every question to the
host has a key, which is a position in the run, so a host can record each answer once and give it back.
"""

from __future__ import annotations

from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from reyn.jsonio import Json, JsonObject
from reyn.kernel.calls import Call
from reyn.skill.model import POST, Skill, Step

PATH_LENGTH = 100


class Rules(Struct, frozen=True):
    strict: bool = False
    output_language: str = "en"
    max_phase_visits: int | None = 25


class Cursor(Struct, frozen=True):
    """The phase loop's whole state between two visits."""

    phase: str
    artifact: JsonObject
    path: tuple[str, ...] = ()
    visits: dict[str, int] = {}
    total: int = 0

    @property
    def visit(self) -> int:
        return self.visits.get(self.phase, 0) + 1

    @property
    def key(self) -> str:
        return POST if self.phase == POST else f"{self.phase}.{self.total + 1}"

    def advanced(self, next_phase: str | None, artifact: JsonObject) -> Cursor:
        path = (*self.path, self.phase)[-PATH_LENGTH:]
        return Cursor(next_phase or POST, artifact, path, {**self.visits, self.phase: self.visit}, self.total + 1)


class Site(Struct, frozen=True):
    """Where in a run the kernel stands.

    Keys nest: `review.2` is the run's second visit, `review.2.pre.0` its first step, `review.2.pre.0.5` an item
    of that step, `review.2.pre.0.5/find.1` a visit in the item's sub-skill, `review.2.call.0` a model call and
    `review.2.call.0.1` the second op of its reply.
    """

    host: Host
    rules: Rules
    skill: Skill
    key: str = ""
    phase: str = ""
    may_ask: bool = True

    @property
    def depth(self) -> int:
        return self.key.count("/")

    def at(self, suffix: str | int) -> Site:
        return replace(self, key=f"{self.key}.{suffix}")

    def note(self, kind: str, **fields: Json) -> None:
        self.host.note(self, kind, fields)


class SkillJob(Struct, frozen=True):
    """Runs `site.skill` from the cursor. Gives its final artifact."""

    site: Site
    cursor: Cursor


class ItemsJob(Struct, frozen=True):
    """Applies an `iterate` step to items, the first of which has the index `first`. Gives their results."""

    site: Site
    step: Step
    artifact: JsonObject
    items: list[Json]
    first: int = 0


Job = SkillJob | ItemsJob


class Host(Protocol):
    """Each of the three verbs may raise WorkflowPausedError, which the kernel never swallows."""

    async def do(self, site: Site, call: Call) -> JsonObject: ...

    async def run_child(self, job: Job) -> Json:
        """Has `kernel.work` do the job, here or elsewhere."""

    async def ask(self, site: Site, question: str, suggestions: list[str]) -> str: ...

    def note(self, site: Site, kind: str, fields: JsonObject) -> None:
        """Logs an event. The kernel notes the same again when it replays."""

    def reach(self, site: Site, cursor: Cursor) -> None:
        """Tells of a point from which the skill could be started again."""
