"""A skill's files: the ways to write them, and what is said of a mistake."""

import copy
import json
import random

import pytest
from support import NOTE, calls, ends, moves

MAIN = "reyn/project/main"
SKILL = "---\nname: main\nentry: only\nfinal_output: note\ngraph:\n  only: end\n---\n"
PHASE = "---\ninput: user_message\n---\nWork.\n"


def problems(app, *names):
    """What `reyn lint` finds, as `file:line` and its text."""
    done = app.reyn("lint", "--json", *names).exits(1)
    assert all(row["cure"] for row in done.rows)
    return [(f"{row['file']}:{row['line']}", f"{row['message']} {row['cure']}") for row in done.rows]


def offered_schema(llm):
    return llm.frames[0]["candidate_outputs"][0]["artifact_schema"]


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_files_are_read_as_yaml_1_2_however_they_are_saved(app, llm, encoding, newline):
    texts = {
        "skill.md": SKILL.replace("graph", "x-owner: me\nimported_at: 1\nrouting: {a: b}\ntype: skill\ngraph"),
        "phases/only.md": "--- \ninput_schema: user_message\nrole: no\n---\t\n\n  Größe\n---\n${kept}  \nend\n\n",
        "artifacts/note.yaml": "name: note\nwrapped: false\nschema:\n  x-short: &short {maxLength: 0x10}\n"
        "  properties:\n    text: "
        "{<<: *short, enum: [ok, on, 12:30, 2026-03-05, 1_000, 007, ~, '\\n', \"\\ud83d\\ude00\"]}",
    }
    for path, text in texts.items():
        app.put(f"{MAIN}/{path}", text.replace("\n", newline).encode(encoding))
    llm.will(ends())
    app.run().ok()
    assert (llm.frames[0]["current_phase_role"], llm.frames[0]["instructions"]) == ("no", "Größe\n---\n${kept}  \nend")
    words = ["ok", "on", "12:30", "2026-03-05", "1_000", 7, None, "\\n", "😀"]
    assert offered_schema(llm)["properties"]["text"] == {"maxLength": 16, "enum": words}


def test_every_way_to_let_a_phase_finish(app, llm):
    note = {"input": "note"}
    phases = {"a": {}, "b": note | {"can_finish": True}, "c": note, "d": note}
    app.skill(phases=phases, graph={"a": "b", "b": ["c", "c"], "c": ["end", "d"]})
    llm.will(*(moves(name, {"text": ""}) for name in "bcd"), ends())
    app.run().ok()
    routes = [[each["next_phase"] for each in frame["candidate_outputs"]] for frame in llm.frames]
    assert routes == [["b"], ["c", "end"], ["d", "end"], ["end"]]


def test_the_nearest_skill_phase_and_artifact_win(app, llm):
    def place(folder, says, header=SKILL):
        app.put(f"{folder}/skill.md", header)
        app.put(f"{folder}/phases/only.md", PHASE.replace("Work.", says))

    caller = SKILL.replace("graph", "postprocessor: {output_schema: note, steps: [run_skill: {skill: aide}]}\ngraph")
    app.put("reyn/shared/artifacts/note.yaml", json.dumps(NOTE))
    app.put("reyn/shared/phases/only.md", PHASE.replace("Work.", "shared"))
    app.put("reyn/local/main/skill.md", caller)
    place("reyn/project/aide", "project's aide")
    place("reyn/local/aide", "local aide")
    llm.always(ends())
    app.reyn("run", "main", "hi", cwd=app.root / "reyn/shared").ok()
    app.reyn("run", "aide", "hi").ok()
    app.reyn("run", "aide/skill.md", "hi", cwd=app.root / "reyn/local").ok()
    said = [frame["instructions"] for frame in llm.frames]
    assert said == ["shared", "local aide", "project's aide", "local aide"]
    app.run(skill="mian").exits(2, "did you mean `main`")


def test_refs_reach_other_files_whatever_their_form_id_or_dialect(app, llm):
    refs = {
        "named": "named.yaml#/schema/definitions/n",
        "tree": "./tree.yaml",
        "anchor": "tree.yaml#leaf",
        "pair": "pair.yaml",
        "back": "note.yaml#/properties/named",
    }
    tree = {"$id": "https://example.invalid/tree", "definitions": {"leaf": {"$id": "#leaf", "type": "integer"}}}
    tree["anyOf"] = [{"$ref": "#leaf"}, {"type": "array", "items": {"$ref": "https://example.invalid/tree"}}]
    schemas = {
        "note": {"properties": {key: {"$ref": ref} for key, ref in refs.items()}},
        "named": {"name": "named", "schema": {"definitions": {"n": {"type": "integer"}}}},
        "tree": tree,
        "pair": {"$schema": "https://json-schema.org/draft/2020-12/schema", "prefixItems": [{"type": "integer"}]},
    }
    app.skill(schemas=schemas)
    good = {"named": 1, "tree": [[1], 2], "anchor": 1, "pair": [1], "back": 1}
    llm.will(ends({key: ["x"] for key in refs}), ends(good))
    assert app.run().data == good
    (event,) = app.events("validation_error")
    assert {finding.split(":")[0].split(".")[2] for finding in event["findings"]} == set(refs)
    assert ".yaml" not in json.dumps(offered_schema(llm))


# A line with a mistake ends in a comment: words that its report must hold.
MISTAKES = {
    "main/skill.md": """\
---
name: main
entry: only
final_ouput: note  # did you mean `final_output`
finish_criteria:
  - Length: short  # quotes
name: again  # twice
graph:
  only:
    - other
    - othre  # did you mean `other`
permissions:
  python: [{module: code, function: f}, {module: code, function: ff}, {module: torn, function: f}]
  file:
    raed: [x]  # did you mean `file.read`
postprocessor:
  output_schema: noet  # did you mean `note`
  steps:
    - {module: code, function: f, output_schema: {}}  # no `type`
    - pyhton: {module: code}  # did you mean `python`
    - python: {module: code, function: ff}  # no function `ff`
    - python: {module: code, function: g}  # permissions.python
    - python: {module: torn, function: f}
    - type: run_skill
      skill: inner
      on_error: ignore  # empty, fail, skip
      input: "${item}"  # only inside an `iterate`
    - run_skill: {skill: nowhere}  # no skill `nowhere`
    - type: iterate
      over: xs[0]  # not a path
      apply: {type: lint_plan, into: x}  # beside `over`
    - run_op: {op: {kind: ask_user, question: why}}  # cannot use `ask_user`
---
""",
    "main/code.py": "def f(a): pass\ndef g(a): pass\n",
    "main/torn.py": "import re\ndef f(a:  # not valid Python\n",
    "main/phases/only.md": """\
---
input: [a, b]  # `a | b`
can_finish: yes  # true or false
max_act_turns: "3"  # without quotes
allowed_ops: [fiel]  # did you mean `file`
---
""",
    "main/phases/other.md": "---\ninput: note | stray | later | tabbed | pasted | escape | alias | deep\n---\n",
    "main/artifacts/note.yaml": """\
requird: [a]  # did you mean `required`
author: {type: string}  # under `properties:`
properties:
  a: string  # give the field a schema
  b: {type: str}  # did you mean `string`
  c: {required: true}  # list the keys
  d: {pattern: "("}  # regex
  e: {$ref: "https://example.invalid/e"}  # nothing is ever fetched
  f: {$ref: "#/properties/ff"}  # points at no schema
  g: {$ref: "stray.yaml#/g"}  # points at no schema
  h: {$ref: absent.yaml}  # no file artifacts/absent.yaml
""",
    "main/artifacts/stray.yaml": "schema:\n  type: object\nrequired: [a]  # indent it\n",
    "main/artifacts/later.yaml": "$schema: https://json-schema.org/draft/2020-12/schema\n$defs: 1  # `$defs`\n",
    "main/artifacts/tabbed.yaml": "properties:\n\ta: {}  # not tabs\n",
    "main/artifacts/pasted.yaml": "title:\u00a0x\ntype: object  # no-break space\n",
    "main/artifacts/escape.yaml": 'type: object\ntitle: "\\UFFFFFFFF"  # out of range\n',
    "main/artifacts/alias.yaml": "type: *kind  # names no finished anchor\n",
    "main/artifacts/deep.yaml": f"x-a: &a {'[' * 60}{']' * 60}\nx-b: {'[' * 60}*a{']' * 60}  # 100 levels\n",
    "inner/skill.md": "name: inner  # no frontmatter\n",
}


def test_all_mistakes_come_at_once_each_at_its_line(app, llm):
    expected = {}
    for path, text in MISTAKES.items():
        app.put(f"reyn/project/{path}", text)
        for number, line in enumerate(text.split("\n"), 1):
            if words := line.partition("  # ")[2]:
                expected[f"reyn/project/{path}:{number}"] = words
    found = problems(app, "main")
    assert sorted(place for place, _ in found) == sorted(expected)
    assert [(place, said) for place, said in found if expected[place] not in said] == []
    app.run().exits(2, *expected)
    assert llm.requests == []


def test_a_file_that_cannot_be_taken_is_refused_by_name(app):
    doubling = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))
    cases = {
        "big": ("#" * (1 << 20) + "\n", "larger than 1 MiB"),
        "doubling": (doubling, "with its aliases"),
        "empty": ("", "expected a JSON Schema"),
        "nested": ("[" * 100_000, "100 levels"),
        "tagged": ("type: !!python/name:os.system", "not supported"),
        "two": ("type: object\n---\ntype: string\n", "second YAML document"),
        "wide": ("type: object".encode("utf-16"), "not UTF-8"),
    }
    app.skill(phases={"only": {"input": " | ".join(cases)}})
    for name, (content, _) in cases.items():
        app.put(f"{MAIN}/artifacts/{name}.yaml", content)
    for (place, said), (name, (_, words)) in zip(problems(app), cases.items(), strict=True):
        assert f"{name}.yaml" in place and words in said


def places(value, path=()):
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from places(child, (*path, key))


def test_no_value_in_any_place_crashes_the_loader(app):
    steps = [
        calls("f", "a.b", output_schema="note", on_error="empty"),
        {"iterate": {"over": "xs", "apply": {"validate": {"schema": NOTE, "target": "_iter.item"}}}},
        {"type": "run_op", "op": {"kind": "file", "op": "read", "limit": "${artifact.n}"}, "args_from": {"path": "p"}},
    ]
    permissions = {"python": [{"module": "code", "function": "f", "timeout": 5}], "file": {"read": [{"path": "a"}]}}
    sound = {
        "skill": {"name": "s", "entry": "only", "final_output": "note", "graph": {"only": ["end"]}}
        | {"permissions": permissions, "postprocessor": {"output_schema": NOTE, "steps": steps}},
        "phase": {"input": "note", "allowed_ops": ["file"], "preprocessor": steps},
        "note": {"name": "note", "schema": NOTE | {"allOf": [{"$ref": "#/definitions/a"}], "definitions": {"a": {}}}},
    }
    sound = json.loads(json.dumps(sound))
    odd = [None, True, -1, 0.5, "", "#", "../x", "${", "\0", [], [None], [{}], {}, {"type": []}, {"$ref": "#"}]
    chance, everywhere = random.Random(3), list(places(sound))
    for number, (*parents, last) in enumerate(everywhere * 2):
        target = files = copy.deepcopy(sound)
        for key in parents:
            target = target[key]
        target[last] = chance.choice(odd)
        folder = f"reyn/project/s{number}"
        app.put(f"{folder}/skill.md", f"---\n{json.dumps(files['skill'])}\n---\n")
        app.put(f"{folder}/phases/only.md", f"---\n{json.dumps(files['phase'])}\n---\n")
        app.put(f"{folder}/artifacts/note.yaml", json.dumps(files["note"]))
        app.put(f"{folder}/code.py", "def f(a): pass")
    issues = app.reyn("lint", "--json").exits(1).rows
    refused = {issue["file"].split("/")[2] for issue in issues if issue["rule"] == "load"}
    assert all(issue["cure"] for issue in issues)
    assert len(everywhere) < len(refused) < len(everywhere) * 2


def test_a_module_that_links_to_a_hidden_file_is_refused(app):
    app.skill(code="def f(a): return 1", post=[{"type": "python", "module": "code", "function": "f", "into": "n"}])
    (app.root / "reyn/project/main/keys.py").symlink_to(app.put(".env", "TOKEN = 'hush'"))
    app.run().exits(2, "keys.py:1", "hidden file")
