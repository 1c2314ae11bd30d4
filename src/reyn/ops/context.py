"""What every op is given, and how an op fails."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

from reyn.jsonio import JsonObject
from reyn.skill.formats import Permissions
from reyn.skill.zones import Zones

if TYPE_CHECKING:
    from reyn.ops.mcp import Servers

MODEL_RESULT_BYTES = 100_000
STEP_RESULT_BYTES = 4_000_000
DEFAULT_SECONDS = 60
MAX_SECONDS = 3600

# Puts an effect's intent on disk, with whatever is needed to finish it after a crash.
Begin = Callable[[JsonObject], Awaitable[None]]


class OpError(Exception):
    pass


class Context(Struct, frozen=True):
    zones: Zones
    permissions: Permissions
    environment: Mapping[str, str]  # for a command: the basics, and the skill's credentials
    for_model: bool
    deadline: float
    begin: Begin
    servers: Callable[[], Servers]
    allowed_modules: list[str]

    @property
    def max_bytes(self) -> int:
        return MODEL_RESULT_BYTES if self.for_model else STEP_RESULT_BYTES

    def check_time(self) -> None:
        """For work in a thread, which cannot be stopped from outside."""
        if time.monotonic() > self.deadline:
            raise OpError(f"it ran past its time limit of {DEFAULT_SECONDS} s; ask for less")

    def fitted(self, field: str, text: str, max_length: int | None = None) -> JsonObject:
        kept = text[: min(max_length or self.max_bytes, self.max_bytes)].encode(errors="replace")[: self.max_bytes]
        result = kept.decode(errors="ignore")
        return {field: result} | ({"truncated": True} if len(result) < len(text) else {})


def tail(text: str, width: int = 500) -> str:
    """The last whole lines. A cut within one could halve a key, which would then pass the redaction."""
    return (text if len(text) <= width else text[-width:].partition("\n")[2]).strip()


def require_file(located: str, shown: str) -> None:
    """A pipe or a device would hang a read, and a folder needs another op."""
    if not stat.S_ISREG(os.stat(located).st_mode):
        raise OpError(f"{shown} is not a plain file" + ("; list it with glob" if os.path.isdir(located) else ""))
