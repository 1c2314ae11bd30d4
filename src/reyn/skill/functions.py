"""What can be told of a skill's Python without running it."""

from __future__ import annotations

import symtable
import warnings

from reyn.errors import Problem, suggest
from reyn.skill.document import Node

# With one of these, a module may define names that its text does not show.
_DYNAMIC = ("import *", "globals()", "__getattr__", "setattr(", "exec(")


def mistakes(source: str, file: str, function: Node) -> list[Problem]:
    """Why the module cannot give the function. Found now, it costs no model call."""
    try:
        with warnings.catch_warnings(action="ignore"):
            symbols = symtable.symtable(source, file, "exec").get_symbols()
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        message = f"this is not valid Python: {type(error).__name__}: {getattr(error, 'msg', error)}"
        return [Problem(file, getattr(error, "lineno", None) or 1, message, "mend that line")]
    names = {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()}
    if function.value in names or any(sign in source for sign in _DYNAMIC):
        return []
    cure = suggest(function.value, names, "define it at the module's top level")
    return [function.problem(f"{file} has no function `{function.value}`", cure)]
