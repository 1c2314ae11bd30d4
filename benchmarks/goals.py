"""The measures that need no peer."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from statistics import median

from bench import REYN, Bench, article

_LONG_RUN, _WINDOW, _PYTHON_STEPS = 10_100, 100, 1000


def rows(on: Bench, rounds: int) -> Iterator[tuple[str, str, str]]:
    on.skill(
        "python_steps",
        {"only": {"input": "thing", "preprocessor": [_one_by_one()]}},
        code="def step(item):\n    return item + 1\n",
    )
    commands = {"bare": [sys.executable, "-c", "pass"]}
    commands |= {word: [REYN, word] for word in ("--help", "skills", "lint")}
    for count in (1, 1 + _PYTHON_STEPS):
        commands[str(count)] = [REYN, "run", "python_steps", json.dumps({"items": list(range(count))})]
    # In turn, so that a slow moment of the machine falls on all alike.
    samples = [{name: on.time(*words).seconds for name, words in commands.items()} for _ in range(3 * rounds)]
    ms = {name: 1000 * median(each[name] for each in samples) for name in commands}

    early, late = map(median, zip(*(_early_and_late(on) for _ in range(rounds)), strict=True))
    yield "a step at 10,000", f"{late:.2f} ms", f"{early:.2f} ms at step 100"
    step = (ms[str(1 + _PYTHON_STEPS)] - ms["1"]) / _PYTHON_STEPS
    yield (
        "a confined Python step",
        f"{step:.2f} ms",
        f"1/{ms['bare'] / step:.1f} of a bare interpreter's {ms['bare']:.1f} ms",
    )
    for word in ("--help", "skills", "lint"):
        yield f"`reyn {word}`", f"{ms[word]:.0f} ms", f"{ms[word] / ms['bare']:.1f} times a bare interpreter"
    on.time(REYN, "run", "word_stats_demo", "hello world", code=1)  # the server's articles do not fit this skill
    yield 'the request for `word_stats_demo "hello world"`', f"{on.requests()[0][1]:,} bytes", ""


def _one_by_one() -> dict[str, object]:
    apply = {"type": "python", "module": "steps", "function": "step"}
    return {"type": "iterate", "over": "items", "max_parallel": 1, "apply": apply, "into": "results"}


def _early_and_late(on: Bench) -> tuple[float, float]:
    on.requests()
    on.time(REYN, "run", "article", article(_LONG_RUN), "--max-phase-visits", "0")
    times = [when for when, _ in on.requests()]
    early, late = (1000 * (times[at + _WINDOW // 2] - times[at - _WINDOW // 2]) / _WINDOW for at in (100, 10_000))
    return early, late
