"""What a caller can choose for one run. It travels as one object, so nothing is lost on the way to a sub-skill."""

from __future__ import annotations

from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from reyn.errors import UsageError
from reyn.jsonio import JsonObject
from reyn.kernel.seam import Rules
from reyn.runtime.settings import Settings
from reyn.skill.formats import Count, Name

# A run keeps its other options for life.
CHANGEABLE = ("model", "max_phase_visits", "max_tokens", "max_cost", "phase_seconds")

Amount = Annotated[float, Meta(ge=0, le=1e9)]


class Options(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """None leaves the choice to the settings. For a limit, 0 means none."""

    model: Name | None = None
    strict: bool | None = None
    output_language: Name | None = None
    max_phase_visits: Count | None = None
    max_tokens: Count | None = None
    max_cost: Amount | None = None
    phase_seconds: Amount | None = None
    allow_shell: bool = False
    allow_unsafe_python: bool = False

    @staticmethod
    def of(fields: JsonObject) -> Options:
        try:
            return msgspec.convert(fields, Options)
        except msgspec.ValidationError as error:
            raise UsageError(f"bad option: {error}") from None

    def as_json(self) -> JsonObject:
        fields: JsonObject = msgspec.to_builtins(self)
        return fields

    def pinned(self, settings: Settings) -> Options:
        """With what a run must keep taken from the settings now."""
        strict = settings.strict if self.strict is None else self.strict
        return replace(self, strict=strict, output_language=self.output_language or settings.output_language)

    def limited(self, settings: Settings) -> Options:
        """With the settings' limits wherever it gives none."""
        limits = {name: getattr(settings, name) for name in ("max_phase_visits", "phase_seconds")}
        return replace(self, **{name: limit for name, limit in limits.items() if getattr(self, name) is None})

    def changed_by(self, later: Options) -> Options:
        return replace(self, **{name: value for name, value in later.as_json().items() if name in CHANGEABLE})

    @property
    def rules(self) -> Rules:
        """Once it is pinned and limited."""
        return Rules(bool(self.strict), str(self.output_language), self.max_phase_visits or None)
