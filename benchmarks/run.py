"""Runs one workflow on Reyn and on each durable peer, in turn, and prints a table and a chart.

python benchmarks/run.py [--rounds N] [--svg FILE]
"""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

import chart
import goals
from bench import HERE, REYN, Bench, Timing, article, bench, print_table

PEERS = {
    "LangGraph": ("langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.2.0"),
    "Burr": ("apache-burr==0.43.0", "aiosqlite"),
    "DBOS": ("dbos==3.9.0",),
}
SDK = "openai==3.77.0"
LONG_RUN, WARM_UP, RUNS_AT_ONCE = 400, 50, 500
MEASURES = {"start": ("3-step process", "s"), "memory": ("its peak memory", "MB")}
MEASURES |= {"step": ("each further step", "ms"), "many": ("500 runs at once", "s")}


def install(name: str, folder: Path) -> str:
    """Each peer has an environment of its own. Gives its interpreter."""
    home, wanted = folder / name.lower(), " ".join(packages := (*PEERS[name], SDK))
    if not (home / wanted).exists():
        print(f"installing {wanted}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *packages], check=True)
        (home / wanted).touch()
    return str(home / "bin/python")


def command(on: Bench, system: str, python: str, steps: int, runs: int) -> list[str]:
    """It starts from an empty store."""
    shutil.rmtree(on.root / ".reyn", ignore_errors=True)
    for file in on.root.glob("state.db*"):
        file.unlink()
    if system in PEERS:
        return [python, str(HERE / f"peers/with_{system.lower()}.py"), str(steps), str(runs)]
    if runs == 1:
        return [REYN, "run", "article", article(steps), "--max-phase-visits", "0"]
    return [REYN, "batch", "article", on.put("rows.jsonl", f"{article(steps)}\n" * runs), "--concurrency", str(runs)]


def work(on: Bench, system: str, python: str, steps: int, runs: int = 1) -> tuple[Timing, list[float]]:
    timing = on.time(*command(on, system, python, steps, runs), slow=runs > 1)
    times = [when for when, _ in on.requests()]
    if (len(times), timing.lines) != (steps * runs, runs):
        raise AssertionError(f"{system} made {len(times)} calls and gave {timing.lines} results")
    return timing, times


def syncs_a_step(on: Bench, system: str, python: str) -> str:
    if not shutil.which("strace"):
        return "needs strace"
    counts = []
    for steps in (3, 103):
        tracer = ["strace", "-f", "-qq", "-e", "trace=fsync,fdatasync", "-o", "syncs.txt"]
        on.time(*tracer, *command(on, system, python, steps, 1))
        counts.append((on.root / "syncs.txt").read_text().count("sync("))
    on.requests()
    return f"{(counts[1] - counts[0]) / 100:.2g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--svg", type=Path, help="also write the chart here")
    parser.add_argument("--peers-in", type=Path, default=Path.home() / ".cache/reyn-benchmarks")
    arguments = parser.parse_args()
    systems = {"Reyn": sys.executable} | {name: install(name, arguments.peers_in) for name in PEERS}
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    with bench() as on:
        syncs = [syncs_a_step(on, *system) for system in systems.items()]  # this also warms the caches
        for _ in range(arguments.rounds):
            # The short measures are the noisy ones, so they are taken more often.
            for name, python in [*systems.items()] * 3:
                short, _ = work(on, name, python, 3)
                samples["start", name].append(short.seconds)
                samples["memory", name].append(short.megabytes)
                _, times = work(on, name, python, LONG_RUN)
                samples["step", name].append(1000 * (times[-1] - times[WARM_UP]) / (LONG_RUN - WARM_UP - 1))
            for name, python in systems.items():
                samples["many", name].append(work(on, name, python, 3, RUNS_AT_ONCE)[0].seconds)
        own = list(goals.rows(on, arguments.rounds))

    panels = {label: {name: median(samples[key, name]) for name in systems} for key, label in MEASURES.items()}
    rows = [
        [
            title,
            *(f"{value:.3g} {unit}" for value in values.values()),
            f"{min(map(values.get, PEERS)) / values['Reyn']:.1f}×",
        ]
        for (title, unit), values in panels.items()
    ]
    print_table(["", *systems, "best peer ÷ Reyn"], [*rows, ["disk syncs a step", *syncs, ""]])
    print_table(["", "Reyn", "beside"], own)
    print(chart.as_text(panels))
    if arguments.svg:
        arguments.svg.write_text(chart.as_svg(panels))


if __name__ == "__main__":
    main()
