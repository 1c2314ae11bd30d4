"""Landlock and process controls, for which the standard library has no wrappers."""

import ctypes
import os
import struct

SET_PDEATHSIG, SET_DUMPABLE, SET_SECCOMP, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS = 1, 4, 22, 36, 38
SIGKILL = 9

# These three have the same numbers on x86_64 and arm64.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_READ_FILE, _READ_DIR = 1 << 2, 1 << 3
# The rights of Landlock's first version. Seccomp refuses all that later versions added.
_ALL_RIGHTS = (1 << 13) - 1

_libc = ctypes.CDLL(None, use_errno=True)
_prctl, _syscall = _libc.prctl, _libc.syscall


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return result


def _words(*arguments: object) -> list[object]:
    """Five full-width arguments: the kernel refuses stray bits in those that a call does not use."""
    padded = (*arguments, 0, 0, 0, 0, 0)[:5]
    return [ctypes.c_long(each) if isinstance(each, int) else each for each in padded]


def prctl(option: int, *arguments: object) -> None:
    _checked(_prctl(*_words(option, *arguments)))


def _call(number: int, *arguments: object) -> int:
    return _checked(_syscall(*_words(number, *arguments)))


def die_with(parent: int) -> None:
    """The signal comes when the forking thread ends, so `parent` must have forked from its main thread."""
    prctl(SET_PDEATHSIG, SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def landlock_version() -> int:
    """0 where Landlock is missing or turned off."""
    try:
        return _call(_CREATE_RULESET, 0, 0, _ASK_VERSION)
    except OSError:
        return 0


def read_only(paths: list[str]) -> None:
    """From now on this process and its children can read beneath `paths`, and open nothing else."""
    ruleset = _call(_CREATE_RULESET, struct.pack("=Q", _ALL_RIGHTS), 8)
    for path in paths:
        opened = os.open(path, os.O_PATH)
        rights = _READ_FILE | _READ_DIR if os.path.isdir(path) else _READ_FILE
        _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, opened))
        os.close(opened)
    _call(_RESTRICT_SELF, ruleset)
    os.close(ruleset)
