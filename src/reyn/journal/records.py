"""What the journal holds: events, and a summary of each run."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from reyn.jsonio import JsonObject

Status = Literal["running", "interrupted", "paused", "finished", "aborted"]
ENDED = ("finished", "aborted")

_STATUS_AFTER: dict[str, Status] = {
    "workflow_resumed": "running",
    "workflow_paused": "paused",
    "workflow_finished": "finished",
    "workflow_aborted": "aborted",
    "batch_paused": "paused",
    "batch_finished": "finished",
}


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


class Event(Struct, frozen=True):
    run_id: str
    seq: int
    ts: float
    kind: str
    phase: str | None
    key: str | None  # the position in the run
    digest: bytes | None  # of what was asked, where the event is an answer
    fields: JsonObject

    @property
    def depth(self) -> int:
        """How many sub-skills down it happened."""
        return self.key.count("/") if self.key else 0

    def as_json(self) -> JsonObject:
        head = {
            "seq": self.seq,
            "ts": timestamp(self.ts),
            "kind": self.kind,
            "run_id": self.run_id,
            "phase": self.phase,
        }
        # The copy of the skill's files is for resuming; the log names them.
        files = {"files": list(self.fields["files"])} if "files" in self.fields else {}
        return head | ({"op_invocation_id": self.key} if self.key else {}) | self.fields | files


class Spend(Struct):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # of the calls whose price is known

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def add_call(self, usage: JsonObject) -> None:
        self.add(Spend(1, usage.get("input_tokens", 0), usage.get("output_tokens", 0), usage.get("cost")))

    def add(self, other: Spend) -> None:
        self.calls += other.calls
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        if other.cost is not None:
            self.cost = (self.cost or 0) + other.cost


class RunSummary(Struct):
    run_id: str
    skill: str
    status: Status
    current_phase: str | None
    started: float
    updated: float
    batch_id: str | None
    spend: Spend

    @property
    def is_batch(self) -> bool:
        return self.batch_id == self.run_id

    def absorb(self, event: Event) -> None:
        self.updated = event.ts
        self.status = _STATUS_AFTER.get(event.kind, self.status)
        if event.kind == "llm_called":
            self.spend.add_call(event.fields.get("usage", {}))
        elif event.kind in ("phase_started", "postprocessor_started") and not event.depth:
            self.current_phase = event.phase

    def as_json(self) -> JsonObject:
        fields = asdict(self) | {"started": timestamp(self.started), "updated": timestamp(self.updated)}
        del fields["spend"]
        return fields | asdict(self.spend)
