"""Which model a phase gets, and the open models, which all runs share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from reyn.errors import SettingsError, suggest
from reyn.models.base import DEFAULT_MODEL, Model, ModelSpec
from reyn.models.registry import open_model
from reyn.runtime.settings import Settings


def spec_for(settings: Settings, choice: str) -> ModelSpec:
    """`choice` is `provider/name`, or a class."""
    entry = settings.models.get(choice, choice)
    parameters = {"model": entry} if isinstance(entry, str) else dict(entry)
    if "/" not in (name := parameters.pop("model")):
        cure = suggest(name, settings.models.keys() - {choice}, "write it as provider/name, such as openai/NAME")
        raise SettingsError(f"`{name}` is neither a model nor a class under `models`\n  {cure}")
    return ModelSpec(name, parameters, settings.api_base, settings.llm_call_seconds, settings.llm_max_retries)


class ModelPool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Model objects that a caller passed in, by a name of their own. One stands in for every class too.
        self._given: dict[str, Model] = {}
        self._numbers = count(1)
        self._models: dict[str, tuple[str, Model]] = {}
        self._explained: set[tuple[str | None, str]] = set()

    def get(self, asked: str | None, model_class: str | None = None) -> tuple[str, Model]:
        """The model, with its name. A phase's class wins where it is configured."""
        if asked in self._given:
            return asked, self._given[asked]
        settings = self._settings
        choice = (
            model_class if model_class and model_class in settings.models else asked or settings.model or DEFAULT_MODEL
        )
        if choice not in self._models:
            spec = spec_for(settings, choice)
            self._models[choice] = spec.name, open_model(spec)
        return self._models[choice]

    def surprise(self, asked: str | None, model_class: str | None) -> str | None:
        """Why a phase does not get the model that one would expect. Each reason is given once."""
        classes = self._settings.models
        if not (model_class and classes) or asked in self._given or (asked, model_class) in self._explained:
            return None
        self._explained.add((asked, model_class))
        name, _ = self.get(asked, model_class)
        if model_class not in classes:
            return (
                f"the class `{model_class}` is not under `models`, so {name} is asked; {suggest(model_class, classes)}"
            )
        if asked in (None, model_class, name):
            return None
        return f"the phase's class `{model_class}` wins over {asked}, so {name} is asked; change it under `models`"

    @contextmanager
    def named(self, model: str | Model | None) -> Iterator[str | None]:
        """A name by which options can ask for a model object, for as long as the block lasts."""
        if isinstance(model, str | None):
            yield model
            return
        name = f"{type(model).__name__}/{next(self._numbers)}"
        self._given[name] = model
        try:
            yield name
        finally:
            del self._given[name]

    async def close(self) -> None:
        for _, model in self._models.values():
            await model.close()
