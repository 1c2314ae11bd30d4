"""What a call costs, from the list that ships inside genai-prices."""

from __future__ import annotations

import re
from functools import cache

from reyn.kernel.calls import Usage
from reyn.models.providers import PROVIDERS

# `openai/` also reaches other servers. A name that is plainly not OpenAI's is not worth loading the list for.
_OPENAI_NAME = re.compile(r"gpt|o\d|chat|codex|computer-use|ft:", re.IGNORECASE)


def has_price(model_name: str) -> bool:
    """Whether calls to `provider/name` get a cost. On the user's own hardware they do not."""
    return cost_of(model_name, Usage(1, 1)) is not None


def needs_list(model_name: str) -> bool:
    """Whether pricing this model loads the list, which takes about as long as the rest of start-up."""
    provider, _, model = model_name.partition("/")
    if provider == "openai":
        return _OPENAI_NAME.match(model) is not None
    return provider in PROVIDERS and PROVIDERS[provider].price_list is not None


def cost_of(model_name: str, usage: Usage) -> float | None:
    """US dollars, or None where the price is not known."""
    provider, _, model = model_name.partition("/")
    if not needs_list(model_name) or not _is_listed(provider, model):
        return None
    import genai_prices

    cached = usage.cache_read_tokens + usage.cache_write_tokens
    counts = genai_prices.Usage(
        input_tokens=max(usage.input_tokens, cached),
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    return float(genai_prices.calc_price(counts, model, provider_id=PROVIDERS[provider].price_list).total_price)


@cache
def _is_listed(provider: str, model: str) -> bool:
    import genai_prices

    try:
        genai_prices.calc_price(genai_prices.Usage(), model, provider_id=PROVIDERS[provider].price_list)
    except LookupError:
        return False
    return True
