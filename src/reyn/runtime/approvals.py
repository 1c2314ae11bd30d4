"""Trust and grants as they are kept in the user's home, where no project can forge them."""

from __future__ import annotations

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from reyn.atomic import replace_file
from reyn.errors import SettingsError
from reyn.jsonio import JsonObject

FILE = "~/.reyn/approvals.json"
VERSION = 1


class _Header(msgspec.Struct):
    version: int


class _Approvals(_Header):
    # By the project's root: a digest of the settings that were trusted.
    trusted: dict[str, str] = {}
    # By the project's root, then the skill's folder: what was granted.
    grants: dict[str, dict[str, list[str]]] = {}


def _load() -> _Approvals:
    try:
        with open(os.path.expanduser(FILE), "rb") as file:
            content = file.read()
        if (version := msgspec.json.decode(content, type=_Header).version) > VERSION:
            raise SettingsError(f"{FILE} has format {version}, from a newer Reyn\n  upgrade Reyn")
        return msgspec.json.decode(content, type=_Approvals)
    except FileNotFoundError:
        return _Approvals(VERSION)
    except (OSError, msgspec.DecodeError) as error:
        raise SettingsError(f"cannot read {FILE}: {error}\n  mend it, or delete it and grant again") from None


@contextmanager
def _editing() -> Iterator[_Approvals]:
    path = os.path.expanduser(FILE)
    try:
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        with open(f"{path}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield (approvals := _load())
            replace_file(path, msgspec.json.format(msgspec.json.encode(approvals)) + b"\n")
    except OSError as error:
        raise SettingsError(f"cannot write {FILE}: {error.strerror}\n  check that HOME is a writable folder") from None


def _digest(settings: JsonObject) -> str:
    return hashlib.sha256(msgspec.json.encode(settings, order="sorted")).hexdigest()


def is_trusted(root: str, settings: JsonObject) -> bool:
    return _load().trusted.get(root) == _digest(settings)


def trust(root: str, settings: JsonObject) -> None:
    with _editing() as approvals:
        approvals.trusted[root] = _digest(settings)


def distrust(root: str) -> None:
    with _editing() as approvals:
        approvals.trusted.pop(root, None)


def grants(root: str) -> dict[str, list[str]]:
    return _load().grants.get(root, {})


def grant(root: str, folder: str, needs: list[str]) -> None:
    with _editing() as approvals:
        approvals.grants.setdefault(root, {})[folder] = needs


def revoke(root: str, folder: str) -> bool:
    with _editing() as approvals:
        return approvals.grants.get(root, {}).pop(folder, None) is not None
