"""The command that serves the project over MCP."""

from __future__ import annotations

import click

COMMANDS: list[click.Command] = []
