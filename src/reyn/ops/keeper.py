"""A script that runs one program, and ends all that it started once the program, or the host, is gone.

Its arguments are the host's process id and the program's words. SIGTERM ends everything at once.
"""

import _signal  # type: ignore[import-not-found]  # `signal` would double the time that this takes to start
import os
import sys

_HOST_CHECK_SECONDS = 0.1
_STOPS = (_signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP)


def watched(argv: list[str]) -> list[str]:
    """The command line that runs `argv` under a keeper."""
    return [sys.executable, "-I", "-S", __file__, str(os.getpid()), *argv]


def _keep(host: int, argv: list[str]) -> int:
    # Not through `reyn`, whose dependencies would load too.
    sys.path.append(os.path.join(os.path.dirname(os.path.dirname(__file__)), "sandbox"))
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, _STOPS)
    if sys.platform == "linux":
        from guest import linux  # type: ignore[import-not-found]

        linux.prctl(linux.SET_CHILD_SUBREAPER, 1)  # orphans come here, even those that left the session
        linux.prctl(linux.SET_PDEATHSIG, _signal.SIGTERM)
    if os.getppid() != host:
        return 1
    try:
        ignored_by_python = (_signal.SIGPIPE, _signal.SIGXFSZ)
        program = os.posix_spawnp(argv[0], argv, os.environ, setpgroup=0, setsigmask=(), setsigdef=ignored_by_python)
    except OSError as error:
        print(f"cannot run {argv[0]}: {error.strerror}", file=sys.stderr)
        return 127

    def end(*_: object) -> None:
        try:  # noqa: SIM105
            os.killpg(program, _signal.SIGKILL)
        except OSError:
            pass

    for number in _STOPS:
        _signal.signal(number, end)
    if sys.platform != "linux":
        _signal.signal(_signal.SIGALRM, lambda *_: os.getppid() == host or end())
        _signal.setitimer(_signal.ITIMER_REAL, _HOST_CHECK_SECONDS, _HOST_CHECK_SECONDS)
    _signal.pthread_sigmask(_signal.SIG_UNBLOCK, _STOPS)
    while (ended := os.wait())[0] != program:
        pass
    end()
    _end_orphans()
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


def _end_orphans() -> None:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return
    from guest.keeper import _end_descendants  # type: ignore[import-not-found]

    _end_descendants()


if __name__ == "__main__":
    os._exit(_keep(int(sys.argv[1]), sys.argv[2:]))
