"""A run's committed events as OpenTelemetry spans, by the GenAI conventions."""

from __future__ import annotations

import time
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace
from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from reyn.journal.records import Event
from reyn.journal.store import Store
from reyn.journal.writer import RunLog
from reyn.jsonio import Json, JsonObject, dumps

# For each sort of span that holds others, innermost first where they share a key: its first event, then its last.
_SCOPES = {
    "skill": ("skill_started", "skill_finished", "skill_aborted"),
    "step": ("step_started", "step_completed", "step_failed"),
    "phase": ("phase_started", "phase_completed"),
    "postprocessor": ("postprocessor_started", "postprocessor_completed"),
}
_SORT_OF = {kind: sort for sort, kinds in _SCOPES.items() for kind in kinds}
_TOOL_ENDS = ("op_completed", "op_skipped", "python_called", "question_answered")
_ENDINGS = ("workflow_finished", "workflow_aborted", "workflow_paused")
_REMARKS = ("validation_error", "llm_retry", "schema_refused", "usage_doubted", "step_failed")
_PROVIDERS = {"azure": "azure.ai.openai", "gemini": "gcp.gemini"}
_USAGE = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_creation.input_tokens",
    "cost": "reyn.cost",
}


class _Open(Struct, eq=False):
    span: Span
    place: tuple[str, str]  # its key and sort
    parent: _Open | None
    latest: float  # its start, or the end of its latest child
    children: dict[_Open, None] = {}


class RunSpans:
    """One stretch of a run, from its start or a resume. Spans nest as their keys do, whatever runs beside them."""

    def __init__(self, tracer: Tracer, log: RunLog, store: Store, captures: bool) -> None:
        self._tracer, self._run_id, self._store, self._began = tracer, log.summary.run_id, store, time.time()
        self._captures = captures
        self._ending: Event | None = None
        earlier = list(store.events(self._run_id, kinds=["trace_started", *_SORT_OF], whole=False))
        first = next((event.fields for event in earlier if event.kind == "trace_started"), None)
        propagator, caller = TraceContextTextMapPropagator(), trace.get_current_span().get_span_context()
        span = tracer.start_span(
            f"invoke_workflow {log.summary.skill}",
            propagator.extract(first) if first else None,
            attributes=_workflow(log.summary.skill) | {"reyn.run.id": self._run_id},
            links=[trace.Link(caller)] if first and caller.is_valid else None,
            start_time=_nanoseconds(self._began),
        )
        if not first:
            carrier: JsonObject = {}
            propagator.inject(carrier, set_span_in_context(span))
            log.append("trace_started", carrier)
        self._root = _Open(span, ("", "run"), None, self._began)
        self._open = {self._root.place: self._root}
        for event in _unfinished(earlier):  # the journal does not tell of their start again
            self.absorb(event)

    def absorb(self, event: Event) -> None:
        event = replace(event, ts=max(event.ts, self._began))
        key, kind, fields, sort = event.key or "", event.kind, event.fields, _SORT_OF.get(event.kind, "")
        if kind in _ENDINGS:
            self._ending = event
        elif kind == "llm_called":
            self._chat(event)
        elif kind in ("op_started", "question_asked"):
            self._tool(event, event.ts)
        elif kind in _TOOL_ENDS:
            self._tool_ended(event)
        elif sort and kind == _SCOPES[sort][0]:
            self._scope(event, sort)
        elif scope := self._open.get((key, sort)):
            if fields.get("next_phase"):
                scope.span.set_attribute("reyn.next_phase", fields["next_phase"])
            self._end(scope, event.ts, kind if "error" in fields else None, fields.get("error"))
        elif kind in _REMARKS:
            attributes = {"reyn.position": key} | self._content({"reyn.detail": fields})
            self._around(key).span.add_event(kind, attributes, _nanoseconds(event.ts))

    def finish(self) -> None:
        fields = self._ending.fields if self._ending else {}
        status = self._ending.kind.removeprefix("workflow_") if self._ending else "interrupted"
        for each in self._open.values():
            each.span.set_attribute("reyn.status", status)
        span = self._root.span
        if "waits" in fields:
            span.set_attribute("reyn.waits", sorted({wait["reason"] for wait in fields["waits"]}))
        if self._captures:
            given = self._store.event(self._run_id, 1).fields["input"]
            span.set_attribute("gen_ai.input.messages", _messages("user", given))
            if "output" in fields:
                span.set_attribute("gen_ai.output.messages", _messages("assistant", fields["output"], "stop"))
        self._end(self._root, time.time(), "workflow_aborted" if status == "aborted" else None, fields.get("error"))

    def _scope(self, event: Event, sort: str) -> None:
        skill, step = event.fields.get("skill"), event.fields.get("step")
        names = {"skill": f"invoke_workflow {skill}", "step": f"step {step}", "phase": f"phase {event.phase}"}
        self._start(event, sort, names.get(sort, sort), event.ts, _workflow(skill) if skill else {})

    def _chat(self, event: Event) -> None:
        fields = event.fields
        provider, _, model = fields["model"].partition("/")
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
            "gen_ai.request.model": model,
            "gen_ai.output.type": "json",
        } | {name: fields["usage"][field] for field, name in _USAGE.items() if field in fields["usage"]}
        failure = fields.get("failure")
        if self._captures:
            said = fields.get("reply", fields.get("text", ""))
            attributes["gen_ai.output.messages"] = _messages("assistant", said, "error" if failure else "stop")
        began = max(event.ts - fields["seconds"], self._around(event.key or "").latest)
        chat = self._start(event, "chat", f"chat {model}", began, attributes)
        self._end(chat, event.ts, "model_failed" if failure else None, failure)

    def _tool(self, event: Event, began: float) -> _Open:
        op = event.fields.get("op", {"kind": "ask_user"})
        name = event.fields.get("function") or ".".join(op[field] for field in ("kind", "op") if field in op)
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": event.key,
        }
        if arguments := event.fields.get("op") or event.fields.get("question"):
            attributes |= self._content({"gen_ai.tool.call.arguments": arguments})
        return self._start(event, "tool", f"execute_tool {name}", began, attributes)

    def _tool_ended(self, event: Event) -> None:
        key = event.key or ""
        around = self._around(key)
        # Only an effect has its start recorded. Other calls follow on their siblings, but for an `iterate`'s items.
        is_item = around.place[1] == "step" and around.place[0] != key
        tool = self._open.get((key, "tool")) or self._tool(event, event.ts if is_item else around.latest)
        outcome = event.fields.get("result", event.fields)
        usual = "skipped" if event.kind == "op_skipped" else "error" if "error" in outcome else "ok"
        status = outcome.get("status", usual)
        tool.span.set_attributes({"reyn.status": status} | self._content({"gen_ai.tool.call.result": outcome}))
        self._end(tool, event.ts, None if status in ("ok", "skipped") else f"op_{status}", outcome.get("error"))

    def _content(self, values: JsonObject) -> JsonObject:
        return {name: dumps(value) for name, value in values.items()} if self._captures else {}

    def _around(self, key: str) -> _Open:
        while key:
            for sort in _SCOPES:
                if found := self._open.get((key, sort)):
                    return found
            key = key[: max(key.rfind("."), key.rfind("/"), 0)]
        return self._root

    def _start(self, event: Event, sort: str, name: str, began: float, attributes: JsonObject) -> _Open:
        key = event.key or ""
        if stale := self._open.get((key, sort)):
            self._end(stale, began)
        parent = self._around(key)
        kind = (
            SpanKind.CLIENT if sort == "chat" and attributes["gen_ai.provider.name"] != "local" else SpanKind.INTERNAL
        )
        attributes = attributes | {"reyn.run.id": self._run_id, "reyn.position": key}
        context = set_span_in_context(parent.span)
        span = self._tracer.start_span(name, context, kind, attributes, start_time=_nanoseconds(began))
        opened = self._open[key, sort] = _Open(span, (key, sort), parent, began)
        parent.children[opened] = None
        return opened

    def _end(self, opened: _Open, when: float, error: str | None = None, message: str | None = None) -> None:
        """What is still open inside it shares its fate."""
        for child in list(opened.children):
            self._end(child, when, error, message)
        if error:
            opened.span.set_attribute("error.type", error)
            # A message may quote the input or a reply.
            opened.span.set_status(StatusCode.ERROR, message if self._captures else None)
        opened.span.end(_nanoseconds(when))
        del self._open[opened.place]
        if opened.parent:
            del opened.parent.children[opened]
            opened.parent.latest = when


def _unfinished(events: Iterable[Event]) -> Iterable[Event]:
    """The first event of each scope that is still open, outermost first."""
    begun: dict[tuple[str, str], Event] = {}
    for event in events:
        if not (sort := _SORT_OF.get(event.kind)) or not event.key:
            continue
        if event.kind == _SCOPES[sort][0]:
            begun[event.key, sort] = event
        elif begun.pop((event.key, sort), None) and event.kind == "skill_aborted":
            begun = {place: each for place, each in begun.items() if not place[0].startswith(f"{event.key}/")}
    return begun.values()


def _workflow(skill: str) -> JsonObject:
    return {"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": skill}


def _messages(role: str, value: Json, finish_reason: str = "") -> str:
    parts = [{"type": "text", "content": value if isinstance(value, str) else dumps(value)}]
    return dumps([{"role": role, "parts": parts} | ({"finish_reason": finish_reason} if finish_reason else {})])


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
