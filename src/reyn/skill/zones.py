"""Which paths a skill may read and write."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

import msgspec

from reyn.skill.files import is_plainly_under, is_secret, is_within
from reyn.skill.formats import Permissions

WORKSPACE = "workspace:"
SETTINGS_NAMES = ("reyn.yaml", "reyn.local.yaml")

_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\r?\n|\\n)")
NOT_UNICODE = re.compile("[\ud800-\udfff]")  # JSON has no way to name such a file
KEY_PROBE_BYTES = 1 << 15
MAX_PATH_LENGTH = 4096
_MAX_LINKS = 40


class Denied(Exception):
    pass


class Place(NamedTuple):
    """A declared path, with its links resolved."""

    kind: str
    path: str
    is_recursive: bool


_pinned: dict[tuple[str, bytes], list[Place]] = {}


def resolve(root: str, path: str) -> str:
    """`realpath` gives up at a loop and leaves the later links as they are, so it is asked until nothing changes."""
    located = os.path.join(root, os.path.expanduser(path.replace("\0", "")))
    for _ in range(_MAX_LINKS):
        if located == (located := os.path.realpath(located)):
            return located
    return os.devnull


def places_of(root: str, permissions: Permissions) -> list[Place]:
    return [
        Place(kind, resolve(root, entry.path), entry.scope == "recursive")
        for kind, entries in (("file.read", permissions.file_read), ("file.write", permissions.file_write))
        for entry in entries
        if not entry.path.startswith(WORKSPACE)
    ]


def pin(root: str, permissions: Permissions, places: list[Place]) -> None:
    """Holds the declared paths where they led when they were granted, so that a link made later moves none."""
    _pinned[root, msgspec.json.encode(permissions)] = places


def has_key(start: bytes) -> bool:
    return bool(_PRIVATE_KEY.search(start, 0, KEY_PROBE_BYTES))


def holds_key(located: str) -> bool:
    if not os.path.isfile(located) or not os.access(located, os.R_OK):
        return False
    with open(located, "rb") as file:
        return has_key(file.read(KEY_PROBE_BYTES))


def holds_home(root: str) -> bool:
    return is_within(os.path.realpath(os.path.expanduser("~")), root)


def is_free(root: str, path: str) -> bool:
    is_personal = path == resolve(root, "reyn.local.yaml")
    return is_plainly_under(path, root) and not (holds_home(root) or is_personal or holds_key(path))


class Zones:
    def __init__(self, root: str, workspace: str, permissions: Permissions) -> None:
        self.root = root
        # Where the links lead too, since the state or a settings file may be one.
        self.state = [resolve(root, path) for path in (".reyn", "~/.reyn", "~/.reyn/approvals.json")]
        self.settings = [resolve(root, name) for name in (*SETTINGS_NAMES, "~/.reyn/config.yaml")]
        self._personal = self.settings[1:]
        # A link below the state folder is not resolved, so what goes through one has left the workspace.
        state, *below = workspace.rsplit("/", 2)
        self.workspace = os.path.join(resolve(root, state), *below)
        places = _pinned.get((root, msgspec.json.encode(permissions))) or places_of(root, permissions)
        self._readable = [place for place in places if place.kind == "file.read"]
        self._writable = [place for place in places if place.kind == "file.write"]
        self._named = {place.path for place in self._readable}
        self._readable += [Place("file.read", root, True)] * (not holds_home(root))

    def locate(self, path: str) -> str:
        if "\0" in path or len(path) > MAX_PATH_LENGTH:
            raise Denied(f"a path cannot hold a NUL character, or more than {MAX_PATH_LENGTH} characters")
        located = resolve(self.root, self.as_written(path))
        if path.startswith(WORKSPACE) and not is_within(located, self.workspace):
            raise Denied(f"{path} leads out of the workspace")
        if NOT_UNICODE.search(located.removeprefix(self.root)):
            raise Denied(f"{path} leads to a name that is not UTF-8; rename that")
        return located

    def as_written(self, path: str) -> str:
        """The absolute path, with no link resolved."""
        if path.startswith(WORKSPACE):
            return os.path.join(self.workspace, path.removeprefix(WORKSPACE).lstrip("/"))
        return os.path.join(self.root, os.path.expanduser(path))

    def shown(self, located: str) -> str:
        """The inverse of `locate`."""
        for folder, prefix in ((self.workspace, WORKSPACE), (self.root, "")):
            if is_within(located, folder):
                return prefix + located.removeprefix(folder).lstrip("/") or "."
        return located

    def may_read(self, located: str, as_tree: bool = False) -> bool:
        if is_within(located, self.workspace):
            return True
        is_personal = located in self._personal and located not in self._named
        return not is_personal and not self._is_state(located) and _covers(self._readable, located, as_tree)

    def is_plain(self, located: str, name: str) -> bool:
        """Whether an entry can be read just because its folder can. It spares a search the full judgement."""
        return not is_secret(name) and located not in self.state and located not in self._personal

    def may_write(self, located: str, as_tree: bool = False) -> bool:
        if is_within(located, self.workspace):
            return True
        is_settings = located in self.settings or os.path.basename(located).lower() in SETTINGS_NAMES
        return not is_settings and not self._is_state(located) and _covers(self._writable, located, as_tree)

    def hides(self, located: str, start: bytes) -> bool:
        """Whether a readable file is a private key under an everyday name, which no permission names."""
        return self.may_hide(located) and has_key(start)

    def may_hide(self, located: str) -> bool:
        return located not in self._named and not is_within(located, self.workspace)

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


def _covers(places: list[Place], located: str, as_tree: bool) -> bool:
    # A secret name under a declared folder is covered only by an entry of its own.
    return any(
        is_plainly_under(located, place.path) if place.is_recursive else located == place.path and not as_tree
        for place in places
    )
