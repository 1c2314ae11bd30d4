"""Builds and installs the filters that refuse every system call not on a list."""

import ctypes
import errno
import os
import struct
import sys

from . import linux
from .syscalls import MACHINES, Calls

_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # offsets in struct seccomp_data
# EACCES, because Python then raises PermissionError, and does without ioctl where it can.
_ALLOW, _REFUSE, _KILL = 0x7FFF0000, 0x00050000 | errno.EACCES, 0x80000000
_FILTER_MODE = 2
_WHOLE = 0xFFFFFFFF

# Landlock lets O_PATH through, and before its third version O_TRUNC too.
_NOT_READING = 0o3 | 0o100 | 0o1000 | 0o10000000  # O_ACCMODE, O_CREAT, O_TRUNC, O_PATH

# A call named here passes only if (argument & mask) is one of the values.
_CONDITIONS = {
    "open": (1, _NOT_READING, [0]),
    "openat": (2, _NOT_READING, [0]),
    "fcntl": (1, _WHOLE, [1, 2, 3]),  # GETFD, SETFD, GETFL: others can signal a process or lock a file
    "madvise": (2, _WHOLE, [4, 8, 14]),  # DONTNEED, FREE, HUGEPAGE: others let root poison memory
    "clone": (0, _WHOLE ^ 0x01200000, [17]),  # a plain fork: SIGCHLD, with or without the CHILD_*TID flags
    "kill": (0, _WHOLE, [0]),  # its own process group
    "prctl": (0, _WHOLE, [linux.SET_PDEATHSIG, linux.SET_SECCOMP]),
}


def _instruction(operation: int, operand: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", operation, if_true, if_false, operand)


def _verdict(name: str) -> list[bytes]:
    if name not in _CONDITIONS:
        return [_instruction(_RETURN, _ALLOW)]
    argument, mask, values = _CONDITIONS[name]
    return [
        _instruction(_LOAD, _ARGUMENTS + 8 * argument),
        _instruction(_AND, mask),
        *(_instruction(_IF_EQUAL, value, len(values) - index) for index, value in enumerate(values)),
        _instruction(_RETURN, _REFUSE),
        _instruction(_RETURN, _ALLOW),
    ]


class Filter:
    def __init__(self, verdicts: list[tuple[tuple[int, int | None], list[bytes]]], otherwise: int) -> None:
        column, architecture = MACHINES[os.uname().machine]
        program = [
            _instruction(_LOAD, _ARCHITECTURE),
            _instruction(_IF_EQUAL, architecture, 1),
            _instruction(_RETURN, _KILL),
            _instruction(_LOAD, _NUMBER),
        ]
        for numbers, verdict in verdicts:
            if (number := numbers[column]) is not None:
                program += [_instruction(_IF_EQUAL, number, 0, len(verdict)), *verdict]
        program.append(_instruction(_RETURN, otherwise))
        self._program = ctypes.create_string_buffer(b"".join(program))
        self._sock_fprog = struct.pack("HP", len(program), ctypes.addressof(self._program))

    def install(self) -> None:
        """Filters add up, and none can be taken off."""
        linux.prctl(linux.SET_SECCOMP, _FILTER_MODE, self._sock_fprog)


def allowing_only(calls: Calls) -> Filter:
    return Filter([(numbers, _verdict(name)) for name, numbers in calls.items()], _REFUSE)


def refusing(calls: Calls) -> Filter:
    return Filter([(numbers, [_instruction(_RETURN, _REFUSE)]) for numbers in calls.values()], _ALLOW)


def available() -> bool:
    if os.uname().machine not in MACHINES or sys.maxsize < 1 << 32:
        return False
    try:
        linux.prctl(linux.SET_SECCOMP, _FILTER_MODE, 0)
    except OSError as error:
        # Only a kernel that has filters gets as far as the null pointer.
        return error.errno == errno.EFAULT
    return False
