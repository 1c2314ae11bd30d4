"""An MCP server for the tests. With `http` it prints its port; otherwise it speaks over standard input and output."""

import asyncio
import os
import socket
import subprocess
import sys

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("tools", log_level="CRITICAL")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
def variables() -> str:
    return " ".join(f"{name}={value}" for name, value in os.environ.items())


@server.tool()
def authorization(context: Context) -> str:
    return context.request_context.request.headers["authorization"]


@server.tool()
def refuse() -> str:
    raise ToolError("not today")


@server.tool()
def flood() -> str:
    return "x" * 2_000_000


@server.tool()
def crash() -> str:
    os._exit(1)


@server.tool()
async def linger(seconds: str) -> str:
    subprocess.Popen(["sleep", seconds], start_new_session=True)  # noqa: ASYNC220
    await asyncio.sleep(float(seconds))
    return "awake"


if "http" in sys.argv:
    import uvicorn

    listening = socket.create_server(("127.0.0.1", 0))
    print(listening.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listening])
else:
    print("a banner, which is not JSON", flush=True)
    server.run()
