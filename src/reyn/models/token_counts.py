"""What a server's count of a prompt's tokens says about how much of the prompt it read."""

from __future__ import annotations

import re
from itertools import islice
from typing import Literal

from reyn.kernel.calls import Usage

# Pieces of text that no tokenizer is expected to fit two of in one token. The `n` of an escaped line end is not one.
_PIECE = re.compile(r"(?<!\\)[A-Za-z]{1,12}|\d{1,3}|[^\W\x00-\x7f]{1,5}")
# How gateways without a tokenizer count.
_CHARACTERS_A_TOKEN = 4
# No server is expected to cut a prompt shorter than this, or to keep less than half as much of one.
_SMALLEST_CONTEXT = 2000


def estimated_usage(prompt: str, reply: str) -> Usage:
    return Usage(*(len(text.encode()) // _CHARACTERS_A_TOKEN for text in (prompt, reply)))


class CountJudge:
    """A low count has two causes: the server cut the prompt, or it fills in a constant and does not count."""

    def __init__(self, cuts_prompts: bool) -> None:
        self._counts = self._cuts_prompts = cuts_prompts
        self._first_count = 0

    def judge(self, prompt: str, usage: Usage) -> Literal["read", "dropped", "unsure"]:
        tokens = usage.input_tokens
        if usage.cache_read_tokens > tokens:  # some gateways leave the cached part out
            tokens += usage.cache_read_tokens
        self._first_count = self._first_count or tokens
        self._counts |= tokens != self._first_count
        could_be_a_context = tokens >= _SMALLEST_CONTEXT // 2
        fills_a_context = could_be_a_context and (tokens + 16) % 1024 <= 32
        share = 0.75 if self._cuts_prompts or fills_a_context else 0.5
        if not _has_tokens(prompt, max(_SMALLEST_CONTEXT, int(tokens / share))):
            return "read"
        return "dropped" if self._counts or could_be_a_context else "unsure"


def _has_tokens(text: str, count: int) -> bool:
    """Whether `text` is more than `count` tokens by any way of counting."""
    return len(text) > count * _CHARACTERS_A_TOKEN and any(islice(_PIECE.finditer(text), count, count + 1))
