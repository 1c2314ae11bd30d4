"""A new run, on today's files, that takes over from a visit of an old one."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from itertools import takewhile

from msgspec.structs import replace

from reyn.errors import ConflictError, InputError, NotFoundError, suggest
from reyn.journal import history as past
from reyn.journal.lineage import lineage
from reyn.journal.records import Event
from reyn.journal.store import Store, workspace_of
from reyn.kernel.seam import Cursor
from reyn.ops.dispatch import with_status
from reyn.runtime.options import Options
from reyn.runtime.runtime import Run, Runtime
from reyn.skill import loader
from reyn.skill.files import DiskFiles
from reyn.skill.model import POST, Skill
from reyn.skill.schema import summary


async def fork(runtime: Runtime, run_id: str, at: str, options: Options, new_id: str) -> Run:
    """`at` is a visit's key, or a phase, which stands for its latest visit."""
    store = runtime.store
    if store.run(run_id).status == "running":
        raise ConflictError(f"the run {run_id} is still running\n  wait for it, or `reyn cancel {run_id}`")
    if store.find(new_id):
        raise ConflictError(f"the run {new_id} exists\n  choose another --run-id")
    started = store.started(run_id)
    source, cursor, seq = _fork_point(store, run_id, at)
    skill = loader.load(DiskFiles(runtime.project.root), started.fields["folder"])
    # Leave to run a shell or unsafe code is given for one run, and is not handed down.
    inherited = replace(Options.of(past.latest_options(store, run_id)), allow_shell=False, allow_unsafe_python=False)
    options = replace(inherited, **options.as_json())
    _require_fit(skill, cursor, bool(options.strict))
    runtime.world.admit(skill, options)
    await _copy_workspace(store, source, seq, new_id)
    return runtime.begin(skill, cursor, options, new_id, forked_from=source, forked_after=seq)


def _fork_point(store: Store, run_id: str, at: str) -> tuple[str, Cursor, int]:
    def visits(started: Event, until: int | None) -> list[tuple[str, Cursor, int]]:
        before = takewhile(lambda point: point[1] != until, past.cursors(store, started))
        return [(started.run_id, cursor, seq) for cursor, seq in before]

    points = visits(store.event(run_id, 1), None)
    if not any(at in (cursor.key, cursor.phase) for _, cursor, _ in points):
        points = [point for part in lineage(store, run_id) for point in visits(*part)]
    for source, cursor, seq in reversed(points):
        if at in (cursor.key, cursor.phase):
            return source, past.filled(store, source, cursor, seq), seq
    cure = suggest(at, {cursor.phase for _, cursor, _ in points})
    raise NotFoundError(f"the run {run_id} never reached `{at}`, outside a sub-skill\n  {cure}")


def _require_fit(skill: Skill, cursor: Cursor, strict: bool) -> None:
    if cursor.phase == POST:
        accepted = {skill.spec.final_output: skill.final_output}
    elif cursor.phase in skill.phases:
        accepted = skill.phases[cursor.phase].arrivals
    else:
        raise InputError(f"`{skill.name}` no longer has the phase `{cursor.phase}`\n  fork at an earlier one")
    type = cursor.artifact["type"]
    if type not in accepted:
        reason = f"it is a `{type}`, and not a `{' | '.join(accepted)}`"
    else:
        reason = summary(accepted[type].check(cursor.artifact["data"], lenient=cursor.total > 0 and not strict))
    if reason:
        raise InputError(
            f"the artifact that came to `{cursor.phase}` no longer fits: {reason}\n  fork at an earlier phase"
        )


async def _copy_workspace(store: Store, source: str, seq: int, new_id: str) -> None:
    """As it stood at the fork: a file that an op changed later is built again from the ops before."""
    from reyn.ops.file import finish

    old, new = (workspace_of(os.path.realpath(store.root), each) for each in (source, new_id))
    shutil.rmtree(new, ignore_errors=True)
    if not os.path.isdir(old):
        return
    shutil.copytree(old, new, symlinks=True)
    changed_later = {name for name, event in _workspace_changes(store, source) if event.seq > seq}
    for name in changed_later:
        if os.path.lexists(path := os.path.join(new, name)):
            os.unlink(path)
    for started, until in lineage(store, source) if changed_later else ():
        for name, event in _workspace_changes(store, started.run_id):
            if name in changed_later and event.seq <= (until or seq):
                plan = event.fields["plan"] | {"path": os.path.join(os.path.realpath(new), name)}
                await with_status(finish(plan, event.fields["op"]))


def _workspace_changes(store: Store, run_id: str) -> Iterator[tuple[str, Event]]:
    for event in store.events(run_id, kinds=["op_started"]):
        if name := event.fields.get("plan", {}).get("path", "").partition(f"/workspace/{run_id}/")[2]:
            yield name, event
