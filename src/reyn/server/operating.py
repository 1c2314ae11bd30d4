"""The server's life in a terminal: its token, its log, the browser and its end."""

from __future__ import annotations

import asyncio
import html
import logging
import os
import re
import secrets
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import quote, urlsplit

from msgspec import Struct

from reyn.errors import SettingsError
from reyn.runtime.options import Options
from reyn.runtime.runtime import Runtime
from reyn.server import app
from reyn.server.driver import Driver
from reyn.server.failures import log


class Plan(Struct, frozen=True):
    """What the operator asked for."""

    host: str
    port: int
    max_runs: int
    options: Options
    allowed_hosts: tuple[str, ...] = ()
    resumes: bool = False
    opens_browser: bool = False


async def operate(runtime: Runtime, plan: Plan, say: Callable[[str], None]) -> None:
    """Serves until it is cancelled."""
    log.addHandler(_Saying(say))
    token, is_made = _token()
    if plan.resumes:
        _ = runtime.project.configuration  # bad or untrusted settings are told now, and not to each client
    _ = runtime.store
    runtime.project.confirm = None  # a request must never put a question on the operator's terminal
    driver = Driver(runtime, plan.options, plan.max_runs)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(driver.stop)
        application = app.build(runtime, driver, token, (plan.host, *plan.allowed_hosts))
        address = await stack.enter_async_context(app.listening(application, plan.host, plan.port))
        # A browser never sends what follows the `#`.
        link = f"{address}/#token={quote(token, safe='')}"
        say(f"Listening on {address}")
        say(f"Token:  {token}\nViewer: {link}" if is_made else "The token is REYN_TOKEN.")
        if not ip_address(urlsplit(address).hostname or "").is_loopback:
            say("Other machines can reach it, and the token travels unencrypted: put a proxy with TLS in front.")
        if plan.opens_browser:
            stack.enter_context(_browser_at(link, os.path.dirname(runtime.store.path)))
        with suppress(asyncio.CancelledError):
            if plan.resumes:
                await driver.resume_interrupted()
            await asyncio.Event().wait()
    say("Stopped. `reyn serve` or `reyn resume` goes on with any run that was in flight.")


def _token() -> tuple[str, bool]:
    given = os.environ.get("REYN_TOKEN", "").strip()
    if not re.fullmatch("[!-~]*", given):
        raise SettingsError(
            "REYN_TOKEN cannot be sent in a header\n  use ASCII letters, digits and signs, with no spaces"
        )
    os.environ["REYN_TOKEN"] = given or secrets.token_urlsafe(32)  # there it is known as a secret, to be redacted
    return os.environ["REYN_TOKEN"], not given


@contextmanager
def _browser_at(link: str, private_folder: str) -> Iterator[None]:
    """By way of a private file, since other users can read a browser's command line."""
    with tempfile.NamedTemporaryFile("w", suffix=".html", prefix="viewer-", dir=private_folder) as page:
        page.write(f'<!doctype html><meta http-equiv="refresh" content="0;url={html.escape(link)}">')
        page.flush()
        # Some browsers return only when they are closed.
        threading.Thread(target=webbrowser.open, args=(Path(page.name).as_uri(),), daemon=True).start()
        yield


class _Saying(logging.Handler):
    def __init__(self, say: Callable[[str], None]) -> None:
        super().__init__()
        self._say = say

    def emit(self, record: logging.LogRecord) -> None:
        self._say(self.format(record))
