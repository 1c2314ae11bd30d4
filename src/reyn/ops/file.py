"""Reading a file, and changing one exactly once."""

from __future__ import annotations

import asyncio
import codecs
import hashlib
import os
import time
from bisect import bisect_left
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from itertools import accumulate
from weakref import WeakValueDictionary

from reyn import limits
from reyn.atomic import replace_file, sync_folder, try_lock
from reyn.jsonio import JsonObject
from reyn.ops.context import DEFAULT_SECONDS, Context, OpError, require_file
from reyn.skill.zones import KEY_PROBE_BYTES, Denied

_LOCK_POLL_SECONDS = 0.002
_locks: WeakValueDictionary[tuple[object, str], asyncio.Lock] = WeakValueDictionary()


async def read(context: Context, op: JsonObject) -> JsonObject:
    return await asyncio.to_thread(_read, context, op)


def _read(context: Context, op: JsonObject) -> JsonObject:
    located = context.zones.for_reading(op["path"])
    require_file(located, op["path"])
    first = int(op.get("offset", 0))
    end = first + int(op["limit"]) if "limit" in op else float("inf")
    line, size, kept = 0, 0, []
    with open(located, encoding="utf-8-sig") as file:
        if context.zones.hides(located, os.pread(file.fileno(), KEY_PROBE_BYTES, 0)):
            raise Denied(f"{op['path']} holds a private key")
        # In pieces, since one line may be as large as the file.
        for piece in iter(partial(file.readline, 1 << 16), ""):
            if line >= end or size > context.max_bytes:
                break
            if line >= first:
                kept.append(piece)
                size += len(piece)
            line += piece.endswith("\n")
            context.check_time()
    if "\0" in (content := "".join(kept)):
        raise OpError(f"{op['path']} is not UTF-8 text; it is binary, or UTF-16")
    return context.fitted("content", content)


async def change(context: Context, op: JsonObject) -> JsonObject:
    """A write, an edit or a delete."""
    located = context.zones.for_writing(op["path"])
    if op["op"] == "delete" and os.path.islink(context.zones.as_written(op["path"])):
        raise OpError(f"{op['path']} is a link; name the file that it leads to")
    if op["path"].endswith("/") or located == context.zones.workspace:
        raise OpError(f"{op['path']} is a folder; name a file in it")
    async with _turn_at(located):
        before, after = await asyncio.to_thread(_versions, located, op)
        plan = {
            "path": located,
            "before": _digest(before),
            "after": _digest(after),
            "tag": os.urandom(8).hex(),
        }
        await context.begin(plan)
        await asyncio.to_thread(_put, plan, after)
    return {}


async def finish(plan: JsonObject, op: JsonObject) -> JsonObject:
    """Completes a change whose intent was recorded and whose end was not."""
    located = plan["path"]
    async with _turn_at(located):
        now = _digest(_content(located, op["path"]))
        if now != plan["after"]:
            if now != plan["before"] or os.path.realpath(located) != located:
                raise OpError(f"{op['path']} was changed by someone else while the run was down, so it was left alone")
            _put(plan, _versions(located, op)[1])
    return {}


@asynccontextmanager
async def _turn_at(located: str) -> AsyncIterator[None]:
    # Two edits that both read the old text would lose one of the changes.
    async with _locks.setdefault((asyncio.get_running_loop(), located), asyncio.Lock()):
        deadline = time.monotonic() + DEFAULT_SECONDS
        while time.monotonic() < deadline:
            with _locked(located) as is_ours:
                if is_ours:
                    yield
                    return
            await asyncio.sleep(_LOCK_POLL_SECONDS)
        raise OpError(f"another process has kept the file locked for {DEFAULT_SECONDS} s")


@contextmanager
def _locked(located: str) -> Iterator[bool]:
    """Keeps other processes out. A file that cannot be opened has no text for this change to lose."""
    descriptor = None
    with suppress(OSError):
        if os.path.isfile(located):
            descriptor = os.open(located, os.O_RDWR | os.O_NONBLOCK)  # NFS locks only what is open for writing
    if descriptor is None:
        yield True
        return
    with open(descriptor, "rb"):
        # The last holder may have replaced it.
        yield try_lock(descriptor) and _is_at(descriptor, located)


def _is_at(descriptor: int, located: str) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), os.stat(located))
    return False


def _digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


def _content(located: str, shown: str) -> bytes | None:
    with suppress(FileNotFoundError):
        require_file(located, shown)
        if os.path.getsize(located) > limits.VALUE_BYTES:
            raise OpError(f"{shown} is larger than {limits.VALUE_BYTES // limits.MIB} MiB")
        with open(located, "rb") as file:
            return file.read()
    return None


def _versions(located: str, op: JsonObject) -> tuple[bytes | None, bytes | None]:
    """The file as it is and as it will be. None is no file."""
    before = _content(located, op["path"])
    if before is not None and not os.access(located, os.W_OK):
        raise OpError(f"{op['path']} is read-only")
    if op["op"] == "write":
        mark = codecs.BOM_UTF8 if before and before.startswith(codecs.BOM_UTF8) else b""
        return before, mark + _with_line_ends_of(before, op["content"].removeprefix("\ufeff" if mark else ""))
    if before is None:
        raise OpError(f"there is no file {op['path']}")
    return before, _edited(before, op) if op["op"] == "edit" else None


def _with_line_ends_of(model: bytes | None, text: str) -> bytes:
    if not model or b"\n" not in model:
        return text.encode()
    line_end = b"\r\n" if 2 * model.count(b"\r\n") > model.count(b"\n") else b"\n"
    return text.encode().replace(b"\r\n", b"\n").replace(b"\n", line_end)


def _edited(before: bytes, op: JsonObject) -> bytes:
    before.decode()  # new text in UTF-8 would spoil a file in any other encoding
    new, pieces = _with_line_ends_of(before, op["new_string"]), _split(before, op["old_string"].encode())
    if (count := len(pieces) - 1) == 0:
        raise OpError(f"old_string is not in {op['path']}; read the file and copy the text exactly")
    if count > 1 and not op.get("replace_all"):
        raise OpError(f"old_string occurs {count} times in {op['path']}; give more of it, or set replace_all")
    if sum(map(len, pieces)) + count * len(new) > limits.VALUE_BYTES:
        raise OpError(f"the result would be larger than {limits.VALUE_BYTES // limits.MIB} MiB")
    return new.join(pieces)


def _split(content: bytes, separator: bytes) -> list[bytes]:
    """A line end in `separator` matches either kind, and the pieces keep theirs."""
    separator = separator.replace(b"\r\n", b"\n")
    if b"\n" not in separator or b"\r\n" not in content:
        return content.split(separator)
    lines = content.split(b"\r\n")
    # Where a CR was taken out, counted in the text without them.
    dropped = [end - 1 for end in accumulate(len(line) + 1 for line in lines[:-1])]
    pieces, start = [], 0
    for piece in b"\n".join(lines).split(separator):
        end = start + len(piece)
        pieces.append(content[start + bisect_left(dropped, start) : end + bisect_left(dropped, end)])
        start = end + len(separator)
    return pieces


def _put(plan: JsonObject, content: bytes | None) -> None:
    if content is None:
        os.unlink(plan["path"])
        sync_folder(os.path.dirname(plan["path"]))
    else:
        replace_file(plan["path"], content, plan["tag"])
