"""What to add to the logits of the choices that a small model would make too seldom or too often."""

from __future__ import annotations

import re
from collections import Counter

from reyn.jsonio import JsonObject
from reyn.models.embedded.choices import ABORT, Choice

# Not a field such as `data.text`, nor part of an address.
_FILE_NAME = re.compile(r"(?<![\w@./:-])(?!data\.|www\.)(?:workspace:)?[\w./-]*\w\.[a-z]{2,4}(?![\w@/-]|\.\w)")
_TO_SAVE = re.compile(
    r"\b(?i:save|write|store)\b.{0,200}?\b(?:to|as|into) (?:(?:the|a) file (?:named |called )?)?[`'\"]?"
    f"({_FILE_NAME.pattern})"
)
_CONDITION = re.compile(r"\b(?:if|when|unless|otherwise|never|not)\b|n't", re.IGNORECASE)
_OF_FILES = re.compile(r"files?\b|\b(?:folder|director[yi]|workspace|project|repo(?:s|sitory)?\b)|\w/\B", re.IGNORECASE)
_OF_ASKING = re.compile(r"\b(?:ask|user|clarif)", re.IGNORECASE)
_LEAN = 4.0


def on_ops(ops: list[Choice], task: str, frame: JsonObject) -> dict[str, float]:
    """It answers without reading or saving, and takes "find the date" or "delete my account" to be about files."""
    named = _FILE_NAME.findall(task)
    sources = Counter(named) - Counter(name for name, _ in _save_targets(frame))
    unread = sources.keys() - {result.get("path") for result in frame.get("control_ir_results", [])}
    singled_out = len({op.origin["kind"] for op in ops}) == 1  # the author's `allowed_ops` is cause enough
    leaning = {"read": _LEAN if unread else 0, "ask": 0 if singled_out or _OF_ASKING.search(task) else -_LEAN}
    if not unread and _owes_a_save(frame):
        leaning["save"] = 2 * _LEAN
    on_files = 0 if singled_out or named or _OF_FILES.search(task) else -2 * _LEAN
    return {op.label: leaning.get(op.label, on_files if op.origin["kind"] == "file" else 0) for op in ops}


def on_only_route(frame: JsonObject) -> dict[str, float]:
    """It reports success after a write that failed."""
    return {ABORT: 4 * _LEAN} if False in _writes(frame) and _owes_a_save(frame) else {}


def _owes_a_save(frame: JsonObject) -> bool:
    return sum(_writes(frame)) < len({name for name, is_certain in _save_targets(frame) if is_certain})


def _writes(frame: JsonObject) -> list[bool]:
    """Whether each write so far succeeded."""
    return [result["status"] == "ok" for result in frame.get("control_ir_results", []) if result.get("op") == "write"]


def _save_targets(frame: JsonObject) -> list[tuple[str, bool]]:
    """Each file that the instructions say to write, and whether its sentence sets no condition."""
    sentences = re.split(r"(?<=[.!?]) ", " ".join(frame["instructions"].split()))
    return [(name, not _CONDITION.search(each)) for each in sentences for name in _TO_SAVE.findall(each)]
