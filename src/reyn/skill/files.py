"""Where a skill's text comes from: the disk, or the copy that a run has kept.

Paths are relative to the project's root where they can be, so a stored run survives a move of the project.
"""

from __future__ import annotations

import os
import posixpath
import re
import stat

from reyn import limits
from reyn.errors import Problem, SkillError

STDLIB = "<stdlib>"
PROJECT_HOMES = ("reyn/project", "reyn/local")
SKILL_HOMES = (*PROJECT_HOMES, STDLIB)
SHARED_HOMES = ("reyn/shared", f"{STDLIB}/shared")

_SECRET_NAME = re.compile(
    r"(^|/)(\.[^/]*|reyn\.local\.yaml|id_(rsa|dsa|ecdsa|ed25519)(_\w+)?|[^/]*\.(pem|key|p12|pfx|ppk|jks))(/|$)",
    re.IGNORECASE,
)
_STDLIB_FOLDER = os.path.realpath(os.path.join(__file__, "../../stdlib"))


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_secret(relative: str) -> bool:
    return bool(_SECRET_NAME.search(relative))


def is_plainly_under(path: str, folder: str) -> bool:
    return is_within(path, folder) and not is_secret(path.removeprefix(folder))


def on_disk(root: str, path: str) -> str:
    if is_within(path, STDLIB):
        return _STDLIB_FOLDER + path.removeprefix(STDLIB)
    return os.path.normpath(os.path.join(root, path))


def in_project(root: str, absolute: str) -> str:
    """The inverse of `on_disk`."""
    if is_within(absolute, _STDLIB_FOLDER):
        return STDLIB + absolute.removeprefix(_STDLIB_FOLDER)
    return os.path.relpath(absolute, root) if is_within(absolute, root) else absolute


def read_text(location: str, shown_as: str, most_bytes: int = limits.SKILL_FILE_BYTES) -> str | None:
    """A skill or settings file, or None where there is no such file."""
    try:
        status = os.stat(location)
        if not stat.S_ISREG(status.st_mode):
            return None
        if status.st_size > most_bytes:
            raise SkillError(
                [Problem(shown_as, 1, f"the file is larger than {most_bytes // limits.MIB} MiB", "split it up")]
            )
        with open(location, encoding="utf-8-sig") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SkillError([Problem(shown_as, line, "the file is not UTF-8", "save it as UTF-8")]) from None
    except OSError as error:
        problem = Problem(shown_as, 1, f"the file cannot be read: {error.strerror}", "check its name and mode")
        raise SkillError([problem]) from None


class Files:
    """A fixed set of texts."""

    def __init__(self, texts: dict[str, str]) -> None:
        self.texts = texts

    def read(self, path: str) -> str | None:
        return self.texts.get(path)

    def has(self, path: str) -> bool:
        return path in self.texts

    def names(self, folder: str) -> list[str]:
        below = (path.removeprefix(folder + "/") for path in self.texts if is_within(path, folder))
        return sorted({path.split("/")[0] for path in below})

    def python(self, folder: str) -> dict[str, str]:
        """The skill's modules, by their path inside it."""
        prefix = "" if folder == "." else folder + "/"
        found = (path for path in self.texts if path.endswith(".py") and path.startswith(prefix))
        return {path.removeprefix(prefix): self.texts[path] for path in found}


class DiskFiles(Files):
    """Reads the project, and keeps in `texts` all that it has read."""

    def __init__(self, root: str) -> None:
        super().__init__({})
        self.root = root
        self._homes = {root, _STDLIB_FOLDER}

    def read(self, path: str) -> str | None:
        if path in self.texts:
            return self.texts[path]
        location = on_disk(self.root, path)
        if "\0" in path or (text := read_text(location, path)) is None:
            return None
        if posixpath.basename(path) == "skill.md":
            self._homes.add(os.path.dirname(os.path.realpath(location)))
        real = os.path.realpath(location)
        # A skill's text goes to a model, so a link in a cloned project must not pull in the user's files.
        if real != location and not any(is_plainly_under(real, home) for home in self._homes):
            message = "this is a link out of the project, or to a hidden file"
            raise SkillError([Problem(path, 1, message, "copy the file here")])
        self.texts[path] = text
        return text

    def has(self, path: str) -> bool:
        return os.path.isfile(on_disk(self.root, path))

    def names(self, folder: str) -> list[str]:
        location = on_disk(self.root, folder)
        return sorted(os.listdir(location)) if os.path.isdir(location) else []

    def python(self, folder: str) -> dict[str, str]:
        top = on_disk(self.root, folder)
        for here, folders, names in os.walk(top):
            if here != top and {"pyvenv.cfg", "skill.md"} & set(names):
                folders.clear()
                continue
            folders[:] = [name for name in folders if name.isidentifier() and name not in ("tests", "node_modules")]
            for name in names:
                if name.endswith(".py") and not name.startswith("."):
                    self.read(posixpath.normpath(f"{folder}/{os.path.relpath(here, top)}/{name}"))
        return super().python(folder)


def find_root(start: str | os.PathLike[str] = ".") -> str:
    """The nearest folder with a reyn.yaml, going up from `start`; `start` itself if there is none."""
    folder = start = os.path.realpath(start)
    while not os.path.isfile(os.path.join(folder, "reyn.yaml")):
        if folder == (folder := os.path.dirname(folder)):
            return start
    return folder
