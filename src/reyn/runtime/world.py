"""Does what the kernel asks, once and for real. Recording and replaying are the host's business."""

from __future__ import annotations

import asyncio
import os
import time
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, WeakSet

from msgspec import Struct, to_builtins
from msgspec.structs import asdict

from reyn.errors import GrantError, SettingsError, SkillError, UsageError, Wait, WorkflowPausedError
from reyn.journal.store import workspace_of
from reyn.jsonio import JsonObject
from reyn.kernel.calls import Call, CatalogCall, LoadCall, ModelCall, OpCall, PythonCall
from reyn.models.base import Report
from reyn.models.registry import secret_values
from reyn.ops.context import DEFAULT_SECONDS, Begin, Context, OpError
from reyn.ops.dispatch import dispatch
from reyn.ops.zones import Zones
from reyn.runtime import grants
from reyn.runtime.model_pool import ModelPool
from reyn.runtime.options import Options
from reyn.runtime.project import Project
from reyn.runtime.redaction import redacted
from reyn.sandbox.policy import confinement
from reyn.skill import inputs, loader, lookup
from reyn.skill.files import DiskFiles, on_disk
from reyn.skill.model import Skill

if TYPE_CHECKING:
    from reyn.ops.mcp import Servers
    from reyn.sandbox.host import Code, Sandbox

_PLAIN_VARIABLES = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR")
_LISTED_SKILLS = 50


class Errand(Struct, frozen=True):
    """On whose behalf a call is made."""

    run_id: str
    options: Options
    skill: Skill
    begin: Begin
    report: Report


class World:
    def __init__(self, project: Project, models: ModelPool | None = None) -> None:
        self.project = project
        self.models = models or ModelPool(project.settings)
        self._admitted: WeakSet[Skill] = WeakSet()
        self._code: WeakKeyDictionary[Skill, Code] = WeakKeyDictionary()

    def admit(self, skill: Skill, options: Options, may_prompt: bool = True) -> None:
        """Settles grants, keys and prices for the skill and its sub-skills. Raises UsageError."""
        family = skill.family.values()
        grants.settle(self.project, family, options, may_prompt)
        confined = [
            each for each in family if any(step.permission and not step.is_unsafe for step in each.steps.values())
        ]
        if confined and confinement():
            self._sandbox.warm(*map(self._code_of, confined))  # it starts while the model's client is imported
        for model_class in {phase.spec.model_class for each in family for phase in each.phases.values()}:
            name, _ = self.models.get(options.model, model_class)
            if options.max_cost:
                from reyn.models.prices import has_price

                if not has_price(name):
                    raise SettingsError(
                        f"no price is known for {name}, so --max-cost would never bite\n  use --max-tokens"
                    )
        self._admitted.update(family)

    async def perform(self, errand: Errand, call: Call) -> JsonObject:
        if errand.skill not in self._admitted:  # one that a model picked, perhaps before a resume
            try:
                self.admit(errand.skill, errand.options, may_prompt=False)
            except UsageError as error:
                raise WorkflowPausedError(Wait("grant", str(error))) from None
        match call:
            case ModelCall():
                return await self._ask_model(errand, call)
            case LoadCall():
                return self._load(errand, call.skill)
            case CatalogCall():
                return {"entries": await (self._tools(errand.skill) if call.kind == "mcp" else self._skills())}
            case PythonCall():
                return self._redacted(errand.skill, await self._python(errand, call))
            case OpCall():
                return self._redacted(errand.skill, await self._op(errand, call))

    def _redacted(self, skill: Skill, outcome: JsonObject) -> JsonObject:
        credentials = (name for each in skill.family.values() for name in each.spec.required_credentials)
        result: JsonObject = redacted(outcome, self._keys, credentials)
        return result

    @cached_property
    def _keys(self) -> list[str]:
        return [*secret_values(), *self.project.configuration.secrets, os.environ.get("REYN_TOKEN", "")]

    async def _ask_model(self, errand: Errand, call: ModelCall) -> JsonObject:
        name, model = self.models.get(errand.options.model, call.model_class)
        began = time.monotonic()
        completion = await model.complete(call, errand.report)
        said = {field: value for field, value in asdict(completion).items() if value not in (None, "")}
        return said | {
            "usage": to_builtins(completion.usage),
            "model": name,
            "seconds": round(time.monotonic() - began, 4),
        }

    def _code_of(self, skill: Skill) -> Code:
        if skill not in self._code:
            from reyn.sandbox.host import Code

            self._code[skill] = Code(on_disk(self.project.root, skill.folder), skill.sources)
        return self._code[skill]

    async def _python(self, errand: Errand, call: PythonCall) -> JsonObject:
        skill, root = errand.skill, self.project.root
        what = (self._code_of(skill), call.module, call.function, call.argument)
        if call.unsafe:
            await errand.begin({})
            result = await self._sandbox.call_unsafe(*what, timeout=call.timeout, cwd=root, env=_environment(skill))
        elif confinement():
            result = await self._sandbox.call(*what, timeout=call.timeout)
        else:  # `admit` has seen --allow-unsafe-python
            result = await self._sandbox.call_unsafe(*what, timeout=call.timeout, cwd=root, env={})
        outcome = {"value": result.value} if result.error is None else {"error": result.error}
        return outcome | ({"printed": result.printed} if result.printed else {})

    async def _op(self, errand: Errand, call: OpCall) -> JsonObject:
        root, permissions = self.project.root, errand.skill.spec.permissions
        zones = Zones(root, workspace_of(root, errand.run_id), permissions)
        context = Context(
            *(zones, permissions, _environment(errand.skill), call.for_model),
            *(time.monotonic() + DEFAULT_SECONDS, errand.begin, lambda: self._servers),
        )
        return await dispatch(context, call.op)

    def _load(self, errand: Errand, name: str) -> JsonObject:
        # By name alone: a path could lead to a skill that the model has just written in its workspace.
        files = DiskFiles(self.project.root)
        try:
            if not lookup.is_name(name):
                raise GrantError("a skill that is picked at run time is named, and never given by its path")
            if not (folder := lookup.by_name(files, name, beside=errand.skill.folder)):
                raise lookup.not_found(files, name)
            self.admit(loader.load(files, folder), errand.options, may_prompt=False)
        except UsageError as error:
            return {"status": "denied" if isinstance(error, GrantError) else "error", "error": str(error)}
        return {"folder": folder, "texts": files.texts}

    async def _skills(self) -> list[JsonObject]:
        def describe() -> list[JsonObject]:
            files, entries = DiskFiles(self.project.root), []
            for name, folder in islice(lookup.all_skills(files).items(), _LISTED_SKILLS):
                with suppress(SkillError):
                    skill = loader.load(files, folder)
                    entries.append(
                        {"skill": name, "description": skill.spec.description, "input": inputs.wanted(skill)}
                    )
            return entries

        return await asyncio.to_thread(describe)

    async def _tools(self, skill: Skill) -> list[JsonObject]:
        try:
            return [tool for name in skill.spec.permissions.mcp for tool in await self._servers.tools(name)]
        except OpError as error:
            raise WorkflowPausedError(Wait("provider", redacted(str(error), self._keys, ()))) from None

    @cached_property
    def _sandbox(self) -> Sandbox:
        from reyn.sandbox.host import Sandbox

        return Sandbox(self.project.settings.allowed_modules)

    @cached_property
    def _servers(self) -> Servers:
        from reyn.ops.mcp import Servers

        return Servers(self.project.root, self.project.settings.mcp_servers)

    async def close(self) -> None:
        await self.models.close()
        for name in ("_sandbox", "_servers"):
            if name in vars(self):
                await vars(self).pop(name).close()


def _environment(skill: Skill) -> dict[str, str]:
    return {
        name: os.environ[name] for name in (*_PLAIN_VARIABLES, *skill.spec.required_credentials) if name in os.environ
    }
