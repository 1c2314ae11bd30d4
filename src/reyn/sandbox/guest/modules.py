"""Imports a skill's modules from memory.

They live in a package of their own, so a skill's `json.py` is seen by that skill's code and by no library.
"""

import builtins
import marshal
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

PACKAGE = "_skill"

# A module's dotted name -> its file, and its bytecode or the text that would not compile.
# A folder without an __init__.py has no file.
Bundle = dict[str, tuple[str, bytes | str]]


def compile_all(folder: str, sources: dict[str, str]) -> Bundle:
    bundle: Bundle = {PACKAGE: ("", "")}
    for file, text in sources.items():
        parts = [PACKAGE, *file.removesuffix(".py").removesuffix("/__init__").split("/")]
        for end in range(2, len(parts)):
            bundle.setdefault(".".join(parts[:end]), ("", ""))
        path, text = os.path.join(folder, file), text.removeprefix("\ufeff")
        try:
            bundle[".".join(parts)] = (path, marshal.dumps(compile(text, path, "exec")))
        except Exception:  # It fails again, and is reported, only if it is imported.
            bundle[".".join(parts)] = (path, text)
    return bundle


class SkillModules:
    """A finder and a loader. `check` may refuse the name of a module from outside the skill."""

    def __init__(self, bundle: Bundle, check: Callable[[str], None]) -> None:
        self._bundle = bundle
        self._check = check
        self._builtins = {**vars(builtins), "__import__": self._import}
        sys.meta_path.insert(0, self)

    def load(self, name: str) -> ModuleType:
        __import__(full := f"{PACKAGE}.{name}")
        return sys.modules[full]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._bundle:
            return None
        is_package = any(other.startswith(f"{name}.") for other in self._bundle)
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path, code = self._bundle[module.__name__]
        if path:
            vars(module).update(__file__=path, __builtins__=self._builtins)
            exec(marshal.loads(code) if isinstance(code, bytes) else compile(code, path, "exec"), vars(module))

    def _is_own(self, name: str, importer: object) -> bool:
        top = name.partition(".")[0]
        if (own := f"{PACKAGE}.{top}") not in self._bundle:
            return False
        if own == importer and not self._bundle[own][0].endswith("/__init__.py"):
            return False  # In statistics.py, `import statistics` can only mean the library.
        # As in ordinary Python, a bare folder does not hide a library.
        return bool(self._bundle[own][0]) or top not in sys.stdlib_module_names

    def _import(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        # Native code imports through its caller's hook (strptime does), and passes an empty list.
        if level == 0 and fromlist != []:
            if self._is_own(name, globals and globals.get("__name__")):
                return __import__(name, {"__package__": PACKAGE}, None, fromlist, 1)
            self._check(name)
        return __import__(name, globals, locals, fromlist, level)
