"""`reyn doctor`: the settings in force, whether each model answers, and what confines code."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator

import msgspec

from reyn.cli import terminal
from reyn.errors import ReynError
from reyn.jsonio import Json, brief
from reyn.kernel.seam import Cursor
from reyn.models.base import DEFAULT_MODEL
from reyn.models.endpoint import find_endpoint, secret_values
from reyn.models.providers import PROVIDERS
from reyn.ops.confined import obstacle
from reyn.runtime.model_pool import spec_for
from reyn.runtime.options import Options
from reyn.runtime.project import Project
from reyn.runtime.redaction import redacted
from reyn.runtime.runtime import Runtime, new_id
from reyn.sandbox.policy import confinement
from reyn.skill import inputs, loader
from reyn.skill.files import Files

_PROBE = {
    "probe/skill.md": "---\n{name: doctor, entry: greet, final_output: word, graph: {}}\n---",
    "probe/phases/greet.md": "---\n{input: word, allowed_ops: []}\n---\nFinish with the word that you were given.",
    "probe/artifacts/word.yaml": "{type: object, required: [word], properties: {word: {type: string}}}",
}


async def check_up(runtime: Runtime, model: str | None) -> int:
    project = runtime.project
    terminal.out(f"project: {project.root}\n")
    terminal.table(("SETTING", "VALUE", "FROM"), _settings(project, model))
    terminal.out(f"\nsafe Python: {confinement() or 'no confinement here; it needs --allow-unsafe-python'}")
    terminal.out(f"sandboxed_exec: {obstacle() or 'bubblewrap'}")
    settings = project.settings
    choices = [model] if model else dict.fromkeys([settings.model or DEFAULT_MODEL, *settings.models])
    with tempfile.TemporaryDirectory() as scratch:  # so that no probe is listed among the project's runs
        async with Runtime(project, state_root=scratch) as probing:
            probing.listeners.of_all += runtime.listeners.of_all
            answered = [await _probe(probing, choice) for choice in choices]
    return 0 if all(answered) else 1


def _settings(project: Project, model: str | None) -> Iterator[tuple[str, str, str]]:
    configuration = project.configuration
    values: dict[str, Json] = msgspec.to_builtins(configuration.settings)
    values["model"] = model or values["model"] or DEFAULT_MODEL
    for key, value in values.items():
        origin = configuration.origins.get(key)
        # A server's arguments, variables and headers are where keys are written.
        held = {name: (each["command"] or "a URL") for name, each in value.items()} if key == "mcp.servers" else value
        entries = [(f"{key}.{name}", each, name) for name, each in held.items()] if isinstance(held, dict) else []
        for label, shown, name in [entry for entry in entries if entry[1] is not None] or [(key, held, None)]:
            node = origin.at(name) if origin and name else origin
            place = "--model" if model and key == "model" else f"{node.file}:{node.line}" if node else "default"
            shown = redacted(None if entries and not name else shown, [*secret_values(), *configuration.secrets], ())
            yield label, shown if isinstance(shown, str) else brief(shown, 70), place


async def _probe(runtime: Runtime, choice: str) -> bool:
    """A real run of one phase, so that the schema, the reply and the journal are all tried."""
    skill, options = loader.load(Files(_PROBE), "probe"), Options(model=choice)
    began = time.monotonic()
    try:
        spec = spec_for(runtime.project.settings, choice)
        if provider := PROVIDERS.get(spec.name.partition("/")[0]):
            endpoint = find_endpoint(provider, spec)
            key = f"the key in {endpoint.key_variable}" if endpoint.key else "no key"
            terminal.out(f"model {choice}: {spec.name} at {endpoint.url}, with {key}")
        runtime.world.admit(skill, options)
        cursor = Cursor("greet", inputs.from_value(skill, {"word": "hello"}))
        await runtime.drive(runtime.begin(skill, cursor, options, new_id()))
    except ReynError as error:
        terminal.out(f"model {choice}: FAILED: {error}")
        return False
    terminal.out(f"model {choice}: answered in {time.monotonic() - began:.1f} s")
    return True
