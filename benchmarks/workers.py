"""The throughput of one and of two Temporal workers, on a development server. It needs `temporal` on PATH.

python benchmarks/workers.py
"""

from __future__ import annotations

import socket
import subprocess
import time
from contextlib import ExitStack

from bench import REYN, Bench, article, bench, print_table

RUNS, STEPS = 200, 3


def runs_a_second(on: Bench, workers: int, calls_at_once: int, slow: bool) -> float:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"127.0.0.1:{port}"
    with ExitStack() as stack:
        start = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
        server = stack.enter_context(subprocess.Popen(start, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        stack.callback(server.kill)
        ready = ["temporal", "operator", "namespace", "describe", "-n", "default", "--address", address]
        while subprocess.run(ready, capture_output=True).returncode and server.poll() is None:
            time.sleep(0.2)
        for _ in range(workers):
            words = ("worker", "--temporal", address, "--concurrency", str(calls_at_once))
            stack.enter_context(on.background(REYN, *words, slow=slow))
        rows = on.put("rows.jsonl", f"{article(STEPS)}\n" * RUNS)
        return RUNS / on.time(REYN, "batch", "article", rows, "--concurrency", "100", "--temporal", address).seconds


def main() -> None:
    loads = {"instant": (100, False), "200 ms, 2 calls at once a worker": (2, True)}
    with bench() as on:
        rows = [
            [name, *(f"{runs_a_second(on, workers, *load):.1f}" for workers in (1, 2))] for name, load in loads.items()
        ]
    print_table(["model", "runs a second, one worker", "two workers"], rows)


if __name__ == "__main__":
    main()
