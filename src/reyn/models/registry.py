"""From a model's name to its back end."""

from __future__ import annotations

from reyn.errors import SettingsError, suggest
from reyn.models.base import Model, ModelSpec
from reyn.models.endpoint import secret_values
from reyn.models.providers import PROVIDERS

__all__ = ["open_model", "secret_values"]


def open_model(spec: ModelSpec) -> Model:
    """Touches no network and needs no event loop. Raises SettingsError for a bad name, address or key."""
    provider, _, name = spec.name.partition("/")
    if not name.strip():
        raise SettingsError(
            f"the model `{spec.name}` is neither a class in `models` nor of the form provider/name\n"
            f"  the providers are: {', '.join(sorted([*PROVIDERS, 'local']))}"
        )
    if provider == "local":
        from reyn.models.embedded.model import EmbeddedModel

        return EmbeddedModel(spec)
    if provider not in PROVIDERS:
        raise SettingsError(
            f"the model `{spec.name}` names an unknown provider\n  {suggest(provider, [*PROVIDERS, 'local'])}"
        )
    if provider == "anthropic":
        from reyn.models.anthropic_messages import AnthropicModel

        return AnthropicModel(spec)
    from reyn.models.openai_chat import ChatModel

    return ChatModel(spec)
