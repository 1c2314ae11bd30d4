"""Which skills are tools, and the server that offers them over standard input and output."""

from __future__ import annotations

import asyncio
import os
import posixpath
import re
import signal
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import Server
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity
from mcp.server.stdio import stdio_server

from reyn.errors import ConflictError, NotFoundError, ReynError, suggest
from reyn.mcp_server import schemas
from reyn.mcp_server.calls import Context, Reply, ToolCall
from reyn.runtime.options import Options
from reyn.runtime.project import Project
from reyn.runtime.runtime import Runtime
from reyn.skill import lookup
from reyn.skill.files import DiskFiles

_ANSWER_SECONDS = 24 * 3600
_NAME_LENGTH = 128


class Tools:
    """With no `chosen` skills, the project's own as they are at each request."""

    def __init__(self, project: Project, chosen: Sequence[str], options: Options, warn: Callable[[str], None]) -> None:
        self.project, self._warn = project, warn
        self.options = options.pinned(project.settings)
        self._chosen: dict[str, str] = {}
        for skill in chosen:
            folder = project.find(skill)
            other = self._chosen.setdefault(name := _tool_name(folder), skill)
            if project.find(other) != folder:
                raise ConflictError(f"`{other}` and `{skill}` would both be the tool `{name}`\n  rename one of them")
        if not self.skills():
            raise NotFoundError(f"there are no skills in {project.root}\n  give the project's folder with --project")

    def skills(self) -> dict[str, str]:
        """Each tool's skill, as `Project.load` takes it."""
        found = dict(self._chosen)
        for folder in () if found else lookup.project_skills(DiskFiles(self.project.root)):
            skill = posixpath.basename(folder)
            if found.setdefault(name := _tool_name(folder), skill) != skill:
                self._warn(f"warning: `{skill}` is left out, since `{found[name]}` is the tool `{name}`; rename it")
        return found

    def described(self) -> list[types.Tool]:
        tools = []
        for name, skill_name in self.skills().items():
            try:
                skill = self.project.load(skill_name)
            except ReynError as error:
                self._warn(f"warning: `{skill_name}` is left out:\n{error}")
                continue
            tool = types.Tool(
                name=name,
                description=skill.spec.description or skill.about.strip() or f"Runs the skill {skill.name}.",
                input_schema=schemas.input_schema(skill),
                output_schema=schemas.output_schema(skill, bool(self.options.strict)),
            )
            tools.append(tool)
        return tools


def _tool_name(folder: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", posixpath.basename(folder))[:_NAME_LENGTH]


def server_for(runtime: Runtime, tools: Tools) -> Server[Any]:
    async def list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools.described())

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> Reply:
        if params.name not in (skills := tools.skills()):
            raise MCPError(types.INVALID_PARAMS, f"there is no tool `{params.name}`; {suggest(params.name, skills)}")
        return await ToolCall(runtime, tools.options, context, params).reply(skills[params.name])

    server: Server[Any] = Server("reyn", version=version("reyn"), on_list_tools=list_tools, on_call_tool=call_tool)
    security = RequestStateSecurity.ephemeral(ttl=_ANSWER_SECONDS)
    server.middleware.append(RequestStateBoundary(security, default_audience="reyn"))
    return server


async def serve(tools: Tools, interrupted_code: int) -> None:
    """Until the client closes standard input. A signal ends the process, with that exit code."""
    async with stdio_server() as (requests, responses):
        async with Runtime(tools.project) as runtime:
            server = server_for(runtime, tools)
            task = asyncio.ensure_future(server.run(requests, responses, server.create_initialization_options()))
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
            await asyncio.wait([task])
        if task.cancelled():
            os._exit(interrupted_code)  # the SDK would wait for its thread, which is blocked on standard input
        task.result()
