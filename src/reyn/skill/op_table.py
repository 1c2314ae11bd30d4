"""The one table of ops. It drives what a model is offered, what is checked and what is dispatched."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from reyn.errors import suggest
from reyn.jsonio import Json, JsonObject, brief
from reyn.skill.formats import Permissions
from reyn.skill.schema import Schema

_TEXT = {"type": "string"}
_NAME = {"type": "string", "minLength": 1}
_TEXTS = {"type": "array", "items": _TEXT}
_FLAG = {"type": "boolean"}
_POSITIVE = {"type": "integer", "minimum": 1}
_SECONDS = {"type": "number", "exclusiveMinimum": 0}
_OBJECT = {"type": "object"}
_LONG_FIELDS = ("content", "old_string", "new_string")

# What a resumed run does with an op:
#   world   reads again, if the visit was unfinished and no effect has followed
#   file    completes it, exactly once
#   effect  keeps its result; if its end is unknown, the user decides
#   kernel  nothing of its own: the kernel turns it into a question or a sub-skill
Nature = Literal["world", "file", "effect", "kernel"]


class Op(Struct, frozen=True, eq=False):
    kind: str
    verb: str | None
    nature: Nature
    handler: str  # `module.function` in reyn.ops
    description: str
    example: JsonObject
    schema: Schema
    is_declared: Callable[[Permissions], bool]

    @property
    def may_change_things(self) -> bool:
        return self.nature in ("file", "effect") or self.kind == "run_skill"


def _op(
    name: str,
    nature: Nature,
    handler: str,
    description: str,
    example: JsonObject,
    required: JsonObject,
    optional: JsonObject | None = None,
    is_declared: Callable[[Permissions], bool] = lambda _: True,
) -> Op:
    kind, _, verb = name.partition(" ")
    tags = {"kind": kind} | ({"op": verb} if verb else {})
    schema = {
        "type": "object",
        "properties": {key: {"const": tag} for key, tag in tags.items()} | required | (optional or {}),
        "required": [*tags, *required],
        "additionalProperties": False,
    }
    if optional:
        description += f" Optional: {', '.join(optional)}."
    return Op(kind, verb or None, nature, handler, description, tags | example, Schema(schema), is_declared)


# Examples hold plain placeholders, since a model copies anything that looks like data.
OPS = (
    _op(
        "file read", "world", "file.read",
        "Read a text file. Paths start at the project's root; workspace:NAME is this run's own folder."
        " offset is a number of lines to skip, limit a number to read.",
        {"path": "<path>"}, {"path": _NAME}, {"offset": {"type": "integer", "minimum": 0}, "limit": _POSITIVE},
    ),
    _op(
        "file glob", "world", "search.glob", "List the files under path that match pattern; ** spans folders.",
        {"pattern": "<glob>"}, {}, {"pattern": _NAME, "path": _NAME, "max_results": _POSITIVE},
    ),
    _op(
        "file grep", "world", "search.grep", "Find the lines that match a regular expression, in files under path.",
        {"pattern": "<regex>"}, {"pattern": _NAME}, {"path": _NAME, "glob": _NAME, "max_results": _POSITIVE},
    ),
    _op(
        "file write", "file", "file.change", "Create or replace a file.",
        {"path": "workspace:<name>", "content": "<text>"}, {"path": _NAME, "content": _TEXT},
    ),
    _op(
        "file edit", "file", "file.change", "Replace text that occurs once in a file.",
        {"path": "workspace:<name>", "old_string": "<old>", "new_string": "<new>"},
        {"path": _NAME, "old_string": _NAME, "new_string": _TEXT}, {"replace_all": _FLAG},
    ),
    _op("file delete", "file", "file.change", "Delete a file.", {"path": "workspace:<name>"}, {"path": _NAME}),
    _op(
        "ask_user", "kernel", "", "Ask the user what only they can know.",
        {"question": "<question>"}, {"question": _NAME}, {"suggestions": _TEXTS},
    ),
    _op(
        "run_skill", "kernel", "", "Run another skill by name, and get its final_output.",
        {"skill": "<name>", "input": {"type": "user_message", "data": {"text": "<text>"}}},
        {"skill": _NAME, "input": {"type": ["object", "string"]}},
    ),
    _op(
        "lint", "world", "lint.lint", "Check a skill's files for mistakes.",
        {"skill_path": "<folder>"}, {"skill_path": _NAME},
    ),
    _op(
        "web_fetch", "world", "web.fetch", "Get a web page as text.",
        {"url": "https://<host>/<path>"}, {"url": _NAME}, {"max_length": _POSITIVE},
        lambda permissions: bool(permissions.web_fetch),
    ),
    _op(
        "mcp", "effect", "mcp.call_tool", "Call one of the listed tools.",
        {"server": "<server>", "tool": "<tool>", "args": {}}, {"server": _NAME, "tool": _NAME}, {"args": _OBJECT},
        lambda permissions: bool(permissions.mcp),
    ),
    _op(
        "shell", "effect", "command.shell", "Run a shell command in the project's root. timeout is in seconds.",
        {"cmd": "<command>"}, {"cmd": _NAME}, {"timeout": _SECONDS},
        lambda permissions: permissions.has_shell,
    ),
    _op(
        "sandboxed_exec", "effect", "confined.run",
        "Run a program, with no shell, that sees only the listed paths. timeout is in seconds.",
        {"argv": ["<program>", "<argument>"], "read_paths": ["<path>"]}, {"argv": {**_TEXTS, "minItems": 1}},
        {"read_paths": _TEXTS, "write_paths": _TEXTS, "network": _FLAG, "timeout": _SECONDS},
    ),
)  # fmt: skip

KINDS = tuple(dict.fromkeys(op.kind for op in OPS))


def entry_for(request: Json, among: tuple[Op, ...] = OPS) -> Op:
    """The row that `request` asks for. Raises LookupError with the reason."""
    if not isinstance(request, dict):
        raise LookupError(f"an op is an object with a `kind`, but found {brief(request)}")
    kind, verb = request.get("kind"), request.get("op")
    rows = [op for op in among if op.kind == kind]
    if not rows:
        hint = suggest(str(kind), {op.kind for op in among}) if among else "no ops are offered now"
        raise LookupError(f"the op kind {brief(kind)} is not available; {hint}")
    for op in rows:
        if op.verb in (None, verb):
            return op
    raise LookupError(f"`{kind}` has no op {brief(verb)}; {suggest(str(verb), (op.verb or '' for op in rows))}")


def result_of(request: JsonObject, outcome: JsonObject) -> JsonObject:
    """A result repeats what was asked, since the call that reads it remembers nothing."""
    asked = {key: value for key, value in request.items() if key not in _LONG_FIELDS}
    return {"kind": request["kind"], "status": "ok", **asked, **outcome}
