"""Times the demo on the embedded model, and on a llama-server with the same model at 8 bits, in turn.

python scripts/llama_server_race.py --server /path/to/llama-server
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from pathlib import Path
from statistics import median

from gguf_export import export, model_folder
from llama_server import serving
from llama_server_check import SERVER_FLAGS, reyn

from reyn.models.base import DEFAULT_MODEL

DEMO = ("run", "word_stats_demo", "some text of mine")


def embedded(root: Path) -> float:
    """The whole process."""
    began = time.perf_counter()
    reyn(root, "", *DEMO).check_returncode()
    return time.perf_counter() - began


def served(root: Path, weights: Path, program: str) -> float:
    """The server's start and its answer. None of Reyn's own time counts against it."""
    began, run_id = time.perf_counter(), str(time.time_ns())
    with serving(weights, *SERVER_FLAGS, program=program) as address:
        start = time.perf_counter() - began
        reyn(root, address, *DEMO, "--model", "llamacpp/any", "--run-id", run_id).check_returncode()
    return start + json.loads(reyn(root, "", "events", run_id, "--kind", "llm_called", "--json").stdout)["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="llama-server", help="the program; by default it is found on PATH")
    parser.add_argument("--weights", type=Path, help="the model as a q8_0 GGUF file; by default it is made")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (root := Path(scratch, "project")).mkdir()
        if not (weights := arguments.weights):
            export(model_folder(DEFAULT_MODEL.removeprefix("local/")), weights := Path(scratch, "model.gguf"))
        _, *rounds = [(embedded(root), served(root, weights, arguments.server)) for _ in range(arguments.rounds + 1)]
    ours, theirs = map(median, zip(*rounds, strict=True))
    print(f"embedded: {ours:.1f} s; llama-server: {theirs:.1f} s, which is {theirs / ours:.1f} times as long")


if __name__ == "__main__":
    main()
