"""Runs a skill's test: its Python for real, and all else from the file."""

from __future__ import annotations

from collections import deque
from typing import NoReturn

from msgspec.structs import asdict

from reyn.errors import InputError, WorkflowAbortedError
from reyn.jsonio import Json, JsonObject, brief
from reyn.kernel.calls import Call, CatalogCall, LoadCall, ModelCall, OpCall, PythonCall
from reyn.kernel.phases import work
from reyn.kernel.seam import Cursor, Job, Rules, Site, SkillJob
from reyn.proving import comparing
from reyn.proving.formats import SkillTest
from reyn.proving.frames import FrameMemory, comparable
from reyn.proving.replies import completion_of
from reyn.runtime.offline import work_in_order
from reyn.runtime.python_steps import PythonSteps
from reyn.runtime.sub_skills import load_picked
from reyn.skill import inputs
from reyn.skill.model import POST, Skill


class _Mismatch(Exception):
    """Not a step's failure, so no `on_error` can swallow it."""


async def play(skill: Skill, test: SkillTest, rules: Rules, python: PythonSteps, run_unsafe: bool) -> list[str]:
    """What went otherwise than the test says. Empty if it passes."""
    host = _TestHost(test, python, run_unsafe)
    strict = rules.strict if test.strict is None else test.strict
    site = Site(host, Rules(strict, test.output_language or rules.output_language, None), skill)
    try:
        output = await work(SkillJob(site, Cursor(skill.spec.entry, inputs.checked(skill, test.input))))
    except (_Mismatch, InputError) as error:
        return str(error).split("\n")
    except WorkflowAbortedError as error:
        if test.error is None or test.error not in str(error):
            return f"it aborted: {error}".split("\n") + [f"expected the error: {test.error}"] * bool(test.error)
        return comparing.wrong_route(test, host.route) + host.leftovers()
    if test.error is not None:
        return [f"it finished, but should abort with: {test.error}"]
    changed = [] if test.output is None else comparing.differences(test.output, output, "output")
    return changed + comparing.shortfalls(test, output["data"], host.route) + host.leftovers()


class _TestHost:
    def __init__(self, test: SkillTest, python: PythonSteps, run_unsafe: bool) -> None:
        self._replies, self._ops, self._answers = deque(test.replies), deque(test.ops), deque(test.answers)
        self._python, self._run_unsafe, self._frames = python, run_unsafe, FrameMemory()
        self._findings: list[str] = []
        self._expects_rejection = False
        self.route: list[str] = []

    def leftovers(self) -> list[str]:
        left = {"replies": len(self._replies), "ops": len(self._ops), "answers": len(self._answers)}
        return [f"{count} of the test's `{name}` were never used" for name, count in left.items() if count]

    async def do(self, site: Site, call: Call) -> JsonObject:
        match call:
            case ModelCall():
                return self._reply(site, call)
            case PythonCall() if not call.unsafe:
                return await self._python.call(site.skill, call)
            case PythonCall():
                function = f"{call.module}.{call.function}"
                is_next = bool(self._ops) and self._ops[0].function == function
                if not (is_next or self._run_unsafe):
                    _fail(site, f"{function} is unsafe: give its result under `ops`, or pass --allow-unsafe-python")
                recorded = self._ops.popleft().result if is_next else {}
                return await self._python.call(site.skill, call) if self._run_unsafe else recorded
            case OpCall():
                if not self._ops or self._ops[0].function:
                    _fail(site, f"the test's `ops` have no result for {brief(call.op, 200)}")
                effect = self._ops.popleft()
                if changed := comparing.differences(effect.op or call.op, call.op, "op"):
                    _fail(site, "the op has changed", changed)
                status = effect.result.get("status", "error" if "error" in effect.result else "ok")
                return {"status": status} | ({} if status == "ok" else {"error": status}) | effect.result
            case LoadCall():
                if self._ops and (self._ops[0].op or {}).get("kind") == "run_skill":  # it was refused
                    return self._ops.popleft().result
                return load_picked(self._python.root, site.skill, call.skill, admit=lambda _: None)
            case CatalogCall():
                return {"entries": []}

    def _reply(self, site: Site, call: ModelCall) -> JsonObject:
        if not self._replies:
            _fail(site, "the model is asked, but the test has no more replies", self._findings if call.rejected else [])
        reply = self._replies.popleft()
        if reply.frame is not None:
            expected, found = self._frames.restore(site.skill.folder, reply.frame), comparable(call.frame)
            if changed := comparing.differences(expected, {key: found.get(key) for key in expected}, "frame"):
                _fail(site, "the frame has changed", changed)
        self._expects_rejection = reply.raw is not None
        return {key: value for key, value in asdict(completion_of(reply, call.menu)).items() if value is not None}

    async def run_child(self, job: Job) -> Json:
        return await work_in_order(job)

    async def ask(self, site: Site, question: str, suggestions: list[str]) -> str:
        if not self._answers:
            _fail(site, f"the test's `answers` have none for: {question}")
        return self._answers.popleft()

    def note(self, site: Site, kind: str, fields: JsonObject) -> None:
        if kind == "validation_error":
            self._findings = fields["findings"]
            if not self._expects_rejection:
                _fail(site, "the reply is invalid (write one that is meant to be as `raw`)", self._findings)

    def reach(self, site: Site, cursor: Cursor) -> None:
        if not site.depth and cursor.phase != POST:
            self.route.append(cursor.phase)


def _fail(site: Site, what: str, details: list[str] | None = None) -> NoReturn:
    raise _Mismatch("\n  ".join([f"at {site.key}, {what}", *(details or ())]))
