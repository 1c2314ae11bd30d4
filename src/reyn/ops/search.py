"""Finding files by name and lines by pattern, among those that the skill may read."""

from __future__ import annotations

import asyncio
import codecs
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from reyn import jsonio, limits
from reyn.jsonio import Json, JsonObject
from reyn.ops.context import Context, OpError
from reyn.ops.zones import KEY_PROBE_BYTES, WORKSPACE

MODEL_MATCHES = 200
_LINE_WIDTH = 500
_MAX_ALTERNATIVES = 64
_NOT_UNICODE = re.compile("[\ud800-\udfff]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")

# What is left to match of a glob, a part for each level of folders.
Pattern = tuple[str, ...]


async def glob(context: Context, op: JsonObject) -> JsonObject:
    if "pattern" not in op and "path" not in op:
        raise OpError("glob needs a pattern")
    folder, pattern = (op.get("path", "."), op["pattern"]) if "pattern" in op else (".", op["path"])
    if not re.search(r"[*?[{]", pattern) and os.path.isdir(context.zones.locate(os.path.join(folder, pattern))):
        pattern = os.path.join(pattern, "*")
    return await asyncio.to_thread(_collect, context, op, map(context.zones.shown, _files(context, folder, pattern)))


async def grep(context: Context, op: JsonObject) -> JsonObject:
    import re2  # it runs in linear time, whatever pattern a model writes

    options = re2.Options()
    options.log_errors, options.never_nl = False, True
    try:
        regex = re2.compile(b"(?m)" + op["pattern"].encode(), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise OpError(f"bad pattern: {reason}; lookaround and backreferences are not supported") from None
    path, names = op.get("path", "."), op.get("glob", "*")
    located = context.zones.for_reading(path)
    files = [located] if os.path.isfile(located) else _files(context, path, names if "/" in names else f"**/{names}")
    too_large: list[str] = []
    matches = (match for file in files for match in _lines(context, file, regex, too_large))
    result = await asyncio.to_thread(_collect, context, op, matches)
    return result | ({"truncated": True, "too_large_to_search": too_large[:20]} if too_large else {})


def _collect(context: Context, op: JsonObject, found: Iterable[Json]) -> JsonObject:
    most = op.get("max_results", MODEL_MATCHES if context.for_model else limits.ITERATE_ITEMS)
    matches: list[Json] = []
    size = 0
    for match in found:
        size += len(jsonio.encode(match))
        if len(matches) >= most or size > context.max_bytes:
            return {"matches": matches, "count": len(matches), "truncated": True}
        matches.append(match)
    return {"matches": matches, "count": len(matches)}


def _lines(context: Context, located: str, regex: Any, too_large: list[str]) -> Iterator[JsonObject]:
    try:
        with open(located, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > limits.VALUE_BYTES:
                too_large += [] if b"\0" in file.read(KEY_PROBE_BYTES) else [context.zones.shown(located)]
                return
            content = file.read().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    except OSError:  # gone since it was listed, or not ours to read
        return
    if b"\0" in content[:KEY_PROBE_BYTES] or context.zones.hides(located, content):
        return
    number, counted, position = 1, 0, 0
    while position < len(content) and (match := regex.search(content, position)):
        context.check_time()
        start = content.rfind(b"\n", 0, match.start()) + 1
        if start == len(content):
            return
        position = content.find(b"\n", match.start()) + 1 or len(content) + 1
        number, counted = number + content.count(b"\n", counted, start), start
        shown_from = max(start, match.start() - _LINE_WIDTH // 2) if position - start > _LINE_WIDTH else start
        text = content[shown_from : min(position - 1, shown_from + _LINE_WIDTH)].decode(errors="replace")
        cut = {"truncated": True} if position - start > _LINE_WIDTH + 1 else {}
        yield {"path": context.zones.shown(located), "line": number, "text": text} | cut


def _files(context: Context, folder: str, pattern: str) -> Iterator[str]:
    # The part before the first wildcard is a path like any other, and is judged as one.
    fixed = re.match(rf"({WORKSPACE})?([^*?[{{]*/)?", pattern)
    prefix = fixed[0] if fixed else ""
    start = prefix if prefix.startswith((WORKSPACE, "~")) else os.path.join(folder, prefix)
    located = context.zones.for_reading(start)
    if not os.path.isdir(located):
        if located == context.zones.workspace or (prefix and not os.path.exists(located)):
            return
        raise OpError(f"there is no folder {start}")
    patterns = {tuple(filter(None, each.split("/"))) for each in _alternatives(pattern.removeprefix(prefix))}
    yield from _walk(context, located, patterns)


def _alternatives(pattern: str) -> list[str]:
    done: list[str] = []
    pending = [pattern]
    while pending:
        if len(done) + len(pending) > _MAX_ALTERNATIVES:
            raise OpError(f"the pattern has more than {_MAX_ALTERNATIVES} alternatives")
        if match := _BRACES.search(text := pending.pop()):
            pending += [text[: match.start()] + word + text[match.end() :] for word in match[1].split(",")]
        else:
            done.append(re.sub(r"(\*\*/)+", "**/", text))
    return done


def _walk(context: Context, folder: str, patterns: set[Pattern]) -> Iterator[str]:
    """Sorted, and never into a linked folder, which could loop."""
    patterns = patterns | {pattern[1:] for pattern in patterns if pattern[:1] == ("**",)}
    entries = []
    with suppress(OSError), os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        context.check_time()
        if _NOT_UNICODE.search(entry.name):  # JSON has no way to name it
            continue
        matched = [pattern for pattern in patterns if pattern and fnmatchcase(entry.name, pattern[0])]
        if entry.is_dir(follow_symlinks=False):
            deeper = {pattern if pattern[0] == "**" else pattern[1:] for pattern in matched} - {()}
            if deeper and context.zones.may_read(entry.path):
                yield from _walk(context, entry.path, deeper)
        elif any(len(pattern) == 1 for pattern in matched) and entry.is_file():
            target = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            if all(map(context.zones.may_read, {entry.path, target})):
                yield entry.path
