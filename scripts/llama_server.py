"""A `llama-server` on loopback, for as long as a script needs it."""

from __future__ import annotations

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

_START_SECONDS = 120


@contextmanager
def serving(weights: Path, *flags: str, program: str = "llama-server") -> Iterator[str]:
    """Gives the server's address once it has loaded the GGUF file `weights`. `flags` are the server's own."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    command = [program, "--model", str(weights), "--host", "127.0.0.1", "--port", str(port), *flags]
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            if not _becomes_ready(server, address):
                log.seek(0)
                raise ChildProcessError(f"{program} did not start:\n{log.read()[-2000:].decode(errors='replace')}")
            yield address
        finally:
            server.kill()


def _becomes_ready(server: subprocess.Popen[bytes], address: str) -> bool:
    direct, deadline = build_opener(ProxyHandler({})), time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"{address}/health", timeout=5):
            return True
        time.sleep(0.1)
    return False
