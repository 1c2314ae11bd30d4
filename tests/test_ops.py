"""Op turns, and the ops on files."""

import os
import random
import stat

from op_turns import offering, statuses, tried
from support import acts, ends, file

OUT = {"file.write": [{"path": "out", "scope": "recursive"}]}
KEY_TEXT = "-----BEGIN OPENSSH PRIVATE KEY-----\nneedle\n"


def writer(app):
    offering(app, "file", permissions=OUT)
    app.configure(permissions={"file.write": "allow"})


def glob(pattern, **fields):
    return {"kind": "file", "op": "glob", "pattern": pattern} | fields


def grep(pattern, **fields):
    return {"kind": "file", "op": "grep", "pattern": pattern} | fields


def edit(path, old, new, **fields):
    return file("edit", path, old_string=old, new_string=new, **fields)


def test_a_failure_skips_later_effects_and_sets_the_decision_aside(app, llm):
    offering(app, "file")
    keep = "workspace:keep"
    llm.will(
        acts(file("write", keep, content="x")),
        ends({"text": "early"}, file("read", "absent"), file("delete", keep), file("read", keep)),
        acts({"kind": "shell", "cmd": "true"}),
        acts(file("read", keep, lines=3), file("delete", keep)),
        ends({"text": "late"}),
    )
    assert app.run().data == {"text": "late"}
    assert statuses(llm.results) == ["ok", "error", "skipped", "ok"]
    assert all(result["path"] and (result["status"] == "ok") != ("error" in result) for result in llm.results)
    assert len(app.events("validation_error")) == 2
    assert app.read(".reyn/workspace/t/keep") == "x"


def test_reading(app):
    offering(app, "file")
    app.put("lines.txt", "\ufeff一\r\n二\r\n三\r\n")
    app.put("wide.txt", "語" * 100_000)
    app.put("empty.txt", "")
    parts = [{}, {"offset": 1.0, "limit": 1.0}, {"offset": 9}, {"limit": 1e300}, {"offset": 10**30}]
    *lines, empty, wide = tried(
        app, *(file("read", "lines.txt", **part) for part in parts), file("read", "empty.txt"), file("read", "wide.txt")
    )
    assert [result["content"] for result in lines] == ["一\n二\n三\n", "二\n", "", "一\n二\n三\n", ""]
    assert (empty["content"], "truncated" in empty) == ("", False)
    assert (wide["content"], wide["truncated"]) == ("語" * 33_333, True)


def test_odd_paths_fail_the_op_and_not_the_run(app):
    writer(app)
    app.put("out/blob", b"\x89PNG\0\xff")
    app.put("out/latin", b"caf\xe9")
    os.mkfifo(app.root / "out/pipe")
    (app.root / "out/loop").symlink_to("loop")
    (app.root / "odd").symlink_to(app.put(os.fsdecode(b"caf\xe9"), "a"))
    places = [
        "odd",
        "out",
        "out/pipe",
        "out/loop",
        "out/blob/x",
        "out/" + "n" * 300,
        "a/" * 50_000,
        "a\0",
        "workspace:",
    ]
    ops = [file("read", path) for path in (*places, "out/blob", "out/latin", "~nobody-here/x", " ")]
    ops += [file("write", path, content="x") for path in (*places, "out/new/")]
    ops += [file("delete", path) for path in (*places, "out/absent")]
    ops += [edit("out/latin", "caf", "x"), grep("("), grep("(a)\\1"), grep("a" * 5000), grep("a", path="out/pipe")]
    ops += [glob("{a,b}" * 10), glob("*" * 5000), glob("*", path="absent"), {"kind": "file", "op": "glob"}]
    results = tried(app, *ops, glob("odd"), grep("a", path="odd"))
    assert [result for result in results if result["status"] == "ok" or not result["error"]] == []
    assert sorted(os.listdir(app.root / "out")) == ["blob", "latin", "loop", "pipe"]


def test_changes_keep_line_ends_mark_and_mode(app):
    writer(app)
    app.put("out/dos.bat", "\ufeffa\r\nb\r\n").chmod(0o751)
    app.put("out/mixed", "a\r\nb\nc\r\nd\n")
    app.put("out/twice", "x x")
    (app.root / "out/link").symlink_to("twice")
    results = tried(
        app,
        file("write", "out/dos.bat", content="c\nd\n"),
        edit("out/dos.bat", "c\nd", "e\nf\ng"),
        edit("out/mixed", "a\nb\nc", "z"),
        edit("out/twice", "x", "y"),
        edit("out/twice", "q", "y"),
        edit("out/link", "x", "\\1", replace_all=True),
        file("delete", "out/link"),
        file("write", "out/deep/er/new", content=""),
        file("delete", "out/deep/er/new"),
    )
    assert statuses(results) == ["ok", "ok", "ok", "error", "error", "ok", "error", "ok", "ok"]
    assert "2 times" in results[3]["error"]
    assert app.read("out/dos.bat") == "\ufeffe\r\nf\r\ng\r\n"
    assert stat.S_IMODE((app.root / "out/dos.bat").stat().st_mode) == 0o751
    assert (app.read("out/mixed"), app.read("out/link")) == ("z\r\nd\n", "\\1 \\1")
    assert sorted(os.listdir(app.root / "out")) == ["deep", "dos.bat", "link", "mixed", "twice"]


def test_an_edit_leaves_all_else_as_it_was(app):
    writer(app)
    chance, wanted, ops = random.Random(3), {}, []

    def lines(letter):
        return "".join(letter + chance.choice(["\n", "\r\n", ""]) for _ in range(chance.randrange(5)))

    for number in range(30):
        before, old, after = lines("é"), f"<{lines('m')}>", lines("z")
        app.put(path := f"out/{number}", before + old + after)
        ops.append(edit(path, old.replace("\r", ""), "new"))
        wanted[path] = before + "new" + after
    tried(app, *ops)
    assert {path: app.read(path) for path in wanted} == wanted


def test_parallel_edits_of_one_file_lose_nothing(app, llm):
    app.put("out/list", "END")
    apply = {"type": "run_op", "op": edit("out/list", "END", "${item} END")}
    steps = [{"type": "iterate", "over": "items", "apply": apply, "max_parallel": 8, "into": "done"}]
    app.skill(post=steps, final_output="thing", permissions=OUT)
    app.configure(permissions={"file.write": "allow"})
    llm.will(ends({"items": list("abcdefghijkl")}, type="thing"))
    app.run().ok()
    assert sorted(app.read("out/list").split()) == ["END", *"abcdefghijkl"]


def test_glob(app):
    offering(app, "file")
    for path in ("d/a.md", "d/b.txt", "d/sub/c.md", "d/.hidden.md", "d/.git/x.md", "d/id_rsa", "d/reyn.local.yaml"):
        app.put(path, "")
    (app.root / "d/outside.md").symlink_to(app.put("../far.md", ""))
    (app.root / "d/loop.md").symlink_to("loop.md")
    (app.root / "d/up").symlink_to("..")
    cases = [
        (glob("d/**"), ["d/a.md", "d/b.txt", "d/sub/c.md"]),
        (glob("**/*.md", path="d"), ["d/a.md", "d/sub/c.md"]),
        (file("glob", "d/*.{md,txt}"), ["d/a.md", "d/b.txt"]),
        (file("glob", "d"), ["d/a.md", "d/b.txt"]),
        (glob("./d/*/?.md"), ["d/sub/c.md"]),
        (glob(f"{app.root}/d/[b-z].*"), ["d/b.txt"]),
        (glob("d/a.md"), ["d/a.md"]),
        (glob("absent/*"), []),
        (glob("workspace:*"), ["workspace:.mine"]),
        (file("glob", "workspace:"), ["workspace:.mine"]),
    ]
    _, *found, cut, beyond = tried(
        app,
        file("write", "workspace:.mine", content=""),
        *(op for op, _ in cases),
        glob("d/**", max_results=2.0),
        glob("../*"),
    )
    assert [result["matches"] for result in found] == [matches for _, matches in cases]
    assert (cut["count"], cut["truncated"], beyond["status"]) == (2, True, "denied")


def test_grep(app):
    offering(app, "file")
    app.put("d/a.txt", "\ufeffneedle\r\nhay\r\n針 needle needle")
    app.put("d/b.py", "x" * 2000 + "needle" + "y" * 2000 + "\n")
    app.put("d/blob", b"\0needle")
    app.put("d/deploy", "certificate\n" * 1000 + KEY_TEXT)
    app.put("d/.env", "needle")
    app.put("slow", "a" * 100_000 + "!")
    app.put("many", "hay\n" * 300_000 + "straw\n")
    everywhere, anchored, named, across, slow, far, cut = tried(
        app,
        grep("needle", path="d"),
        grep("^needle$", path="d"),
        grep("(?i)NEEDLE", glob="*.py"),
        grep(r"needle\s+hay", path="d"),
        grep("(a+)+$", path="slow"),
        grep(r"^straw$|\pL{40}", path="many"),
        grep("hay", path="many"),
    )
    assert [(each["path"], each["line"]) for each in everywhere["matches"]] == [
        ("d/a.txt", 1),
        ("d/a.txt", 3),
        ("d/b.py", 1),
    ]
    assert anchored["matches"] == [{"path": "d/a.txt", "line": 1, "text": "needle"}]
    (long,) = named["matches"]
    assert (len(long["text"]), "needle" in long["text"], long["truncated"]) == (500, True, True)
    assert (across["count"], slow["count"], cut["count"], cut["truncated"]) == (0, 0, 200, True)
    assert [each["line"] for each in far["matches"]] == [300_001]


def test_a_signal_stops_a_slow_search(app, llm):
    offering(app, "file")
    app.put("big", "a" * 30_000_000)
    llm.will(acts(grep("(.{900})+b", path="big")))
    with app.running(when=lambda: llm.frames and app.events("llm_called")) as process:
        process.terminate()
        assert process.wait(30) == 130


def test_lint(app):
    offering(app, "file", "lint")
    lint = [{"kind": "lint", "skill_path": path} for path in ("reyn/project/main", "workspace:new", "absent", "..")]
    _, good, bad, *failed = tried(app, file("write", "workspace:new/skill.md", content="---\nname: x\n---\n"), *lint)
    assert (good["passed"], good["issues"], bad["status"], bad["passed"]) == (True, [], "ok", False)
    assert any("`entry` is missing" in issue for issue in bad["issues"])
    assert statuses(failed) == ["error", "denied"]


def test_edits_from_several_processes_all_land(app, llm):
    edit = file("edit", "out/log.txt", old_string="END", new_string="${artifact.text}\nEND")
    app.skill(phases={"only": {"preprocessor": [{"type": "run_op", "op": edit}]}}, permissions=OUT)
    app.configure(permissions={"file.write": "allow"})
    app.put("out/log.txt", "END")
    llm.always(ends())
    lines = {name: [f"{name}{number}" for number in range(60)] for name in "abc"}
    for name, rows in lines.items():
        app.put(f"{name}.jsonl", "".join(f'"{row}"\n' for row in rows))
    batches = [app.spawn("batch", "main", f"{name}.jsonl") for name in lines]
    assert [(batch.communicate(), batch.returncode)[1] for batch in batches] == [0, 0, 0]
    assert sorted(app.read("out/log.txt").split()) == sorted(["END", *(row for rows in lines.values() for row in rows)])
