"""The first files of a project and of a skill. Nothing is ever overwritten."""

from __future__ import annotations

import re
from importlib.resources import files
from pathlib import Path

from reyn.errors import ConflictError, UsageError

FIRST_SKILL = "hello"

_SKILL_FILES = ("skill.md", "phases/answer.md", "artifacts/reply.yaml", "tests/first.yaml")
_IGNORED = ("reyn.local.yaml", "reyn/local/")


def _template(name: str) -> str:
    return files("reyn.authoring").joinpath("templates", name).read_text(encoding="utf-8")


def init_project(root: Path) -> list[Path]:
    """Gives the files that it wrote."""
    written = []
    if not (settings := root / "reyn.yaml").exists():
        settings.write_text(_template("reyn.yaml"), encoding="utf-8")
        written.append(settings)
    ignore = root / ".gitignore"
    ignored = ignore.read_bytes() if ignore.exists() else b""
    if missing := [line.encode() for line in _IGNORED if line.encode() not in ignored.split()]:
        with ignore.open("ab") as file:
            file.write(b"\n" * (ignored[-1:] not in (b"", b"\n")) + b"\n".join(missing) + b"\n")
        written.append(ignore)
    return written + ([] if (root / "reyn/project").exists() else new_skill(root, FIRST_SKILL))


def new_skill(root: Path, name: str, local: bool = False) -> list[Path]:
    if not re.fullmatch(r"[^\W\d][\w-]{0,63}", name):
        raise UsageError(
            f"`{name}` cannot be a skill's name\n  use letters, digits, `_` and `-`, and begin with a letter"
        )
    for home in ("project", "local"):
        if (root / "reyn" / home / name).exists():
            raise ConflictError(f"reyn/{home}/{name} exists\n  choose another name")
    folder = root / "reyn" / ("local" if local else "project") / name
    spelled = f'"{name}"' if name.lower() in ("true", "false", "null") else name
    for file in _SKILL_FILES:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(_template(f"skill/{file}").replace("NAME", spelled), encoding="utf-8")
    return [folder / file for file in _SKILL_FILES]
