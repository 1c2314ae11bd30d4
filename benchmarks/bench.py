"""What every benchmark needs: a scratch project, the loopback model, and a stopwatch for whole processes."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.request import ProxyHandler, build_opener

HERE = Path(__file__).resolve().parent
REYN = str(Path(sys.executable).with_name("reyn"))
TOKEN = os.urandom(16).hex()
direct = build_opener(ProxyHandler({}))


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    lines: int  # of standard output


class Bench:
    def __init__(self, folder: Path, address: str) -> None:
        self.root, self.address = shutil.copytree(HERE / "project", folder / "project"), address
        plain = {name: os.environ[name] for name in ("PATH", "LANG") if name in os.environ}
        self.env = plain | {"HOME": str(folder), "OPENAI_API_KEY": "none", "REYN_TOKEN": TOKEN}

    def time(self, *command: str, slow: bool = False, code: int = 0, stdin: str = os.devnull) -> Timing:
        """`stdin` is a file, and `code` the exit code to expect."""
        with open(self.root / stdin) as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            began = time.perf_counter()
            with subprocess.Popen(
                command, cwd=self.root, env=self._env(slow), stdin=given, stdout=out, stderr=err
            ) as it:
                _, status, usage = os.wait4(it.pid, 0)
            seconds = time.perf_counter() - began
            out.seek(0), err.seek(0)
            if os.waitstatus_to_exitcode(status) != code:
                raise ChildProcessError(f"{' '.join(command)[:200]} failed:\n{err.read()[-2000:].decode()}")
            return Timing(seconds, usage.ru_maxrss / 1024, sum(1 for _ in out))

    @contextmanager
    def background(self, *command: str, slow: bool = False) -> Iterator[tuple[int, str]]:
        """Gives its process id and its first line of standard error, which says that it is ready."""
        log = self.root / self.put(f"{time.time_ns()}.log", "")
        with log.open("w") as err, subprocess.Popen(command, cwd=self.root, env=self._env(slow), stderr=err) as it:
            try:
                while "\n" not in log.read_text() and it.poll() is None:
                    time.sleep(0.01)
                yield it.pid, log.read_text().partition("\n")[0]
            finally:
                it.kill()

    def _env(self, slow: bool) -> dict[str, str]:
        return self.env | {"OPENAI_BASE_URL": f"{self.address}{'/slow' * slow}/v1"}

    def requests(self) -> list[tuple[float, int]]:
        """The time and size of each that the model has had since the last call."""
        with direct.open(f"{self.address}/times") as response:
            return [(when, size) for when, size in json.load(response)]

    def put(self, path: str, text: str) -> str:
        (target := self.root / path).parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)
        return path

    def skill(self, name: str, phases: dict[str, dict[str, object]], code: str = "", **header: object) -> None:
        """Its artifacts are `article` and `thing`, which is any object. `code` is the module `steps`."""
        folder = f"reyn/project/{name}"
        header = {"name": name, "entry": next(iter(phases)), "final_output": "article", "graph": {}} | header
        if code:
            self.put(f"{folder}/steps.py", code)
            header["permissions"] = {"python": [{"module": "steps", "function": "step"}]}
        self.put(f"{folder}/skill.md", f"---\n{json.dumps(header, indent=1)}\n---\n")
        for phase, keys in phases.items():
            self.put(f"{folder}/phases/{phase}.md", f"---\n{json.dumps({'allowed_ops': []} | keys)}\n---\nWrite it.\n")
        self.put(f"{folder}/artifacts/thing.yaml", "type: object\n")
        shutil.copy(self.root / "reyn/project/article/artifacts/article.yaml", self.root / folder / "artifacts")


@contextmanager
def bench() -> Iterator[Bench]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([sys.executable, HERE / "model_server.py"], **pipes) as server,
    ):
        yield Bench(Path(folder), f"http://127.0.0.1:{int(server.stdout.readline())}")


def article(steps: int) -> str:
    return json.dumps({"title": "On foxes", "body": "", "steps_left": steps})


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |", flush=True)
    print()
