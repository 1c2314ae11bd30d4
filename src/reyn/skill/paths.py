"""Dotted paths into an artifact, and `${…}` references in what an author wrote."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from reyn.errors import suggest
from reyn.jsonio import Json, JsonObject, brief, dumps
from reyn.skill.document import Path
from reyn.skill.shapes import member, type_of

_REFERENCE = re.compile(r"\$\$\{|\$\{([^{}]*)\}")
_MISSING = object()

# A path's first part says where it begins.
DATA: Path = ("artifact", "data")
ITEM: Path = ("item",)


class PathError(ValueError):
    pass


def parse(text: str) -> Path:
    """`stats` and `data.stats` are one place. `""` is the whole artifact, and `_iter.item` the item."""
    if not text:
        return ("artifact",)
    if (whole := _REFERENCE.fullmatch(text)) and whole[1]:
        return parse_reference(whole[1])
    parts = tuple(text.split("."))
    if not all(parts) or "[" in text or "${" in text:
        raise PathError(f"`{text}` is not a path; write one as `a.b` or `list.0.b`")
    if parts[0] == "_iter" and parts[1:2] in (("item",), ("index",)):
        return parts[1:]
    return DATA + (parts[1:] if parts[0] == "data" else parts)


def parse_reference(text: str) -> Path:
    start, _, rest = text.strip().partition(".")
    if start == "artifact":
        return parse(rest)
    if start == "item" or (start == "index" and not rest):
        return tuple(text.strip().split("."))
    raise PathError(f"`${{{text}}}` must start with `artifact`, `item` or `index`; `$${{` is a literal `${{`")


def show(path: Path) -> str:
    return ".".join(map(str, path[1:] if path[:2] == DATA else path))


def lookup(scope: JsonObject, path: Path) -> Json:
    """`scope` holds `artifact` and, inside an `iterate`, `item` and `index`."""
    value: Json = scope
    for key in path:
        parent, value = value, member(value, str(key), _MISSING)
        if value is _MISSING:
            hint = suggest(str(key), parent, "") if isinstance(parent, dict) and parent else f"found {brief(parent)}"
            raise PathError(f"there is nothing at `{show(path)}`; {hint}")
    return value


def written(target: Json, path: Path, value: Json) -> Json:
    """A copy of `target` with `value` at `path`. What is off the path is shared, since nothing is ever changed."""
    if not path:
        return value
    key = str(path[0])
    if isinstance(target, list) and member(target, key, _MISSING) is not _MISSING:
        index = int(key)
        return [*target[:index], written(target[index], path[1:], value), *target[index + 1 :]]
    if not isinstance(target, dict | None):
        raise PathError(f"the key `{key}` cannot be written into a value of type {type_of(target)}")
    return {**(target or {}), key: written(member(target, key), path[1:], value)}


def references(template: Json, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Each reference's place in the template, and the text between its braces."""
    if isinstance(template, str):
        yield from ((path, match[1]) for match in _REFERENCE.finditer(template) if match[1] is not None)
    elif isinstance(template, dict | list):
        for key, child in template.items() if isinstance(template, dict) else enumerate(template):
            yield from references(child, (*path, key))


def sole_reference(text: str) -> str | None:
    match = _REFERENCE.fullmatch(text)
    return match[1] if match else None


def expand(template: Json, find: Callable[[Path], Json]) -> Json:
    """Expands once: a `${` inside what a reference brings in stays as it is."""
    if isinstance(template, dict):
        return {key: expand(child, find) for key, child in template.items()}
    if isinstance(template, list):
        return [expand(child, find) for child in template]
    if not isinstance(template, str):
        return template
    if (sole := sole_reference(template)) is not None:
        return find(parse_reference(sole))

    def as_text(match: re.Match[str]) -> str:
        value = "${" if match[1] is None else find(parse_reference(match[1]))
        return value if isinstance(value, str) else dumps(value)

    return _REFERENCE.sub(as_text, template)
