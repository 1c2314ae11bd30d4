"""The host's end of the warm parent, and of the confined children that it forks."""

import itertools
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress

from reyn.sandbox import launch, policy
from reyn.sandbox.child import Child, ChildError, receive_header, socket_pair
from reyn.sandbox.guest import wire

# Confined code cannot start threads, and numeric libraries give up if they try and fail.
_ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class WarmParent:
    def __init__(self, importable: list[str]) -> None:
        self._unloaded = {name: index for index, name in enumerate(importable)}
        self._serials = itertools.count()
        self._spare: SafeChild | None = None
        self._stopped = False
        packages = launch.package_folders(importable)
        readable = launch.readable(packages)
        # With TZ set, the C library reads the zone once, before files are shut off.
        zone = {"TZ": os.environ.get("TZ", ":/etc/localtime")}
        self._control, theirs = socket_pair()
        with theirs:
            command = launch.python(
                "parent",
                "-S",
                control=theirs.fileno(),
                importable=importable,
                readable=readable,
                packages=packages,
                library_settings=zone | _ONE_THREAD,
            )
            if sys.platform == "darwin":
                command = [policy.SANDBOX_EXEC, *launch.seatbelt(readable), *command]
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                cwd="/",
                env=zone | {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ},
                start_new_session=True,
            )
        self._last_words = ""

    def is_alive(self) -> bool:
        try:
            self._control.recv(1)  # It never writes here, so anything but "not yet" means that it is gone.
        except BlockingIOError:
            return True
        except OSError:
            pass
        self.stop()
        self._process.wait()
        return False

    def preload(self, modules: Iterable[str]) -> None:
        for name in modules:
            if name in self._unloaded:
                self.tell(wire.PRELOAD, self._unloaded.pop(name))
                self._drop_spare()

    def child(self) -> "SafeChild":
        """A child that has run nothing. The next one is forked while this one works."""
        child = self._spare or SafeChild(self, next(self._serials))
        self._spare = None
        with suppress(OSError):  # Out of descriptors: the next call will say so.
            self._spare = SafeChild(self, next(self._serials))
        return child

    def _drop_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            spare.close()

    def tell(self, kind: int, number: int, *attached: socket.socket) -> None:
        """If the parent is gone or stuck, whoever waits on the other end of `attached` sees it close."""
        try:
            socket.send_fds(self._control, [wire.HEADER.pack(kind, number)], [end.fileno() for end in attached])
        except OSError:
            self.stop()

    def kill(self, pid: int) -> None:
        # The id came from the child, and is another process's by now if the parent has died.
        with suppress(ProcessLookupError):
            if not self._stopped and os.getpgid(pid) == self._process.pid:
                os.kill(pid, signal.SIGKILL)

    def stop(self) -> None:
        """Ends the parent and all its children, without waiting."""
        if self._stopped:
            return
        self._stopped = True
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._control.close()
        self._drop_spare()
        if stderr := self._process.stderr:
            with stderr, suppress(BlockingIOError):
                os.set_blocking(stderr.fileno(), False)
                text = os.read(stderr.fileno(), 1 << 16).decode(errors="replace")
                self._last_words = text.strip().rpartition("\n")[2]

    async def close(self) -> None:
        self.stop()
        self._process.wait()  # brief, and no thread can be started once the interpreter is exiting

    def obituary(self) -> str:
        if self._last_words:
            return f"the sandbox could not start ({self._last_words}); mend that, or use `mode: unsafe`"
        return "the sandbox's parent process died; try again, and if it recurs check python.allowed_modules"


class SafeChild(Child):
    def __init__(self, parent: WarmParent, serial: int) -> None:
        self._parent = parent
        self._serial = serial
        self._reaped = False
        # Output goes to a socket because a sibling could open a pipe again through /proc.
        channel, their_channel = socket_pair()
        with their_channel:
            output, their_output = socket.socketpair()
            with their_output:
                parent.tell(wire.FORK, serial, their_channel, their_output)
        super().__init__(channel, output.detach())

    def _end(self, *listener: socket.socket) -> None:
        if not self._reaped:
            self._reaped = True
            if self.pid:  # One that was never asked anything exits when its channel closes.
                self._parent.kill(self.pid)
            self._parent.tell(wire.REAP, self._serial, *listener)

    async def exit_code(self) -> int:
        ours, theirs = socket_pair()
        with ours:
            with theirs:
                self._end(theirs)
            try:
                return (await receive_header(ours))[1]
            except (EOFError, ConnectionError):
                self._parent.stop()
                raise ChildError(self._parent.obituary()) from None

    def close(self) -> None:
        super().close()
        self._end()
