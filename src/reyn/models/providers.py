"""How the hosted providers differ, as data."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from reyn.models import dialects

# The key for the server at `api_base`, where that is not the provider's own.
API_BASE_KEY = "REYN_API_KEY"


class Provider(NamedTuple):
    dialect: dialects.Dialect
    key_variables: tuple[str, ...]
    address_variables: tuple[str, ...]
    address: str | None = None
    path: str = ""  # added to an address that has none
    key_header: str = "Authorization"
    extra_headers: tuple[tuple[str, str], ...] = ()  # each header with the variable that fills it
    takes_api_base: bool = False
    token_limit: str = "max_tokens"
    price_list: str | None = None  # its id in genai-prices; None for a server of the user's own
    is_router: bool = False  # it picks an upstream for each request, and says what that cost
    cuts_prompts: bool = False


PROVIDERS = {
    "openai": Provider(
        dialects.OPENAI,
        ("OPENAI_API_KEY",),
        ("OPENAI_BASE_URL",),
        "https://api.openai.com/v1",
        extra_headers=(("OpenAI-Organization", "OPENAI_ORG_ID"), ("OpenAI-Project", "OPENAI_PROJECT_ID")),
        takes_api_base=True,
        token_limit="max_completion_tokens",
        price_list="openai",
    ),
    "anthropic": Provider(
        dialects.ANTHROPIC,
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        ("ANTHROPIC_BASE_URL",),
        "https://api.anthropic.com",
        price_list="anthropic",
    ),
    "azure": Provider(
        dialects.AZURE,
        ("AZURE_OPENAI_API_KEY",),
        ("AZURE_OPENAI_ENDPOINT",),
        path="/openai/v1",
        key_header="api-key",
        token_limit="max_completion_tokens",
        price_list="azure",
    ),
    "gemini": Provider(
        dialects.GEMINI,
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        ("GOOGLE_GEMINI_BASE_URL",),
        "https://generativelanguage.googleapis.com",
        path="/v1beta/openai",
        price_list="google",
    ),
    "openrouter": Provider(
        # The upstream is not known beforehand, so this is the narrowest subset.
        dialects.AZURE,
        ("OPENROUTER_API_KEY",),
        ("OPENROUTER_BASE_URL",),
        "https://openrouter.ai",
        path="/api/v1",
        price_list="openrouter",
        is_router=True,
    ),
    "ollama": Provider(
        dialects.LLAMACPP,
        ("OLLAMA_API_KEY",),
        ("OLLAMA_BASE_URL", "OLLAMA_HOST"),
        "http://127.0.0.1:11434",
        path="/v1",
        takes_api_base=True,
        cuts_prompts=True,
    ),
    "vllm": Provider(
        dialects.VLLM,
        ("VLLM_API_KEY",),
        ("VLLM_BASE_URL",),
        "http://127.0.0.1:8000",
        path="/v1",
        takes_api_base=True,
    ),
    "llamacpp": Provider(
        dialects.LLAMACPP, ("LLAMACPP_API_KEY",), ("LLAMACPP_API_BASE",), path="/v1", takes_api_base=True
    ),
}


def dialect_of(provider: Provider, model: str) -> dialects.Dialect:
    return dialects.AZURE if model.startswith("ft:") else provider.dialect


def cache_style(name: str) -> Literal["openai", "anthropic"] | None:
    """Which kind of breakpoint the model `provider/name` needs. The rest find a shared prefix themselves."""
    if name.startswith(("anthropic/", "openrouter/anthropic/")):
        return "anthropic"
    version = re.match(r"(?:openai|azure|openrouter/openai)/gpt-(\d)(?!\d)(?:\.(\d+))?", name)
    return "openai" if version and (int(version[1]), int(version[2] or 0)) >= (5, 6) else None
