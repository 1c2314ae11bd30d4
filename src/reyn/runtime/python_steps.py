"""Hands a skill's Python to the sandbox."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from reyn.jsonio import JsonObject
from reyn.kernel.calls import PythonCall
from reyn.sandbox.policy import confinement
from reyn.skill.files import on_disk
from reyn.skill.model import Skill

if TYPE_CHECKING:
    from reyn.sandbox.host import Code, Sandbox

_PLAIN_VARIABLES = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR")


def environment_of(skill: Skill) -> dict[str, str]:
    """All that its commands and unsafe Python are given."""
    names = (*_PLAIN_VARIABLES, *skill.spec.required_credentials)
    return {name: os.environ[name] for name in names if name in os.environ}


class PythonSteps:
    def __init__(self, root: str, allowed_modules: Sequence[str]) -> None:
        self.root, self._allowed_modules = root, allowed_modules
        self._code: WeakKeyDictionary[Skill, Code] = WeakKeyDictionary()

    def warm(self, skills: Iterable[Skill]) -> None:
        confined = [
            each for each in skills if any(step.permission and not step.is_unsafe for step in each.steps.values())
        ]
        if confined and confinement():
            self._sandbox.warm(*map(self._code_of, confined))

    async def call(self, skill: Skill, call: PythonCall, may_run_unconfined: bool = False) -> JsonObject:
        """`may_run_unconfined` matters only on a system that cannot confine safe code."""
        what = (self._code_of(skill), call.module, call.function, call.argument)
        if call.unsafe or (may_run_unconfined and not confinement()):
            env = environment_of(skill) if call.unsafe else {}
            result = await self._sandbox.call_unsafe(*what, timeout=call.timeout, cwd=self.root, env=env)
        else:
            result = await self._sandbox.call(*what, timeout=call.timeout)
        outcome = {"value": result.value} if result.error is None else {"error": result.error}
        return outcome | ({"printed": result.printed} if result.printed else {})

    def _code_of(self, skill: Skill) -> Code:
        if skill not in self._code:
            from reyn.sandbox.host import Code

            self._code[skill] = Code(on_disk(self.root, skill.folder), skill.sources)
        return self._code[skill]

    @cached_property
    def _sandbox(self) -> Sandbox:
        from reyn.sandbox.host import Sandbox

        return Sandbox(self._allowed_modules)

    async def aclose(self) -> None:
        if "_sandbox" in vars(self):
            await self._sandbox.close()
