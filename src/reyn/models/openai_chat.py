"""Chat completions, as OpenAI and the servers that follow it speak them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct, json

from reyn.jsonio import Json, JsonObject, encode
from reyn.kernel.calls import Usage
from reyn.limits import MIB
from reyn.models.base import ModelSpec
from reyn.models.faults import Cause, Fault, Response, fault_of, read_body
from reyn.models.hosted import Answer, HostedModel, Request
from reyn.models.prompt import SYSTEM
from reyn.models.providers import cache_style

if TYPE_CHECKING:
    import aiohttp


class _Part(Struct):
    type: str = "text"
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message | None = None
    finish_reason: str | None = None
    error: Json = None


class _Cached(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None
    cost: Json = None


class _Body(Struct):
    choices: list[_Choice]
    usage: _Usage | None = None
    error: Json = None


_decode = json.Decoder(_Body, strict=False).decode


class ChatModel(HostedModel):
    modes = ("schema", "json", "prompt")
    library = "aiohttp"

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self._session: aiohttp.ClientSession | None = None
        self._headers = {"Content-Type": "application/json", **self.endpoint.headers}
        if key := self.endpoint.key:
            header = self.provider.key_header
            self._headers[header] = f"Bearer {key}" if header == "Authorization" else key
        self._explicit_cache = cache_style(spec.name) == "openai"
        # Behind `openai/` may be any server, and there the user's own spelling is the best guess.
        if self.endpoint.official or not spec.name.startswith("openai/"):
            for name in ("max_tokens", "max_completion_tokens"):
                if name in self.parameters:
                    self.parameters[self.provider.token_limit] = self.parameters.pop(name)

    async def send(self, request: Request) -> Answer:
        response = await self._post(encode(self._body(request)))
        try:
            body = _decode(response.body) if response.status == 200 else _Body([])
        except (ValueError, RecursionError):
            body = _Body([])
        choice = body.choices[0] if body.choices else _Choice(finish_reason="error")
        if body.error or choice.error or choice.finish_reason == "error":
            raise fault_of(response)
        message, usage = choice.message or _Message(), self._usage(body.usage or _Usage())
        if message.refusal or choice.finish_reason == "content_filter":
            return Answer(message.refusal or "its content filter blocked the reply", usage, "refused")
        text = message.content or ""
        if isinstance(text, list):
            text = "".join(part.text for part in text if part.type == "text")
        return Answer(text, usage, "cut" if choice.finish_reason == "length" else "complete")

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    def _body(self, request: Request) -> JsonObject:
        body = {"model": self.model, "messages": [{"role": "system", "content": SYSTEM}, *request.messages]}
        extra: JsonObject = dict(self.parameters)
        if request.mode == "schema":
            schema = {"name": "reply", "strict": True, "schema": request.schema.raw}
            extra["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.mode == "json":
            extra["response_format"] = {"type": "json_object"}
        routing = extra.get("provider", {})
        if self.provider.is_router and request.mode != "prompt" and isinstance(routing, dict):
            # Otherwise the request may go to an upstream that ignores the format.
            extra["provider"] = {"require_parameters": True, **routing}
        if request.marked and self._explicit_cache:
            # The automatic breakpoint follows the input, so each call would pay for a write that none reads.
            extra.setdefault("prompt_cache_options", {"mode": "explicit"})
        return body | extra

    async def _post(self, body: bytes) -> Response:
        import aiohttp

        if self._session is None:
            # asyncio allocates 256 KiB for each read. Once glibc has freed a larger block, it no longer maps each anew.
            bytes(MIB)
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
            )
        try:
            # The key goes with the request, since a session's own headers are also sent to a proxy.
            async with self._session.post(
                f"{self.endpoint.url}/chat/completions",
                data=body,
                headers=self._headers,
                proxy=self.endpoint.proxy,
                allow_redirects=False,
            ) as response:
                return Response(response.status, response.headers, await read_body(response.content.iter_any()))
        except (aiohttp.ClientError, OSError) as error:
            raise Fault(Cause.DOWN, str(error) or type(error).__name__) from None

    def _usage(self, usage: _Usage) -> Usage:
        cached, read = usage.prompt_tokens_details or _Cached(), usage.prompt_tokens or 0
        # Gemini may leave thinking out of `completion_tokens`.
        written = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - read)
        billed = self.provider.is_router and isinstance(usage.cost, int | float)
        cost = float(usage.cost) if billed else None
        return Usage(read, written, cached.cached_tokens or 0, cached.cache_write_tokens or 0, cost)
