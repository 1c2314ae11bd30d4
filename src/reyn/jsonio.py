"""JSON as Reyn reads and writes it: exact, bounded and never repaired."""

from __future__ import annotations

import json
import math
from collections import Counter
from typing import Any

import msgspec

from reyn import limits

Json = Any
JsonObject = dict[str, Any]

encode = msgspec.json.Encoder().encode
# For bytes that Reyn wrote itself. Anything from outside goes through `parse`.
decode = msgspec.json.Decoder().decode

_TOO_DEEP = f"it is nested more than {limits.JSON_DEPTH} levels deep"
_TOO_LARGE = f"it is larger than {limits.VALUE_BYTES // limits.MIB} MiB"


class LimitError(ValueError):
    """The value is too large or too deep."""


def dumps(value: Json) -> str:
    return encode(value).decode()


def pretty(value: Json) -> str:
    return msgspec.json.format(dumps(value), indent=2)


def same(one: Json, other: Json) -> bool:
    """Equal as JSON, where `true` is not 1 and the order of keys does not count."""
    return msgspec.json.encode(one, order="sorted") == msgspec.json.encode(other, order="sorted")


def brief(value: Json, width: int = 80) -> str:
    """A value short enough to quote in a message."""
    text = dumps(value)
    return text if len(text) <= width else text[: width - 1] + "…"


def _unique_keys(pairs: list[tuple[str, Json]]) -> JsonObject:
    found = dict(pairs)
    if len(found) != len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} appears twice in one object")
    return found


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a JSON number")
    return number


# msgspec keeps the last of two equal keys, so outside text needs the standard decoder's hooks.
_strict = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_constant=_finite, parse_float=_finite)


def parse_prefix(text: str, start: int = 0) -> tuple[Json, int]:
    """The value that begins at `start`, and where it ends. Raises ValueError with the reason."""
    check_size(len(text))
    try:
        value, end = _strict.raw_decode(text, start)
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None
    check_limits(value)
    return value, end


def parse(text: str) -> Json:
    """The one value in `text`. Raises ValueError with the reason."""
    value, end = parse_prefix(text, len(text) - len(text.lstrip()))
    if text[end:].strip():
        raise json.JSONDecodeError("more text follows the value", text, end)
    return value


def check_size(size: int) -> None:
    if size > limits.VALUE_BYTES:
        raise LimitError(_TOO_LARGE)


def check_limits(value: Json) -> None:
    """Raises ValueError where `value` is too large, too deep or not valid Unicode."""
    try:
        encoded = encode(value)
    except UnicodeEncodeError:
        raise ValueError("it holds text that is not valid Unicode") from None
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None
    check_size(len(encoded))
    if encoded.count(b"{") + encoded.count(b"[") <= limits.JSON_DEPTH:
        return
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limits.JSON_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    if level:
        raise LimitError(_TOO_DEEP)
