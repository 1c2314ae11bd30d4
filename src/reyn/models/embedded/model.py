"""The embedded back end as the runtime sees it."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from reyn.errors import SettingsError, Wait, WorkflowPausedError, suggest
from reyn.kernel.calls import Completion, ModelCall
from reyn.models.base import ModelSpec, Report
from reyn.models.embedded.install import install, is_installed
from reyn.models.embedded.layout import locate

if TYPE_CHECKING:
    from reyn.models.embedded.engine import Engine

_MAX_TOKENS = 1024


class _Worker:
    """One loaded model, and the one thread on which its calls queue."""

    def __init__(self, folder: str) -> None:
        self.thread = ThreadPoolExecutor(1, "reyn-embedded")
        self._folder = folder
        self._engine: Engine | None = None

    def engine(self, checkpoint: Callable[[], None]) -> Engine:
        if self._engine is None:
            from reyn.models.embedded.engine import Engine

            try:
                self._engine = Engine(Path(self._folder), checkpoint)
            except CancelledError:
                raise
            except Exception as error:  # onnxruntime's errors have no base of their own
                message = (
                    f"the embedded model could not be loaded: {str(error) or type(error).__name__}\n"
                    f"  if memory is not short, delete {self._folder} and resume, to have it made again"
                )
                raise WorkflowPausedError(Wait("provider", message)) from None
        return self._engine


# Classes that name the same model share its memory.
_workers: WeakValueDictionary[str, _Worker] = WeakValueDictionary()


class EmbeddedModel:
    def __init__(self, spec: ModelSpec) -> None:
        self._source = locate(spec.name.removeprefix("local/"))
        parameters = {name: value for name, value in spec.parameters.items() if value is not None}
        self._max_tokens = parameters.pop("max_tokens", _MAX_TOKENS)
        if type(self._max_tokens) is not int or self._max_tokens < 1:
            raise SettingsError(f"`max_tokens` of {spec.name} is {self._max_tokens!r}\n  give a whole number above 0")
        for name in parameters:
            cure = suggest(name, ["max_tokens"], "remove it: the embedded engine takes only `max_tokens`")
            raise SettingsError(f"{spec.name} has no parameter `{name}`\n  {cure}")
        self._installing = asyncio.Lock()
        self._worker: _Worker | None = None

    async def complete(self, call: ModelCall, report: Report) -> Completion:
        async with self._installing:
            if self._worker is None:
                if not is_installed(self._source):
                    await install(self._source, report)
                self._worker = _workers.setdefault(self._source.target, _Worker(self._source.target))
        worker, loop, over = self._worker, asyncio.get_running_loop(), threading.Event()

        def checkpoint() -> None:
            if over.is_set():
                raise CancelledError

        def show(tokens: int) -> None:
            if not over.is_set():
                report("progress", {"tokens": tokens})

        def on_tokens(tokens: int) -> None:
            loop.call_soon_threadsafe(show, tokens)

        def answer() -> Completion:
            return worker.engine(checkpoint).answer(call, self._max_tokens, checkpoint, on_tokens)

        try:
            return await loop.run_in_executor(worker.thread, answer)
        finally:
            over.set()

    async def close(self) -> None:
        self._worker = None
