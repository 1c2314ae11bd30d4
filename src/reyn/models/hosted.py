"""What every model behind HTTP shares: the one layer of retries, stepping down, and naming the outcome."""

from __future__ import annotations

import asyncio
import random
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module
from typing import ClassVar, Literal, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

from msgspec.structs import replace

from reyn.errors import SettingsError, Wait, WorkflowPausedError
from reyn.jsonio import JsonObject
from reyn.kernel.calls import Completion, Menu, ModelCall, Usage
from reyn.models import preload, prices, prompt
from reyn.models.base import ModelSpec, Report
from reyn.models.endpoint import find_endpoint
from reyn.models.faults import Cause, Fault
from reyn.models.providers import PROVIDERS, cache_style, dialect_of
from reyn.models.reading import read_reply
from reyn.models.reply_schema import ReplySchema
from reyn.models.token_counts import CountJudge, estimated_usage

Mode = Literal["schema", "json", "prompt"]

_CACHE_MARKS: dict[str | None, JsonObject] = {
    "anthropic": {"cache_control": {"type": "ephemeral"}},
    "openai": {"prompt_cache_breakpoint": {"mode": "explicit"}},
}
_OUR_PARAMETERS = ("model", "messages", "system", "response_format", "stream", "n", "tools")
# Other clients take these beside a model's name. In a request's body they would hand a key to the wrong server.
_CLIENT_OPTIONS = ("api_key", "api_base", "base_url", "headers", "extra_headers")
_FIRST_DELAY, _LONGEST_DELAY, _LONGEST_ASKED_DELAY = 0.5, 8.0, 120.0
# How often a call may meet a rate limit for free while others are getting through.
_QUEUED_RETRIES = 20
_DETAIL_WIDTH = 500
_ANY_SCHEMA = b""


class Request(NamedTuple):
    messages: list[JsonObject]
    mode: Mode
    schema: ReplySchema
    marked: bool  # whether the messages hold a cache breakpoint


class Answer(NamedTuple):
    text: str
    usage: Usage
    ending: Literal["complete", "cut", "refused", "discarded"] = "complete"


@dataclass
class _Pace:
    """A rate limit is on a model at an address, so the classes that name the same one share this."""

    held_until: float = 0.0
    answers: int = 0


_paces: WeakValueDictionary[tuple[str, str], _Pace] = WeakValueDictionary()


class HostedModel(ABC):
    modes: ClassVar[tuple[Mode, ...]]  # from the strongest down
    library: ClassVar[str]  # what `send` imports

    def __init__(self, spec: ModelSpec) -> None:
        provider, _, self.model = spec.name.partition("/")
        self.spec, self.provider = spec, PROVIDERS[provider]
        self.endpoint = find_endpoint(self.provider, spec)
        self.parameters = {name: value for name, value in spec.parameters.items() if value is not None}
        for name in _OUR_PARAMETERS:
            if name in self.parameters:
                raise SettingsError(f"Reyn decides `{name}` itself: remove it from the class of {spec.name}")
        for name in _CLIENT_OPTIONS:
            if name in self.parameters:
                raise SettingsError(
                    f"`{name}` is not a request parameter: remove it from the class of {spec.name}\n"
                    f"  the address comes from {self.provider.address_variables[0]}, "
                    f"and the key from {self.endpoint.key_variable}"
                )
        self._cache_mark = _CACHE_MARKS.get(cache_style(spec.name))
        self._schemas: WeakKeyDictionary[Menu, ReplySchema] = WeakKeyDictionary()
        self._stepped_down: dict[bytes, Mode] = {}
        self._pace = _paces.setdefault((self.endpoint.url, self.model), _Pace())
        self._counts = CountJudge(self.provider.cuts_prompts)
        self._library = preload.start(import_module, self.library)

    @abstractmethod
    async def send(self, request: Request) -> Answer:
        """One attempt. Raises Fault."""

    async def complete(self, call: ModelCall, report: Report) -> Completion:
        schema = self._schemas.get(call.menu)
        if schema is None:
            schema = self._schemas[call.menu] = ReplySchema(call.menu, dialect_of(self.provider, self.model))
        try:
            request, answer = await self._ask(call, schema, report)
        except Fault as fault:
            return self._give_up(fault)
        usage, dropped = self._account(request, answer, report)
        if failure := self._failure(answer, usage, dropped):
            return Completion(failure=failure, text=self.endpoint.scrub(answer.text), usage=usage)
        try:
            if answer.ending == "discarded":
                raise ValueError("the provider ended the reply early, or found that it broke the schema")
            reply = read_reply(answer.text)
            return Completion(reply=schema.undo(reply) if request.mode == "schema" else reply, usage=usage)
        except ValueError as error:
            return Completion(unreadable=str(error), text=self.endpoint.scrub(answer.text), usage=usage)

    async def _ask(self, call: ModelCall, schema: ReplySchema, report: Report) -> tuple[Request, Answer]:
        """Asks in the strongest form that the server takes."""
        mode = self._stepped_down.get(schema.encoded) or self._stepped_down.get(_ANY_SCHEMA, self.modes[0])
        refused = schema.encoded
        while True:
            mark = self._cache_mark
            request = Request(prompt.messages(call, mark), mode, schema, bool(mark))
            try:
                answer = await self._retry(request, report)
            except Fault as fault:
                if fault.cause is Cause.CACHE_MARK and mark:
                    self._cache_mark = None
                    message = f"{self.spec.name} takes no cache breakpoint ({self._quote(fault.detail)})"
                    report("llm_retry", {"model": self.spec.name, "message": message})
                elif fault.cause in (Cause.SCHEMA, Cause.FORMAT) and mode != self.modes[-1]:
                    if fault.cause is Cause.FORMAT and mode == "schema":
                        refused = _ANY_SCHEMA
                    mode = self.modes[self.modes.index(mode) + 1]
                    way = "in JSON mode" if mode == "json" else "by the prompt alone"
                    message = f"{self.spec.name} refused the format ({self._quote(fault.detail)}); asking {way}"
                    report("schema_refused", {"model": self.spec.name, "mode": mode, "message": message})
                else:
                    raise
            else:
                # Remembered only once it has worked, since the refusal may have had another cause.
                if mode != self.modes[0]:
                    self._stepped_down[refused] = mode
                return request, answer

    async def _retry(self, request: Request, report: Report) -> Answer:
        attempt = forgiven = 0
        while True:
            answers = self._pace.answers
            # Another call may put the time back while this one sleeps.
            while (held := self._pace.held_until - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(held * random.uniform(1, 1.25))
            try:
                return await self._attempt(request)
            except Fault as fault:
                attempt += 1
                limited = fault.cause is Cause.RATE_LIMIT
                if limited and self.spec.retries and self._pace.answers > answers and forgiven < _QUEUED_RETRIES:
                    forgiven += 1
                delay = fault.delay
                if delay is None:
                    delay = min(_FIRST_DELAY * 2 ** min(attempt - 1, 8), _LONGEST_DELAY) * random.uniform(0.75, 1)
                if not (limited or fault.cause is Cause.DOWN) or delay > _LONGEST_ASKED_DELAY:
                    raise
                if limited:
                    self._pace.held_until = max(self._pace.held_until, time.monotonic() + delay)
                if attempt - forgiven > self.spec.retries:
                    raise
                message = f"{self.spec.name}: {self._quote(fault.detail)}; trying again in {delay:.1f} s"
                report(
                    "llm_retry",
                    {"model": self.spec.name, "attempt": attempt, "delay": delay, "message": message},
                )
            if not limited:
                await asyncio.sleep(delay)

    async def _attempt(self, request: Request) -> Answer:
        await preload.finish(self._library)
        # The price list loads while the provider works on the first request.
        price_list = prices.needs_list(self.spec.name) and preload.start(prices.has_price, self.spec.name)
        try:
            async with asyncio.timeout(self.spec.timeout or None):
                answer = await self.send(request)
        except TimeoutError:
            detail = f"no answer in {self.spec.timeout:g} s, which is safety.timeout.llm_call_seconds"
            raise Fault(Cause.DOWN, detail) from None
        self._pace.answers += 1
        if price_list:
            await preload.finish(price_list)
        return answer

    def _give_up(self, fault: Fault) -> Completion:
        name, url, variable = self.spec.name, self.endpoint.url, self.endpoint.key_variable
        said = self._quote(fault.detail)
        if fault.cause is Cause.TOO_LONG:
            cure = "shorten the input, or choose a model with a larger context"
            return Completion(failure=f"the prompt is too long for {name} ({said})\n  {cure}")
        if fault.cause is Cause.OVERSIZE:
            return Completion(failure=f"the reply of {name} is {said}\n  ask for less")
        if fault.cause is Cause.BLOCKED:
            return Completion(failure=f"{name} refused the prompt ({said})")
        wait = f"wait {fault.delay:.0f} s" if fault.delay else "wait"
        what, cure = {
            Cause.DOWN: (f"is not answering at {url}", "check the address and that the server is up"),
            Cause.RATE_LIMIT: ("is rate limited", f"{wait}, or run fewer calls at once"),
            Cause.QUOTA: ("has no quota left", "add credit or raise the limit with the provider"),
            Cause.KEY: (
                "refused the key" if self.endpoint.key else "wants a key",
                f"set {variable} to a valid one",
            ),
            Cause.NOT_FOUND: (
                f"was not found at {url}",
                "check the model's name, and that the address is whole",
            ),
            Cause.REDIRECT: (
                f"redirects from {url}",
                "a key never follows a redirect, so set the final address",
            ),
        }.get(fault.cause, ("refused the request", "check the model's name and its class's parameters"))
        raise WorkflowPausedError(Wait("provider", f"{name} {what} ({said})\n  {cure}")) from None

    def _account(self, request: Request, answer: Answer, report: Report) -> tuple[Usage, bool]:
        """What the call used and cost, and whether the server dropped much of the prompt."""
        name, usage, sent = self.spec.name, answer.usage, prompt.whole_text(request.messages)
        verdict = self._counts.judge(sent, usage) if usage.input_tokens else "uncounted"
        if verdict == "uncounted":
            # Taken as free, such calls would never reach a budget.
            guess = estimated_usage(sent, answer.text)
            usage = replace(
                usage, input_tokens=guess.input_tokens, output_tokens=usage.output_tokens or guess.output_tokens
            )
            report("usage_doubted", {"model": name, "message": f"{name} counted no tokens, so they are estimated"})
        elif verdict == "unsure":
            message = (
                f"{name} counted only {usage.input_tokens} tokens in {len(sent):,} characters: "
                "either it does not count, or it dropped most of the prompt"
            )
            report("usage_doubted", {"model": name, "message": message})
        if usage.cost is None:
            usage = replace(usage, cost=prices.cost_of(name, usage))
        return usage, verdict == "dropped"

    def _failure(self, answer: Answer, usage: Usage, dropped: bool) -> str | None:
        name = self.spec.name
        if answer.ending == "refused":
            return f"{name} refused to answer: {self._quote(answer.text)}"
        if answer.ending == "cut":
            return (
                f"the reply of {name} was cut at its token limit, after {usage.output_tokens} tokens\n"
                "  raise `max_tokens` for its class under `models` (or the server's context), or ask for less"
            )
        if dropped:
            return (
                f"{name} read only {usage.input_tokens} tokens of the prompt, and dropped the rest\n"
                "  raise the server's context (OLLAMA_CONTEXT_LENGTH for Ollama), or shorten the input"
            )
        return None

    def _quote(self, text: str) -> str:
        """A server's words as one short, printable line with no key in it."""
        text = self.endpoint.scrub(text)
        line = "".join(char if char.isprintable() else " " for char in text[:_DETAIL_WIDTH])
        return " ".join(line.split()) + ("…" if len(text) > _DETAIL_WIDTH else "")
