"""Reaching a Temporal server by Temporal's own client settings, and its errors as Reyn's."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError

from reyn import errors
from reyn.errors import ReynError, SettingsError, StoreError

_SETTINGS = "check the address, and TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and TEMPORAL_TLS"


def task_queue() -> str:
    name = os.environ.get("TEMPORAL_TASK_QUEUE") or "reyn"
    if not re.fullmatch(r"[\w.:@/-]{1,200}", name):  # it goes into a query
        raise SettingsError("TEMPORAL_TASK_QUEUE cannot be used\n  use up to 200 letters, digits, `.`, `_` and `-`")
    return name


async def connect(address: str) -> Client:
    try:
        settings = ClientConfig.load_client_connect_config()
        settings["target_host"] = address
        return await Client.connect(**settings)
    except (RuntimeError, ValueError, OSError) as error:
        # The SDK's text is a dump of nested Rust values, with the plain cause innermost.
        *_, cause = str(error), *re.findall(r'message: "([^"]+)"', str(error))
        raise SettingsError(f"cannot reach Temporal at {address}: {cause}\n  {_SETTINGS}") from None


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        cure = f"{_SETTINGS}. A run that had started is safe, and `reyn resume` follows it"
        raise StoreError(f"Temporal answered: {error.message}\n  {cure}") from None


def error_named(name: str | None, message: str) -> ReynError:
    """The error that a worker or a workflow raised."""
    known = (errors.GrantError, errors.SettingsError, errors.ConflictError, errors.StoreError)
    return next((each for each in known if each.__name__ == name), errors.UsageError)(message)
