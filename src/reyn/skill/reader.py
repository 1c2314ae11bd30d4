"""Reads a document into one of the format types, and finds all its mistakes in one pass."""

from __future__ import annotations

import re
import types
import typing
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec

from reyn.errors import Problem, suggest
from reyn.jsonio import brief
from reyn.skill.document import Node
from reyn.skill.formats import Format, StepFormat

F = TypeVar("F", bound=Format)

IGNORED_KEYS = r"^(x-.*|imported_.*|routing|search_hints|input_description|unsafe_reason|wrapped)$"

_STEP_KEYS = {key for format in get_args(StepFormat) for key in format.__struct_fields__}
_BAD: Any = object()
_NOUNS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "keys with values",
}


def read(node: Node, format: type[F], problems: list[Problem]) -> F:
    """A mistaken field takes its default, or None if it has none, so that later checks can still run."""
    if not isinstance(node.value, dict | None):
        problems.append(node.problem(f"expected keys with values, found {brief(node.value)}", "write `key: value`"))
        return _read_struct(node.with_children({}), format, [])
    return _read_struct(node, format, problems)


def flattened(node: Node, format: type[Format]) -> Node:
    """`file: {read: x}` as `file.read: x`. Where both are written, the nested one stays and is unknown."""
    children = dict(node.children)
    for key, child in node.children.items():
        inner = {f"{key}.{name}": value for name, value in child.children.items()}
        nests = isinstance(child.value, dict | None) and any(name.startswith(f"{key}.") for name in _fields(format))
        if nests and not inner.keys() & children.keys():
            del children[key]
            children.update(inner.items())
            return flattened(node.with_children(children), format)
    return node.with_children(children)


def tagged(node: Node) -> Node:
    """`{python: {...}}` as `{type: python, ...}`."""
    nested = [
        (key, child)
        for key, child in node.children.items()
        if isinstance(child.value, dict | None) and key not in _STEP_KEYS and not re.match(IGNORED_KEYS, str(key))
    ]
    if "type" in node.children or not isinstance(node.value, dict) or len(nested) != 1:
        return node
    ((key, inner),) = nested
    beside = {name: child for name, child in node.children.items() if name != key}
    if beside.keys() & inner.children.keys():
        return node
    return node.with_children({"type": inner._replace(value=key, children={}), **beside, **inner.children})


@cache
def _fields(format: type[Format]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(format)}


def _read_struct(node: Node, format: type[F], problems: list[Problem]) -> F:
    fields, node = _fields(format), flattened(node, format)
    values: dict[str, Any] = {}
    meant = set()
    for key, child in node.children.items():
        if field := fields.get(str(key)):
            # An empty `graph:` is a graph; any other empty key is as good as left out.
            if child.value is not None or get_origin(field.type) is dict:
                value = _read_value(child, field.type, str(key), problems)
                meant.add(key)
                if value is not _BAD:
                    values[field.name] = value
        elif key != format.__struct_config__.tag_field and not re.match(IGNORED_KEYS, str(key)):
            cure = suggest(str(key), fields)
            meant.update(re.findall(r"`(.+)`", cure))
            problems.append(child.problem(f"unknown key `{key}`", cure))
    for key, field in fields.items():
        if field.required and field.name not in values:
            values[field.name] = None
            if key not in meant:
                problems.append(node.at(key).problem(f"`{key}` is missing", f"add `{key}:` with {_noun(field.type)}"))
    return format(**values)


def _options(kind: Any) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (typing.Union, types.UnionType) else (kind,)


def _read_value(node: Node, kind: Any, key: str, problems: list[Problem]) -> Any:
    options, value = _options(kind), node.value
    formats = [each for each in options if isinstance(each, type) and issubclass(each, Format)]
    if formats and isinstance(value, dict):
        if len(formats) == 1:
            return _read_struct(node, formats[0], problems)
        return _read_tagged(tagged(node), formats, problems)
    if isinstance(value, str) and formats and formats[0].__struct_fields__[0] == "path":
        return _read_struct(node.with_children({"path": node}), formats[0], problems)
    for option in options:
        if get_origin(option) is list and value is not None:
            items = node.children.values() if isinstance(value, list) else [node]
            read_items = (_read_value(item, get_args(option)[0], key, problems) for item in items)
            return [None if item is _BAD else item for item in read_items]
        if get_origin(option) is dict and (value is None or isinstance(value, dict)):
            pairs = (
                (name, _read_value(child, get_args(option)[1], str(name), problems))
                for name, child in node.children.items()
            )
            return {name: None if item is _BAD else item for name, item in pairs}
    for option in options:
        try:
            return msgspec.convert(value, option, strict=not node.is_from_environment)
        except msgspec.ValidationError:
            continue
    problems.append(node.problem(f"`{key}` takes {_noun(kind)}, but found {brief(value)}", _cure(value, kind)))
    return _BAD


def _read_tagged(node: Node, formats: list[type[Format]], problems: list[Problem]) -> Any:
    by_tag = {str(format.__struct_config__.tag): format for format in formats}
    tag = node.at("type")
    if str(tag.value) in by_tag:
        return _read_struct(node, by_tag[tag.value], problems)
    message = "this step has no `type`" if tag.value is None else f"unknown step type `{tag.value}`"
    problems.append(tag.problem(message, suggest(str(tag.value or ""), by_tag)))
    return _BAD


def _noun(kind: Any) -> str:
    nouns = []
    for option in _options(kind):
        if get_origin(option) is Literal:
            nouns += [f"`{word}`" for word in get_args(option)]
        elif get_origin(option) is Annotated:
            base, meta = get_args(option)
            bound = f" from {meta.ge}" if meta.ge is not None else " above 0" if meta.gt is not None else ""
            nouns.append(_NOUNS[base] + bound + (f", up to {meta.le:,.0f}" if meta.le is not None else ""))
        elif option is not type(None):
            nouns.append(_NOUNS.get(get_origin(option) or option, _NOUNS[dict]))
    return " or ".join(dict.fromkeys(nouns))


def _cure(value: Any, kind: Any) -> str:
    noun = _noun(kind)
    if isinstance(value, str) and (words := re.findall(r"`(\w+)`", noun)):
        return suggest(value, words + (["true", "false"] if "true" in noun else []))
    if get_origin(kind) is Annotated and (advice := get_args(kind)[1].description):
        return str(advice)
    if "text" in noun and value not in ("", None):
        return "if it is meant as text, put it in quotes"
    is_quoted = isinstance(value, str) and re.fullmatch(r"[-+]?[0-9.]+|true|false", value)
    return f"write {noun}, without quotes" if is_quoted else f"write {noun}"
