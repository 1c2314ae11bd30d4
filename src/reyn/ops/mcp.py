"""`mcp`: tools on the servers that the settings name, through the official SDK."""

from __future__ import annotations

import asyncio
import logging
import os
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import TextIO

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ContentBlock, EmbeddedResource, TextContent, TextResourceContents

from reyn import jsonio, limits
from reyn.jsonio import JsonObject
from reyn.ops.context import Context, OpError, tail
from reyn.ops.keeper import watched
from reyn.ops.mcp_settings import McpServer
from reyn.skill.zones import Denied

_MAX_TOOLS = 500
_LOG_TAIL_BYTES = 2000

# With no handler, Python prints the SDK's log: a traceback for each stray line from a server, keys included.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Servers:
    """One connection to each server, opened at first use and shared by all runs."""

    def __init__(self, root: str, settings: Mapping[str, McpServer]) -> None:
        self._root, self.settings = root, settings
        self._connections: dict[str, tuple[asyncio.Task[None], asyncio.Future[Client | str]]] = {}

    async def client(self, name: str) -> Client:
        if name not in self._connections or self._connections[name][0].done():
            opened: asyncio.Future[Client | str] = asyncio.Future()
            self._connections[name] = asyncio.create_task(self._hold(self.settings[name], opened)), opened
        try:
            client = await asyncio.wait_for(asyncio.shield(self._connections[name][1]), self.settings[name].timeout)
        except TimeoutError:
            client = "it does not answer"
        if isinstance(client, str):
            await self.drop(name)
            raise OpError(f"cannot reach the MCP server `{name}`: {client}")
        return client

    async def _hold(self, server: McpServer, opened: asyncio.Future[Client | str]) -> None:
        # The SDK's connection must be closed by the task that opened it.
        with tempfile.TemporaryFile("w") as log:
            try:
                async with AsyncExitStack() as stack:
                    opened.set_result(await self._connect(server, stack, log))
                    await asyncio.Future()
            except Exception as error:
                if not opened.done():
                    start = max(0, os.fstat(log.fileno()).st_size - _LOG_TAIL_BYTES)
                    said = os.pread(log.fileno(), _LOG_TAIL_BYTES, start).decode(errors="replace")
                    opened.set_result(f"{_reason(error)} {tail(said)}".strip())

    async def _connect(self, server: McpServer, stack: AsyncExitStack, log: TextIO) -> Client:
        if server.command:
            keeper, *words = watched([server.command, *server.args])
            transport = stdio_client(
                StdioServerParameters(command=keeper, args=words, env=server.env, cwd=self._root), log
            )
        else:
            http = await stack.enter_async_context(httpx2.AsyncClient(headers=server.headers, timeout=server.timeout))
            transport = streamable_http_client(
                server.url or "", http_client=http, max_sse_event_size=limits.VALUE_BYTES
            )
        # Only a result's text is used, and a failed check would call an effect that happened an error.
        client = Client(transport, read_timeout_seconds=server.timeout, validate_tool_results=False)
        return await stack.enter_async_context(client)

    async def tools(self, name: str) -> list[JsonObject]:
        client, cursor = await self.client(name), None
        tools: list[JsonObject] = []
        for _ in range(_MAX_TOOLS):
            try:
                page = await client.list_tools(cursor=cursor)
            except Exception as error:
                await self.drop(name)
                raise OpError(f"the MCP server `{name}` does not list its tools: {_reason(error)}") from None
            tools += [
                {
                    "server": name,
                    "tool": tool.name,
                    "description": tool.description,
                    "args": tool.input_schema,
                }
                for tool in page.tools
            ]
            if not (cursor := page.next_cursor) or len(tools) > _MAX_TOOLS:
                break
        if cursor or len(tools) > _MAX_TOOLS or len(jsonio.encode(tools)) > limits.MIB:
            raise OpError(f"the MCP server `{name}` lists more than {_MAX_TOOLS} tools, or more than 1 MiB of them")
        return tools

    async def drop(self, name: str) -> None:
        if connection := self._connections.pop(name, None):
            connection[0].cancel()
            await asyncio.wait([connection[0]])

    async def close(self) -> None:
        for name in list(self._connections):
            await self.drop(name)


async def call_tool(context: Context, op: JsonObject) -> JsonObject:
    if (name := op["server"]) not in context.permissions.mcp:
        raise Denied(f"the server `{name}` is not among the skill's: {', '.join(context.permissions.mcp)}")
    servers = context.servers()
    client, seconds = await servers.client(name), servers.settings[name].timeout
    await context.begin({})
    try:
        result = await asyncio.wait_for(client.call_tool(op["tool"], op.get("args", {})), seconds)
    except Exception as error:  # the SDK's own, its transport's, or a group of them
        if "closed" in (reason := _reason(error)).lower():
            await servers.drop(name)
        raise OpError(f"the call failed, and may or may not have taken effect: {reason}") from None
    text = "\n".join(map(_text_of, result.content))
    text = text or ("" if result.structured_content is None else jsonio.dumps(result.structured_content))
    outcome = context.fitted("content", text)
    return outcome | {"status": "error", "error": tail(text) or "the tool failed"} if result.is_error else outcome


def _text_of(block: ContentBlock) -> str:
    held = block.resource if isinstance(block, EmbeddedResource) else block
    return held.text if isinstance(held, TextContent | TextResourceContents) else f"[{block.type}]"


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return "it ran past its time limit" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
