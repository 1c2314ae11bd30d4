"""Replacing a file so that a crash leaves either the old one or the new, and one process at a time."""

from __future__ import annotations

import contextlib
import fcntl
import os


def replace_file(path: str, content: bytes, tag: str = "") -> None:
    """Keeps the file's mode. A second try with the same `tag` clears away what a killed one left."""
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    scratch = os.path.join(folder, f".reyn-{tag or os.urandom(8).hex()}.tmp")
    try:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(scratch)
        with open(scratch, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                old = os.stat(path)
                with contextlib.suppress(PermissionError):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), old.st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(scratch, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(scratch)
        raise
    sync_folder(folder)


def try_lock(descriptor: int) -> bool:
    """It is held until the descriptor is closed."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def sync_folder(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
