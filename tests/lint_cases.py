"""For each lint rule, pairs of skills that differ a little: one has the mistake, and one does not."""

from typing import NamedTuple

from support import NOTE, OBJECT, calls, file

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def record(**properties):
    return {"type": "object", "required": list(properties), "properties": properties}


def list_of(items):
    return {"type": "array", "items": items}


ORDER = record(id=TEXT, lines=list_of(record(sku=TEXT, count=NUMBER)), extra=OBJECT)
AN_ORDER = {"id": "a1", "lines": [{"sku": "x", "count": 2}], "extra": {"any": {"depth": ["t"]}}}


def after(*steps, output=OBJECT, order=ORDER, **keys):
    """A skill whose model ends with an `order`, which the steps then work on."""
    post = {"post": list(steps), "postprocessor": {"output_schema": output}}
    return {"final_output": "order", "schemas": {"order": order}} | post | keys


def before(*steps, input="user_message", **keys):
    return {"phases": {"only": {"input": input, "preprocessor": list(steps)}}, "schemas": {"order": ORDER}} | keys


def says(text, *steps, **keys):
    return before(*steps, input="order", **keys) | {"instructions": text}


def look(path, **keys):
    return {"type": "validate", "schema": True, "target": path, "into": "findings"} | keys


def over(path, apply=None, **keys):
    return {"type": "iterate", "over": path, "apply": apply or {"type": "validate", "schema": True}} | keys


def op(request, **keys):
    return {"type": "run_op", "op": request} | keys


def save(content, path="workspace:out"):
    return op(file("write", path, content=content))


def sub(input=None, skill="helper", **keys):
    return {"type": "run_skill", "skill": skill} | ({} if input is None else {"input": input}) | keys


def python(body, into="out", head="", parameters="artifact", step=None, then=(), **keys):
    code = f"{head}\ndef f({parameters}):\n    {body}\n"
    return after(calls("f", into, **(step or {})), *then, code=code, **keys)


def permits(*steps, **permissions):
    return after(*steps, permissions={key.replace("_", "."): held for key, held in permissions.items()})


def phases(**graph):
    return {"phases": {name: {} for name in graph}, "graph": graph}


class Case(NamedTuple):
    rule: str
    severity: str
    wrong: dict
    right: dict


def error(rule, wrong, right):
    return Case(rule, "error", wrong, right)


def warning(rule, wrong, right):
    return Case(rule, "warning", wrong, right)


READ = op(file("read", "reyn.yaml"), into="page")
GLOB = op({"kind": "file", "op": "glob", "pattern": "*.yaml"}, into="found")
FETCH = op({"kind": "web_fetch", "url": "https://docs.example.com/${artifact.id}"})
MCP = op({"kind": "mcp", "server": "tracker", "tool": "find"})
SHELL = op({"kind": "shell", "cmd": "true"})
OUT = [{"path": "out", "scope": "recursive"}]
COUNTED = {"output_schema": record(out=NUMBER)}
UNSAFE = {"python": [{"module": "code", "function": "f", "mode": "unsafe"}]}
ONLY_F = {"python": [{"module": "code", "function": "f"}]}
HELPER = "def g():\n    import os"
EITHER = {"anyOf": [record(id=TEXT), record(code=TEXT)]}
TREE = record(id=TEXT) | {"properties": {"id": TEXT, "lines": list_of({"$ref": "#"})}}
SOME_KEYS = "return {key: 1 for key in ['out']}"
CLOSED = {"additionalProperties": False}

# The runtime agrees with these: the wrong skill's run fails, and the right one's finishes.
RUNNABLE = {
    "undeclared key": error("missing-path", after(look("idd")), after(look("data.id"))),
    "free-form object": error("missing-path", after(look("id.any")), after(look("extra.any.depth"))),
    "key of a list": error("missing-path", after(look("lines.sku")), after(look("lines.0.sku"))),
    "order of steps": error("missing-path", after(look("page"), READ), after(READ, look("page"))),
    "op result": error("missing-path", after(READ, look("page.text")), after(READ, look("page.content"))),
    "item": error(
        "missing-path", after(over("lines", save("${item.name}"))), after(over("lines", save("${index} ${item.sku}")))
    ),
    "sub-skill result": error(
        "missing-path", after(sub("hi", into="r"), look("r.data")), after(sub("hi", into="r"), look("r.text"))
    ),
    "key that a postprocessor passes on": error(
        "missing-path",
        after(sub("hi", "counter", into="r"), look("r.title")),
        after(sub("hi", "counter", into="r"), look("r.text")),
    ),
    "replaced payload": error(
        "missing-path",
        python("return {'n': 1}", "data", then=[look("id")]),
        python("return {'n': 1}", "data", then=[look("n")]),
    ),
    "guarded read": error(
        "missing-path",
        python("return artifact['data']['name']"),
        python("data = artifact['data']\n    return data['name'] if 'name' in data else data['id']"),
    ),
    "key that the function adds": error(
        "missing-path",
        python("data = artifact['data']\n    return data['n']"),
        python("data = artifact['data']\n    data.update(n=1)\n    return data['n']"),
    ),
    "over an object": error("not-a-list", after(GLOB, over("found")), after(GLOB, over("found.matches"))),
    "over text": error("not-a-list", after(over("id")), after(over("extra.any.depth"))),
    "default input": error("sub-skill-input", after(sub()), after(sub("${artifact.id}"))),
    "item as input": error(
        "sub-skill-input", after(over("lines", sub())), after(over("lines", sub({"text": "${item.sku}"})))
    ),
    "type of a reference": error(
        "sub-skill-input",
        after(sub({"type": "user_message", "data": {"text": "${artifact.lines}"}})),
        after(sub({"type": "user_message", "data": {"text": "see ${artifact.lines}"}})),
    ),
    "run_skill as an op": error(
        "sub-skill-input",
        after(op({"kind": "run_skill", "skill": "helper", "input": {"body": "hi"}})),
        after(op({"kind": "run_skill", "skill": "helper", "input": {"text": "hi"}})),
    ),
    "merged keys": error(
        "missing-output",
        python("return {'n': 1}", None, output=record(out=NUMBER)),
        python(SOME_KEYS, None, output=record(out=NUMBER)),
    ),
    "no steps": error("missing-output", after(output=record(total=NUMBER)), after(output=record(id=TEXT))),
    "unwrapped result": error(
        "wrong-type",
        python("return {'out': 1, 'more': 2}", output=record(out=NUMBER)),
        python("return {'out': 1}", output=record(out=NUMBER)),
    ),
    "unwrapped by its schema": error(
        "wrong-type",
        python(SOME_KEYS, step=COUNTED, output=record(out=OBJECT)),
        python(SOME_KEYS, step=COUNTED, output=record(out=NUMBER)),
    ),
    "closed output": error("wrong-type", after(READ, output=ORDER | CLOSED), after(output=ORDER | CLOSED)),
    "into text": error("wrong-type", after(look("id", into="id.x")), after(look("id", into="new.x"))),
    "op field": error("wrong-type", after(save("${artifact.lines}")), after(save("${artifact.id}"))),
    "gate": error(
        "wrong-type",
        after({"type": "validate", "target": "id", "schema": NUMBER}),
        after({"type": "validate", "target": "id", "schema": NUMBER, "into": "findings"}),
    ),
    "no into": error("lost-result", python("return [1]", None), python("return {'n': [1]}", None)),
    "parameters": error("bad-function", python("return 1", parameters="a, b"), python("return 1", parameters="a, b=1")),
    "import": error("forbidden-import", python("return 1", head="import os"), python("return 1", head="import re")),
    "tried import": error(
        "forbidden-import",
        python("import socket\n    return 1"),
        python("return 1", head="try:\n    import socket\nexcept ImportError:\n    pass"),
    ),
    "undefined name": error("missing-name", python("return math.pi"), python("return math.pi", head="import math")),
    "write": error("missing-permission", after(save("x", "out/${artifact.id}")), after(save("x"))),
    "recursion": error("sub-skill-cycle", after(sub("hi", "main")), after(sub("hi"))),
}

STATIC = {
    "no module": error("load", after(calls("f")), python("return 1")),
    "alternatives": error("missing-path", after(look("name"), order=EITHER), after(look("code"), order=EITHER)),
    "invited keys": error(
        "missing-path", after(look("n"), order=NOTE), after(look("n"), order=NOTE | {"additionalProperties": True})
    ),
    "recursive schema": error(
        "missing-path",
        after(look("lines.0.lines.0.sku"), order=TREE, output=TREE),
        after(look("lines.0.lines.0.id"), order=TREE, output=TREE),
    ),
    "one type of a union": warning(
        "missing-path",
        before(look("id"), input="order | user_message"),
        before(look("id", on_error="skip"), input="order | user_message"),
    ),
    "overwritten input": error("wrong-type", before(look("text", into="text")), before(look("text"))),
    "skipped output": warning(
        "missing-output",
        after(READ | {"on_error": "skip"}, output=record(page=OBJECT)),
        after(READ | {"on_error": "empty"}, output=record(page=OBJECT)),
    ),
    "lookalike": warning("literal-reference", after(save("{{ artifact.id }}")), after(save("$${artifact.id}"))),
    "unreachable": error("unreachable-phase", phases(a=[], b=[]), phases(a=["b"], b=[])),
    "stray file": warning("unreachable-phase", phases(a=[], b=[]) | {"graph": {}}, phases(a=[])),
    "trap": error("never-finishes", phases(a=["b", "end"], b=["b"]), phases(a=["b", "end"], b=["b", "a"])),
    "recursion over a list": warning(
        "sub-skill-cycle", after(over("lines", sub("hi", "main"))), after(over("lines", sub("hi")))
    ),
    "unsafe code": error(
        "forbidden-import", python("return open('a').read()"), python("return open('a').read()", permissions=UNSAFE)
    ),
    "unreached function": error(
        "forbidden-import",
        python("return g()", head=HELPER, permissions=ONLY_F),
        python("return 1", head=HELPER, permissions=ONLY_F),
    ),
    "no return": warning("bad-function", python("len(artifact)"), python("len(artifact)", None)),
    "shell": error("missing-permission", permits(SHELL), permits(SHELL, shell=True)),
    "server": error("missing-permission", permits(MCP, mcp=["other"]), permits(MCP, mcp=["tracker"])),
    "host": error(
        "missing-permission", permits(FETCH, web_fetch=["example.com"]), permits(FETCH, web_fetch=["*.example.com"])
    ),
    "folder": error(
        "missing-permission",
        permits(save("x", "docs/${artifact.id}"), file_write=OUT),
        permits(save("x", "out/${artifact.id}"), save("x", "${artifact.id}"), file_write=OUT),
    ),
    "unused write": warning(
        "unused-permission", permits(READ, file_write=OUT), permits(file_write=OUT) | {"ops": ["file"]}
    ),
    "unused credential": warning(
        "unused-permission",
        after(required_credentials=["TOKEN"]),
        python("return 1", permissions=UNSAFE, required_credentials=["TOKEN"]),
    ),
    "allowed op": warning("undeclared-op", {"ops": ["shell"]}, {"ops": ["shell"], "permissions": {"shell": True}}),
    "field": warning("missing-field", says("Use `data.name`."), says("Use `data.id`, and fill `data.text`.")),
    "field beside a free-form output": warning(
        "missing-field", says("`data.name`", final_output="thing"), says("`data.extra.name`", final_output="thing")
    ),
    "field of items": warning(
        "missing-field", says("Sum data.lines[].total."), says("Sum data.lines[].count, by data.lines.sku.")
    ),
    "field in Japanese": warning("missing-field", says("注文のdata.nameを使う"), says("注文のdata.idを使う")),
    "no field at all": warning(
        "missing-field",
        says("See input_artifact.data.rows."),
        says("See data.csv, metadata.rows, data.gov and the data.Then:\n```js\ndata.rows\n```"),
    ),
    "written field": warning("missing-field", says("`data.page.body`", READ), says("`data.page.content`", READ)),
    "template": warning("literal-reference", says("Sum up {{ id }}."), says("Sum up `data.id`, as in {{}}.")),
    "required": warning(
        "misspelt-key",
        {"schemas": {"note": NOTE | {"required": ["txet", "texts"]}}},
        {"schemas": {"note": NOTE | {"required": ["text", "texts", "other"]}}},
    ),
    "comma in a description": error(
        "load",
        {"schemas": {"note": record(text={"description": "Short", "catchy title": None})}},
        {"schemas": {"note": record(text={"description": "Short, catchy title", "default": None})}},
    ),
    "pattern as a permission": error(
        "load",
        {"ops": ["file"], "permissions": {"file.write": ["out/**"]}},
        {"ops": ["file"], "permissions": {"file.write": [{"path": "out", "scope": "recursive"}]}},
    ),
    "op syntax": warning("op-syntax", says("Emit `kind: file` in control_ir."), says("Read the file of that kind.")),
    "mechanics": warning(
        "step-mechanics", says("The preprocessor read it.", READ), says("Check the C preprocessor's macros.")
    ),
}

CASES = RUNNABLE | STATIC
