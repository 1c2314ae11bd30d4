"""The part of JSON Schema that each family of servers can enforce while it decodes."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

_BOUNDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"})
_COUNTS = frozenset({"minItems", "maxItems"})
_LENGTHS = frozenset({"minLength", "maxLength"})
_TIMES = frozenset({"date-time", "time", "date", "uuid"})
_FORMATS = _TIMES | {"duration", "email", "hostname", "ipv4", "ipv6"}

# Decoders match a pattern against the whole string, so only one that is anchored as a whole means the same.
_ANCHORED = re.compile(r"\^(?:\((?:\?:)?[\w|-]+\)|\\[dws.+*?()\[\]/-]|(?!\(\?)[^\\|])*\$")
# llama.cpp copies a pattern into its grammar, where `.` and `[^x]` would also match the closing quote.
_LITERAL = re.compile(r"\^(?:\([\w|-]+\)|(?![*+?}]\?)[\w\[\]{},+*? :/@#-])*\$")


class Dialect(NamedTuple):
    keywords: frozenset[str] = frozenset()  # of those that narrow a number, a string or an array
    formats: frozenset[str] = frozenset()
    patterns: re.Pattern[str] | None = None  # matches the patterns that may be sent
    enum_types: frozenset[str] = frozenset({"string", "integer", "number", "boolean"})
    float_bounds: bool = True
    largest_bound: float = math.inf
    # A grammar spells out each repetition, so larger lengths and counts are left to the local check.
    largest_count: int = 1000
    optional_properties: bool = True
    open_objects: bool = True
    root_union: bool = False
    depth: int = 32  # levels of objects and arrays, the reply's own included


OPENAI = Dialect(
    _BOUNDS | _COUNTS | {"multipleOf"},
    _FORMATS,
    _ANCHORED,
    optional_properties=False,
    open_objects=False,
    depth=10,
)
# Fine-tuned OpenAI models take this subset too.
AZURE = Dialect(optional_properties=False, open_objects=False, depth=10)
ANTHROPIC = Dialect(frozenset({"minItems"}), _FORMATS | {"uri"}, _ANCHORED, largest_count=1, open_objects=False)
# A few `maxItems` are enough for Gemini to refuse a schema as too large.
GEMINI = Dialect(frozenset({"minimum", "maximum", "minItems"}), enum_types=frozenset({"string", "integer", "number"}))
# A bound that overflows llama.cpp's integers gives a grammar of numbers such as `--1`.
LLAMACPP = Dialect(
    _BOUNDS | _COUNTS | _LENGTHS, _TIMES, _LITERAL, float_bounds=False, largest_bound=2**31 - 2, root_union=True
)
VLLM = Dialect(_BOUNDS | _COUNTS | _LENGTHS, _TIMES, _ANCHORED, root_union=True)
