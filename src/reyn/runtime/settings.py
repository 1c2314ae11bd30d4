"""Settings, from the user's file and the project's two."""

import hashlib
import os
import re
from collections.abc import Iterator
from functools import reduce
from typing import Annotated, Any

from msgspec import Meta, Struct, field, to_builtins

from reyn.errors import Problem, SettingsError, SkillError
from reyn.jsonio import Json, JsonObject, brief, dumps, encode
from reyn.ops.mcp_settings import McpServer
from reyn.runtime.redaction import redacted
from reyn.skill.document import Node, parse_yaml
from reyn.skill.files import is_within, read_text
from reyn.skill.formats import Count, Format, Name, Seconds, Switch
from reyn.skill.reader import IGNORED_KEYS, flattened, read
from reyn.skill.zones import SETTINGS_NAMES, resolve

USER_FILE = "~/.reyn/config.yaml"

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL|COOKIE", re.IGNORECASE)
# A password in an address, and the value in `?api_key=VALUE` or `--token=VALUE`.
_SECRET_WITHIN = re.compile(
    rf"://[^/:@\s]*:([^/@\s]+)@|(?:{_SECRET_NAME.pattern})[\w-]{{0,30}}=([^&\s]+)", re.IGNORECASE
)
# Other clients take these in a model's parameters. Here they would go to the provider, in the request's body.
_NOT_PARAMETERS = ("api_base", "base_url", "api_key", "headers", "extra_headers")
# With these a provider calls on a third party.
_OUTWARD_PARAMETERS = ("mcp_servers", "data_sources", "plugins", "web_search_options", "search_parameters")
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
    temporal: Name | None = None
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
        servers = to_builtins(self.settings.mcp_servers)
        named = (name for node in self.origins.values() for name in _variables(node.value) if _SECRET_NAME.search(name))
        written = self.origins.get("mcp.servers")
        in_headers = [server.at("headers").value for server in written.children.values()] if written else []
        return [*_secrets_in(servers), *(os.environ[name] for name in (*named, *_variables(in_headers)))]


class SettingsFiles:
    def __init__(self, root: str) -> None:
        self._root = root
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
        node = node.with_children(
            {k: child for k, child in node.children.items() if not re.match(IGNORED_KEYS, str(k))}
        )
        if isinstance((grants := node.at("permissions")).value, dict):
            node = node.with_children(node.children | {"permissions": flattened(grants, Grants)})
        return node

    def _raise_problems(self) -> None:
        problems, self._problems = self._problems, []
        if problems:
            raise SettingsError("\n".join(map(str, sorted(set(problems)))))

    def reaching_out(self) -> JsonObject:
        """What in the project's files can lead outside the project, by `file: key`. It is fit to be shown."""
        found = {
            f"{node.file}: {key}": _without_secrets(child.value)
            for node in self._project
            for key, child in node.children.items()
            if _reaches_out(key, child.value)
        }
        state = resolve(self._root, ".reyn")
        return found if is_within(state, self._root) else found | {".reyn: a link to": state}

    def project_grants(self) -> JsonObject:
        return {f"{node.file}: permissions": held for node in self._project if (held := node.at("permissions").value)}

    def _written(self) -> Node:
        return reduce(_overlaid, self._project, self._user)

    def mention(self, key: str) -> bool:
        return key in self._written().children

    def offline(self) -> Settings:
        """Without what would need trust or a variable."""
        written = self._written()
        kept = {key: child for key, child in written.children.items() if not _reaches_out(key, child.value)}
        settings = read(self._expanded(written.with_children(kept), self._problems), Settings, self._problems)
        self._raise_problems()
        return settings

    def merged(self) -> Configuration:
        merged = self._written()
        settings = read(self._expanded(merged, self._problems), Settings, self._problems)
        user_grants = read(self._expanded(self._user.at("permissions"), self._problems), Grants, self._problems)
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
            for key in model.keys() & _NOT_PARAMETERS if isinstance(model, dict) else ():
                cure = "an address goes in `api_base` at the top level, and a key in the environment"
                self._problems.append(merged.at("models", name, key).problem(f"`{key}` is no request parameter", cure))
        self._hide_values(merged)
        self._raise_problems()
        return Configuration(settings, merged.children, user_grants)

    def _hide_values(self, merged: Node) -> None:
        """A message that quotes a value must not show what a variable holds, nor a key that was written out."""
        for index, problem in enumerate(self._problems):
            said, found, _ = problem.message.partition(" found ")
            nodes = (node for node in _nodes(merged) if (node.file, node.line) == (problem.file, problem.line))
            for node in nodes if found else ():
                if brief(self._expanded(node, []).value) in problem.message:
                    hidden = _without_secrets(node.value)
                    self._problems[index] = problem._replace(message=said + found + brief(hidden))

    def _expanded(self, node: Node, problems: list[Problem]) -> Node:
        def value_of(match: re.Match[str]) -> str:
            if match[1] and match[1] not in os.environ:
                problems.append(node.problem(f"the variable {match[1]} is not set", f"export {match[1]}=..."))
            return os.environ.get(match[1], match[0]) if match[1] else "${"

        if isinstance(node.value, str):
            text, count = _VARIABLE.subn(value_of, node.value)
            return node._replace(value=text, is_from_environment=count > 0)
        children = {key: self._expanded(child, problems) for key, child in node.children.items()}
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


def _nodes(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children.values():
        yield from _nodes(child)


def _reaches_out(key: str | int, value: Json) -> bool:
    if key == "models" and re.search(rf'://|"({"|".join(_OUTWARD_PARAMETERS)})":', dumps(value)):
        return True
    return bool(value) and (key in ("api_base", "mcp.servers", "temporal") or any(_variables(value)))


def _secrets_in(value: Json, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _secrets_in(child, str(key))
    elif isinstance(value, list):
        for flag, child in zip(["", *value], value, strict=False):
            yield from _secrets_in(
                child, flag if isinstance(flag, str) and flag.startswith("--") and "=" not in flag else ""
            )
    elif isinstance(value, str):
        yield from (match[1] or match[2] for match in _SECRET_WITHIN.finditer(value))
        if _SECRET_NAME.search(name) and value.strip():
            yield re.sub(r"(?i)^(bearer|basic|token) ", "", value.strip())


def _without_secrets(value: Json) -> Json:
    """Each key gives way to a digest, so that trust still lapses when it changes."""
    # Only what looks like a key: anything that could be a command or a variable is for the user to read.
    secrets = [secret for secret in _secrets_in(value) if re.fullmatch(r"[\w.+/=-]{12,}", secret)]
    if (hidden := redacted(value, secrets, ())) == value:
        return value
    return {"value": hidden, "digest": hashlib.sha256(encode(value)).hexdigest()[:24]}


def _variables(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield from filter(None, _VARIABLE.findall(value))
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _variables(child)
