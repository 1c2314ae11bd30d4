"""How an MCP server is written in the settings. It stands apart from `mcp`, which is slow to import."""

from reyn.skill.formats import Format, Name, Seconds


class McpServer(Format, frozen=True):
    """Either a `command` that speaks over standard input and output, or a `url`."""

    command: Name | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    url: Name | None = None
    headers: dict[str, str] = {}
    type: str | None = None  # other clients' files say `stdio` or `http` here
    timeout: Seconds = 120
