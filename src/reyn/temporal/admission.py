"""What a worker lets a run do. A run brings its own files, so nothing that it says about them is believed."""

from __future__ import annotations

import os
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from reyn.atomic import replace_file
from reyn.errors import GrantError, SkillError
from reyn.journal.store import state_folder
from reyn.runtime import grants
from reyn.runtime.options import Options
from reyn.runtime.world import World
from reyn.sandbox.policy import confinement
from reyn.skill import formats, loader
from reyn.skill.files import DiskFiles
from reyn.skill.model import Skill
from reyn.temporal.messages import Source, digest_of

_DISK_OPS = {"file", "lint", "sandboxed_exec"}


class Allowances(Struct, frozen=True):
    """What the worker's operator has said."""

    allow_shell: bool = False
    allow_unsafe_python: bool = False
    shared_disk: bool = False


class Admission:
    def __init__(self, world: World, allowances: Allowances) -> None:
        self._world, self._allowances, self._root = world, allowances, world.project.root
        self._held = os.path.join(state_folder(self._root), "held")

    def options_for(self, asked: Options) -> Options:
        settings, allowances = self._world.project.settings, self._allowances
        # Such a name is a folder on this machine, or a download to it.
        if (asked.model or "").startswith("local/") and asked.model != settings.model:
            raise GrantError(f"a client cannot name {asked.model}\n  give it a class under the worker's `models`")
        return replace(asked, allow_shell=allowances.allow_shell, allow_unsafe_python=allowances.allow_unsafe_python)

    def admit(self, skill: Skill, options: Options, is_new: bool = False) -> None:
        """Raises UsageError. `options` are from `options_for`."""
        for each in skill.family.values():
            if not self._allowances.shared_disk and (kinds := _op_kinds(each) & _DISK_OPS):
                raise GrantError(
                    f"`{each.name}` can use {', '.join(sorted(kinds))} ops, and any worker may get the next one"
                    "\n  if all workers share the project's folder, or there is one worker, start them with"
                    " --shared-disk\n  or leave those ops out: a phase's `allowed_ops` is [file, ask_user] by default"
                )
        if any(map(self._needs_trust, skill.family.values())):
            self._require_own(skill, is_new)
        self._world.admit(skill, options, may_prompt=False)

    def _needs_trust(self, skill: Skill) -> bool:
        is_unconfined = any(step.is_unsafe or not confinement() for step in skill.steps.values() if step.permission)
        return is_unconfined or bool(skill.spec.required_credentials or grants.needs_of(self._root, skill))

    def _require_own(self, skill: Skill, is_new: bool) -> None:
        """The files must be the worker's. A run that is under way may keep a version that the worker once held."""
        receipt = os.path.join(self._held, digest_of(skill))
        if not is_new and os.path.exists(receipt):
            return None
        source = Source.of(skill)
        with suppress(SkillError):
            if loader.load(DiskFiles(self._root), source.top).texts == source.files:
                return None if os.path.exists(receipt) else replace_file(receipt, b"")
        raise GrantError(
            f"`{skill.name}` needs grants, credentials or unsafe Python, and its files are not those of the worker's"
            f" {source.top}\n  put the same files in each worker's project, and grant it there"
        )


def _op_kinds(skill: Skill) -> set[str]:
    of_steps = {step.spec.op["kind"] for step in skill.steps.values() if isinstance(step.spec, formats.RunOpStep)}
    return of_steps | {kind for phase in skill.phases.values() for kind in phase.spec.allowed_ops}
