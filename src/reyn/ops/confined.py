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
from reyn.ops.context import Context, OpError
from reyn.ops.zones import KEY_PROBE_BYTES, SETTINGS_NAMES, Denied
from reyn.skill.files import is_within

_ISOLATE = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
_SYSTEM = (
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/localtime",
)
_FOR_NETWORK = ("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/ssl/certs")
_FRESH = (
    "--proc",
    "/proc",
    "--dev",
    "/dev",
    "--tmpfs",
    "/tmp",
    "--setenv",
    "HOME",
    "/tmp",
    "--unsetenv",
    "TMPDIR",
)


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
    mounts = await asyncio.to_thread(_mounts, context, op)
    if reason := await asyncio.to_thread(obstacle):
        raise OpError(f"sandboxed_exec is refused: {reason}")
    root = context.zones.root
    network = ["--share-net", *_shared(_FOR_NETWORK)] if op.get("network") else []
    # The root's own folder is made read-only, or a stray write there would succeed and vanish.
    argv = [
        shutil.which("bwrap") or "bwrap",
        *_ISOLATE,
        *network,
        *_shared(_SYSTEM),
        *_FRESH,
        "--tmpfs",
        root,
        *mounts,
    ]
    words = [context.zones.locate(word) if word.startswith("workspace:") else word for word in op["argv"]]
    return await command.run(context, [*argv, "--remount-ro", root, "--chdir", root, "--", *words], op.get("timeout"))


def _mounts(context: Context, op: JsonObject) -> list[str]:
    zones = context.zones
    readable = [_readable(context, path) for path in op.get("read_paths", ())]
    writable = [_writable(context, path) for path in op.get("write_paths", ())]
    binds = dict.fromkeys(readable, "--ro-bind") | dict.fromkeys(writable, "--bind")
    mounts = {path: [flag, path, path] for path, flag in binds.items()}
    for top in binds:
        for path, is_folder in _secrets_under(context, top) if not is_within(top, zones.workspace) else ():
            mounts.setdefault(path, ["--tmpfs", path] if is_folder else ["--ro-bind", "/dev/null", path])
    # Outer ones first, so that what lies inside is mounted over them.
    words = [word for path in sorted(mounts) for word in mounts[path]]
    return words + [word for path, how in mounts.items() if how[0] == "--tmpfs" for word in ("--remount-ro", path)]


def _readable(context: Context, path: str) -> str:
    located = context.zones.for_reading(path)
    if located == context.zones.workspace:
        os.makedirs(located, exist_ok=True)
    if not os.path.exists(located):
        raise OpError(f"there is nothing at {path}")
    if not context.zones.may_read(located, as_tree=os.path.isdir(located)):
        raise Denied(f"{path} is a folder, and the skill may not read what is in it")
    return located


def _writable(context: Context, path: str) -> str:
    zones = context.zones
    located = zones.for_writing(path)
    if any(is_within(own, located) for own in (*zones.settings, *zones.state, zones.root)):
        raise Denied(f"{path} holds Reyn's own settings or state; name a folder inside it")
    is_tree = zones.may_write(located, as_tree=True)
    if os.path.isdir(located) and not is_tree:
        raise Denied(f"{path} is a folder, and the skill may not write what is in it")
    if not os.path.exists(located):  # only what exists can be mounted
        is_file = not is_tree or (bool(os.path.splitext(located)[1]) and located != zones.workspace)
        os.makedirs(os.path.dirname(located) if is_file else located, exist_ok=True)
        if is_file:
            open(located, "a").close()
    return located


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
    if not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return context.zones.hides(path, file.read(KEY_PROBE_BYTES))
