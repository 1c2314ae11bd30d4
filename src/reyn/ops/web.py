"""`web_fetch`: a page as text, from declared hosts alone."""

from __future__ import annotations

import asyncio
import ipaddress
import re
import socket
import urllib.request
from html.parser import HTMLParser

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

from reyn.jsonio import JsonObject
from reyn.ops.context import DEFAULT_SECONDS, Context, OpError
from reyn.skill.zones import Denied

_MAX_REDIRECTS = 10
_MAX_DOWNLOAD = 10_000_000
_HTML_PIECE = 1 << 18
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_TEXT_TYPE = re.compile(r"^text/|json|xml|yaml|javascript|octet-stream")


async def fetch(context: Context, op: JsonObject) -> JsonObject:
    try:
        async with asyncio.timeout(DEFAULT_SECONDS):
            return await _follow(context, URL(op["url"]), op.get("max_length"))
    except TimeoutError:
        raise OpError(f"it ran past its time limit of {DEFAULT_SECONDS} s") from None
    except (aiohttp.ClientError, ValueError, LookupError) as error:
        raise OpError(f"cannot fetch {op['url']}: {error}") from None


async def _follow(context: Context, url: URL, max_length: int | None) -> JsonObject:
    for _ in range(_MAX_REDIRECTS + 1):
        by_wildcard = _admit(url, context.permissions.web_fetch)
        # Not `trust_env`, which would also send the user's .netrc passwords.
        proxy = None if urllib.request.proxy_bypass(url.host or "") else urllib.request.getproxies().get(url.scheme)
        resolver = _PublicOnly() if by_wildcard and not proxy else None
        if by_wildcard and proxy:
            await _PublicOnly().resolve(url.raw_host or "")
        async with (
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(resolver=resolver)) as session,
            session.get(url, allow_redirects=False, proxy=proxy) as response,
        ):
            if response.status in (301, 302, 303, 307, 308) and "Location" in response.headers:
                url = url.join(URL(response.headers["Location"]))
                continue
            return await _result(context, response, max_length)
    raise OpError(f"it was redirected more than {_MAX_REDIRECTS} times")


def _admit(url: URL, declared: list[str]) -> bool:
    """Whether only a wildcard covers the address. Raises Denied if nothing does."""
    if url.scheme not in ("http", "https") or not url.host:
        raise Denied(f"{url} is not an http or https address")
    host, patterns = url.host.lower().rstrip("."), [re.sub(r"^https?://|/$", "", entry.lower()) for entry in declared]
    bracketed = f"[{host}]" if ":" in host else host
    if {host, url.raw_host, bracketed, f"{bracketed}:{url.port}"} & set(patterns):
        return False
    if not any(pattern == "*" or (pattern.startswith("*.") and host.endswith(pattern[1:])) for pattern in patterns):
        raise Denied(f"the host {host} is not among the skill's `web.fetch` hosts: {', '.join(declared)}")
    if aiohttp.helpers.is_ip_address(host):  # these never pass through a resolver
        _require_public(host)
    return True


def _require_public(host: str) -> None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:  # such as 2130706433, which the system reads as 127.0.0.1
        raise Denied(f"{host} is not a usual way to write an address") from None
    if address in _NAT64 or getattr(address, "ipv4_mapped", None):
        address = ipaddress.IPv4Address(address.packed[-4:])
    if not address.is_global or address.is_multicast or address.is_reserved or getattr(address, "is_site_local", False):
        raise Denied(f"{host} is a loopback or private address, which a wildcard never covers")


class _PublicOnly(aiohttp.ThreadedResolver):
    """Judges the very addresses that will be dialled, so a name cannot change its answer in between."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        for each in found:
            _require_public(each["host"])
        return found


async def _result(context: Context, response: aiohttp.ClientResponse, max_length: int | None) -> JsonObject:
    result: JsonObject = {"status_code": response.status}
    is_text, is_html = bool(_TEXT_TYPE.search(response.content_type)), "html" in response.content_type
    most, body = _MAX_DOWNLOAD if is_html else 2 * context.max_bytes, bytearray()
    while is_text and len(body) <= most and (chunk := await response.content.read(1 << 16)):
        body += chunk
    text = body.decode(response.charset or "utf-8", errors="replace").removeprefix("\ufeff")
    if not is_text or "\0" in text:
        return result | {"status": "error", "error": f"the page is {response.content_type}, and not text"}
    if is_html:
        text = await asyncio.to_thread(_text_of, context, text)
    result |= context.fitted("content", text, max_length and int(max_length))
    if len(body) > most:
        result["truncated"] = True
    return result if response.ok else result | {"status": "error", "error": f"the server answered {response.status}"}


def _text_of(context: Context, html: str) -> str:
    # The parser raises at a `<![` that it does not know, and its `close` is quadratic in tags that never end.
    html, reader = html.replace("<![", "<!") + "<br>", _TextReader()
    for start in range(0, len(html), _HTML_PIECE):
        context.check_time()
        reader.feed(html[start : start + _HTML_PIECE])
    return re.sub(r"\n\s*\n", "\n\n", "".join(reader.parts)).strip()


class _TextReader(HTMLParser):
    _UNSEEN = ("script", "style", "template", "svg")
    _BLOCK = re.compile(r"p|div|br|li|tr|h[1-6]|pre|title|section|article|header|footer|blockquote|dt|dd|table")

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._open = dict.fromkeys((*self._UNSEEN, "pre"), 0)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._cross(tag, +1)

    def handle_endtag(self, tag: str) -> None:
        self._cross(tag, -1)

    def _cross(self, tag: str, change: int) -> None:
        if tag in self._open:
            self._open[tag] = max(0, self._open[tag] + change)
        self.parts.append("\n" if self._BLOCK.fullmatch(tag) else " " if tag in ("td", "th") else "")

    def handle_data(self, data: str) -> None:
        if not any(self._open[tag] for tag in self._UNSEEN):
            self.parts.append(data if self._open["pre"] else re.sub(r"\s+", " ", data))
