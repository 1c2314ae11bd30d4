"""The grammars of a short reply's lines. Each runs from just after the line's heading to its newline."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from reyn.jsonio import Json, dumps
from reyn.models.dialects import VLLM, Dialect
from reyn.models.translation import translate

# Left alone, a small model may explain itself without end. Past 120 characters, the next full stop is the last.
REASON = r"""start: / [^\s\x00-\x1f]([^\x00-\x1f]{0,119}|[^\x00-\x1f]{120}[^.\x00-\x1f]{0,180}\.?)/ "\n"
"""

# vLLM decodes with llguidance too.
_FULL = VLLM._replace(keywords=VLLM.keywords | {"multipleOf"}, formats=VLLM.formats | {"email", "ipv4", "uri"})
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


def one_of(labels: Iterable[str]) -> str:
    return "start: " + " | ".join(dumps(f" {label}\n") for label in labels)


def for_data(schema: Json) -> Iterator[str]:
    """From the closest to the loosest, for where llguidance refuses one. The author's schema judges afterwards."""
    for dialect in (_FULL, Dialect()):
        yield _json(translate(schema, dialect).schema)
    yield _json({})


def _json(schema: Json) -> str:
    return f'start: " " data "\\n"\ndata: %json {dumps(schema | {"x-guidance": _LAYOUT})}'
