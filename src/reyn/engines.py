"""Chooses where runs take place: in this process, or on Temporal's workers."""

from __future__ import annotations

import re
from importlib.util import find_spec
from typing import TYPE_CHECKING

from reyn.errors import SettingsError

if TYPE_CHECKING:
    from reyn.runtime.host import Ask
    from reyn.runtime.project import Project
    from reyn.runtime.runtime import Runtime

EMBEDDED = "off"


def temporal_address(project: Project, asked: str | None) -> str | None:
    """From the flag, or else the settings. None means the embedded host."""
    if (address := project.temporal if asked is None else asked) in (None, EMBEDDED):
        return None
    if not re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", str(address)):
        raise SettingsError(f"{address!r} is no address for Temporal\n  write HOST:PORT, such as localhost:7233")
    if not find_spec("temporalio"):
        raise SettingsError('Temporal needs the extra `temporal`\n  in Reyn\'s folder, run: pip install ".[temporal]"')
    return address


def open_runtime(project: Project, temporal: str | None, ask: Ask | None = None) -> Runtime:
    if address := temporal_address(project, temporal):
        from reyn.temporal.client import TemporalRuntime

        return TemporalRuntime(project, address, ask)
    from reyn.runtime.runtime import Runtime

    return Runtime(project, ask)
