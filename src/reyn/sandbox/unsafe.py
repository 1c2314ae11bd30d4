"""The host's end of an unsafe step: a new interpreter, watched by a keeper process."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from reyn.sandbox import launch
from reyn.sandbox.child import Child, ChildError, receive_header, socket_pair

# For a step that has returned to flush its files, and for the keeper to clear up.
_GRACE_SECONDS = 2


class UnsafeChild(Child):
    def __init__(self, cwd: str, env: Mapping[str, str]) -> None:
        with ExitStack() as theirs, ExitStack() as ours:
            self._control, their_control = socket_pair()
            ours.enter_context(self._control)
            theirs.enter_context(their_control)
            channel, their_channel = socket_pair()
            ours.enter_context(channel)
            theirs.enter_context(their_channel)
            output, their_output = os.pipe()
            ours.callback(os.close, output)
            theirs.callback(os.close, their_output)
            command = launch.python(
                "keeper",
                control=their_control.fileno(),
                channel=their_channel.fileno(),
                path=[os.path.abspath(folder) for folder in sys.path if folder],
                names=list(env),
            )
            self._keeper = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=their_output,
                stderr=their_output,
                pass_fds=[their_control.fileno(), their_channel.fileno()],
                cwd=cwd,
                env=env,
                start_new_session=True,
            )
            ours.pop_all()
        super().__init__(channel, output)
        self._ending: asyncio.Task[int | None] | None = None

    async def end(self, *, gently: bool = False) -> int | None:
        """Returns, with the step's exit code if that is known, once all its processes are gone."""
        if not gently:
            self._hang_up()
        self._ending = self._ending or asyncio.create_task(self._wait())
        return await asyncio.shield(self._ending)

    def _hang_up(self) -> None:
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)

    async def _wait(self) -> int | None:
        patience = asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._hang_up)
        code = None
        with self._control, suppress(EOFError, ConnectionError, TimeoutError):
            async with asyncio.timeout(3 * _GRACE_SECONDS):
                _, code = await receive_header(self._control)
        patience.cancel()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._keeper.pid, signal.SIGKILL)  # In case the keeper itself was killed.
        await asyncio.to_thread(self._keeper.wait)
        return code

    async def exit_code(self) -> int:
        if (code := await self.end(gently=True)) is None:
            raise ChildError("the process that watches over it died; see what the step printed, and try again")
        return code
