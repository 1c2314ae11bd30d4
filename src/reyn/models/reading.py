"""Finding the one JSON object in what a model wrote. Nothing is repaired."""

from __future__ import annotations

import re
from typing import cast

from reyn.jsonio import JsonObject, parse_prefix

# A brace that opens an object, as against one in a sentence such as "I filled in {name}".
_OBJECT = re.compile(r"""\{\s*(?:["'}]|\w+\s*:|/[/*]|$)""")


def read_reply(text: str) -> JsonObject:
    """Raises ValueError with a reason that the model can act on."""
    text = text.lstrip("\ufeff").strip()
    if text.startswith("<think>"):
        _, closed, text = text.partition("</think>")
        if not closed:
            raise ValueError("the reply's <think> block is never closed")
    if not text.strip():
        raise ValueError("the reply is empty")
    opening = _OBJECT.search(text)
    if opening is None:
        raise ValueError("the reply holds no JSON object")
    if text[: opening.start()].rstrip().endswith("["):
        raise ValueError("the reply is an array, and must be one JSON object")
    try:
        reply, end = parse_prefix(text, opening.start())
    except ValueError as error:
        raise ValueError(f"the reply is not valid JSON: {error}") from None
    if _OBJECT.search(text, end):
        raise ValueError("the reply holds more than one JSON object")
    # A brace too many closes the object early, and the fields after it would be lost.
    if text[end:].lstrip().startswith((",", "}", "]", '"')):
        raise ValueError("the reply is not valid JSON: more of it follows the object's closing brace")
    return cast(JsonObject, reply)
