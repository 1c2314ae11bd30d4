"""Who owns a run. A lock on one byte of one file, which the system frees however its process ends."""

from __future__ import annotations

import fcntl
import hashlib
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_open: dict[tuple[int, int], Owners] = {}
_opening = threading.Lock()


def owners_in(folder: str) -> Owners:
    """One object a file: closing a second descriptor would drop all of this process's locks."""
    path = os.path.join(folder, "locks")
    with _opening:
        if not os.path.exists(path):
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        status = os.stat(path)
        if (identity := (status.st_dev, status.st_ino)) not in _open:
            _open[identity] = Owners(os.open(path, os.O_RDWR))
        return _open[identity]


class Owners:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        # The system does not tell a process of its own locks.
        self._ours: set[str] = set()
        self._mutex = threading.Lock()

    def acquire(self, name: str) -> bool:
        with self._mutex:
            if name in self._ours:
                return False
            while not self._try(name, fcntl.LOCK_EX):
                if self._is_held_elsewhere(name):
                    return False
                time.sleep(0.001)  # another process is only looking
            self._ours.add(name)
            return True

    def release(self, name: str) -> None:
        with self._mutex:
            self._ours.discard(name)
            self._try(name, fcntl.LOCK_UN)

    def is_owned(self, name: str) -> bool:
        with self._mutex:
            return name in self._ours or self._is_held_elsewhere(name)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Waits until no other process or thread is in here."""
        with self._mutex:
            fcntl.lockf(self._descriptor, fcntl.LOCK_EX, 1, 0)
            try:
                yield
            finally:
                fcntl.lockf(self._descriptor, fcntl.LOCK_UN, 1, 0)

    def _is_held_elsewhere(self, name: str) -> bool:
        return not (self._try(name, fcntl.LOCK_SH) and self._try(name, fcntl.LOCK_UN))

    def _try(self, name: str, operation: int) -> bool:
        offset = 1 + int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])
        try:
            fcntl.lockf(self._descriptor, operation | (0 if operation == fcntl.LOCK_UN else fcntl.LOCK_NB), 1, offset)
        except (BlockingIOError, PermissionError):
            return False
        return True
