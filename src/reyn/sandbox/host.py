"""Calls a skill's Python functions, each in a process of its own."""

import asyncio
import marshal
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from weakref import WeakKeyDictionary

import msgspec

from reyn import jsonio, limits
from reyn.jsonio import Json
from reyn.sandbox import policy
from reyn.sandbox.child import Child, ChildError
from reyn.sandbox.guest import wire
from reyn.sandbox.safe import WarmParent
from reyn.sandbox.unsafe import UnsafeChild

# Safe steps only compute, so more of them than cores would just use up each other's time.
_SAFE_AT_ONCE = min(max(os.cpu_count() or 1, 4), 16)
_UNSAFE_AT_ONCE = 16

# A guess is enough: it decides what is loaded early, not what may be loaded.
_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+([\w.]+)|import[ \t]+([\w., \t]+))", re.MULTILINE)


class Code(msgspec.Struct, frozen=True, eq=False, weakref=True):
    """A skill's Python. Reuse the object: what is compiled from it is kept for as long as it lives."""

    folder: str  # For __file__ and error messages. Code is never read from it.
    sources: dict[str, str]  # "lib/util.py" -> text


class PythonResult(msgspec.Struct, frozen=True):
    value: Json = None
    error: str | None = None
    printed: str = ""


class _Prepared(msgspec.Struct):
    imports: list[str]
    bytecode: bytes | None = None  # Opaque to the host.


class Sandbox:
    def __init__(self, allowed_modules: Sequence[str]) -> None:
        tops = (name.partition(".")[0] for name in allowed_modules)
        self._importable = sorted(policy.SAFE_MODULES.union(allowed_modules, tops))
        self._parent: WarmParent | None = None
        self._prepared: WeakKeyDictionary[Code, _Prepared] = WeakKeyDictionary()
        self._unsafe_children: set[UnsafeChild] = set()
        self._safe_slots = asyncio.Semaphore(_SAFE_AT_ONCE)
        self._unsafe_slots = asyncio.Semaphore(_UNSAFE_AT_ONCE)

    def warm(self, *codes: Code) -> None:
        """Starts the parent, and has it import what `codes` import, without waiting for either."""
        try:
            parent = self._live_parent()
        except (ChildError, OSError):
            return  # The first call meets the same trouble, and reports it.
        for code in codes:
            parent.preload(self._prepare(code).imports)

    async def call(self, code: Code, module: str, function: str, argument: Json, *, timeout: float) -> PythonResult:
        """Runs `function(argument)` confined. Time spent waiting for a turn is not counted."""
        async with self._safe_slots:
            try:
                prepared = self._prepare(code)
                self._live_parent().preload(prepared.imports)
                if prepared.bytecode is None:
                    # By a child that runs none of it, so no call can leave anything here for the next.
                    with closing(self._live_parent().child()) as child:
                        request = marshal.dumps((code.folder, code.sources))
                        prepared.bytecode = bytes(await child.ask(wire.COMPILE, request, wire.START_SECONDS))
                request = _request(code.folder, prepared.bytecode, module, function, argument)
                with closing(self._live_parent().child()) as child:
                    value, error = await _outcome(child, request, timeout)
                    return PythonResult(value, error, child.printed())
            except ChildError as error:
                return PythonResult(error=str(error))
            except OSError as error:
                return _not_started(error)

    async def call_unsafe(
        self,
        code: Code,
        module: str,
        function: str,
        argument: Json,
        *,
        timeout: float,
        cwd: str,
        env: Mapping[str, str],
    ) -> PythonResult:
        """Runs `function(argument)` unconfined. Whatever it starts is ended with it."""
        async with self._unsafe_slots:
            request = _request(code.folder, code.sources, module, function, argument)
            try:
                child = UnsafeChild(cwd, env)
            except OSError as error:
                return _not_started(error)
            self._unsafe_children.add(child)
            with closing(child):
                try:
                    value, problem = await _outcome(child, request, timeout)
                    await child.end(gently=child.has_replied)
                finally:
                    self._unsafe_children.discard(child)
                    await child.end()
                return PythonResult(value, problem, child.printed())

    async def close(self) -> None:
        """Ends every process. Calls still running fail, and a later call starts afresh."""
        parent, self._parent = self._parent, None
        if parent:
            await parent.close()
        await asyncio.gather(*(child.end() for child in self._unsafe_children))

    def _live_parent(self) -> WarmParent:
        if self._parent is None or not self._parent.is_alive():
            if policy.confinement() is None:
                raise ChildError("nothing can confine Python on this machine; pass --allow-unsafe-python")
            self._parent = WarmParent(self._importable)
        return self._parent

    def _prepare(self, code: Code) -> _Prepared:
        if code not in self._prepared:
            statements = (match for text in code.sources.values() for match in _IMPORT.finditer(text))
            named = {name for match in statements for name in re.findall(r"[\w.]+", match[1] or match[2])}
            named |= {name.partition(".")[0] for name in named}
            self._prepared[code] = _Prepared([name for name in self._importable if name in named])
        return self._prepared[code]


def _request(folder: str, code: bytes | dict[str, str], module: str, function: str, argument: Json) -> bytes:
    return marshal.dumps((folder, code, module, function, jsonio.encode(argument)))


async def _outcome(child: Child, request: bytes, timeout: float) -> tuple[Json, str | None]:
    try:
        text = (await child.ask(wire.CALL, request, timeout)).decode()
        if len(text) > limits.MIB:
            return await asyncio.to_thread(jsonio.parse, text), None
        return jsonio.parse(text), None
    except ChildError as error:
        return None, str(error)
    except ValueError as error:
        return None, f"the return value is not JSON: {error}"


def _not_started(error: OSError) -> PythonResult:
    return PythonResult(error=f"its process could not be started: {error}")
