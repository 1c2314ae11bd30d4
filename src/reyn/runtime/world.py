"""Does what the kernel asks, once and for real. Recording and replaying are the host's business."""

from __future__ import annotations

import asyncio
import os
import time
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakSet

from msgspec import Struct, to_builtins
from msgspec.structs import asdict

from reyn.errors import SettingsError, UsageError, Wait, WorkflowPausedError
from reyn.journal.store import workspace_of
from reyn.jsonio import JsonObject
from reyn.kernel.calls import Call, CatalogCall, LoadCall, ModelCall, OpCall, PythonCall
from reyn.models.base import Report
from reyn.models.registry import secret_values
from reyn.ops.context import DEFAULT_SECONDS, Begin, Context, OpError
from reyn.ops.dispatch import dispatch
from reyn.runtime import grants, sub_skills
from reyn.runtime.model_pool import ModelPool
from reyn.runtime.options import Options
from reyn.runtime.project import Project
from reyn.runtime.python_steps import PythonSteps, environment_of
from reyn.runtime.redaction import redacted
from reyn.skill.model import Skill
from reyn.skill.zones import Zones

if TYPE_CHECKING:
    from reyn.ops.mcp import Servers

T = TypeVar("T")


class Errand(Struct, frozen=True):
    """On whose behalf a call is made."""

    run_id: str
    key: str
    options: Options
    skill: Skill
    begin: Begin
    report: Report


class World:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.models = ModelPool(project.settings)
        self._admitted: WeakSet[Skill] = WeakSet()
        self._credentials: set[str] = set()
        self._python = PythonSteps(project.root, project.settings.allowed_modules)

    def admit(self, skill: Skill, options: Options, may_prompt: bool = True) -> None:
        """Settles grants, keys and prices for the skill and its sub-skills. Raises UsageError."""
        family = skill.family.values()
        grants.settle(self.project, family, options, may_prompt)
        self._python.warm(family)  # it starts while the model's client is imported
        for model_class in {phase.spec.model_class for each in family for phase in each.phases.values()}:
            name, _ = self.models.get(options.model, model_class)
            if options.max_cost:
                from reyn.models.prices import has_price

                if not has_price(name):
                    raise SettingsError(
                        f"no price is known for {name}, so --max-cost would never bite\n"
                        "  use --max-tokens; --max-cost 0 lifts a cap that the run already has"
                    )
        self._admitted.update(family)
        self._credentials.update(name for each in family for name in each.spec.required_credentials)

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
                admit = partial(self.admit, options=errand.options, may_prompt=False)
                return sub_skills.load_picked(self.project.root, errand.skill, call.skill, admit)
            case CatalogCall(kind="mcp"):
                return self.redacted({"entries": await self._tools(errand.skill)})
            case CatalogCall():
                return {"entries": await asyncio.to_thread(sub_skills.catalog, self.project.root)}
            case PythonCall():
                if call.unsafe:
                    await errand.begin({})
                outcome = await self._python.call(errand.skill, call, errand.options.allow_unsafe_python)
                return self.redacted(outcome)
            case OpCall():
                return self.redacted(await self._op(errand, call))

    def redacted(self, value: T) -> T:
        result: T = redacted(value, self._keys, self._credentials)
        return result

    @cached_property
    def _keys(self) -> list[str]:
        return [*secret_values(), *self.project.configuration.secrets, os.environ.get("REYN_TOKEN", "")]

    async def _ask_model(self, errand: Errand, call: ModelCall) -> JsonObject:
        name, model = self.models.get(errand.options.model, call.model_class)
        if message := self.models.surprise(errand.options.model, call.model_class):
            errand.report("model_chosen", {"message": message})
        began = time.monotonic()
        completion = await model.complete(call, errand.report)
        said = {field: value for field, value in asdict(completion).items() if value not in (None, "")}
        seconds = round(time.monotonic() - began, 4)
        return said | {"usage": to_builtins(completion.usage), "model": name, "seconds": seconds}

    async def _op(self, errand: Errand, call: OpCall) -> JsonObject:
        root, permissions = self.project.root, errand.skill.spec.permissions
        zones = Zones(root, workspace_of(root, errand.run_id), permissions)
        context = Context(
            *(zones, permissions, environment_of(errand.skill), call.for_model),
            *(
                time.monotonic() + DEFAULT_SECONDS,
                errand.begin,
                lambda: self._servers,
                self.project.settings.allowed_modules,
            ),
        )
        return await dispatch(context, call.op)

    async def _tools(self, skill: Skill) -> list[JsonObject]:
        try:
            return [tool for name in skill.spec.permissions.mcp for tool in await self._servers.tools(name)]
        except OpError as error:
            raise WorkflowPausedError(Wait("provider", redacted(str(error), self._keys, ()))) from None

    @cached_property
    def _servers(self) -> Servers:
        from reyn.ops.mcp import Servers

        return Servers(self.project.root, self.project.settings.mcp_servers)

    async def close(self) -> None:
        await self.models.close()
        await self._python.aclose()
        if "_servers" in vars(self):
            await self._servers.close()
