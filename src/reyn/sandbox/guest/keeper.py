"""Stands between the host and one unsafe step, and ends all that the step started once either is gone."""

import _signal  # type: ignore[import-not-found]
import _socket
import _thread
import os
import resource
import sys
from contextlib import suppress

from . import step, wire

if sys.platform == "linux":
    from . import linux


def main(host: int, control: int, limits: list[int], channel: int, path: list[str], names: list[str]) -> None:
    keeper = os.getpid()
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)  # If the host ignores it, exit codes are lost.
    if sys.platform == "linux":
        linux.prctl(linux.SET_CHILD_SUBREAPER, 1)  # Orphans come here, even those that left the session.
    if worker := os.fork():
        os.close(channel)
        _keep(worker, host, control)
        return
    os.close(control)
    os.set_inheritable(channel, False)
    for name in os.environ.keys() - names:  # Python sets LC_CTYPE for itself.
        del os.environ[name]
    sys.path += [folder for folder in path if folder not in sys.path]
    rules = step.Rules(limits, None)
    if sys.platform == "linux":
        linux.die_with(keeper)
        # Data and not address space, of which ordinary programs reserve far more than they use.
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY or soft > rules.memory_bytes:
            resource.setrlimit(resource.RLIMIT_DATA, (rules.memory_bytes, hard))
    step.serve(channel, rules)


def _keep(worker: int, host: int, control: int) -> None:
    # A signal meant for the whole group must leave someone to clear up.
    for signal in (_signal.SIGHUP, _signal.SIGINT, _signal.SIGTERM):
        _signal.signal(signal, _signal.SIG_IGN)
    try:
        _thread.start_new_thread(_end_when_unwanted, (worker, host, os.dup(control)))
        while (ended := os.wait())[0] != worker:
            pass
        if sys.platform == "linux":
            _end_descendants()
        os.write(control, wire.HEADER.pack(wire.EXITED, os.waitstatus_to_exitcode(ended[1])))
    finally:
        os.kill(0, _signal.SIGKILL)


def _end_when_unwanted(worker: int, host: int, control: int) -> None:
    line = _socket.socket(fileno=control)
    line.settimeout(wire.HOST_CHECK_SECONDS)
    while os.getppid() == host:
        with suppress(TimeoutError):
            line.recv(1)  # The host never writes: it only hangs up.
            break
    _end(worker)


def _end_descendants() -> None:
    """Each child that dies hands its own children to this process, until there are none."""
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                children = [int(name) for name in os.listdir("/proc") if name.isdigit() and _is_child(name)]
                for child in children:
                    _end(child)
                for child in children:
                    os.waitpid(child, 0)


def _is_child(pid: str) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return int(file.read().rpartition(b")")[2].split()[1]) == os.getpid()
    except OSError:
        return False


def _end(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, _signal.SIGKILL)
