"""Running, resuming and watching skills from Python."""

from __future__ import annotations

import asyncio
import json
import os
import queue
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import suppress
from typing import Any, TypedDict, Unpack

import msgspec
from msgspec.structs import replace

from reyn import jsonio
from reyn.api.background import runtime_for, submit
from reyn.errors import InputError, OutputError
from reyn.journal.records import Event
from reyn.jsonio import Json, JsonObject
from reyn.models.base import Model
from reyn.runtime.options import Options
from reyn.runtime.results import Data, Result
from reyn.runtime.runtime import Runtime, new_id
from reyn.runtime.waits import Decision

SkillName = str | os.PathLike[str]
Work = Callable[[Runtime, Options], Awaitable[Result]]

_STOP_SECONDS = 5


class ResumeOptions(TypedDict, total=False):
    project: str | os.PathLike[str]
    temporal: str
    model: str | Model
    max_phase_visits: int
    max_tokens: int
    max_cost: float
    phase_seconds: float


class RunOptions(ResumeOptions, total=False):
    strict: bool
    output_language: str
    allow_shell: bool
    allow_unsafe_python: bool


def run(
    skill: SkillName,
    input: Any,
    *,
    run_id: str | None = None,
    output: type[Data] | None = None,
    **options: Unpack[RunOptions],
) -> Result[Data]:
    """Runs a skill, by name or path, to its end.

    `input` is text, an artifact or bare data; a dataclass, a msgspec Struct or a pydantic model stands for its fields.
    With `output`, the result's `data` is converted to that type. Raises a ReynError for any other ending.
    """
    return _wait(_perform(_starting(skill, input, run_id), output, options))


async def arun(
    skill: SkillName,
    input: Any,
    *,
    run_id: str | None = None,
    output: type[Data] | None = None,
    **options: Unpack[RunOptions],
) -> Result[Data]:
    """As `run`. If it is cancelled, the run is left interrupted, and can be resumed."""
    return await _await(_perform(_starting(skill, input, run_id), output, options))


def resume(
    run_id: str,
    *,
    answer: str | None = None,
    retry: bool = False,
    skip: bool = False,
    op: str | None = None,
    output: type[Data] | None = None,
    **options: Unpack[ResumeOptions],
) -> Result[Data]:
    """Goes on with a paused or interrupted run, or gives a finished one's result again."""
    return _wait(_perform(_resuming(run_id, Decision(answer, retry, skip, op)), output, options))


async def aresume(
    run_id: str,
    *,
    answer: str | None = None,
    retry: bool = False,
    skip: bool = False,
    op: str | None = None,
    output: type[Data] | None = None,
    **options: Unpack[ResumeOptions],
) -> Result[Data]:
    """As `resume`."""
    return await _await(_perform(_resuming(run_id, Decision(answer, retry, skip, op)), output, options))


def stream(
    skill: SkillName, input: Any, *, run_id: str | None = None, **options: Unpack[RunOptions]
) -> Iterator[JsonObject]:
    """Runs a skill, and yields each event as it is committed. After the last, it raises what `run` would."""
    events: queue.SimpleQueue[JsonObject | None] = queue.SimpleQueue()
    call = _Call(_perform(_starting(skill, input, run_id, events.put), None, options))
    call.future.add_done_callback(lambda _: events.put(None))
    try:
        yield from iter(events.get, None)
        call.future.result()
    finally:
        call.stop()


async def astream(
    skill: SkillName, input: Any, *, run_id: str | None = None, **options: Unpack[RunOptions]
) -> AsyncIterator[JsonObject]:
    """As `stream`."""
    events: asyncio.Queue[JsonObject | None] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def put(event: JsonObject | None) -> None:
        with suppress(RuntimeError):  # the caller's loop has closed
            loop.call_soon_threadsafe(events.put_nowait, event)

    call = _Call(_perform(_starting(skill, input, run_id, put), None, options))
    call.future.add_done_callback(lambda _: put(None))
    try:
        while event := await events.get():
            yield event
        call.future.result()
    finally:
        await call.astop()


def _starting(
    skill: SkillName, input: Any, run_id: str | None, tell: Callable[[JsonObject], None] | None = None
) -> Work:
    name, value, chosen = os.fspath(skill), _as_json(input), new_id() if run_id is None else run_id

    def listener(event: Event) -> None:
        if tell and event.seq:
            tell(jsonio.decode(jsonio.encode(event.as_json())))  # a copy, since the run still uses these values

    async def work(runtime: Runtime, options: Options) -> Result:
        if not tell:
            return await runtime.run(name, value, options, chosen)
        # A run that is resumed or repeated is told from its start.
        for event in await runtime.earlier_events(chosen, name, value):
            listener(event)
        with runtime.listeners.following(chosen, listener):
            return await runtime.run(name, value, options, chosen)

    return work


def _resuming(run_id: str, decision: Decision) -> Work:
    return lambda runtime, options: runtime.resume(run_id, options, decision)


def _as_json(input: Any) -> Json:
    def fields_of(value: Any) -> Json:
        if not hasattr(value, "model_dump"):
            raise TypeError(f"a {type(value).__name__} is not JSON")
        return value.model_dump(mode="json")

    try:
        # The standard encoder refuses NaN, where msgspec's would write null.
        return json.loads(json.dumps(msgspec.to_builtins(input, enc_hook=fields_of, str_keys=True), allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the input is refused: {error}") from None


async def _perform(work: Work, output: type[Data] | None, given: ResumeOptions) -> Result[Data]:
    fields: JsonObject = dict(given)
    async with runtime_for(os.fspath(fields.pop("project", ".")), fields.pop("temporal", None)) as runtime:
        with runtime.naming(fields.get("model")) as fields["model"]:
            result = await work(runtime, Options.of(fields))
    try:
        validate = getattr(output, "model_validate", None) or (lambda data: msgspec.convert(data, output or Any))
        return replace(result, data=validate(result.data))
    except ValueError as error:
        failure = OutputError(f"the result of {result.run_id} is no {getattr(output, '__name__', output)}: {error}")
        failure.run_id = result.run_id
        raise failure from None


class _Call:
    """Work on the background loop. Stopping it waits until it has given its run up, so that a resume can follow."""

    def __init__(self, work: Coroutine[Any, Any, Result[Any]]) -> None:
        self._over = threading.Event()
        self.future = submit(self._watched(work))

    async def _watched(self, work: Coroutine[Any, Any, Result[Any]]) -> Result[Any]:
        try:
            return await work
        finally:
            self._over.set()

    def stop(self) -> None:
        self.future.cancel()
        self._over.wait(_STOP_SECONDS)

    async def astop(self) -> None:
        if not self._over.is_set():
            await asyncio.to_thread(self.stop)


def _wait(work: Coroutine[Any, Any, Result[Data]]) -> Result[Data]:
    call = _Call(work)
    try:
        return call.future.result()
    finally:
        call.stop()


async def _await(work: Coroutine[Any, Any, Result[Data]]) -> Result[Data]:
    call = _Call(work)
    try:
        return await asyncio.wrap_future(call.future)
    finally:
        await call.astop()
