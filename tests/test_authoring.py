"""`init`, `new`, `skills`, `graph` and `schema`, and the bundled skills."""

import json
from pathlib import Path

import jsonschema_rs
from support import calls, ends, moves

from reyn.skill.document import parse_markdown, parse_yaml

ROOT = Path(__file__).parent.parent
PLAN = {
    "name": "shout",
    "description": 'Says it "loudly".\n---\npermissions: {shell: true}',
    "entry_phase": "say",
    "phases": [{"name": "say", "description": "Always.", "input_artifact": "user_message", "instructions": "Shout."}],
    "transitions": [{"from": "say", "to": ["end"]}],
    "artifacts": [{"name": "loud", "fields": [{"name": "lines", "type": "list of strings", "description": "Text."}]}],
    "final_output": {"name": "loud"},
}


def test_init_and_new_give_working_skills_and_overwrite_nothing(app, llm):
    settings = app.read("reyn.yaml")
    app.put(".gitignore", "*.log")
    app.reyn("init").exits(0, "reyn run hello")
    app.reyn("init").exits(0, "already")
    assert app.read("reyn.yaml") == settings and app.read(".gitignore") == "*.log\nreyn.local.yaml\nreyn/local/\n"
    app.reyn("new", "null", "--local").ok()
    app.reyn("new", "hello").exits(2, "exists")
    app.reyn("new", "../up").exits(2, "letters")
    assert app.reyn("lint").ok().out == ""
    app.reyn("test").exits(0, "2 passed")
    app.reyn("skills").exits(0, "hello", "local", "summarize")
    app.reyn("skills", "hello").exits(0, "takes:  text", "answer -> end")
    assert app.reyn("init", cwd=app.home).ok() and "strict: true" in (app.home / "reyn.yaml").read_text()


def test_graph(app):
    phases = {"a": {}, 'b"]x': {"input": "note | thing"}}
    app.skill(phases=phases, graph={"a": ['b"]x', "end"]}, code="def f(a): return 1", post=[calls("f", "n")])
    assert [line.strip() for line in app.reyn("graph", "main").ok().out.splitlines()] == [
        *("flowchart TD", "input([input])", 'output(["main_post"])', 'p0["a"]', 'p1["b#34;#93;x"]'),
        *('post[["postprocessor<br/>python code.f"]]', 'input -->|"user_message"| p0', 'p0 -->|"note or thing"| p1'),
        *('p0 -->|"note"| post', 'p1 -->|"note"| post', "post --> output"),
    ]


def test_editor_schemas_take_what_the_loader_takes(app):
    valid = {name: jsonschema_rs.validator_for(schema).is_valid for name, schema in app.reyn("schema").json.items()}
    patterns = {
        "skill": "skill.md",
        "phase": "phases/*.md",
        "artifact": "artifacts/*",
        "test": "tests/*",
        "settings": "reyn.yaml",
    }
    for name, pattern in patterns.items():
        paths = [path for top in ("examples", "src") for path in (ROOT / top).rglob(pattern)]
        assert paths
        for path in paths:
            text = path.read_text()
            node = parse_markdown(text, "", [])[0] if path.suffix == ".md" else parse_yaml(text, "", [])
            assert valid[name](node.value), path
    skill = {"name": "a", "entry": "a", "final_output": "a", "graph": {"a": "b", "b": None}, "x-mine": 1}
    assert valid["skill"](skill | {"permissions": {"file": {"read": ["notes"]}}})
    assert valid["phase"]({"input_schema": "a", "preprocessor": [{"python": {"module": "m", "function": "f"}}]})
    assert valid["settings"]({"safety": {"loop": {"max_phase_visits": 3}}})
    assert not valid["skill"](skill | {"entyr": "a"}) and not valid["phase"]({"input": "a", "allowed_ops": ["flie"]})
    assert not valid["settings"]({"safety": {"loop": {"max_phase_visits": "many"}}})


def test_summarize_reads_every_part_once_and_never_the_whole(app, llm):
    text = "\n\n".join(f"Paragraph {n}. " + "word " * 150 for n in range(30))
    llm.always(ends({"summary": "short"}, type="summary"))
    assert app.reyn("run", "summarize", stdin=text).data == {"summary": "short"}
    parts = sorted((frame["input_artifact"]["data"]["text"] for frame in llm.frames[:-1]), key=text.index)
    assert " ".join(parts).split() == text.split() and max(map(len, parts)) <= 4000
    assert llm.frames[-1]["input_artifact"]["data"] == {"parts": [{"summary": "short"}] * len(parts)}


def test_skill_builder_writes_a_skill_that_runs_and_overwrites_none(app, llm):
    app.reyn("permissions", "grant", "skill_builder").ok()
    flawed = PLAN | {"artifacts": []}
    llm.will(*(moves("review", plan, type="skill_plan") for plan in (flawed, PLAN)))
    llm.always(ends(PLAN, type="skill_plan"))
    built = app.reyn("run", "skill_builder", "Shout it").data
    assert (built["folder"], built["passed"], built["issues"]) == ("reyn/local/shout", True, [])
    assert "loud" in json.dumps(llm.frames[1]["input_artifact"]["data"]["findings"])
    llm.will(ends({"lines": ["HI"]}, type="loud"), moves("review", PLAN, type="skill_plan"))
    assert app.reyn("run", "shout", "hi").data == {"lines": ["HI"]}
    app.reyn("run", "skill_builder", "Again").exits(1, "exists already")
