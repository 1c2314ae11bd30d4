"""A child's whole life: read one request, run it, write one reply."""

import json
import marshal
import math
import os
import sys

from . import modules, wire

_UNSAFE = "give the step `mode: unsafe`"
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class StepError(Exception):
    """A mistake whose text needs no exception's name before it."""


class Rules:
    def __init__(self, limits: list[int], importable: list[str] | None) -> None:
        self.memory_bytes, self.value_bytes, self.depth = limits
        self.safe = importable is not None
        self.can_load_modules = True
        # Given back when a step fails, so that one that used up its memory can still be reported.
        self.reserve = bytes(4 << 20)
        self._importable = {name.partition(".")[0] for name in importable or ()}

    def check_import(self, name: str) -> None:
        top = name.partition(".")[0]
        if self.safe and top not in self._importable:
            raise ModuleNotFoundError(
                f"safe Python may not import `{top}`, and the skill has no {top}.py; "
                f"add it to python.allowed_modules in reyn.yaml, or {_UNSAFE}"
            )
        if not self.can_load_modules and top not in sys.modules:
            raise ModuleNotFoundError(
                f"this kernel has no Landlock, so safe Python can import only the standard library; "
                f"to use `{top}`, {_UNSAFE}"
            )


def serve(channel: int, rules: Rules) -> None:
    _write(channel, wire.HEADER.pack(wire.READY, pid := os.getpid()))
    kind, size = wire.HEADER.unpack(_read(channel, wire.HEADER.size))
    folder, code, *call = marshal.loads(_read(channel, size))
    try:
        if kind == wire.COMPILE:
            reply = marshal.dumps(modules.compile_all(folder, code))
        else:
            bundle = marshal.loads(code) if isinstance(code, bytes) else modules.compile_all(folder, code)
            reply = _to_json(_call(bundle, rules, *call), rules)
        kind = wire.VALUE
    except BaseException as error:
        rules.reserve = b""
        kind, reply = wire.ERROR, _describe(error, folder, rules).encode(errors="replace")
    if os.getpid() == pid:  # An unsafe step may have forked, and returned in both processes.
        _write(channel, wire.HEADER.pack(kind, len(reply)) + reply)


def _read(channel: int, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if not (chunk := os.read(channel, min(size - len(data), 1 << 20))):
            os._exit(1)
        data += chunk
    return data


def _write(channel: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(channel, rest) :]


def _call(bundle: modules.Bundle, rules: Rules, module: str, function: str, argument: bytes) -> object:
    value = json.loads(argument.decode())
    file = module.replace(".", "/") + ".py"
    if f"{modules.PACKAGE}.{module}" not in bundle:
        raise StepError(f"the skill has no {file}; check the step's `module`")
    found = getattr(modules.SkillModules(bundle, rules.check_import).load(module), function, None)
    if not callable(found):
        raise StepError(f"{file} has no function `{function}`; define it, or check the step's `function`")
    return found(value)


def _to_json(value: object, rules: Rules) -> bytes:
    try:
        flaw = _flaw(value, rules.depth)
    except RecursionError:
        raise StepError(
            f"the return value holds itself, or is nested more than {rules.depth} levels deep; flatten it"
        ) from None
    if flaw:
        raise StepError(f"the return value is not JSON: result{flaw}")
    try:
        encoded = _encode(value).encode()
    except UnicodeEncodeError:
        raise StepError("the return value holds text that is not valid Unicode; remove lone surrogates") from None
    if len(encoded) > rules.value_bytes:
        raise StepError(f"the return value is larger than {rules.value_bytes >> 20} MiB; return less")
    return encoded


def _flaw(value: object, depth: int) -> str | None:
    """Where and why `value` is not JSON. The encoder would quietly turn a key such as 1 into "1"."""
    if value is None or isinstance(value, (str, int)):
        return None
    if isinstance(value, float):
        return None if math.isfinite(value) else f" is {value}; use a finite number or None"
    if not isinstance(value, (dict, list, tuple)):
        return f" is of type {type(value).__name__}; convert it to a dict, list, str, number, bool or None"
    if depth == 0:
        raise RecursionError
    is_object = isinstance(value, dict)
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if is_object and not isinstance(key, str):
            return f" has the key {key!r}; make every key a string"
        if flaw := _flaw(item, depth - 1):
            return f"[{key!r}]{flaw}"
    return None


def _describe(error: BaseException, folder: str, rules: Rules) -> str:
    if isinstance(error, StepError):
        return str(error)
    name, place = type(error).__name__, _place(error, os.path.join(folder, ""))
    if isinstance(error, MemoryError):
        return f"it ran out of memory{place}; work on less at once, within {rules.memory_bytes >> 20} MiB"
    if isinstance(error, SystemExit):
        return f"it called sys.exit({error.code!r}){place}; return a value or raise an exception instead"
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    text = text.replace(f"{modules.PACKAGE}.", "")[:2000]
    described = f"{name}: {text}{place}" if text else f"{name}{place}"
    if rules.safe and isinstance(error, PermissionError):
        return f"{described}; safe Python has no files, network or processes: pass the data in, or {_UNSAFE}"
    return described


def _place(error: BaseException, folder: str) -> str:
    """The skill's own line that was nearest to the error."""
    places: list[tuple[str, int | None]] = []
    trace = error.__traceback__
    while trace:
        if trace.tb_frame.f_globals.get("__name__", "").startswith(f"{modules.PACKAGE}."):
            places.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno))
        trace = trace.tb_next
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
    for file, line in reversed(places):
        if file.startswith(folder):
            return f" ({file.removeprefix(folder)}:{line})"
    return ""
