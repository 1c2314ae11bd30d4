"""Runs a branching skill with an op turn against a real llama-server, and checks each run's journal.

python scripts/llama_server_check.py --server /path/to/llama-server
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from gguf_export import PRECISIONS, export, model_folder
from llama_server import serving

# SmolLM3, given a hosted model's prompt, decides without reading, so its runs would have no op turn to check.
MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
PROJECT = Path(__file__).parent / "triage_project"
TICKETS = ("tickets/1.txt", "tickets/2.txt")
SERVER_FLAGS = ("--ctx-size", "4096", "--temp", "0", "--reasoning", "off")


def reyn(root: Path, address: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    # Another home keeps the user's own `api_base` from taking the server's place.
    environment = {"XDG_CACHE_HOME": str(Path.home() / ".cache")} | dict(os.environ)
    environment |= {"LLAMACPP_API_BASE": address, "HOME": str(root.parent)}
    command = [sys.executable, "-m", "reyn", *arguments]
    return subprocess.run(command, cwd=root, env=environment, stdout=subprocess.PIPE, text=True)


def verdicts(events: list[dict[str, Any]]) -> dict[str, bool]:
    kinds = Counter(event["kind"] for event in events)
    first_visit = [event["kind"] for event in events if event["phase"] == "sort"]
    after_op = first_visit[first_visit.index("op_completed") :] if "op_completed" in first_visit else []
    routes = [event["next_phase"] for event in events if event["kind"] == "phase_completed"]
    calls = [event["usage"] for event in events if event["kind"] == "llm_called"]
    return {
        "the server took every schema": bool(calls) and not kinds["schema_refused"],
        "every first reply was valid": bool(calls) and not kinds["validation_error"],
        "an op ran, and the model was asked again": "llm_called" in after_op,
        "the server reused a prefix": any(usage.get("cache_read_tokens") for usage in calls),
        # Which branch is the model's own judgement, and no part of the contract.
        "a branch was taken": routes in (["billing", None], ["repair", None]),
        "the run finished": bool(kinds["workflow_finished"]),
    }


def check(root: Path, address: str) -> bool:
    passed = True
    for number, path in enumerate(TICKETS, 1):
        ticket, run_id = json.dumps({"path": path}), f"ticket-{number}"
        print(reyn(root, address, "run", "triage", ticket, "--model", "llamacpp/any", "--run-id", run_id).stdout)
        journal = reyn(root, address, "events", run_id, "--json").stdout
        for claim, holds in verdicts([json.loads(line) for line in journal.split("\n") if line]).items():
            print("ok    " if holds else "FAILED", f"{path}: {claim}", flush=True)
            passed &= holds
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description="Check Reyn against a real llama-server.")
    parser.add_argument("--server", default="llama-server", help="the program; by default it is found on PATH")
    parser.add_argument("--model", default=MODEL, help="a GGUF file, or a SmolLM folder or repository")
    parser.add_argument("--precision", choices=PRECISIONS, default="q8_0")
    arguments = parser.parse_args()
    if not shutil.which(arguments.server):
        parser.error(f"{arguments.server} was not found: install llama.cpp, or name the program with --server")
    with tempfile.TemporaryDirectory() as scratch:
        root, weights = shutil.copytree(PROJECT, Path(scratch, "project")), Path(arguments.model)
        try:
            if weights.suffix != ".gguf":
                weights = Path(scratch, "model.gguf")
                export(model_folder(arguments.model), weights, arguments.precision)
            with serving(weights, *SERVER_FLAGS, program=arguments.server) as address:
                return 0 if check(root, address) else 1
        except (OSError, ValueError) as error:
            parser.error(str(error))


if __name__ == "__main__":
    sys.exit(main())
