"""Where each `$ref` of a schema leads, once `$id`s and anchors have been taken into account."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote, urljoin

from reyn.jsonio import Json, JsonObject
from reyn.skill import shapes
from reyn.skill.document import Path


class Reference(NamedTuple):
    path: Path
    holder: JsonObject  # the subschema that has the `$ref`
    document: str  # as it was written; "" for this schema itself
    fragment: str  # a JSON Pointer from that document's root, or else an anchor's name


def references(schema: Json) -> Iterator[Reference]:
    bases, places = _survey(schema)
    for path, part in shapes.walk(schema):
        if isinstance(ref := part.get("$ref"), str):
            document, _, fragment = ref.partition("#")
            address = _joined(bases[path], document)
            if f"{address}#{fragment}" in places:
                yield Reference(path, part, "", places[f"{address}#{fragment}"])
            elif f"{address}#" in places:
                yield Reference(path, part, "", places[f"{address}#"] + fragment if fragment[:1] == "/" else fragment)
            else:
                yield Reference(path, part, document, fragment)


def pointer(schema: Json, fragment: str) -> str:
    """The fragment as a JSON Pointer, where it is an anchor of the schema."""
    bases, places = _survey(schema) if fragment[:1] not in ("", "/") else ({}, {})
    return places.get(f"{bases.get(())}#{fragment}", fragment)


def _survey(schema: Json) -> tuple[dict[Path, str], dict[str, str]]:
    """The base address of each subschema, and the pointer for each address that the schema defines."""
    bases: dict[Path, str] = {}
    places: dict[str, str] = {}
    for path, part in shapes.walk(schema):
        base = bases.get(path[:-1], bases.get(path[:-2], ""))
        is_ignored = bool(path) and "$ref" in part and shapes.ignores_ref_siblings(schema)
        document, _, anchor = ("" if is_ignored else str(part.get("$id", ""))).partition("#")
        bases[path] = base = _joined(base, document)
        here = "".join("/" + quote(str(key).replace("~", "~0").replace("/", "~1"), safe="$") for key in path)
        for name in ("", anchor, part.get("$anchor", ""), part.get("$dynamicAnchor", "")):
            places.setdefault(f"{base}#{name}", here)
    return bases, places


def _joined(base: str, document: str) -> str:
    try:
        return urljoin(base, document) if document else base
    except ValueError:  # no address at all, which the caller finds when it looks for the file
        return document
