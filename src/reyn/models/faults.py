"""Telling apart the ways in which a provider says no."""

from __future__ import annotations

import re
import time
from collections.abc import AsyncIterable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from reyn import limits
from reyn.jsonio import Json, decode, dumps


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]  # looked up without regard to case
    body: bytes


class Cause(Enum):
    DOWN = auto()
    RATE_LIMIT = auto()
    QUOTA = auto()
    KEY = auto()
    NOT_FOUND = auto()
    REDIRECT = auto()
    FORMAT = auto()  # the model takes no schema at all
    SCHEMA = auto()
    CACHE_MARK = auto()
    TOO_LONG = auto()
    OVERSIZE = auto()
    BLOCKED = auto()
    REQUEST = auto()


class Fault(Exception):
    """`detail` is the server's own words, which may quote a key."""

    def __init__(self, cause: Cause, detail: str, delay: float | None = None) -> None:
        self.cause, self.detail, self.delay = cause, detail, delay


# The first that fits wins: the statuses, and words to find in the error (None for any).
_SIGNS: list[tuple[Cause, range | tuple[int, ...], str | None]] = [
    (Cause.REDIRECT, range(300, 400), None),
    (Cause.QUOTA, (402,), None),
    (Cause.QUOTA, (400, 403, 429), r"insufficient_quota|credit.balance|(spend|usage).limit"),
    (Cause.QUOTA, (429,), r'"quotaId":\s*"[^"]*(PerDay|Daily)'),
    (Cause.BLOCKED, (400, 403), r"content_filter|content_policy|moderation|guardrail|flagged"),
    (Cause.KEY, (401, 403), None),
    (Cause.KEY, (400,), r"API_KEY_INVALID|valid API key|API key (not valid|expired)"),
    (Cause.TOO_LONG, (413,), None),
    (Cause.TOO_LONG, (429,), r"request too large"),
    (
        Cause.TOO_LONG,
        (400, 422, 500),
        r"context.(length|size|window)|(prompt|input) (is )?too long|maximum model length|input token count"
        r"|string_above_max_length|reduce the length of the messages",
    ),
    (Cause.CACHE_MARK, (400, 422), r"prompt_cache|cache_control"),
    (
        Cause.FORMAT,
        (400, 422),
        r"(json_schema|response_format)\W*(type )?is (not supported|unavailable)"
        r"|does not support (response.format|structured output)",
    ),
    # Gemini may say no more of a schema that it finds too large than "invalid argument".
    (
        Cause.SCHEMA,
        (400, 422),
        r"schema|response.format|json.(object|mode)|structured.output|grammar|output_config\.format"
        r"|too many states|contains an invalid argument",
    ),
    (Cause.SCHEMA, (500,), r"schema conversion|parse grammar|invalid JSON schema"),
    (Cause.SCHEMA, (404,), r"handle the requested parameters"),
    (Cause.NOT_FOUND, (404, 405), None),
    (Cause.RATE_LIMIT, (429,), None),
    (Cause.DOWN, (408, 409), None),
    (Cause.DOWN, range(500, 600), None),
]
_ERROR_BYTES = 1 << 16


def fault_of(response: Response) -> Fault:
    """Reads an error response, or an error that came inside a 200."""
    text = response.body[:_ERROR_BYTES].decode(errors="replace")
    error = _error_in(text)
    if error:  # the rest of the body may be the model's own words
        text = dumps(error)
    status, code = response.status, error.get("code")
    if status == 200:
        status = code if isinstance(code, int) and code >= 400 else 0
    cause = next(
        (
            cause
            for cause, statuses, words in _SIGNS
            # With no status, only words can tell.
            if (status in statuses if status else words and error and cause not in (Cause.FORMAT, Cause.SCHEMA))
            and (words is None or re.search(words, text, re.IGNORECASE))
        ),
        Cause.REQUEST if status else Cause.DOWN,
    )
    should_retry = response.headers.get("x-should-retry")
    if should_retry == "true" and cause is Cause.REQUEST:
        cause = Cause.DOWN
    elif should_retry == "false" and cause in (Cause.DOWN, Cause.RATE_LIMIT):
        cause = Cause.REQUEST
    said = error.get("message") or text.strip() or "no reason was given"
    return Fault(cause, f"HTTP {response.status}: {said}", _delay(response.headers, text))


def _error_in(text: str) -> dict[str, Json]:
    try:
        body = decode(text)
    except (ValueError, RecursionError):
        return {}
    if body and isinstance(body, list):  # Gemini
        body = body[0]
    if not isinstance(body, dict):
        return {}
    match body:
        case {"error": dict(error)} | {"choices": [{"error": dict(error)}, *_]}:
            return error
        case {"error": str(message)}:
            return {"message": message}
        case {"choices": _}:
            return {"message": "the response holds no answer"}
    return body if "message" in body else {}


def _delay(headers: Mapping[str, str], text: str) -> float | None:
    """The seconds that the server asks us to wait."""
    after = headers.get("retry-after", "")
    in_body = re.search(r'"retryDelay":\s*"([\d.]+)s"', text)
    for value, unit in (
        (headers.get("retry-after-ms", ""), 0.001),
        (after, 1),
        (in_body[1] if in_body else "", 1),
    ):
        if re.fullmatch(r"\d+(\.\d+)?", value):
            return float(value) * unit
    from email.utils import mktime_tz, parsedate_tz

    try:
        date = parsedate_tz(after)
        return max(0.0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None


async def read_body(chunks: AsyncIterable[bytes]) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > limits.VALUE_BYTES:
            raise Fault(Cause.OVERSIZE, f"larger than {limits.VALUE_BYTES // limits.MIB} MiB")
    return bytes(body)
