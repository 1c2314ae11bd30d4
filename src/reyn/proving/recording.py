"""Turns a run that has ended into a test."""

from __future__ import annotations

import os
import re

from reyn import limits
from reyn.atomic import replace_file
from reyn.errors import ConflictError, UsageError
from reyn.journal.lineage import lineage
from reyn.journal.records import ENDED
from reyn.journal.store import Store
from reyn.jsonio import JsonObject
from reyn.kernel.calls import LoadCall, ModelCall, OpCall, PythonCall
from reyn.proving import cases
from reyn.proving.formats import TEST_VERSION
from reyn.proving.frames import FrameMemory
from reyn.proving.replies import short_form
from reyn.runtime.offline import Exchange, replay
from reyn.skill import lookup
from reyn.skill.files import on_disk


async def record(store: Store, run_id: str, name: str | None, overwrite: bool) -> str:
    """Gives the test's path."""
    run, started, last = store.run(run_id), store.started(run_id), store.last_event(run_id)
    if run.status not in ENDED:
        raise ConflictError(f"the run {run_id} is {run.status}\n  let it end first: reyn resume {run_id}")
    if not lookup.is_name(name := name or run_id):
        raise UsageError(f"`{name}` cannot be a file's name")
    path = f"{cases.home_of_tests(started.fields['folder'])}/{name.removesuffix('.yaml')}.yaml"
    if os.path.exists(on_disk(store.root, path)) and not overwrite:
        raise ConflictError(f"{path} exists\n  choose another --name, or pass --force")

    ancestry = lineage(store, run_id)
    exchanges = [
        each for part, until in ancestry for each in await replay(store, part.run_id, until=until, in_order=True)
    ]
    if any(each.outcome is None for each in exchanges):
        raise ConflictError(f"the run {run_id} was cancelled, so it has no outcome to expect")
    test = {"version": TEST_VERSION, "input": ancestry[0][0].fields["input"]}
    test |= {key: started.fields["options"][key] for key in ("strict", "output_language")}
    # A failed step's message begins with its line, which an edit elsewhere would move.
    ending = {"output": last.fields["output"]} if run.status == "finished" else {"error": _gist(last.fields["error"])}
    text = cases.as_yaml(test | _script(exchanges) | ending).encode()
    if len(text) > limits.VALUE_BYTES:
        raise UsageError(f"the run {run_id} is too large for a test, at over 32 MiB\n  record one on a smaller input")
    replace_file(on_disk(store.root, path), text)
    return path


def _gist(error: str) -> str:
    unplaced = re.split(r"\S+\.md:\d+: ", error.split("\n")[0])[-1]
    return re.sub(r" \(\S+\.py:\d+\).*", "", unplaced)


def _script(exchanges: list[Exchange]) -> JsonObject:
    script: JsonObject = {"replies": [], "ops": [], "answers": []}
    frames = FrameMemory()
    for each in exchanges:
        outcome = each.outcome or {}
        match each.call:
            case ModelCall(frame=frame):
                seen = {"frame": frames.shorten(each.skill, frame)}
                script["replies"].append(seen | short_form(outcome, is_valid=not each.was_rejected))
            case OpCall(op=op):
                script["ops"].append({"op": op, "result": outcome})
            case PythonCall(unsafe=True):
                result = {key: outcome[key] for key in ("value", "error", "status") if key in outcome}
                script["ops"].append({"function": outcome["function"], "result": result})
            case LoadCall(skill=skill) if "error" in outcome:
                script["ops"].append({"op": {"kind": "run_skill", "skill": skill}, "result": outcome})
            case None:
                script["answers"].append(outcome["answer"])
    return {key: entries for key, entries in script.items() if entries}
