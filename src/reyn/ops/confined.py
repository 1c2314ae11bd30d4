"""`sandboxed_exec`: a program under bubblewrap, which sees the system's programs and the listed paths alone."""

from __future__ import annotations

import asyncio
import os
import shutil
import subprocess
from collections.abc import Iterator
from functools import cache

from reyn.jsonio import JsonObject
from reyn.ops import command
from reyn.ops.claims import Claim, claimed
from reyn.ops.context import Context, OpError, require_file
from reyn.skill.files import is_within
from reyn.skill.zones import SETTINGS_NAMES, WORKSPACE, Denied, holds_key, resolve

_ISOLATE = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
_PROGRAMS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_SYSTEM = (*_PROGRAMS, "/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime")
_FOR_NETWORK = ("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/ssl/certs")
_FRESH = ("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--setenv", "HOME", "/tmp", "--unsetenv", "TMPDIR")


def _shared(paths: tuple[str, ...]) -> list[str]:
    return [word for path in paths for word in ("--ro-bind-try", path, path)]


@cache
def obstacle() -> str | None:
    """Why bubblewrap cannot be used here, if it cannot."""
    if not (program := shutil.which("bwrap")):
        return "bubblewrap is not installed; install the package `bubblewrap` (Linux only)"
    probe = subprocess.run(
        [program, *_ISOLATE, *_shared(_SYSTEM), *_FRESH, "/bin/true"], capture_output=True, text=True
    )
    return (
        f"bubblewrap does not work here, which needs user namespaces: {probe.stderr.strip()}"
        if probe.returncode
        else None
    )


async def run(context: Context, op: JsonObject) -> JsonObject:
    if op.get("network") and not context.permissions.has_shell:
        raise Denied("`network` cannot be held to a list of hosts, so it needs the `shell` permission")
    zones = context.zones
    words = [zones.locate(word) if word.startswith(WORKSPACE) else word for word in op["argv"]]
    writable = [_writable(context, path) for path in op.get("write_paths", ())]
    readable = [_readable(context, path, writable) for path in op.get("read_paths", ())]
    if reason := await asyncio.to_thread(obstacle):
        raise OpError(f"sandboxed_exec is refused: {reason}")
    network = ["--share-net", *_shared(_FOR_NETWORK)] if op.get("network") else []
    claim = Claim([*readable, *writable], [path for path in writable if not os.path.isfile(path)])
    async with claimed(context, claim) as context:
        if any(resolve(zones.root, path) != path for path in (*readable, *writable)):
            raise Denied("a listed path has become a link")
        mounts = await asyncio.to_thread(_mounts, context, readable, writable)
        options = [*_ISOLATE, *network, *_shared(_SYSTEM), *_FRESH, *mounts, "--chdir", zones.root]
        return await command.run(context, [shutil.which("bwrap") or "bwrap", *options, "--", *words], op.get("timeout"))


def _mounts(context: Context, readable: list[str], writable: list[str]) -> list[str]:
    zones = context.zones
    for path in (*writable, *readable):
        _make(context, path)
    # What can be written stays so, though a path inside it is listed for reading too.
    readable = [path for path in readable if not any(is_within(path, top) for top in writable)]
    binds = dict.fromkeys(readable, "--ro-bind") | dict.fromkeys(writable, "--bind")
    mounts = {path: [flag, path, path] for path, flag in binds.items()}
    for top in binds:
        for path, is_folder in _secrets_under(context, top) if not is_within(top, zones.workspace) else ():
            mounts.setdefault(path, ["--tmpfs", path] if is_folder else ["--ro-bind", "/dev/null", path])
    # An empty, read-only root, or a stray write there would succeed and vanish.
    if not any(is_within(zones.root, top) for top in binds) and zones.root not in ("/", "/tmp"):
        mounts[zones.root] = ["--tmpfs", zones.root]
    # Outer ones first, so that what lies inside is mounted over them.
    words = [word for path in sorted(mounts) for word in mounts[path]]
    empty = ["/", *(path for path, how in mounts.items() if how[0] == "--tmpfs")]
    return words + [word for path in empty for word in ("--remount-ro", path)]


def _readable(context: Context, path: str, writable: list[str]) -> str:
    located = context.zones.for_reading(path)
    if not os.path.exists(located) and located not in (context.zones.workspace, *writable):
        raise OpError(f"there is nothing at {path}")
    if not context.zones.may_read(located, as_tree=os.path.isdir(located)):
        raise Denied(f"{path} is a folder, and the skill may not read what is in it")
    return located


def _writable(context: Context, path: str) -> str:
    zones = context.zones
    located = zones.for_writing(path)
    if any(is_within(own, located) for own in (*zones.settings, *zones.state, zones.root)):
        raise Denied(f"{path} holds Reyn's own settings or state; name a folder inside it")
    if os.path.isdir(located) and not zones.may_write(located, as_tree=True):
        raise Denied(f"{path} is a folder, and the skill may not write what is in it")
    return located


def _make(context: Context, located: str) -> None:
    """Only what exists can be mounted. A name with an extension becomes a file."""
    if os.path.exists(located):
        if not os.path.isdir(located):  # a socket would be a way out
            require_file(located, context.zones.shown(located))
        return
    has_extension = bool(os.path.splitext(located)[1]) and located != context.zones.workspace
    is_file = has_extension or not context.zones.may_write(located, as_tree=True)
    os.makedirs(os.path.dirname(located) if is_file else located, exist_ok=True)
    if is_file:
        open(located, "a").close()


def _secrets_under(context: Context, top: str) -> Iterator[tuple[str, bool]]:
    """What no op could read or write under a mounted folder, and so must be covered up."""
    zones = context.zones
    if os.path.isfile(top) and _holds_key(context, top):
        raise Denied(f"{zones.shown(top)} holds a private key")
    for here, folders, files in os.walk(top):
        context.check_time()
        for name in (*folders, *files):
            if os.path.islink(path := os.path.join(here, name)):
                continue  # inside the sandbox it leads only to what is mounted
            is_folder = os.path.isdir(path)
            is_foreign_settings = name in SETTINGS_NAMES and zones.may_write(here, as_tree=True) and here != zones.root
            is_allowed = (zones.may_read(path) or zones.may_write(path)) and not is_foreign_settings
            if not is_allowed or not (is_folder or (os.path.isfile(path) and not _holds_key(context, path))):
                yield path, is_folder
                if is_folder:
                    folders.remove(name)


def _holds_key(context: Context, path: str) -> bool:
    return context.zones.may_hide(path) and holds_key(path)
