"""A run's events, gathered into visits for a person to read."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct, field

from reyn.journal.records import Event, Spend
from reyn.jsonio import Json, JsonObject

_OPENERS = ("phase_started", "postprocessor_started")
_DETAILS = {"python_called", "step_completed", "step_failed", "op_completed", "op_skipped", "skill_aborted"}
_DETAILS |= {"question_asked", "question_answered"}


class ModelCallRecord(Struct):
    seq: int
    key: str
    model: str
    reply: Json  # the object, or the text where it could not be read
    usage: JsonObject
    seconds: float
    failure: str | None = None
    findings: list[str] = []


class Visit(Struct):
    key: str
    skill: str
    phase: str
    depth: int
    started: float
    seconds: float = 0
    completed: bool = False
    next_phase: str | None = None
    reason: str | None = None
    confidence: float | None = None
    artifact: JsonObject | None = None
    calls: list[ModelCallRecord] = []
    # Steps, ops and questions, as their events.
    details: list[JsonObject] = []
    # Its own calls and those of its sub-skills.
    spend: Spend = field(default_factory=Spend)


def visits_of(events: Iterable[Event]) -> list[Visit]:
    """Each sub-skill's visits follow the visit that started it."""
    current: dict[str, Visit] = {}  # by the part of a key that leads to a skill
    skills: dict[str, str] = {}
    children: dict[int, list[Visit]] = {0: []}
    for event in events:
        key, fields = event.key or "", event.fields
        prefixes = ["", *(key[: index + 1] for index, sign in enumerate(key) if sign == "/")]
        if event.kind in ("workflow_started", "skill_started"):
            skills[f"{key}/" if key else ""] = fields["skill"]
        elif event.kind in _OPENERS:
            current[prefixes[-1]] = Visit(key, skills[prefixes[-1]], event.phase or "", event.depth, event.ts)
            children.setdefault(id(current[prefixes[-2]]) if event.depth else 0, []).append(current[prefixes[-1]])
        elif key and prefixes[-1] in current:
            for visit in (current[prefix] for prefix in prefixes):
                visit.seconds = event.ts - visit.started
                if event.kind == "llm_called":
                    visit.spend.add_call(fields["usage"])
            _absorb(current[prefixes[-1]], event)

    def in_order(parent: int) -> list[Visit]:
        return [each for visit in children.get(parent, ()) for each in (visit, *in_order(id(visit)))]

    return in_order(0)


def _absorb(visit: Visit, event: Event) -> None:
    fields = event.fields
    if event.kind == "llm_called":
        reply = fields.get("reply", fields.get("text"))
        record = ModelCallRecord(
            event.seq,
            event.key or "",
            fields["model"],
            reply,
            fields["usage"],
            fields["seconds"],
            fields.get("failure"),
        )
        visit.calls.append(record)
    elif event.kind == "validation_error" and visit.calls:
        visit.calls[-1].findings = fields["findings"]
    elif event.kind == "phase_completed":
        visit.completed, visit.artifact = True, fields["artifact"]
        visit.next_phase, visit.reason, visit.confidence = (
            fields["next_phase"],
            fields["reason"],
            fields["confidence"],
        )
    elif event.kind == "postprocessor_completed":
        visit.completed = True
    elif event.kind in _DETAILS:
        visit.details.append(event.as_json())
