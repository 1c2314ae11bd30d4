"""Large parts of a value are stored apart, by hash, so that one carried through many visits is stored once."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import NamedTuple

from reyn import jsonio
from reyn.jsonio import Json

# Below this, hashing a value and indexing it costs more than storing it again.
SPILL_BYTES = 4096


class Packed(NamedTuple):
    body: bytes
    # `[[hash, key, ...], ...]`: the blob for each place that holds null in `body`. They are kept beside the
    # body so that no data can pose as a reference.
    refs: str | None

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.body + (self.refs or "").encode()).hexdigest()[:32]


def pack(value: Json, blobs: dict[str, Packed]) -> Packed:
    """Adds the value's large parts to `blobs`."""
    _, body, refs = _spill(value, jsonio.encode(value), blobs)
    return Packed(body, jsonio.dumps(refs) if refs else None)


def _spill(value: Json, body: bytes, blobs: dict[str, Packed]) -> tuple[Json, bytes, list[list[Json]]]:
    """What is left of the value, its encoding, and the references for what was taken out."""
    if len(body) < SPILL_BYTES or not isinstance(value, (dict, list)):
        return value, body, []
    rest: Json = value.copy()
    refs: list[list[Json]] = []
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        if not isinstance(child, (dict, list, str)) or len(encoded := jsonio.encode(child)) < SPILL_BYTES:
            continue
        rest[key], encoded, inner = _spill(child, encoded, blobs)
        if len(encoded) >= SPILL_BYTES:
            blob = Packed(encoded, jsonio.dumps(inner) if inner else None)
            blobs[hash := blob.hash] = blob
            rest[key], inner = None, [[hash]]
        refs += [[hash, key, *path] for hash, *path in inner]
    return rest, jsonio.encode(rest) if refs else body, refs


def unpack(packed: Packed, fetch: Callable[[str], Packed]) -> Json:
    value = jsonio.decode(packed.body)
    for hash, *path, last in jsonio.decode(packed.refs) if packed.refs else ():
        parent = value
        for key in path:
            parent = parent[key]
        parent[last] = unpack(fetch(hash), fetch)
    return value
