"""Finds a skill's artifact files, and makes each schema stand alone."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from urllib.parse import quote, unquote

import jsonschema_rs

from reyn import jsonio
from reyn.errors import Problem, SkillError, suggest
from reyn.jsonio import Json
from reyn.skill import addresses, keywords, shapes
from reyn.skill.document import Node, parse_yaml
from reyn.skill.formats import ArtifactFormat
from reyn.skill.reader import read
from reyn.skill.schema import Schema

# The validator has these built in.
_META_SCHEMA = re.compile(r"https?://json-schema\.org/draft")

# Takes a folder (`artifacts`), a name, suffixes and the node that asked; gives the file's path and text.
Find = Callable[[str, str, tuple[str, ...], Node], tuple[str, str] | None]


class Artifacts:
    def __init__(self, find: Find, problems: list[Problem]) -> None:
        self._find, self._problems = find, problems
        self._nodes: dict[str, tuple[Node, str]] = {}
        self._schemas: dict[str, Schema] = {}

    def schema(self, node: Node) -> Schema:
        """The schema that `node` names or spells out."""
        return self.named(node.value, node) if isinstance(node.value, str) else self._build(node, None, "")

    def named(self, name: str, asked_by: Node) -> Schema:
        if name not in self._schemas:
            found = self._file(name, asked_by)
            if not found:
                return Schema(True, name)
            self._schemas[name] = self._build(found[0], name, found[1])
        return self._schemas[name]

    def _file(self, name: str, asked_by: Node) -> tuple[Node, str] | None:
        """The schema in an artifact's file, and its description."""
        if name not in self._nodes:
            try:
                found = self._find("artifacts", name, (".yaml", ".yml", ".json"), asked_by)
                if not found:
                    return None
                node = parse_yaml(found[1], found[0], self._problems)
            except SkillError as error:
                self._problems += error.problems
                return None
            description = node.at("description").value
            keys = node.children.keys()
            if "schema" in keys or ("name" in keys and not keys & keywords.CONSTRAINTS):
                if _named_form(node, self._problems).schema is None:
                    return None
                node = node.at("schema")
            self._nodes[name] = node, description if isinstance(description, str) else ""
        return self._nodes[name]

    def _build(self, node: Node, name: str | None, description: str) -> Schema:
        known = len(self._problems)
        # Where each file's schema stands in the whole. The list grows as `$ref`s name further files.
        places, wanted = {name: "#"}, [(name, node)]
        raw, *others = (self._rebased(each, places[file], places, wanted) for file, each in wanted)
        if len(self._problems) > known:
            return Schema(True, name)
        for (file, source), other in zip(wanted[1:], others, strict=True):
            if isinstance(other, dict) and (dialect := keywords.dialect(source.value)) != keywords.dialect(raw):
                other["$schema"] = dialect
            raw.setdefault("definitions", {})[_embedded_name(file)] = other
        schema = Schema(raw, name, description, node)
        try:
            _ = schema.validator
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            place = node.at(*getattr(error, "instance_path", ()))
            cure = "a `$ref` points inside the file or at another artifact file, and a `pattern` is a regex"
            self._problems.append(place.problem(f"the schema is unusable: {getattr(error, 'message', error)}", cure))
            return Schema(True, name)
        return schema

    def _rebased(
        self, node: Node, base: str, places: dict[str | None, str], wanted: list[tuple[str | None, Node]]
    ) -> Json:
        """A copy of the schema that can stand at `base`, in which every `$ref` is a pointer from the whole's root."""
        self._problems += keywords.mistakes(node)
        raw = jsonio.decode(jsonio.encode(node.value))
        for path, holder, document, fragment in list(addresses.references(raw)):
            asked_by, target, place = node.at(*path, "$ref"), node, base
            if ":" in document:
                if not _META_SCHEMA.match(document):
                    message = f"the `$ref` `{asked_by.value}` is an address, and nothing is ever fetched"
                    self._problems.append(asked_by.problem(message, "save it in artifacts/, and name that file"))
                continue
            if document:
                name = re.sub(r"\.(ya?ml|json)$", "", posixpath.basename(unquote(document)))
                if not (found := self._file(name, asked_by)):
                    continue
                if name not in places:
                    places[name] = f"#/definitions/{quote(_embedded_name(name).replace('~', '~0'))}"
                    wanted.append((name, found[0]))
                target, place = found[0], places[name]
            holder["$ref"] = place + self._pointer(target.value, fragment, asked_by)
        for path, part in shapes.walk(raw):
            if path or base != "#":
                part.pop("$id", None)  # it would move the root that pointers start from
        if base != "#" and isinstance(raw, dict):
            raw.pop("$schema", None)
        return raw

    def _pointer(self, schema: Json, fragment: str, asked_by: Node) -> str:
        # In a file of the named form, a pointer may start at the file's root or at the schema's.
        for pointer in (addresses.pointer(schema, fragment), re.sub(r"^/schema(?=/|$)", "", fragment)):
            if isinstance(shapes.pointed_at(schema, f"#{pointer}"), dict | bool):
                return pointer
        parent, _, last = fragment.rpartition("/")
        beside = shapes.pointed_at(schema, f"#{parent}")
        cure = suggest(last, beside if isinstance(beside, dict) else (), "define it, or mend the name")
        self._problems.append(asked_by.problem(f"the `$ref` `{asked_by.value}` points at no schema", cure))
        return ""


def _embedded_name(artifact: str | None) -> str:
    return f"artifact.{artifact}"


def _named_form(node: Node, problems: list[Problem]) -> ArtifactFormat:
    strays = node.children.keys() & keywords.CONSTRAINTS
    problems += [node.at(key).problem(f"`{key}` stands beside `schema`", "indent it under `schema:`") for key in strays]
    rest = {key: child for key, child in node.children.items() if key not in strays}
    return read(node.with_children(rest), ArtifactFormat, problems)
