"""Getting a model into the cache. A child does the work: it can be stopped at once, and its libraries can't print."""

from __future__ import annotations

import asyncio
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE

from reyn.errors import Wait, WorkflowPausedError
from reyn.jsonio import decode, encode
from reyn.models.base import Report
from reyn.models.embedded.layout import HOSTED_INSTEAD, MANIFEST, Source

# What Python and the hub's client read. No provider's key is among them.
_PREFIXES = ("HF_", "HUGGING", "XDG_", "SSL_", "PYTHON", "LD_", "LC_")
_NAMES = ("HOME", "PATH", "LANG", "TMPDIR", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")


def is_installed(source: Source) -> bool:
    return os.path.exists(os.path.join(source.target, MANIFEST))


async def install(source: Source, report: Report) -> None:
    """Raises WorkflowPausedError with the reason, since the run can go on later or with another model."""
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "reyn.models.embedded.installer"),
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        env={name: value for name, value in os.environ.items() if name.startswith(_PREFIXES) or name.upper() in _NAMES},
        start_new_session=True,
    )
    assert child.stdin and child.stdout
    reason = ""
    try:
        child.stdin.write(encode(source) + b"\n")
        async for line in child.stdout:
            kind, fields = decode(line)
            if kind == "failed":
                reason = fields["message"]
            else:
                report(kind, fields)
    finally:
        child.stdin.close()
        await child.wait()
    if not is_installed(source):
        reason = reason or f"the process that converts it ended with status {child.returncode}"
        message = f"local/{source.name} could not be prepared: {reason}\n  mend that and resume; {HOSTED_INSTEAD}"
        raise WorkflowPausedError(Wait("provider", message))
