"""The warm parent of safe steps. It confines itself once, then forks a new child for every call."""

import _signal  # type: ignore[import-not-found]
import _socket
import gc
import os
import resource
import struct
import sys

from . import preload, step, wire

if sys.platform == "linux":
    from . import linux, seccomp, syscalls

_DESCRIPTORS = struct.Struct("2i")


class Parent:
    def __init__(self, host: int, control: int, rules: step.Rules, importable: list[str]) -> None:
        self._host = host
        self._pid = os.getpid()
        self._control = _socket.socket(fileno=control)
        self._control.settimeout(wire.HOST_CHECK_SECONDS)
        self._rules = rules
        self._importable = importable
        self._children: dict[int, int] = {}

    def confine(self, readable: list[str], packages: list[str]) -> None:
        """Comes before any import that settings can name."""
        _lower(resource.RLIMIT_CORE, 0)
        _lower(resource.RLIMIT_NOFILE, 64)
        if sys.platform != "linux":  # sandbox-exec has confined this process from its start.
            sys.path += packages
            return
        _lower(resource.RLIMIT_AS, self._rules.memory_bytes)
        linux.prctl(linux.SET_DUMPABLE, 0)
        linux.prctl(linux.SET_NO_NEW_PRIVS, 1)
        landlock = linux.landlock_version()
        if landlock:
            linux.read_only(readable)
            sys.path += packages
        seccomp.allowing_only(syscalls.COMPUTING | syscalls.READING | syscalls.FORKING).install()
        self._child_filter = seccomp.refusing(syscalls.FORKING | ({} if landlock else syscalls.READING))
        if not landlock:
            self._rules.can_load_modules = False
            preload.everything(self._importable)

    def serve(self) -> None:
        """Returns when the host is gone."""
        gc.freeze()  # A collection in a child would copy every page that holds an object.
        while os.getppid() == self._host:
            try:
                message, attached, _, _ = self._control.recvmsg(wire.HEADER.size, _socket.CMSG_SPACE(_DESCRIPTORS.size))
            except TimeoutError:
                continue
            if not message:
                return
            kind, number = wire.HEADER.unpack(message)
            descriptors = memoryview(attached[0][2]).cast("i").tolist() if attached else []
            if kind == wire.PRELOAD:
                self._preload(self._importable[number])
            elif kind == wire.FORK:
                self._children[number] = os.fork() or self._be_child(*descriptors)
            else:
                self._reap(self._children.pop(number), descriptors)
            for descriptor in descriptors:
                os.close(descriptor)

    def _preload(self, name: str) -> None:
        # An import that hangs would keep this process from noticing the host's death.
        _signal.setitimer(_signal.ITIMER_REAL, wire.START_SECONDS)
        preload.module(name)
        _signal.setitimer(_signal.ITIMER_REAL, 0)
        gc.freeze()

    def _reap(self, pid: int, listeners: list[int]) -> None:
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        for listener in listeners:
            try:
                os.write(listener, wire.HEADER.pack(wire.EXITED, code))
            except BrokenPipeError:  # The call was cancelled.
                return

    def _be_child(self, channel: int, output: int) -> int:
        try:
            self._control.close()
            os.dup2(output, 1)
            os.dup2(output, 2)
            if sys.platform == "linux":
                linux.die_with(self._pid)
                self._child_filter.install()
            else:
                _lower(resource.RLIMIT_NPROC, 0)
            # The standard library's generator reseeds itself after a fork; this one does not.
            if generator := sys.modules.get("numpy.random"):
                generator.seed()
            step.serve(channel, self._rules)
        finally:
            os._exit(1)


def _lower(kind: int, limit: int) -> None:
    hard = resource.getrlimit(kind)[1]
    limit = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
    resource.setrlimit(kind, (limit, limit))


def main(
    host: int,
    control: int,
    limits: list[int],
    importable: list[str],
    readable: list[str],
    packages: list[str],
    library_settings: dict[str, str],
) -> None:
    os.environ.clear()
    for name, value in library_settings.items():
        os.putenv(name, value)  # For native code: os.environ stays empty.
    sys.dont_write_bytecode = True
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)  # If the host ignores it, exit codes are lost.
    parent = Parent(host, control, step.Rules(limits, importable), importable)
    parent.confine(readable, packages)
    os.dup2(1, 2)  # The host reads standard error only to learn why the start failed.
    try:
        parent.serve()
    finally:
        os.kill(0, _signal.SIGKILL)
