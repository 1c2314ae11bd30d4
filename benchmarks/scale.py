"""Times each feature at one size and at ten times that, through the command line, Python and HTTP.

python benchmarks/scale.py [CASE ...]
"""

from __future__ import annotations

import json
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import Request

from bench import REYN, TOKEN, Bench, Timing, article, bench, direct, print_table

Timings = Iterator[tuple[str, Timing]]

_NO_CAP = ("--max-phase-visits", "0")
_PYTHON_RUN = "import json, sys, reyn; reyn.run(sys.argv[1], json.load(sys.stdin), max_phase_visits=0)"
_PYTHON_STEP = {"type": "python", "module": "steps", "function": "step"}
_CODE = "def step(item):\n    return len(str(item))\n"


class Server:
    def __init__(self, pid: int, address: str) -> None:
        self._pid, self._address = pid, address

    def ask(self, path: str, body: object = None, **headers: str) -> bytes:
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"{self._address}/v1/{path}", data, headers | {"Authorization": f"Bearer {TOKEN}"})
        with direct.open(request) as response:
            return bytes(response.read())

    def run(self, skill: str, input: object) -> None:
        run = f"runs/{json.loads(self.ask('runs', {'skill': skill, 'input': input}))['run_id']}"
        self.ask(f"{run}/events?kind=workflow_finished", Accept="text/event-stream")
        if not (state := json.loads(self.ask(run)))["output"]:
            raise AssertionError(state)

    def time(self, action: Callable[..., object], *arguments: object) -> Timing:
        """The memory is the server's peak so far."""
        began = time.perf_counter()
        action(*arguments)
        seconds, status = time.perf_counter() - began, Path(f"/proc/{self._pid}/status").read_text()
        return Timing(seconds, int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024, 0)


@contextmanager
def served(on: Bench) -> Iterator[Server]:
    with on.background(REYN, "serve", "--port", "0", *_NO_CAP) as (pid, line):
        yield Server(pid, line.removeprefix("Listening on "))


def each_way(on: Bench, skill: str, input: Any) -> Timings:
    """Leaves the run `it`."""
    file = on.put("input.json", json.dumps(input))
    yield "`run`", on.time(REYN, "run", skill, "--run-id", "it", *_NO_CAP, stdin=file)
    yield "`reyn.run()`", on.time(sys.executable, "-c", _PYTHON_RUN, skill, stdin=file)
    with served(on) as server:
        yield "`POST /v1/runs`", server.time(server.run, skill, input)


def commands(on: Bench, *lines: str) -> Timings:
    for line in lines:
        yield f"`{line}`", on.time(REYN, *line.split())


def gets(on: Bench, *paths: str) -> Timings:
    with served(on) as server:
        for path in paths:
            yield f"`GET /v1/{path}`", server.time(server.ask, path)


def megabytes(on: Bench, size: int) -> Timings:
    """Many small rows go in, and one long text comes out."""
    on.skill("large", {"only": {"input": "thing", "preprocessor": [_PYTHON_STEP | {"into": "length"}]}}, _CODE)
    rows = [{"id": number, "name": f"row {number:075}"} for number in range(size * 10_000)]
    yield from each_way(on, "large", {"pages": size * 500, "rows": rows})
    yield from commands(on, "show it --frame --json", "fork it --at only")
    yield from gets(on, "runs/it/visits/only.1")


def _iterating(on: Bench, size: int, apply: dict[str, Any], code: str = "") -> Timings:
    step = {"type": "iterate", "over": "items", "apply": apply, "into": "results"}
    on.skill("each", {"only": {"input": "thing", "preprocessor": [step]}}, code)
    yield from each_way(on, "each", {"items": [{"number": number} for number in range(size)]})
    yield from commands(on, "show it")


def python_items(on: Bench, size: int) -> Timings:
    yield from _iterating(on, size, _PYTHON_STEP, _CODE)


def sub_skill_items(on: Bench, size: int) -> Timings:
    on.skill("inner", {"only": {"input": "thing"}})
    yield from _iterating(on, size, {"type": "run_skill", "skill": "inner"})


def phases(on: Bench, size: int) -> Timings:
    names = [f"p{number}" for number in range(size)]
    graph = {name: [*names[number + 1 : number + 4], "end"] for number, name in enumerate(names)}
    on.skill("long", {name: {"input": "article"} for name in names}, graph=graph)
    yield from each_way(on, "long", json.loads(article(size)))
    yield from commands(on, "lint long", "graph long", "record it", "test long")


def skills(on: Bench, size: int) -> Timings:
    first = {"input": "thing", "preprocessor": [_PYTHON_STEP | {"into": "length"}]}
    for number in range(size):
        on.skill(f"s{number}", {"first": first, "second": {"input": "article"}}, _CODE, graph={"first": ["second"]})
    yield from commands(on, "skills", "lint", 'run s0 {"steps_left":2}')
    yield from gets(on, "skills")


def runs(on: Bench, size: int) -> Timings:
    on.skill("short", {"only": {"input": "thing"}})
    on.time(REYN, "run", "article", article(2))
    on.put("rows.jsonl", "{}\n" * size)
    yield from commands(on, "batch short rows.jsonl --batch-id it", "resume it", "runs", "runs --json", "run short {}")
    yield from gets(on, "runs", "runs?skill=article")
    yield from commands(on, "prune")


def steps(on: Bench, size: int) -> Timings:
    yield from each_way(on, "article", json.loads(article(size)))
    yield from commands(on, "show it", "events it --json")
    yield from gets(on, "runs/it/visits")
    on.time(REYN, "run", "article", article(size + 3), "--run-id", "paused", _NO_CAP[0], str(size // 2), code=3)
    yield "`resume`, at the last step", on.time(REYN, "resume", "paused", *_NO_CAP)


def files(on: Bench, size: int) -> Timings:
    for number in range(size):
        on.put(f"tree/{number // 100}/{number}.txt", f"line of file {number}\n" * 200)
    grep = {"kind": "file", "op": "grep", "path": "tree", "pattern": "needle|pin"}
    on.skill("search", {"only": {"input": "thing", "preprocessor": [{"type": "run_op", "op": grep, "into": "found"}]}})
    yield from each_way(on, "search", {})


SIZES = {megabytes: 1, python_items: 5000, sub_skill_items: 1000, phases: 20, skills: 50}
SIZES |= {runs: 10_000, steps: 1000, files: 2000}


def measure(case: Callable[[Bench, int], Timings], size: int) -> dict[str, Timing]:
    with bench() as on:
        return dict(case(on, size))


def main() -> None:
    cases = {case.__name__: case for case in SIZES}
    if unknown := set(sys.argv[1:]) - cases.keys():
        sys.exit(f"there is no case {min(unknown)}; choose from {', '.join(cases)}")
    rows = []
    for name in sys.argv[1:] or cases:
        size = SIZES[cases[name]]
        small, large = measure(cases[name], size), measure(cases[name], 10 * size)
        for number, label in enumerate(small):
            what = "" if number else f"{size:,} → {10 * size:,} {name.replace('_', ' ')}"
            seconds = f"{small[label].seconds:.2f} → {large[label].seconds:.2f}"
            rows.append([what, label, seconds, f"{small[label].megabytes:.0f} → {large[label].megabytes:.0f}"])
    print_table(["size", "", "seconds", "peak MB"], rows)


if __name__ == "__main__":
    main()
