"""Writing to, and asking at, the terminal. Text from a model or a file never gets to steer it."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from reyn.errors import InputError, ReynError, WorkflowAbortedError, WorkflowPausedError

# Control characters but for the line feed and tab, and the marks that reorder text.
_STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

# What follows a run's id in a command that is suggested: the flag that leads to the run.
where = ""


def use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def harmless(text: str) -> str:
    """The escapes are JSON's, so JSON text keeps its meaning."""
    return _STEERING.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def one_line(text: str, width: int = 200) -> str:
    text = " ".join(text[: 4 * width].split())
    return text if len(text) <= width else text[: width - 1] + "…"


def out(text: str = "") -> None:
    sys.stdout.write(harmless(text) + "\n")


def out_json(value: Any, indent: bool = False) -> None:
    out(json_text(value, indent))


def json_text(value: Any, indent: bool = False) -> str:
    from reyn import jsonio

    text = jsonio.pretty(value) if indent else jsonio.dumps(value)
    # Some readers of JSON Lines break a line at these two.
    return text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def say(text: str) -> None:
    sys.stderr.write(harmless(text) + "\n")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, *([harmless(one_line(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        out("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def report(error: ReynError) -> None:
    if isinstance(error, WorkflowPausedError) and error.run_id:
        from reyn.runtime.waits import next_commands

        say(f"paused: {error}")
        for suggestions in filter(None, (wait.suggestions for wait in error.waits)):
            say(f"  suggestions: {', '.join(suggestions)}")
        say("To go on:" + "".join(f"\n  {command}" for command in next_commands(error.run_id + where, error.waits)))
    elif isinstance(error, WorkflowAbortedError) and error.run_id:
        say(f"aborted: {error}\nTo see how it got there:\n  reyn show {error.run_id}{where}")
    else:
        say(f"error: {error}")


def is_interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def confirm(question: str) -> bool:
    sys.stderr.write(f"{harmless(question)} [y/N] ")
    sys.stderr.flush()
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def read_stdin() -> str:
    from reyn.limits import VALUE_BYTES

    if is_interactive():
        say("Type the input, then Ctrl-D.")
    try:
        with open(0, encoding="utf-8-sig", closefd=False) as file:
            return file.read(VALUE_BYTES + 1)
    except UnicodeDecodeError:
        raise InputError("the input is not UTF-8\n  save it as UTF-8") from None
