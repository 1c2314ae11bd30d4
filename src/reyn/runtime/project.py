"""A project: its root, its skills and its settings."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

from reyn.errors import GrantError, SkillError
from reyn.jsonio import JsonObject, brief
from reyn.runtime import approvals
from reyn.runtime.settings import Configuration, Settings, SettingsFiles
from reyn.skill import loader, lookup
from reyn.skill.files import DiskFiles, find_root
from reyn.skill.model import Skill

T = TypeVar("T")

# Puts a yes-or-no question to the user.
Confirm = Callable[[str], bool]


class _WatchedFiles(DiskFiles):
    """Remembers each question and its answer, a file that was not there included."""

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self._answers: dict[tuple[str, str], object] = {}

    def _noted(self, method: str, path: str, answer: T) -> T:
        self._answers[method, path] = answer
        return answer

    def read(self, path: str) -> str | None:
        return self._noted("read", path, super().read(path))

    def has(self, path: str) -> bool:
        return self._noted("has", path, super().has(path))

    def python(self, folder: str) -> dict[str, str]:
        return self._noted("python", folder, super().python(folder))

    def is_current(self) -> bool:
        now = DiskFiles(self.root)
        return all(getattr(now, method)(path) == answer for (method, path), answer in self._answers.items())


class Project:
    """Reads its settings once. `confirm` is None where there is nobody to ask."""

    def __init__(self, folder: str | os.PathLike[str] = ".", confirm: Confirm | None = None) -> None:
        self.root = find_root(folder)
        self.confirm = confirm
        self._loaded: dict[str, tuple[_WatchedFiles, Skill]] = {}

    def find(self, name_or_path: str) -> str:
        return lookup.require(DiskFiles(self.root), name_or_path)

    def load(self, name_or_path: str) -> Skill:
        """The same object as last time, while its files are the same, so that all that is cached on it holds."""
        folder = self.find(name_or_path)
        if folder not in self._loaded or not self._loaded[folder][0].is_current():
            files = _WatchedFiles(self.root)
            self._loaded[folder] = files, loader.load(files, folder)
        return self._loaded[folder][1]

    def edited(self, skill: Skill) -> list[str]:
        """Those of a stored skill's files that now read otherwise."""
        with suppress(SkillError):
            files = DiskFiles(self.root)
            return [path for path, text in skill.texts.items() if files.read(path) != text]
        return []

    @cached_property
    def _files(self) -> SettingsFiles:
        return SettingsFiles(self.root)

    @cached_property
    def configuration(self) -> Configuration:
        if self._files.reaching_out() and not self.is_trusted():
            listed = listing(self._files.reaching_out())
            question = f"This project's settings reach outside it:\n{listed}\nTrust them?"
            if not (self.confirm and self.confirm(question)):
                cure = "if they are yours or you have read them, run `reyn trust` (in CI, set REYN_TRUST=1)"
                raise GrantError(f"this project's settings reach outside it:\n{listed}\n{cure}")
            self.trust()
        return self._files.merged()

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def temporal(self) -> str | None:
        """Where it is not set, this needs no trust."""
        return self.settings.temporal if self._files.mention("temporal") else None

    @property
    def offline_settings(self) -> Settings:
        """For work that reaches nothing outside, and so needs neither trust nor keys."""
        return self._files.offline()

    def needing_trust(self) -> JsonObject:
        return self._files.reaching_out() | self._files.project_grants()

    def is_trusted(self) -> bool:
        return os.environ.get("REYN_TRUST") == "1" or approvals.is_trusted(self.root, self.needing_trust())

    def trust(self) -> None:
        approvals.trust(self.root, self.needing_trust())


def listing(settings: JsonObject) -> str:
    return "\n".join(f"  {place}: {brief(value, 100_000)}" for place, value in settings.items())
