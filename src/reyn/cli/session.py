"""Runs a command's work on a runtime that is wired to the terminal and to signals."""

from __future__ import annotations

import asyncio
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

import click

from reyn.cli import terminal
from reyn.cli.progress import Progress
from reyn.engines import EMBEDDED, open_runtime
from reyn.runtime.project import Project
from reyn.runtime.results import Result
from reyn.runtime.runtime import Runtime

T = TypeVar("T")


def open_project() -> Project:
    return Project(confirm=_confirm if terminal.is_interactive() else None)


def _confirm(question: str) -> bool:
    # The loop's own handler cannot run while this waits.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return terminal.confirm(question)
    finally:
        signal.signal(signal.SIGINT, previous)


def with_runtime(
    work: Callable[[Runtime], Awaitable[T]],
    progress: Progress | None = None,
    asks: bool = True,
    temporal: str | None = EMBEDDED,
) -> T:
    """`temporal` is the flag's value, for a command that has it."""
    shown = progress or Progress()

    async def ask(question: str, suggestions: list[str]) -> str | None:
        shown.close()
        return await _ask(question, suggestions)

    async def main() -> T:
        asker = ask if asks and terminal.is_interactive() else None
        async with open_runtime(open_project(), temporal, asker) as runtime:
            runtime.listeners.of_all.append(shown)
            task = asyncio.ensure_future(work(runtime))
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGINT:  # as under nohup
                    asyncio.get_running_loop().add_signal_handler(number, task.cancel)
            return await task

    try:
        with shown.shown():
            return asyncio.run(main())
    except asyncio.CancelledError:
        cure = f". To go on:\n  reyn resume {shown.run_id}{terminal.where}" if shown.run_id else ""
        terminal.say(f"interrupted{cure}")
        raise click.Abort from None


async def _ask(question: str, suggestions: list[str]) -> str | None:
    terminal.say(f"\n{question}" + (f"\n(suggestions: {', '.join(suggestions)})" if suggestions else ""))
    sys.stderr.write("> ")
    sys.stderr.flush()
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    line = os.read(sys.stdin.fileno(), 1 << 16).decode(errors="replace")
    return line.rstrip("\n") if line else None


def print_result(result: Result) -> None:
    terminal.out_json(result.artifact, indent=sys.stdout.isatty())
    sys.stdout.flush()
