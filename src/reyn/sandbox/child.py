"""The host's end of one child process: one request, one untrusted reply, and what it printed."""

import asyncio
import os
import signal
import socket
from abc import ABC, abstractmethod
from contextlib import suppress

from reyn import limits
from reyn.sandbox.guest import wire

PRINTED_BYTES = 64 * 1024
_ERROR_BYTES = 16 * 1024


class ChildError(Exception):
    """Why a call has no value, in words for the skill's author."""


async def receive(source: socket.socket, size: int) -> bytearray:
    """Exactly `size` bytes. Raises EOFError or ConnectionError once the other end is gone."""
    loop = asyncio.get_running_loop()
    data = bytearray()
    while len(data) < size:
        if not (chunk := await loop.sock_recv(source, min(size - len(data), limits.MIB))):
            raise EOFError
        data += chunk
    return data


async def receive_header(source: socket.socket) -> tuple[int, int]:
    return wire.HEADER.unpack(await receive(source, wire.HEADER.size))


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """The host's end, which never blocks, and the other one."""
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    return ours, theirs


class Child(ABC):
    def __init__(self, channel: socket.socket, output: int) -> None:
        self.pid: int | None = None
        self.has_replied = False
        self._channel = channel
        self._output = output
        self._printed = bytearray()
        os.set_blocking(output, False)

    @abstractmethod
    async def exit_code(self) -> int:
        """Ends the child, if it still runs. Raises ChildError if its parent cannot say how it ended."""

    async def ask(self, kind: int, request: bytes, timeout: float) -> bytearray:
        """The child's answer. Its time starts once it is ready."""
        loop = asyncio.get_running_loop()
        loop.add_reader(self._output, self._collect_output, loop)
        try:
            async with asyncio.timeout(wire.START_SECONDS) as deadline:
                _, self.pid = await receive_header(self._channel)
                deadline.reschedule(loop.time() + timeout)
                await loop.sock_sendall(self._channel, wire.HEADER.pack(kind, len(request)) + request)
                return await self._reply()
        except TimeoutError:
            if self.pid is None:
                raise ChildError(f"Python did not start within {wire.START_SECONDS} s; try again") from None
            raise ChildError(
                f"it ran out of time after {timeout:g} s; "
                "make it faster, or raise `timeout` in its entry in permissions.python"
            ) from None
        except (EOFError, ConnectionError):
            raise ChildError(_describe_exit(await self.exit_code())) from None
        finally:
            loop.remove_reader(self._output)

    async def _reply(self) -> bytearray:
        kind, size = await receive_header(self._channel)
        self.has_replied = True
        if kind == wire.VALUE and 0 <= size <= limits.VALUE_BYTES:
            return await receive(self._channel, size)
        if kind == wire.ERROR and 0 < size <= limits.VALUE_BYTES:
            raise ChildError((await receive(self._channel, min(size, _ERROR_BYTES))).decode(errors="replace"))
        raise ChildError("its reply is garbled; a step must not write to descriptors that it did not open")

    def _collect_output(self, loop: asyncio.AbstractEventLoop) -> None:
        if not self._read_output():
            loop.remove_reader(self._output)

    def _read_output(self) -> bool:
        try:
            chunk = os.read(self._output, PRINTED_BYTES)
        except BlockingIOError:
            return False
        if len(self._printed) <= PRINTED_BYTES:
            self._printed += chunk
        return bool(chunk)

    def printed(self) -> str:
        while len(self._printed) <= PRINTED_BYTES and self._read_output():
            pass
        text = self._printed[:PRINTED_BYTES].decode(errors="replace")
        return text if len(self._printed) <= PRINTED_BYTES else f"{text}\n[cut at {PRINTED_BYTES // 1024} KiB]"

    def close(self) -> None:
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)  # A fork of the host may hold it open too.
        self._channel.close()
        os.close(self._output)


def _describe_exit(code: int) -> str:
    if code >= 0:
        return f"its process exited with code {code} and no result; return a value or raise an exception instead"
    if code == -signal.SIGKILL:
        return "its process was killed, or closed its line to Reyn; check that the machine has memory to spare"
    return f"its process crashed ({signal.strsignal(-code)}); look at native code and very deep recursion"
