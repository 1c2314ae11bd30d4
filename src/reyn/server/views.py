"""What the API tells of runs. It reads the journal alone, so it is the same whichever process drives them."""

from __future__ import annotations

import asyncio
from itertools import chain, islice, takewhile

import msgspec

from reyn import jsonio, limits
from reyn.errors import NotFoundError
from reyn.journal import history as past
from reyn.journal.records import Event
from reyn.journal.store import Store
from reyn.journal.visits import Visit, visits_of
from reyn.jsonio import JsonObject
from reyn.runtime.offline import frames_of
from reyn.server import messages
from reyn.server.messages import EventsQuery, Frames, Graph, GraphPhase, RunsQuery, VisitPage, VisitRow

_PAGE_BYTES = 4 * limits.MIB
_PAGE_VISITS = 2000

# A key holds the keys of all that lies around it, each followed by `.` or `/`.
_SPAN = """
    SELECT min(seq) FILTER (WHERE key = ?2 AND kind IN ('phase_started', 'postprocessor_started')), max(seq)
    FROM events WHERE run_id = ?1 AND (key = ?2 OR instr(key, ?2 || '.') = 1)
"""
_LEADING_TO = """
    SELECT seq FROM events WHERE run_id = ?1 AND seq < ?3 AND (instr(?2, key || '.') = 1 OR instr(?2, key || '/') = 1)
    AND kind IN ('phase_started', 'postprocessor_started', 'skill_started') ORDER BY seq
"""


def run_state(store: Store, run_id: str) -> messages.RunState:
    run = store.run(run_id)
    ending: JsonObject = {}
    if run.status not in ("running", "interrupted"):
        last = store.last_event(run_id)
        if last.kind == f"workflow_{run.status}":  # unless another process has just resumed it
            ending = last.fields
    return msgspec.convert(run.as_json() | ending, messages.RunState)


def run_page(store: Store, query: RunsQuery) -> JsonObject:
    before = store.run(query.before).run_id if query.before else None
    found = store.runs(query.status, query.skill or None, before, query.batch or None)
    runs = list(islice(found, query.limit))
    return {"runs": [run.as_json() for run in runs], "next": runs[-1].run_id if next(found, None) else None}


def encoded_events(store: Store, run_id: str, query: EventsQuery) -> tuple[list[tuple[int, bytes]], bool]:
    """A page of events, each with its `seq`, and whether more follow. Large events make a short page."""
    page: list[tuple[int, bytes]] = []
    size = 0
    for event in store.events(run_id, query.after, query.kind):
        if len(page) == query.limit or size > _PAGE_BYTES:
            return page, True
        page.append((event.seq, jsonio.encode(event.as_json())))
        size += len(page[-1][1])
    return page, False


def event_page(store: Store, run_id: str, query: EventsQuery) -> JsonObject:
    page, more = encoded_events(store, store.run(run_id).run_id, query)
    return {"events": [msgspec.Raw(event) for _, event in page], "next": page[-1][0] if more else None}


def graph(store: Store, run_id: str) -> Graph:
    skill = past.stored_skill(store.started(run_id))
    phases = [
        GraphPhase(name, it.spec.role, [step.label for step in it.preprocessor], list(it.next_phases), it.can_finish)
        for name, it in skill.phases.items()
    ]
    post = [step.label for step in skill.postprocessor.steps] if skill.postprocessor else None
    return Graph(skill.spec.description, skill.spec.entry, phases, post)


def visit_page(store: Store, run_id: str, after: int) -> VisitPage:
    """Pages break between top-level visits, so whoever follows a long run reads only its latest visit again."""
    page = VisitPage([], 0, after, more=False)
    opening = next(store.events(store.run(run_id).run_id, whole=False))
    if after > 1 and not _ends_a_visit(next(store.events(run_id, after - 1, whole=False), opening)):
        raise NotFoundError(f"no visit of {run_id} ends at event {after}\n  give the `settled_seq` of a response")
    pending = [opening]
    for event in store.events(run_id, max(after, 1), whole=False):
        pending.append(event)
        if _ends_a_visit(event):
            page.visits += map(_row, visits_of(pending))
            page.settled, page.settled_seq, pending = len(page.visits), event.seq, [opening]
            if page.settled >= _PAGE_VISITS:
                page.more = True
                break
    page.visits += map(_row, visits_of(pending))
    return page


def _ends_a_visit(event: Event) -> bool:
    return event.kind == "phase_completed" and not event.depth


def _row(visit: Visit) -> VisitRow:
    # Long findings read as None here, and still count.
    rejected = sum(call.findings != [] for call in visit.calls)
    return VisitRow(
        *(visit.key, visit.skill, visit.phase, visit.depth, visit.started, round(visit.seconds, 4)),
        *(visit.completed, visit.next_phase, visit.spend, rejected),
    )


def visit(store: Store, run_id: str, key: str) -> Visit:
    """Reads only its own events, though it may be one of thousands under an `iterate`."""
    first, last = _span(store, run_id, key)
    leading = [store.event(run_id, seq) for (seq,) in store.query(_LEADING_TO, run_id, key, first)]
    between = takewhile(lambda event: event.seq <= last, store.events(run_id, first - 1))
    own = (event for event in between if f"{event.key}.".startswith(f"{key}."))
    return next(found for found in visits_of(chain([store.started(run_id)], leading, own)) if found.key == key)


def frames(store: Store, run_id: str, key: str) -> Frames:
    _span(store, run_id, key)
    rebuilt = asyncio.run(frames_of(store, run_id, key))
    return Frames({call: frame for call, frame in rebuilt.items() if call.rpartition(".call.")[0] == key})


def _span(store: Store, run_id: str, key: str) -> tuple[int, int]:
    """The `seq` of a visit's first event, and of its last so far."""
    ((first, last),) = store.query(_SPAN, store.run(run_id).run_id, key)
    if first is None:
        raise NotFoundError(f"the run {run_id} has no visit `{key}`")
    return first, last
