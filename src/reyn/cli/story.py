"""`reyn show`: a run told visit by visit."""

from __future__ import annotations

import asyncio
import textwrap

import msgspec

from reyn import jsonio
from reyn.cli import terminal, wording
from reyn.errors import NotFoundError, suggest
from reyn.journal.store import Store
from reyn.journal.visits import Visit, visits_of
from reyn.jsonio import Json, JsonObject
from reyn.runtime.offline import frames_of

_WIDTH = 400


def show_run(store: Store, run_id: str, only: str | None, with_frames: bool, as_json: bool) -> None:
    run, started, last = store.run(run_id), store.started(run_id), store.last_event(run_id)
    visits = visits_of(store.events(run_id))
    if only:
        keys = [visit.key for visit in visits]
        if not (visits := [visit for visit in visits if visit.key == only]):
            raise NotFoundError(f"the run {run_id} has no visit `{only}`\n  {suggest(only, keys)}")
    frames = asyncio.run(frames_of(store, run_id, only)) if with_frames else {}
    ending = {key: last.fields[key] for key in ("output", "error", "waits") if key in last.fields and not last.key}
    if as_json:
        told = run.as_json() | {"input": started.fields["input"], "visits": msgspec.to_builtins(visits)} | ending
        terminal.out_json(told | ({"frames": frames} if with_frames else {}))
        return

    width = None if only else _WIDTH
    terminal.out(f"{run_id}  {run.skill}  {run.status}  {wording.spend(run.spend)}")
    if origin := started.fields.get("forked_from"):
        terminal.out(f"forked from {origin}, which holds the earlier visits")
    terminal.out(f"input: {_quoted(started.fields['input'], width)}")
    for visit in visits:
        terminal.out("\n" + textwrap.indent("\n".join(_lines(visit, frames, width)), "    " * visit.depth))
    if "output" in ending:
        terminal.out(f"\noutput: {_quoted(ending['output'], width)}")
    elif ending:
        terminal.out(f"\n{run.status}: {wording.event(last.kind, last.fields)}")


def _quoted(value: Json, width: int | None) -> str:
    return jsonio.brief(value, width) if width else jsonio.pretty(value)


def _lines(visit: Visit, frames: dict[str, JsonObject], width: int | None) -> list[str]:
    skill = f" in {visit.skill}" if visit.depth else ""
    body = []
    for _, lines in sorted([*_calls(visit, frames, width), *_details(visit, width)]):
        body += lines
    if visit.artifact:
        reason = terminal.one_line(visit.reason or "", 2000)
        body.append(f"-> {visit.next_phase or 'end'} (confidence {visit.confidence:g}): {reason}")
        body.append(f"{visit.artifact['type']}: {_quoted(visit.artifact['data'], width)}")
    return [
        f"{visit.key}{skill}  {wording.spend(visit.spend)}, {visit.seconds:.2f} s",
        textwrap.indent("\n".join(body), "  "),
    ]


def _calls(visit: Visit, frames: dict[str, JsonObject], width: int | None) -> list[tuple[int, list[str]]]:
    told = []
    for call in visit.calls:
        lines = [f"frame of {call.key}: {jsonio.pretty(frames[call.key])}"] if call.key in frames else []
        lines.append(f"asked {wording.event('llm_called', msgspec.structs.asdict(call))}")
        if call.findings or call.failure:
            lines += [
                f"  rejected: {_quoted(call.reply, width)}",
                *(f"  - {why}" for why in call.findings or [str(call.failure)]),
            ]
        told.append((call.seq, lines))
    return told


def _details(visit: Visit, width: int | None) -> list[tuple[int, list[str]]]:
    told = []
    for event in visit.details:
        text = terminal.one_line(wording.event(event["kind"], event), width or 100_000)
        result = [jsonio.pretty(event["result"])] if "result" in event and not width else []
        told.append((event["seq"], [f"{event['kind'].replace('_', ' ')}: {text}", *result]))
    return told
