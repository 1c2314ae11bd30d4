"""Events and figures in words."""

from __future__ import annotations

from collections.abc import Callable

from reyn.journal.records import Spend
from reyn.jsonio import JsonObject, brief


def spend(spent: Spend) -> str:
    calls = f"{spent.calls:,} call{'s' * (spent.calls != 1)}"
    return f"{calls}, {spent.tokens:,} tokens" + (f", {cost(spent.cost)}" if spent.cost else "")


def cost(dollars: float | None) -> str:
    return "-" if dollars is None else f"${dollars:.4f}"


def op(request: JsonObject) -> str:
    keys = ("kind", "op", "pattern", "path", "cmd", "argv", "url", "server", "tool", "skill", "skill_path")
    words = [request[key] for key in keys if key in request]
    return " ".join(" ".join(word) if isinstance(word, list) else word for word in words)


def _model_call(fields: JsonObject) -> str:
    usage = fields["usage"]
    tokens = f"{usage.get('input_tokens', 0):,} in, {usage.get('output_tokens', 0):,} out"
    price = f", {cost(usage['cost'])}" if usage.get("cost") else ""
    return f"{fields['model']}: {tokens}{price}, {fields['seconds']:.2f} s"


def _python_call(fields: JsonObject) -> str:
    printed = f"; printed: {fields['printed']}" if "printed" in fields else ""
    return f"{fields['function']}: {fields.get('error') or brief(fields.get('value'))}{printed}"


def _op_result(fields: JsonObject) -> str:
    result = fields["result"]
    return f"{op(fields['op'])}: {result['status']}" + (f", {result['error']}" if "error" in result else "")


_WORDING: dict[str, Callable[[JsonObject], str]] = {
    "workflow_started": lambda f: f"{f['skill']} on {brief(f['input'])}",
    "workflow_paused": lambda f: "; ".join(wait["message"] for wait in f["waits"]),
    "workflow_finished": lambda f: brief(f["output"], 120),
    "phase_started": lambda f: f"visit {f['visit']}",
    "phase_completed": lambda f: f"-> {f['next_phase'] or 'end'}: {f['reason']}",
    "llm_called": _model_call,
    "validation_error": lambda f: "; ".join(f["findings"]),
    "step_failed": lambda f: f"{f['step']} ({f['on_error']}): {f['error']}",
    "python_called": _python_call,
    "op_started": lambda f: f.get("function") or op(f["op"]),
    "op_skipped": lambda f: f"{op(f['op'])}: skipped",
    "op_completed": _op_result,
}
_TELLING_FIELDS = (
    "message",
    "error",
    "step",
    "question",
    "answer",
    "decision",
    "skill",
    "folder",
    "output_name",
)


def event(kind: str, fields: JsonObject) -> str:
    if kind in _WORDING:
        return _WORDING[kind](fields)
    return next((str(fields[name]) for name in _TELLING_FIELDS if name in fields), "")
