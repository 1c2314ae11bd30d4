"""One call of a tool: its run, with progress and questions, and the result that the client gets."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Awaitable
from itertools import count
from typing import Any

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from reyn import jsonio
from reyn.errors import ReynError, Wait, WorkflowAbortedError, WorkflowPausedError
from reyn.journal.history import stored_skill
from reyn.journal.records import Event
from reyn.mcp_server import schemas
from reyn.runtime.options import Options
from reyn.runtime.results import Result
from reyn.runtime.runtime import Runtime, new_id
from reyn.runtime.waits import Decision, next_commands

Context = ServerRequestContext[Any, Any]
Reply = types.CallToolResult | types.InputRequiredResult

_QUIET_SECONDS = 1


class ToolCall:
    def __init__(
        self, runtime: Runtime, options: Options, context: Context, params: types.CallToolRequestParams
    ) -> None:
        self._runtime, self._options, self._context, self._params = runtime, options, context, params
        # The state is sealed on its way to the client, so it can name only a run of this very call.
        self._run_id, _, self._asked = (params.request_state or new_id()).partition(" ")
        self._sent = count(1)

    async def reply(self, skill_name: str) -> Reply:
        runtime = self._runtime
        try:
            if self._asked:
                skill = stored_skill(runtime.store.started(self._run_id))
                decision = _decision((self._params.input_responses or {}).get("answer"), self._asked)
                work = runtime.resume(self._run_id, self._options, decision)
            else:
                skill = runtime.project.load(skill_name)
                artifact = schemas.artifact_of(skill, self._params.arguments or {})
                work = runtime.run(skill_name, artifact, self._options, self._run_id)
            outcome = await self._with_questions(work)
        except ReynError as error:
            return self._failure(error)
        if not isinstance(outcome, Result):
            return outcome
        content = schemas.structured(skill, outcome.data)
        return self._result(jsonio.dumps(content), has_run=True, structured_content=content)

    async def _with_questions(self, work: Awaitable[Result]) -> Result | types.InputRequiredResult:
        """The run is paused while a person thinks, so a client that goes away meanwhile loses nothing."""
        while True:
            try:
                return await self._with_progress(work)
            except WorkflowPausedError as pause:
                question = next((wait for wait in pause.waits if wait.reason == "question"), None)
                if not question or question.op_id == self._asked or not self._can_elicit():
                    raise
                form = _form(question)
                if self._context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    return types.InputRequiredResult(
                        input_requests={"answer": types.ElicitRequest(params=form)},
                        request_state=f"{self._run_id} {question.op_id}",
                    )
                try:
                    session, request_id = self._context.session, self._context.request_id
                    response = await session.elicit_form(form.message, form.requested_schema, request_id)
                except MCPError:
                    raise pause from None
                if not (decision := _decision(response, question.op_id)):
                    raise
                work = self._runtime.resume(self._run_id, self._options, decision)

    def _can_elicit(self) -> bool:
        capabilities = self._context.session.client_capabilities
        modes = capabilities.elicitation if capabilities else None
        # A client that names no mode has forms.
        return modes is not None and (modes.form is not None or modes.url is None)

    async def _with_progress(self, work: Awaitable[Result]) -> Result:
        news: asyncio.Queue[str | None] = asyncio.Queue()
        latest = -math.inf

        def listener(event: Event) -> None:
            nonlocal latest
            if not event.phase:
                return
            is_milestone = event.kind in ("phase_started", "postprocessor_started") and not event.depth
            if is_milestone or event.ts - latest >= _QUIET_SECONDS:
                latest = event.ts
                news.put_nowait(f"run {event.run_id}: {event.fields.get('message', event.phase)}")

        # A task of its own, since the SDK cancels again at every await, which would cut the run's clean-up short.
        task = asyncio.ensure_future(work)
        task.add_done_callback(lambda _: news.put_nowait(None))
        try:
            with self._runtime.listeners.following(self._run_id, listener):
                while message := await news.get():
                    await self._context.session.report_progress(next(self._sent), message=message)
            return task.result()
        finally:
            if task.cancel():
                with anyio.CancelScope(shield=True):
                    await asyncio.wait([task])

    def _failure(self, error: ReynError) -> types.CallToolResult:
        run_id, folder = error.run_id, self._runtime.project.root
        text = str(error)
        if run_id and isinstance(error, WorkflowPausedError):
            commands = "".join(f"\n  {command}" for command in next_commands(run_id, error.waits))
            text = f"The run {run_id} is paused: {error}\nCalling the tool again starts a new run. "
            text += f"To go on with this one, its user runs, in {folder}:{commands}"
        elif run_id and isinstance(error, WorkflowAbortedError):
            text = f"The run {run_id} aborted: {error}\nTo see how it got there, in {folder}:\n  reyn show {run_id}"
        return self._result(text, has_run=bool(run_id), is_error=True)

    def _result(self, text: str, has_run: bool, **fields: Any) -> types.CallToolResult:
        meta: dict[str, Any] = {"_meta": {"reyn/run_id": self._run_id}} if has_run else {}
        return types.CallToolResult(content=[types.TextContent(text=text)], **meta, **fields)


def _form(question: Wait) -> types.ElicitRequestFormParams:
    hint = {"description": f"Suggestions: {', '.join(question.suggestions)}"} if question.suggestions else {}
    schema = {"type": "object", "properties": {"answer": {"type": "string"} | hint}, "required": ["answer"]}
    return types.ElicitRequestFormParams(message=question.message, requested_schema=schema)


def _decision(response: object, op_id: str) -> Decision | None:
    is_accepted = isinstance(response, types.ElicitResult) and response.action == "accept"
    answer = (getattr(response, "content", None) or {}).get("answer") if is_accepted else None
    return Decision(answer, op=op_id) if isinstance(answer, str) else None
