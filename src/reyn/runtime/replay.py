"""Rebuilds frames by running the kernel over a journal, with no model and no effect."""

from __future__ import annotations

from contextlib import suppress

from reyn.errors import WorkflowAbortedError, WorkflowPausedError
from reyn.journal import history as past
from reyn.journal.history import History
from reyn.journal.store import Store
from reyn.jsonio import Json, JsonObject
from reyn.kernel.calls import Call, ModelCall
from reyn.kernel.phases import work
from reyn.kernel.seam import Cursor, Job, Rules, Site, SkillJob
from reyn.runtime.options import Options


class ReplayHost:
    """Answers from a history, and pauses where that ends."""

    def __init__(self, history: History) -> None:
        self._history = history
        self.frames: dict[str, JsonObject] = {}

    async def do(self, site: Site, call: Call) -> JsonObject:
        answer = self._history.answers.get(site.key)
        if not answer or answer.digest != past.digest_of(call):
            raise WorkflowPausedError
        if isinstance(call, ModelCall):
            self.frames[site.key] = call.frame | {
                "constraints": {"max_phase_visits": answer.fields["max_phase_visits"]}
            }
        return past.outcome_of(answer)

    async def run_child(self, job: Job) -> Json:
        return await work(job)

    async def ask(self, site: Site, question: str, suggestions: list[str]) -> str:
        if answer := self._history.answers.get(site.key):
            return str(answer.fields["answer"])
        raise WorkflowPausedError

    def note(self, site: Site, kind: str, fields: JsonObject) -> None:
        pass

    def reach(self, site: Site, cursor: Cursor) -> None:
        pass


async def frames_of(store: Store, run_id: str, visit: str | None = None) -> dict[str, JsonObject]:
    """The frame of each model call, by its key: in the whole run, or in the top-level visit that holds `visit`."""
    started = store.event(run_id, 1)
    options = Options.of(started.fields["options"])
    rules = Rules(bool(options.strict), options.output_language or "", None)
    skill = past.stored_skill(started)
    frames: dict[str, JsonObject] = {}
    for cursor, seq in past.cursors(store, started):
        if visit is None or f"{visit}.".startswith(f"{cursor.key}."):
            host = ReplayHost(History(past.events_of_visit(store, run_id, seq)))
            with suppress(WorkflowPausedError, WorkflowAbortedError):
                await work(SkillJob(Site(host, rules, skill), past.filled(store, run_id, cursor, seq)))
            frames |= host.frames
    return frames
