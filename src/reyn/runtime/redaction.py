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
_SHORTEST_PIECE = 8


def redacted(value: Json, keys: Iterable[str], credential_names: Iterable[str]) -> Json:
    secrets = {key for key in keys if len(key) >= _SHORTEST_KEY}
    credentials = (os.environ.get(name, "").strip() for name in credential_names)
    secrets |= {held for held in credentials if len(held) >= _SHORTEST_CREDENTIAL}
    text = jsonio.encode(value) if secrets else b""
    was_cut = b'"truncated":true' in text
    # A variable that is not UTF-8 comes back from a command with its bad bytes replaced.
    for secret in sorted((os.fsencode(each).decode(errors="replace") for each in secrets), key=len, reverse=True):
        if was_cut or jsonio.encode(secret)[1:-1] in text:
            value = _masked(value, secret)
    return value


def _masked(value: Json, secret: str, was_cut: bool = False) -> Json:
    if isinstance(value, dict):
        was_cut = value.get("truncated") is True
        return {_masked(key, secret): _masked(child, secret, was_cut) for key, child in value.items()}
    if isinstance(value, list):
        return [_masked(child, secret) for child in value]
    if not isinstance(value, str):
        return value
    value = value.replace(secret, MASK)
    # A cut to size can leave a part of a key at either end.
    for length in range(len(secret) - 1, _SHORTEST_PIECE - 1, -1) if was_cut else ():
        if value.endswith(secret[:length]):
            value = value[:-length] + MASK
        if value.startswith(secret[-length:]):
            value = MASK + value[length:]
    return value
