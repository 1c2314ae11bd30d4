"""Which paths a skill may read and write."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from reyn.skill.files import is_within
from reyn.skill.formats import PathPermission, Permissions

WORKSPACE = "workspace:"
SETTINGS_NAMES = ("reyn.yaml", "reyn.local.yaml")

_SECRET_NAME = re.compile(
    r"(^|/)(\.[^/]*|reyn\.local\.yaml|id_(rsa|dsa|ecdsa|ed25519)(_\w+)?|[^/]*\.(pem|key|p12|pfx|ppk|jks))(/|$)",
    re.IGNORECASE,
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\r?\n|\\n)")
KEY_PROBE_BYTES = 4096


class Denied(Exception):
    pass


def resolve(root: str, path: str) -> str:
    return os.path.realpath(os.path.join(root, os.path.expanduser(path.replace("\0", ""))))


def holds_home(root: str) -> bool:
    return is_within(os.path.realpath(os.path.expanduser("~")), root)


def is_secret(relative: str) -> bool:
    return bool(_SECRET_NAME.search(relative))


def is_plainly_under(path: str, folder: str) -> bool:
    return is_within(path, folder) and not is_secret(path.removeprefix(folder))


def is_free(root: str, path: str) -> bool:
    return is_plainly_under(path, root) and not holds_home(root)


class Zones:
    def __init__(self, root: str, workspace: str, permissions: Permissions) -> None:
        self.root = root
        self.workspace = os.path.join(os.path.realpath(os.path.dirname(workspace)), os.path.basename(workspace))
        self._readable = self._places(permissions.file_read) + [(root, True)] * (not holds_home(root))
        self._writable = self._places(permissions.file_write)
        # Where the links lead too, since the state or a settings file may be one.
        self.state = [resolve(root, ".reyn"), resolve(root, "~/.reyn")]
        self.settings = [resolve(root, name) for name in (*SETTINGS_NAMES, "~/.reyn/config.yaml")]

    def _places(self, entries: Iterable[PathPermission]) -> list[tuple[str, bool]]:
        outside = (entry for entry in entries if not entry.path.startswith(WORKSPACE))
        return [(resolve(self.root, entry.path), entry.scope == "recursive") for entry in outside]

    def locate(self, path: str) -> str:
        if "\0" in path:
            raise Denied("a path cannot hold a NUL character")
        if not path.startswith(WORKSPACE):
            return resolve(self.root, path)
        located = os.path.realpath(os.path.join(self.workspace, path.removeprefix(WORKSPACE).lstrip("/")))
        if not is_within(located, self.workspace):
            raise Denied(f"{path} leads out of the workspace")
        return located

    def shown(self, located: str) -> str:
        """The inverse of `locate`."""
        for folder, prefix in ((self.workspace, WORKSPACE), (self.root, "")):
            if is_within(located, folder):
                return prefix + located.removeprefix(folder).lstrip("/") or "."
        return located

    def may_read(self, located: str, as_tree: bool = False) -> bool:
        if is_within(located, self.workspace):
            return True
        return not self._is_state(located) and _covers(self._readable, located, as_tree)

    def may_write(self, located: str, as_tree: bool = False) -> bool:
        if is_within(located, self.workspace):
            return True
        is_settings = located in self.settings or os.path.basename(located).lower() in SETTINGS_NAMES
        return not is_settings and not self._is_state(located) and _covers(self._writable, located, as_tree)

    def hides(self, located: str, start: bytes) -> bool:
        """Whether a readable file is a private key under an everyday name, which no permission names."""
        is_named = is_within(located, self.workspace) or any(located == path for path, _ in self._readable)
        return not is_named and bool(_PRIVATE_KEY.search(start, 0, KEY_PROBE_BYTES))

    def for_reading(self, path: str) -> str:
        if not self.may_read(located := self.locate(path)):
            raise Denied(f"reading {path} is not permitted; the skill must declare it under `file.read`")
        return located

    def for_writing(self, path: str) -> str:
        if not self.may_write(located := self.locate(path)):
            cure = f"use {WORKSPACE}NAME or a path that the skill declares under `file.write`, Reyn's own files aside"
            raise Denied(f"writing {path} is not permitted; {cure}")
        return located

    def _is_state(self, located: str) -> bool:
        return "/.reyn/" in f"{located.lower()}/" or any(is_within(located, folder) for folder in self.state)


def _covers(places: list[tuple[str, bool]], located: str, as_tree: bool) -> bool:
    # A secret name under a declared folder is covered only by an entry of its own.
    return any(
        is_plainly_under(located, path) if recursive else located == path and not as_tree for path, recursive in places
    )
