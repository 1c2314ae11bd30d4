import cProfile
import pstats
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from lint_cases import AN_ORDER, CASES, NUMBER, RUNNABLE, after, before, look, python, record, sub
from seeded_mistakes import MISTAKES
from support import calls, ends

from reyn.lint.report import lint, lint_all
from reyn.skill import lookup
from reyn.skill.files import DiskFiles

REPOSITORY = Path(__file__).parent.parent
MANUAL = (REPOSITORY / "docs/lint.md").read_text()
MAIN = "reyn/project/main"
TITLED_BLOCK = re.compile(r"^```\w+ title=(reyn/project/\S+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def lint_project(root):
    return lint_all(str(root), lookup.project_skills(DiskFiles(str(root))), ())


def build(app, keys):
    shutil.rmtree(app.root / "reyn", ignore_errors=True)
    app.skill("helper")
    counted = {"post": [calls("f", "n")], "postprocessor": {"output_schema": record(n=NUMBER)}}
    app.skill("counter", code="def f(artifact):\n    return 1\n", **counted)
    app.skill(**{key: held for key, held in keys.items() if key != "instructions"})
    if "instructions" in keys:
        phase = f"{MAIN}/phases/only.md"
        app.put(phase, app.read(phase).replace("Handle only.", keys["instructions"]))
    return lint(str(app.root), MAIN, ())


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_rule_fires_with_a_place_and_a_cure(app, case):
    issues = build(app, case.wrong)
    assert {(issue.rule, issue.severity) for issue in issues} == {(case.rule, case.severity)}
    for issue in issues:
        assert issue.problem.cure
        assert 1 <= issue.problem.line <= len(app.read(issue.problem.file).splitlines())


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_rule_stays_quiet(app, case):
    assert build(app, case.right) == []


@pytest.mark.parametrize("case", RUNNABLE.values(), ids=RUNNABLE)
def test_a_real_run_agrees(app, llm, case):
    def finish(frame):
        type = frame["candidate_outputs"][-1]["schema_name"]
        return ends(AN_ORDER if type == "order" else None, type=type)

    llm.always(finish)
    build(app, case.right)
    app.run().exits(0)
    build(app, case.wrong)
    app.reyn("run", "main", "hi").exits(1)


def test_the_manual_lists_exactly_the_rules_that_are_tested():
    assert set(re.findall(r"^\| `([a-z-]+)` \|", MANUAL, re.MULTILINE)) == {case.rule for case in CASES.values()}


def test_the_manuals_example(tmp_path):
    shutil.copytree(REPOSITORY / "examples", tmp_path, dirs_exist_ok=True)
    skill = tmp_path / "reyn/project/code_review/skill.md"
    skill.write_text(skill.read_text().replace("artifact.affected_files", "artifact.afected_files"))
    (issue,) = lint_project(tmp_path)
    assert str(issue) in MANUAL


def test_seeded_mistakes(tmp_path):
    shutil.copytree(REPOSITORY / "examples", tmp_path, dirs_exist_ok=True)
    for mistake in MISTAKES:
        file = tmp_path / "reyn/project" / mistake.file
        clean = file.read_text()
        assert clean.count(mistake.old) == 1, mistake
        file.write_text(clean.replace(mistake.old, mistake.new))
        rules = {issue.rule for issue in lint_project(tmp_path)}
        assert mistake.rule in (rules or {None}), (mistake, rules)
        file.write_text(clean)
    caught = [mistake for mistake in MISTAKES if mistake.rule]
    assert len(MISTAKES) >= 50
    assert len(caught) >= 0.9 * len(MISTAKES)
    assert f"{len(caught)} of {len(MISTAKES)}" in MANUAL


def test_no_false_alarm_on_the_examples_and_the_bundled_skills():
    root = str(REPOSITORY / "examples")
    skills = lookup.all_skills(DiskFiles(root))
    assert {"blog_writer", "skill_builder"} <= skills.keys()
    assert lint_all(root, skills.values(), ()) == []


@pytest.mark.parametrize(
    "page", [page for page in sorted(REPOSITORY.glob("docs/*.md")) if "/skill.md\n" in page.read_text()], ids=str
)
def test_no_false_alarm_on_the_skills_in_the_docs(app, page):
    # The tutorial starts from `reyn new`, and mends a typo that it makes on purpose.
    for path, text in TITLED_BLOCK.findall(page.read_text().replace("prodcut", "product")):
        app.put(path, text)
        if path.endswith("/skill.md"):
            template = REPOSITORY / "src/reyn/authoring/templates/skill/artifacts"
            shutil.copytree(template, (app.root / path).with_name("artifacts"), dirs_exist_ok=True)
    assert lint_project(app.root) == []


def test_imports_follow_the_settings_and_the_skills_own_modules(app):
    build(app, python("return tools.g()", head="import tools"))
    app.put(f"{MAIN}/tools.py", "import re\nimport numpy.linalg\n")
    (issue,) = lint(str(app.root), MAIN, ())
    assert (issue.rule, issue.problem.file, issue.problem.line) == ("forbidden-import", f"{MAIN}/tools.py", 2)
    assert lint(str(app.root), MAIN, ["numpy"]) == lint(str(app.root), MAIN) == []


@pytest.mark.parametrize(("source", "rule"), [("def h(): pass", "missing-name"), ("def g(:", "load")])
def test_an_imported_module_of_the_skill_is_checked(app, source, rule):
    build(app, python("return g()", head="from .tools import g"))
    app.put(f"{MAIN}/tools.py", source)
    assert [issue.rule for issue in lint(str(app.root), MAIN)] == [rule]


def test_a_cycle_is_reported_once_whichever_skill_is_named(app):
    app.skill("a", post=[sub("hi", "b")])
    app.skill("b", post=[sub("hi", "a")])
    (issue,) = lint(str(app.root), "reyn/project/a")
    assert "a -> b -> a" in str(issue)
    assert lint(str(app.root), "reyn/project/b") == [issue]


def test_it_runs_no_user_code(app):
    mark = app.root / "ran"
    issues = build(app, python("return 1", head=f"open({str(mark)!r}, 'w')"))
    assert [issue.rule for issue in issues] == ["forbidden-import"]
    assert not mark.exists()


def test_the_command(app):
    build(app, after(look("idd")))
    (row,) = app.reyn("lint", "--json").exits(1).rows
    assert (row["rule"], row["severity"], row["cure"]) == ("missing-path", "error", "did you mean `id`?")
    assert "idd" in app.read(row["file"]).splitlines()[row["line"] - 1]
    build(app, {"ops": ["shell"]})
    app.reyn("lint", "main").exits(0, "warning")


def test_it_starts_without_the_runtimes_libraries():
    program = "import sys, reyn.lint.report; print({'asyncio', 'aiohttp', 'sqlite3'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def many_skills(app, size):
    for index in range(size):
        app.skill(f"s{index}", **after(sub("${artifact.id}", "s0")) if index else {})


def many_phases(app, size):
    phases = {f"p{index}": before(look("text"))["phases"]["only"] for index in range(size)}
    app.skill(phases=phases, graph={f"p{index}": [f"p{index + 1}", "p0"] for index in range(size - 1)})


@pytest.mark.parametrize("grow", [many_skills, many_phases])
def test_the_work_grows_no_faster_than_the_project(app, grow):
    def calls_made(size):
        grow(app, size)
        with cProfile.Profile() as profile:
            assert lint_project(app.root) == []
        return pstats.Stats(profile).total_calls

    small = calls_made(10)
    assert calls_made(50) < 5.6 * small
