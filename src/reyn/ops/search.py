"""Finding files by name and lines by pattern, among those that the skill may read."""

from __future__ import annotations

import asyncio
import codecs
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import translate
from functools import lru_cache
from typing import Any

from reyn import jsonio, limits
from reyn.jsonio import Json, JsonObject
from reyn.ops.context import Context, OpError
from reyn.skill.zones import KEY_PROBE_BYTES, MAX_PATH_LENGTH, NOT_UNICODE, WORKSPACE, resolve

MODEL_MATCHES = 200
_LINE_WIDTH = 500
_MAX_ALTERNATIVES = 64
# Bytes times the size of the compiled pattern: what one search may cost before the clock is read again.
_SEARCH_WORK = 1 << 28
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")

# What is left to match of a glob, a part for each level of folders.
Pattern = tuple[str, ...]
Patterns = frozenset[Pattern]


async def glob(context: Context, op: JsonObject) -> JsonObject:
    if "pattern" not in op and "path" not in op:
        raise OpError("glob needs a pattern")
    folder, pattern = (op.get("path", "."), op["pattern"]) if "pattern" in op else (".", op["path"])
    files: Iterable[str] = _files(context, folder, pattern)
    if not re.search(r"[*?[{]", pattern):
        located = context.zones.for_reading(start := _joined(folder, pattern))
        files = _files(context, start, "*") if os.path.isdir(located) else filter(os.path.isfile, [located])
    return await asyncio.to_thread(_collect, context, op, map(context.zones.shown, files))


def _joined(folder: str, path: str) -> str:
    return path if path.startswith((WORKSPACE, "~/")) or path == "~" else os.path.join(folder, path)


def _require_short(pattern: str) -> None:
    if len(pattern) > MAX_PATH_LENGTH:
        raise OpError(f"the pattern is longer than {MAX_PATH_LENGTH} characters")


async def grep(context: Context, op: JsonObject) -> JsonObject:
    import re2  # it runs in linear time, whatever pattern a model writes

    _require_short(op["pattern"])
    options = re2.Options()
    options.log_errors, options.never_nl, options.never_capture = False, True, True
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


def _searchable(context: Context, located: str, too_large: list[str]) -> bytes:
    """Nothing, for a file that is binary, a key, too large, gone since it was listed, or not ours to read."""
    with suppress(OSError), open(located, "rb", buffering=0) as file:
        content = file.read(KEY_PROBE_BYTES)
        if b"\0" in content or context.zones.hides(located, content):
            return b""
        if len(content) == KEY_PROBE_BYTES:
            if os.fstat(file.fileno()).st_size > limits.VALUE_BYTES:
                too_large.append(context.zones.shown(located))
                return b""
            content += file.read()
        content = content.removeprefix(codecs.BOM_UTF8)
        return content.replace(b"\r\n", b"\n") if b"\r" in content else content
    return b""


def _search(context: Context, regex: Any, content: bytes, position: int) -> Any:
    """In windows, since one search cannot be stopped. They overlap where they cut a line."""
    window = max(1 << 13, _SEARCH_WORK // regex.programsize)
    while position < len(content):
        context.check_time()
        end = position + window
        if (match := regex.search(content, position, end)) or end >= len(content):
            return match
        position = max(content.rfind(b"\n", position, end) + 1, position + window // 2)
    return None


def _lines(context: Context, located: str, regex: Any, too_large: list[str]) -> Iterator[JsonObject]:
    content = _searchable(context, located, too_large)
    number, counted, position = 1, 0, 0
    while match := _search(context, regex, content, position):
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
    _require_short(pattern)
    # The part before the first wildcard is a path like any other, and is judged as one.
    fixed = re.match(rf"({WORKSPACE})?([^*?[{{]*/)?", pattern)
    prefix = fixed[0] if fixed else ""
    start = _joined(folder, prefix)
    located = context.zones.for_reading(start)
    if not os.path.isdir(located):
        if located == context.zones.workspace or (prefix and not os.path.exists(located)):
            return
        raise OpError(f"there is no folder {start}")
    patterns = {tuple(filter(None, each.split("/"))) for each in _alternatives(pattern.removeprefix(prefix))}
    yield from _walk(context, located, frozenset(patterns))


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


@lru_cache(maxsize=256)
def _level(patterns: Patterns) -> tuple[re.Pattern[str], list[tuple[re.Pattern[str], Pattern]]]:
    """What a file in one folder must match; and for its folders, each name with what is then left to match."""
    patterns |= {pattern[1:] for pattern in patterns if pattern[:1] == ("**",)}
    files = "|".join(translate(pattern[0]) for pattern in patterns if len(pattern) == 1)
    folders = [
        (re.compile(translate(pattern[0])), rest)
        for pattern in patterns
        if (rest := pattern if pattern[:1] == ("**",) else pattern[1:])
    ]
    return re.compile(files or "(?!)"), folders


def _walk(context: Context, folder: str, patterns: Patterns) -> Iterator[str]:
    """Sorted, and never into a linked folder, which could loop."""
    context.check_time()
    zones, (file_names, folder_names), entries = context.zones, _level(patterns), []
    with suppress(OSError), os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    is_open = zones.may_read(folder, as_tree=True)

    def is_readable(entry: os.DirEntry[str]) -> bool:
        if NOT_UNICODE.search(entry.name):
            return False
        if entry.is_symlink() and not zones.may_read(resolve(zones.root, entry.path)):
            return False
        return (is_open and zones.is_plain(entry.path, entry.name)) or zones.may_read(entry.path)

    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            deeper = frozenset(rest for name, rest in folder_names if name.match(entry.name))
            if deeper and is_readable(entry):
                yield from _walk(context, entry.path, deeper)
        elif file_names.match(entry.name) and _is_file(entry) and is_readable(entry):
            yield entry.path


def _is_file(entry: os.DirEntry[str]) -> bool:
    return os.path.isfile(entry) if entry.is_symlink() else entry.is_file()  # the latter raises at a loop
