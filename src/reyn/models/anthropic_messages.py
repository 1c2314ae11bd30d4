"""Anthropic's Messages API, through its SDK, which knows the current version of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct, json

from reyn.errors import SettingsError
from reyn.jsonio import JsonObject, decode
from reyn.kernel.calls import Usage
from reyn.models.base import ModelSpec
from reyn.models.faults import Cause, Fault, Response, fault_of, read_body
from reyn.models.hosted import Answer, HostedModel, Request
from reyn.models.prompt import SYSTEM

if TYPE_CHECKING:
    import anthropic

# The API requires a limit, and thinking counts towards it.
_MAX_TOKENS = 16_000


class _Block(Struct):
    type: str
    text: str = ""


class _StopDetails(Struct):
    category: str | None = None
    explanation: str | None = None


class _Usage(Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Body(Struct):
    content: list[_Block]
    usage: _Usage
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None


_decode = json.Decoder(_Body).decode


class AnthropicModel(HostedModel):
    modes = ("schema", "prompt")
    library = "anthropic"

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self._client: anthropic.AsyncAnthropic | None = None
        self._max_tokens = self.parameters.pop("max_tokens", self.parameters.pop("max_completion_tokens", _MAX_TOKENS))
        if not isinstance(self.parameters.get("output_config", {}), dict):
            raise SettingsError(f"`output_config` of {spec.name} must be a mapping, such as {{effort: low}}")

    async def send(self, request: Request) -> Answer:
        response = await self._post(request)
        try:
            body = _decode(response.body)
        except (ValueError, RecursionError):
            raise fault_of(response) from None
        read, written = body.usage.cache_read_input_tokens or 0, body.usage.cache_creation_input_tokens or 0
        usage = Usage(body.usage.input_tokens + read + written, body.usage.output_tokens, read, written)
        text = "".join(block.text for block in body.content if block.type == "text")
        match body.stop_reason:
            case "end_turn" | "stop_sequence":
                return Answer(text, usage)
            case "max_tokens" | "model_context_window_exceeded":
                return Answer(text, usage, "cut")
            case "refusal":
                details = body.stop_details or _StopDetails()
                return Answer(details.explanation or details.category or text or "no reason given", usage, "refused")
        return Answer(text, usage, "discarded")

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    async def _post(self, request: Request) -> Response:
        import anthropic
        import httpx2

        if self._client is None:
            limits = httpx2.Limits(max_connections=None, max_keepalive_connections=100)
            transport = httpx2.AsyncHTTPTransport(proxy=self.endpoint.proxy, limits=limits)
            is_token = self.endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN"
            self._client = anthropic.AsyncAnthropic(
                api_key=None if is_token else self.endpoint.key,
                auth_token=self.endpoint.key if is_token else None,
                base_url=self.endpoint.url,
                max_retries=0,
                timeout=None,
                http_client=httpx2.AsyncClient(transport=transport, follow_redirects=False),
            )
        extra: JsonObject = dict(self.parameters)
        if request.mode == "schema":
            form = {"type": "json_schema", "schema": decode(request.schema.encoded)}
            extra["output_config"] = {**extra.get("output_config", {}), "format": form}
        try:
            async with self._client.messages.with_streaming_response.create(
                model=self.model,
                max_tokens=self._max_tokens,
                system=SYSTEM,
                messages=[{"role": turn["role"], "content": turn["content"]} for turn in request.messages],
                extra_body=extra,
            ) as response:
                return Response(response.status_code, response.headers, await read_body(response.iter_bytes()))
        except anthropic.APIStatusError as error:
            return Response(error.status_code, error.response.headers, error.response.content)
        except (anthropic.APIError, httpx2.HTTPError) as error:
            raise Fault(Cause.DOWN, str(error.__cause__ or "") or str(error) or type(error).__name__) from None
