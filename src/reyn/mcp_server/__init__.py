"""The skills of a project as MCP tools."""
