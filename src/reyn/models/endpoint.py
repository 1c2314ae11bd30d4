"""Where a model's requests go, through which proxy, and which key may go with them."""

from __future__ import annotations

import ipaddress
import os
from dataclasses import dataclass, field
from urllib.parse import SplitResult, unquote, urlsplit

from reyn.errors import SettingsError
from reyn.models.base import ModelSpec
from reyn.models.providers import API_BASE_KEY, PROVIDERS, Provider

# Anything shorter is a stand-in such as `EMPTY`, and hiding it would mangle ordinary text.
_SHORTEST_SECRET = 8
_OLLAMA_PORT = 11434


@dataclass(frozen=True)
class Endpoint:
    url: str
    key_variable: str  # where the key came from, or where one should be put
    key: str = field(repr=False)
    headers: dict[str, str]
    proxy: str | None = field(repr=False)
    official: bool  # the provider's default address

    def scrub(self, text: str) -> str:
        password = urlsplit(self.proxy or "").password or ""
        for secret in sorted({*secret_values(), password, unquote(password)} - {""}, key=len, reverse=True):
            text = text.replace(secret, "[hidden]")
        return text


def secret_values() -> list[str]:
    """The provider keys in the environment."""
    names = [API_BASE_KEY, *(name for provider in PROVIDERS.values() for name in provider.key_variables)]
    return [value for name in names if len(value := _variable(name)) >= _SHORTEST_SECRET]


def find_endpoint(provider: Provider, spec: ModelSpec) -> Endpoint:
    own = _own_address(provider)
    address = _parse(spec.api_base, "api_base") if spec.api_base and provider.takes_api_base else own
    if address is None:
        other_way = " or `api_base` in reyn.yaml" if provider.takes_api_base else ""
        raise SettingsError(f"{spec.name} needs an address: set {provider.address_variables[0]}{other_way}")

    # One `api_base` serves every model of a project, so it may well be another party's server.
    is_own = own is not None and own[:2] == address[:2]
    variables = provider.key_variables if is_own or _is_loopback(address) else ()
    if not is_own:
        variables = (API_BASE_KEY, *variables)
    key_variable = _first_set(variables) or variables[0]
    key = _header_value(key_variable)
    official = provider.address is not None and address[:2] == urlsplit(provider.address)[:2]
    if not key and provider.price_list and (official or not provider.takes_api_base):
        raise SettingsError(f"{spec.name} needs a key: set {key_variable} in the environment")

    headers = {name: value for name, source in provider.extra_headers if is_own and (value := _header_value(source))}
    url = address._replace(path=address.path.rstrip("/") or provider.path).geturl()
    return Endpoint(url, key_variable, key, headers, _proxy_for(address), official)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _first_set(names: tuple[str, ...]) -> str | None:
    return next(filter(_variable, names), None)


def _header_value(name: str) -> str:
    value = _variable(name)
    if not (value.isascii() and value.isprintable()):
        raise SettingsError(f"{name} holds a line break or a character outside ASCII: copy its value again")
    return value


def _own_address(provider: Provider) -> SplitResult | None:
    name = _first_set(provider.address_variables)
    if name is None:
        return urlsplit(provider.address) if provider.address else None
    text = _variable(name)
    if name == "OLLAMA_HOST" and "://" not in text:  # Ollama's own spelling is `host` or `host:port`
        text = f"http://{text}" if ":" in text.rpartition("]")[2] else f"http://{text}:{_OLLAMA_PORT}"
    return _parse(text, name)


def _web_address(text: str) -> SplitResult | None:
    try:
        address = urlsplit(text.strip())
        (address.hostname or "").encode("idna")
        valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        return None
    return address if valid and " " not in address.netloc else None


def _parse(text: str, source: str) -> SplitResult:
    # The text is never quoted back, since it may hold a password.
    address = _web_address(text)
    if address is None:
        raise SettingsError(f"{source} is not an http or https address: write it as http://localhost:8000/v1")
    if "@" in address.netloc or address.query or address.fragment:
        raise SettingsError(
            f"{source} has a user name, a password, a `?` or a `#`: "
            "give the bare address, and put the key in the environment"
        )
    return address._replace(path=address.path.rstrip("/").removesuffix("/chat/completions"))


def _is_loopback(address: SplitResult) -> bool:
    try:
        ip = ipaddress.ip_address(address.hostname or "")
    except ValueError:
        return address.hostname == "localhost"
    return ip.is_loopback or ip.is_unspecified


def _proxy_for(address: SplitResult) -> str | None:
    """Read once here: aiohttp's `trust_env` takes two trips to a thread a request, and sends ~/.netrc."""
    if _is_loopback(address):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    scheme = address.scheme if address.scheme in proxies else "all"
    if scheme not in proxies or proxy_bypass(address.netloc):
        return None
    proxy = proxies[scheme] if "://" in proxies[scheme] else f"http://{proxies[scheme]}"
    if _web_address(proxy) is None:
        raise SettingsError(
            f"{scheme.upper()}_PROXY is not an http or https proxy: "
            f"name one that is, or add {address.hostname} to NO_PROXY"
        )
    return proxy
