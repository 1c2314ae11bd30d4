"""Keeps keys out of what commands and files give back, and so out of the journal and the prompts."""

from __future__ import annotations

import os
from collections.abc import Iterable

from reyn import jsonio
from reyn.jsonio import Json

MASK = "[redacted]"
# Shorter values are placeholders such as `EMPTY`, and masking them would spoil ordinary text.
_SHORTEST_KEY = 12
_SHORTEST_CREDENTIAL = 6


def redacted(value: Json, keys: Iterable[str], credential_names: Iterable[str]) -> Json:
    secrets = [key for key in keys if len(key) >= _SHORTEST_KEY]
    secrets += [held for name in credential_names if len(held := os.environ.get(name, "")) >= _SHORTEST_CREDENTIAL]
    text = jsonio.dumps(value) if secrets else ""
    for secret in sorted(secrets, key=len, reverse=True):
        if jsonio.dumps(secret)[1:-1] in text:
            value = _masked(value, secret)
    return value


def _masked(value: Json, secret: str) -> Json:
    if isinstance(value, dict):
        return {_masked(key, secret): _masked(child, secret) for key, child in value.items()}
    if isinstance(value, list):
        return [_masked(child, secret) for child in value]
    return value.replace(secret, MASK) if isinstance(value, str) else value
