"""Commands that serve the project over HTTP."""

from __future__ import annotations

import click

COMMANDS: list[click.Command] = []
