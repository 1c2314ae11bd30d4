"""The cases, and what makes a run of one right."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Literal

import msgspec

PROJECT = Path(__file__).parent
SPLITS = ("tuning", "held_out")
KINDS = ("routing", "extraction", "figures", "file")

_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:,\d{3})*(?:\.\d+)?")


class Case(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    kind: Literal["routing", "extraction", "figures", "file"]
    skill: str
    input: Any
    route: list[str] | None = None  # the phases visited, in order
    expected: dict[str, Any] = {}  # fields of the result, exactly
    says: list[str] = []  # in the result's text, whatever the letter case
    quotes: list[float] = []  # in the result's text, which may hold no number that the model was not given
    reads: list[str] = []  # the files read. Any other op is wrong


def load(split: str) -> list[Case]:
    return msgspec.json.Decoder(Case).decode_lines((PROJECT / "cases" / f"{split}.jsonl").read_bytes())


def is_valid(events: list[dict[str, Any]]) -> bool:
    """Whether every call's first reply kept to the contract. One that was cut short did not."""
    return not _of(events, "validation_error") and all("reply" in call for call in _of(events, "llm_called"))


def faults(case: Case, events: list[dict[str, Any]]) -> list[str]:
    if events[-1]["kind"] != "workflow_finished":
        return [f"{events[-1]['kind']}: {events[-1].get('error') or events[-1].get('waits')}"]
    data = events[-1]["output"]["data"]
    text = " ".join(map(str, data.values()))
    found = [f"{key} is not {value!r}" for key, value in case.expected.items() if data[key] != value]
    found += [f"it does not say {phrase!r}" for phrase in case.says if phrase.lower() not in text.lower()]
    if case.route not in (None, route := [visit["phase"] for visit in _of(events, "phase_completed")]):
        found.append(f"the route was {' -> '.join(route)}")
    ops = [op for call in _of(events, "llm_called") for op in call.get("reply", {}).get("control_ir", [])]
    if [(op.get("op"), op.get("path")) for op in ops] != [("read", path) for path in case.reads]:
        found.append(f"the ops were {ops}")
    if case.quotes:
        given = _numbers(repr([case.input, *(step["value"] for step in _of(events, "python_called"))]))
        found += [f"it does not quote {number:g}" for number in set(case.quotes) - _numbers(text)]
        found += [f"it made up {number:g}" for number in _numbers(text) - given]
    return found


def _of(events: list[dict[str, Any]], kind: str) -> list[dict[str, Any]]:
    return [event for event in events if event["kind"] == kind]


def _numbers(text: str) -> set[float]:
    return {float(number.replace(",", "")) for number in _NUMBER.findall(text)}
