"""What a run's events mean for going on with it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator

import msgspec

from reyn import jsonio
from reyn.errors import StoreError
from reyn.journal.records import Event
from reyn.journal.store import Store
from reyn.jsonio import JsonObject
from reyn.kernel.calls import Call, CatalogCall, LoadCall, ModelCall, OpCall, PythonCall, essence
from reyn.kernel.seam import Cursor
from reyn.skill import loader
from reyn.skill.files import Files
from reyn.skill.model import Skill
from reyn.skill.op_table import entry_for

ANSWER_KINDS = {
    ModelCall: "llm_called",
    PythonCall: "python_called",
    OpCall: "op_completed",
    LoadCall: "skill_loaded",
    CatalogCall: "catalog_listed",
}
_ANSWERS = {*ANSWER_KINDS.values(), "question_answered"}


def digest_of(call: Call) -> bytes:
    return hashlib.sha256(jsonio.encode(essence(call))).digest()[:16]


def outcome_of(answer: Event) -> JsonObject:
    result: JsonObject = answer.fields.get("result", answer.fields)
    return result


def skill_fields(skill: Skill) -> JsonObject:
    """All that is needed to run the skill again, whatever becomes of its files."""
    return {"skill": skill.name, "folder": skill.folder, "files": skill.texts}


def start_fields(skill: Skill, cursor: Cursor) -> JsonObject:
    fields = skill_fields(skill) | {"entry": cursor.phase, "input": cursor.artifact}
    before = {"path": cursor.path, "visits": cursor.visits, "total": cursor.total}
    return fields | ({"before": before} if cursor.total else {})


def latest_options(store: Store, run_id: str) -> JsonObject:
    *_, latest = store.event(run_id, 1), *store.events(run_id, kinds=["workflow_resumed"])
    options: JsonObject = latest.fields["options"]
    return options


def stored_skill(started: Event) -> Skill:
    return loader.load(Files(started.fields["files"]), started.fields["folder"])


def cursors(store: Store, started: Event) -> Iterator[tuple[Cursor, int]]:
    """The cursor before each top-level visit, and the event that it follows. `filled` gives it its artifact."""
    fields = started.fields
    cursor = msgspec.convert(
        {"phase": fields["entry"], "artifact": fields["input"], **fields.get("before", {})}, Cursor
    )
    yield cursor, started.seq
    for event in store.events(started.run_id, kinds=["phase_completed"], whole=False):
        if not event.depth:
            cursor = cursor.advanced(event.fields["next_phase"], {})
            yield cursor, event.seq


def filled(store: Store, run_id: str, cursor: Cursor, seq: int) -> Cursor:
    return (
        cursor
        if cursor.artifact
        else msgspec.structs.replace(cursor, artifact=store.event(run_id, seq).fields["artifact"])
    )


def events_of_visit(store: Store, run_id: str, after: int) -> Iterator[Event]:
    """Those of the top-level visit that follows the event `after`."""
    for event in store.events(run_id, after):
        yield event
        if event.kind == "phase_completed" and not event.depth:
            return


class History:
    """Built from the events of the unfinished visit."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.answers: dict[str, Event] = {}
        # Effects that were begun and questions that were posed, with no recorded end.
        self.open: dict[str, Event] = {}
        self.decisions: dict[str, str] = {}
        self._notes: dict[tuple[str, str], Event] = {}
        self._begun: set[str] = set()
        self._last_commitment = 0
        for event in events:
            self.absorb(event)

    def absorb(self, event: Event) -> None:
        if not (key := event.key):
            return
        if event.kind in ("op_started", "question_asked"):
            self.open[key], self._last_commitment = event, event.seq
            self._begun.add(key)
            self.decisions.pop(key, None)
        elif event.kind == "op_decided":
            self.decisions[key] = event.fields["decision"]
        elif event.kind in _ANSWERS:
            self.answers[key] = event
            self.open.pop(key, None)
        else:
            self._notes[key, event.kind] = event

    def hold_reads(self, before: int) -> None:
        """Reads before that event are never made again."""
        self._last_commitment = before

    def waiting(self) -> dict[str, str]:
        """Each key that waits for a person, with the reason."""
        return {
            key: "question" if event.kind == "question_asked" else "doubt"
            for key, event in self.open.items()
            if key not in self.decisions and not event.fields.keys() & {"plan", "idempotent"}
        }

    def has_noted(self, key: str, kind: str, fields: JsonObject) -> bool:
        return (event := self._notes.get((key, kind))) is not None and event.fields == fields

    def recall(self, key: str, digest: bytes) -> JsonObject | None:
        """The recorded outcome, where it still stands."""
        event = self.open.get(key) or self.answers.get(key)
        if event and event.digest != digest and key in self._begun:
            raise StoreError(
                f"the run {event.run_id} does not replay: at {key} it asks for another effect than the one begun, "
                f"{jsonio.brief(event.fields, 200)}\n  resume it with the version of Reyn that started it"
            )
        if not event or key in self.open or event.digest != digest or self._must_read_again(event):
            return None
        return outcome_of(event)

    def _must_read_again(self, event: Event) -> bool:
        if event.kind != "op_completed" or entry_for(event.fields["op"]).nature != "world":
            return False
        if event.seq < self._last_commitment:
            return False
        parts = (event.key or "").split(".")
        ends = (
            self._notes.get((".".join(parts[:length]), kind))
            for length in range(1, len(parts))
            for kind in ("phase_completed", "postprocessor_completed")
        )
        # The top level's postprocessor ends only with the run.
        return not any(end and end.depth and end.seq > event.seq for end in ends)
