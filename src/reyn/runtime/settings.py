"""Settings, from the user's file and the project's two."""

import os
import re
from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from reyn.errors import Problem, SettingsError, SkillError
from reyn.jsonio import Json, JsonObject
from reyn.ops.mcp_settings import McpServer
from reyn.ops.zones import SETTINGS_NAMES
from reyn.skill.document import Node, parse_yaml
from reyn.skill.files import read_text
from reyn.skill.formats import Count, Format, Name, Seconds, Switch
from reyn.skill.reader import flattened, read

USER_FILE = "~/.reyn/config.yaml"

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASS|AUTH", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\$\{|\$\{(\w+)\}")


class Grants(Format, frozen=True):
    """`allow` grants what skills declare, and no more."""

    file_read: Switch | None = field(default=None, name="file.read")
    file_write: Switch | None = field(default=None, name="file.write")
    web_fetch: Switch | None = field(default=None, name="web.fetch")
    mcp: Switch | None = None
    shell: Switch | None = None

    def says(self, kind: str) -> bool | None:
        value = getattr(self, kind.replace(".", "_"))
        return None if value is None else value in (True, "allow")


class Settings(Format, frozen=True):
    """reyn.yaml, reyn.local.yaml and ~/.reyn/config.yaml."""

    model: Name | None = None
    models: dict[str, Name | dict[str, Any]] = {}
    api_base: Name | None = None
    output_language: Name = "en"
    strict: bool = False
    permissions: Grants = field(default_factory=Grants)
    allowed_modules: list[Name] = field(default=[], name="python.allowed_modules")
    mcp_servers: dict[str, McpServer] = field(default={}, name="mcp.servers")
    max_phase_visits: Count = field(default=25, name="safety.loop.max_phase_visits")
    llm_call_seconds: Seconds = field(default=120, name="safety.timeout.llm_call_seconds")
    llm_max_retries: Count = field(default=3, name="safety.timeout.llm_max_retries")
    phase_seconds: Annotated[float, Meta(ge=0, le=1e9)] = field(default=0, name="safety.timeout.phase_seconds")


class Configuration(Struct, frozen=True):
    settings: Settings
    # The settings that were written, each with its file and line.
    origins: dict[str | int, Node]
    user_grants: Grants

    @property
    def secrets(self) -> list[str]:
        """The keys that are meant for MCP servers."""
        pairs = [
            pair for server in self.settings.mcp_servers.values() for pair in (server.env | server.headers).items()
        ]
        pairs += [(name, os.environ[name]) for node in self.origins.values() for name in _variables(node.value)]
        return [value.removeprefix("Bearer ") for name, value in pairs if _SECRET_NAME.search(name)]


class SettingsFiles:
    def __init__(self, root: str) -> None:
        self._problems: list[Problem] = []
        self._user = self._parse(os.path.expanduser(USER_FILE), USER_FILE)
        self._project = [self._parse(os.path.join(root, name), name) for name in SETTINGS_NAMES]
        self._raise_problems()

    def _parse(self, location: str, shown_as: str) -> Node:
        try:
            node = parse_yaml(read_text(location, shown_as) or "", shown_as, self._problems)
        except SkillError as error:
            raise SettingsError(str(error)) from None
        if not isinstance(node.value, dict | None):
            read(node, Settings, self._problems)
        node = flattened(node, Settings)
        if isinstance((grants := node.at("permissions")).value, dict):
            node = node.with_children(node.children | {"permissions": flattened(grants, Grants)})
        return node

    def _raise_problems(self) -> None:
        if self._problems:
            raise SettingsError("\n".join(map(str, sorted(set(self._problems)))))

    def reaching_out(self) -> JsonObject:
        """What in the project's files can lead outside the project, by `file: key`."""
        return {
            f"{node.file}: {key}": child.value
            for node in self._project
            for key, child in node.children.items()
            if child.value and (key in ("api_base", "mcp.servers") or any(_variables(child.value)))
        }

    def project_grants(self) -> JsonObject:
        return {f"{node.file}: permissions": held for node in self._project if (held := node.at("permissions").value)}

    def merged(self) -> Configuration:
        merged = self._user
        for node in self._project:
            merged = _overlaid(merged, node)
        settings = read(self._expanded(merged), Settings, self._problems)
        user_grants = read(self._expanded(self._user.at("permissions")), Grants, self._problems)
        for name, server in settings.mcp_servers.items():
            if server and bool(server.command) == bool(server.url):
                problem = merged.at("mcp.servers", name).problem(
                    f"the server `{name}` needs `command` or `url`", "give one"
                )
                self._problems.append(problem)
        for name, model in settings.models.items():
            if isinstance(model, dict) and not isinstance(model.get("model"), str):
                problem = merged.at("models", name).problem(
                    f"the class `{name}` has no `model`", "add `model: provider/name`"
                )
                self._problems.append(problem)
        self._raise_problems()
        return Configuration(settings, merged.children, user_grants)

    def _expanded(self, node: Node) -> Node:
        def value_of(match: re.Match[str]) -> str:
            if match[1] and match[1] not in os.environ:
                self._problems.append(node.problem(f"the variable {match[1]} is not set", f"export {match[1]}=..."))
            return os.environ.get(match[1], match[0]) if match[1] else "${"

        if isinstance(node.value, str):
            text, count = _VARIABLE.subn(value_of, node.value)
            return node._replace(value=text, is_from_environment=count > 0)
        children = {key: self._expanded(child) for key, child in node.children.items()}
        if isinstance(node.value, list):
            return node._replace(value=[child.value for child in children.values()], children=children)
        return node.with_children(children) if children else node


def _overlaid(base: Node, over: Node) -> Node:
    """A model class or a server is replaced whole, so one file's key never goes to another file's address."""
    children = dict(base.children)
    for key, child in over.children.items():
        if isinstance(child.value, dict) and isinstance(base.at(key).value, dict):
            children[key] = child.with_children(base.at(key).children | child.children)
        elif child.value is not None:
            children[key] = child
    return over.with_children(children)


def _variables(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield from filter(None, _VARIABLE.findall(value))
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _variables(child)
