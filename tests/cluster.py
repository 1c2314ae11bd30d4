"""A real Temporal server, and a scratch project whose commands go through it to real workers."""

import contextlib
import shutil
import socket
import subprocess
import uuid

import pytest
from support import Scratch, until

ROUTED = ("run", "batch", "resume", "runs", "events", "show", "cancel")


def temporal(address, *words):
    return subprocess.run(["temporal", *words, "--address", address], capture_output=True, text=True)


@contextlib.contextmanager
def dev_server():
    if not shutil.which("temporal"):
        pytest.skip("the Temporal host is not tested: there is no `temporal` command on PATH")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            address = f"127.0.0.1:{port}"
            until(lambda: temporal(address, "operator", "namespace", "describe", "-n", "default").returncode == 0, 90)
            yield address
        finally:
            server.kill()


class OnTemporal(Scratch):
    """It has a namespace of its own. Unless a test starts workers, one with --shared-disk starts when it is needed."""

    def __init__(self, folder, llm, address):
        self.address, self.namespace, self.workers, self.starts_a_worker = address, uuid.uuid4().hex, [], True
        super().__init__(folder, llm)
        self.env = {name: value for name, value in self.env.items() if not name.startswith("TEMPORAL_")}
        self.env["TEMPORAL_NAMESPACE"] = self.namespace
        assert self.temporal("operator", "namespace", "create").returncode == 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for worker in self.workers:
            worker.kill()
            worker.wait()

    def temporal(self, *words):
        return temporal(self.address, *words, "--namespace", self.namespace)

    def worker(self, *flags, **keys):
        self.starts_a_worker = False
        log = self.home / f"worker-{len(self.workers)}.log"
        with log.open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            self.workers.append(self.spawn("worker", "--temporal", self.address, *flags, **streams | keys))
        until(log.read_text, 60)
        assert log.read_text().startswith("Working on"), log.read_text()
        return self.workers[-1]

    def spawn(self, *args, **keys):
        if args[0] not in ROUTED or "--temporal" in args:
            return super().spawn(*args, **keys)
        if self.starts_a_worker:
            self.worker("--shared-disk")
        return super().spawn(args[0], "--temporal", self.address, *args[1:], **keys)
