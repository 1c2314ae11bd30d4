"""What safe Python may import, and what confines it on this machine."""

import functools
import os
import sys

SANDBOX_EXEC = "/usr/bin/sandbox-exec"

# For friendly errors only: the confinement holds whatever is imported.
SAFE_MODULES: frozenset[str] = frozenset(
    """
    __future__ abc array ast base64 binascii bisect calendar cmath codecs collections colorsys contextlib
    copy csv dataclasses datetime decimal difflib enum fnmatch fractions functools graphlib hashlib heapq
    hmac html io ipaddress itertools json keyword math numbers operator pprint random re secrets shlex
    statistics string struct sys textwrap time tomllib types typing unicodedata uuid warnings weakref zlib
    zoneinfo
    """.split()  # noqa: SIM905
)


@functools.cache
def confinement() -> str | None:
    """What confines safe code here, in a few words. None if nothing can."""
    if sys.platform == "darwin":
        return "sandbox-exec" if os.access(SANDBOX_EXEC, os.X_OK) else None
    if sys.platform != "linux":
        return None
    try:
        from reyn.sandbox.guest import linux, seccomp
    except ImportError:  # A Python built without ctypes.
        return None
    if not seccomp.available():
        return None
    return "Landlock and seccomp" if linux.landlock_version() else "seccomp"
