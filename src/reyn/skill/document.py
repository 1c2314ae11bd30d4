"""YAML and frontmatter as JSON values that remember their lines."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from reyn import limits
from reyn.errors import Problem, SkillError
from reyn.jsonio import Json

Path = tuple[str | int, ...]

_FENCE = re.compile(r"^---[ \t]*$", re.MULTILINE)
# The core schema of YAML 1.2. ruamel's own constructor would add dates and underscored numbers.
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,4000}")
_BASED = re.compile(r"0o[0-7]{1,400}|0x[0-9a-fA-F]{1,400}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
# By what stands on the faulty line or the one above.
_SYNTAX_CURES = {
    "\u00a0": "there is a no-break space here, as in text from a web page; type a plain space",
    "\u3000": "there is a full-width space here; type a plain space",
    "\t": "indent with spaces, not tabs",
    "```": "remove the code fence",
    "": "check the indentation, close every bracket and quote, and quote text that holds `: ` or starts with a sign",
}


class Node(NamedTuple):
    """A value, and where it was written."""

    value: Json
    file: str
    line: int
    children: dict[str | int, Node]
    is_from_environment: bool = False  # and so text, even where a number is meant

    def at(self, *path: str | int) -> Node:
        """The node at `path`. Where that was not written, an empty one on the nearest line that was."""
        node = self
        for part in path:
            node = node.children.get(part) or Node(None, node.file, node.line, {})
        return node

    def problem(self, message: str, cure: str = "") -> Problem:
        return Problem(self.file, self.line, message, cure)

    def with_children(self, children: dict[str | int, Node]) -> Node:
        return self._replace(value={key: child.value for key, child in children.items()}, children=children)


def parse_yaml(text: str, file: str, problems: list[Problem]) -> Node:
    """Raises SkillError where the text cannot be read at all. Lesser mistakes join `problems`."""
    try:
        return _Builder(file, YAML(typ="safe", pure=True).parse(text), problems).document()
    except (ValueError, OverflowError, AssertionError):  # ruamel's answer to `"\UFFFFFFFF"` and to `%YAML 1.9`
        found = re.search(r"\\U(?!000|0010)|^%YAML", text, re.MULTILINE)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        message = "this is not valid YAML: an escape or a directive is out of range"
        raise SkillError([Problem(file, line, message, "use 'single quotes', or remove it")]) from None
    except YAMLError as error:
        raise SkillError([_syntax_problem(error, text, file)]) from None


def parse_markdown(text: str, file: str, problems: list[Problem]) -> tuple[Node, str, int]:
    """The frontmatter, the body, and the line on which the body begins."""
    opening = _FENCE.search(text)
    if not opening or text[: opening.start()].strip():
        cure = "begin the file with a line `---`, then its keys, then another line `---`"
        raise SkillError([Problem(file, 1, "the file has no frontmatter", cure)])
    closing = _FENCE.search(text, opening.end())
    if not closing:
        raise SkillError([Problem(file, 1, "the frontmatter never ends", "add a line `---` after its keys")])
    padding = "\n" * text.count("\n", 0, opening.end())
    front = parse_yaml(padding + text[opening.end() : closing.start()], file, problems)
    body = text[closing.end() :].lstrip()
    return front, body.rstrip(), text.count("\n", 0, len(text) - len(body)) + 1


def _syntax_problem(error: Any, text: str, file: str) -> Problem:
    mark = getattr(error, "problem_mark", None)
    line = mark.line + 1 if mark else text.count("\n", 0, getattr(error, "position", 0)) + 1
    found = getattr(error, "problem", None) or str(error).split("\n")[0]
    if (began := getattr(error, "context_mark", None)) and began.line + 1 != line:
        found += f" ({error.context} from line {began.line + 1})"
    near = "\n".join(text.split("\n")[max(line - 2, 0) : line])
    cure = next(cure for sign, cure in _SYNTAX_CURES.items() if sign in near)
    return Problem(file, line, f"this is not valid YAML: {found}", cure)


class _Builder:
    def __init__(self, file: str, stream: Iterator[Any], problems: list[Problem]) -> None:
        self.file, self.stream, self.problems = file, stream, problems
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # each with its size and its height
        self.size = self.deepest = 0

    def document(self) -> Node:
        root = None
        for event in self.stream:
            if isinstance(event, events.NodeEvent):
                node = self.node(event, 1)
                if root is not None and node.value is not None:
                    raise self.stop(event, "a second YAML document begins here", "remove the line `---` above")
                root = root or node
        return root or Node(None, self.file, 1, {})

    def stop(self, event: Any, message: str, cure: str) -> SkillError:
        return SkillError([Problem(self.file, event.start_mark.line + 1, message, cure)])

    def node(self, event: Any, depth: int) -> Node:
        if isinstance(event, events.AliasEvent):
            return self.alias(event, depth)
        deepest_before, self.deepest = self.deepest, depth - 1
        if not isinstance(event, events.ScalarEvent):
            self.reach(event, depth)
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise self.stop(event, f"the YAML tag `{event.tag}` is not supported", "remove it, or quote the text")
        size_before, line = self.size, event.start_mark.line + 1
        self.size += 1
        if isinstance(event, events.ScalarEvent):
            self.size += len(event.value)
            node = Node(self.scalar(event), self.file, line, {})
        elif isinstance(event, events.SequenceStartEvent):
            items = [self.node(item, depth + 1) for item in self.members()]
            node = Node([item.value for item in items], self.file, line, dict(enumerate(items)))
        else:
            node = Node(None, self.file, line, {}).with_children(self.mapping(depth))
        if event.anchor:
            self.anchors[event.anchor] = node, self.size - size_before, self.deepest - depth
        self.deepest = max(self.deepest, deepest_before)
        return node

    def reach(self, event: Any, depth: int) -> None:
        if depth > limits.JSON_DEPTH:
            raise self.stop(event, f"this is nested more than {limits.JSON_DEPTH} levels deep", "flatten it")
        self.deepest = max(self.deepest, depth)

    def alias(self, event: Any, depth: int) -> Node:
        if event.anchor not in self.anchors:
            cure = f"define `&{event.anchor}` above, or quote the text"
            raise self.stop(event, f"the alias `*{event.anchor}` names no finished anchor", cure)
        node, size, height = self.anchors[event.anchor]
        self.reach(event, depth + height)
        self.size += size
        if self.size > limits.SKILL_FILE_BYTES:
            raise self.stop(event, "with its aliases the file is larger than 1 MiB", "use fewer aliases")
        return node

    def members(self) -> Iterator[Any]:
        while not isinstance(event := next(self.stream), events.CollectionEndEvent):
            yield event

    def mapping(self, depth: int) -> dict[str | int, Node]:
        own: dict[str | int, Node] = {}
        merged: dict[str | int, Node] = {}
        for event in self.members():
            if not isinstance(event, events.ScalarEvent):
                raise self.stop(event, "a key must be plain text", "quote text that starts with `{` or `[`")
            key = self.text(event)
            node = self.node(next(self.stream), depth + 1)._replace(line=event.start_mark.line + 1)
            sources = list(node.children.values()) if isinstance(node.value, list) else [node]
            if key == "<<" and not event.style and all(isinstance(each.value, dict) for each in sources):
                for source in reversed(sources):
                    merged.update(source.children)
            elif key in own:
                message = f"the key `{key}` is given twice, first on line {own[key].line}"
                self.problems.append(node.problem(message, "keep one of them"))
            else:
                own[key] = node
        return merged | own

    def text(self, event: Any) -> str:
        try:
            # JSON, which is YAML too, escapes an emoji as two halves.
            return str(event.value.encode("utf-16", "surrogatepass").decode("utf-16"))
        except UnicodeDecodeError:
            raise self.stop(event, "a `\\u` escape is half a character", "type the character itself") from None

    def scalar(self, event: Any) -> Json:
        text = self.text(event)
        if event.style or event.tag:
            return text
        if text in _WORDS:
            return _WORDS[text]
        if _INTEGER.fullmatch(text):
            return int(text)
        if _BASED.fullmatch(text):
            return int(text, 0)
        if _FLOAT.fullmatch(text) and math.isfinite(float(text)):
            return float(text)
        if _FLOAT.fullmatch(text) or _NOT_FINITE.fullmatch(text):
            raise self.stop(event, f"`{text}` is not a JSON number", "give a finite number, or quote it")
        return text
