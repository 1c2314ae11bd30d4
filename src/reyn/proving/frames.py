"""A frame as a test keeps it."""

from __future__ import annotations

from reyn.jsonio import JsonObject, same


def comparable(frame: JsonObject) -> JsonObject:
    """What the skill decides. Limits, and Reyn's own words for its ops, may change without failing a test."""
    kept = {
        key: value for key, value in frame.items() if key not in ("constraints", "execution", "remaining_act_turns")
    }
    kinds = list(dict.fromkeys(op["kind"] for op in frame["available_control_ops"]))
    return kept | {"available_control_ops": kinds, "control_ir_results": frame.get("control_ir_results", [])}


class FrameMemory:
    """A file gives each frame as its changes from the last one of that phase, to stay short."""

    def __init__(self) -> None:
        self._last: dict[tuple[str, str], JsonObject] = {}

    def shorten(self, skill: str, frame: JsonObject) -> JsonObject:
        key, whole = (skill, frame["current_phase"]), comparable(frame)
        last, self._last[key] = self._last.get(key, {}), whole
        changed = {name: value for name, value in whole.items() if name not in last or not same(last[name], value)}
        return {"current_phase": frame["current_phase"]} | changed

    def restore(self, skill: str, changes: JsonObject) -> JsonObject:
        key = skill, str(changes.get("current_phase"))
        self._last[key] = self._last.get(key, {}) | changes
        return self._last[key]
