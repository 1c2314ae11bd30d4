"""Spans, as an OTLP receiver on loopback gets them."""

import json
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as conventions
from support import STALL, acts, calls, echoes, ends, file, gives_up, serving

SECRET = "marmalade"
ERROR = 2


class Collector:
    def __init__(self):
        self.bodies, self.is_up = [], threading.Event()
        self.is_up.set()

    @property
    def spans(self):
        groups = (group for body in self.bodies for group in ExportTraceServiceRequest.FromString(body).resource_spans)
        return [
            SimpleNamespace(
                raw=span,
                name=span.name,
                said={pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes},
            )
            for group in groups
            for scope in group.scope_spans
            for span in scope.spans
        ]

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def paths(self):
        """Each span as the names from its root down to it."""
        by_id = {span.raw.span_id: span for span in self.spans}

        def path(span):
            parent = span.raw.parent_span_id
            return f"{path(by_id[parent])} > {span.name}" if parent else span.name

        return sorted(map(path, by_id.values()))


@pytest.fixture
def collector(app):
    got = Collector()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            got.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            got.is_up.wait(120)
            self.send_response(200 if self.path == "/v1/traces" else 404)
            self.end_headers()

    with serving(Handler) as address:
        app.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = address
        yield got
        got.is_up.set()


def with_items(app, **inner):
    app.skill("inner", phases={"item": {}}, **inner)
    each = {"type": "iterate", "over": "names", "into": "parts", "apply": {"type": "run_skill", "skill": "inner"}}
    code = "def split(artifact): return artifact['data']['text'].split()"
    app.skill(phases={"only": {"preprocessor": [calls("split", "names"), each]}}, code=code, ops=["file"])


def python(app, script):
    done = subprocess.run([sys.executable, "-c", script], cwd=app.root, env=app.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_spans_nest_as_the_run_does(app, llm, collector):
    with_items(app)
    together = threading.Barrier(3)

    def beside_the_others(frame):
        together.wait(30)
        return echoes(frame)

    llm.will(*[beside_the_others] * 3, "not JSON", ends(None, file("write", "workspace:a.txt", content="x")))
    app.run(input="a b c").ok()
    run = "invoke_workflow main"
    visit = f"{run} > phase only"
    item = f"{visit} > step iterate > invoke_workflow inner"
    split = f"{visit} > step python code.split"
    assert collector.paths() == sorted(
        [run, visit, split, f"{split} > execute_tool code.split", f"{visit} > step iterate"]
        + [item, f"{item} > phase item", f"{item} > phase item > chat test-model"] * 3
        + [f"{visit} > chat test-model"] * 2
        + [f"{visit} > execute_tool file.write"]
    )
    by_id = {span.raw.span_id: span for span in collector.spans}
    for span in by_id.values():
        if parent := by_id.get(span.raw.parent_span_id):
            assert span.said["reyn.position"].startswith(parent.said.get("reyn.position", ""))
            assert parent.raw.start_time_unix_nano <= span.raw.start_time_unix_nano <= span.raw.end_time_unix_nano
            assert span.raw.end_time_unix_nano <= parent.raw.end_time_unix_nano
    chats = collector.named("chat test-model")
    assert sum(chat.said[conventions.GEN_AI_USAGE_INPUT_TOKENS] for chat in chats) == app.summary()["input_tokens"]
    assert {chat.said[conventions.GEN_AI_PROVIDER_NAME] for chat in chats} == {"openai"}
    assert [event.name for event in collector.named("phase only")[0].raw.events] == ["validation_error"]
    app.reyn("show", "t").ok()


@pytest.mark.parametrize("captures", [False, True])
def test_text_is_sent_only_when_asked_for(app, llm, collector, captures):
    steps = [calls("fail", "x", on_error="skip")]
    code = "def fail(artifact): raise ValueError(artifact['data']['text'])"
    app.skill(phases={"only": {"preprocessor": steps}}, code=code, ops=["file", "ask_user"])
    app.env["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = str(captures)
    ops = file("read", f"{SECRET}.txt"), file("write", f"/{SECRET}", content=SECRET)
    llm.will(ends([SECRET]), SECRET, acts(*ops), acts(ops[1]), acts({"kind": "ask_user", "question": SECRET}))
    llm.will(gives_up(SECRET))
    app.run(input=SECRET).exits(3)
    app.resume("--answer", SECRET).exits(1)
    assert (SECRET.encode() in b"".join(collector.bodies)) == captures
    failures = {(span.name, span.said["error.type"]) for span in collector.spans if span.raw.status.code == ERROR}
    assert failures == {
        ("execute_tool code.fail", "op_error"),
        ("step python code.fail", "step_failed"),
        ("execute_tool file.read", "op_error"),
        ("execute_tool file.write", "op_denied"),
        ("phase only", "workflow_aborted"),
        ("invoke_workflow main", "workflow_aborted"),
    }
    used = {name for span in collector.spans for name in span.said if name.startswith("gen_ai.")}
    assert used <= {value for name, value in vars(conventions).items() if name.startswith("GEN_AI_")}
    operations = {span.said.get(conventions.GEN_AI_OPERATION_NAME) for span in collector.spans} - {None}
    assert operations <= {each.value for each in conventions.GenAiOperationNameValues}
    if captures:
        (message,) = json.loads(collector.named("invoke_workflow main")[0].said["gen_ai.input.messages"])
        assert SECRET in message["parts"][0]["content"]


def test_a_resume_goes_on_in_the_same_trace(app, llm, collector):
    with_items(app)
    llm.will(STALL, ends(), ends())
    with app.running(input="a") as process:
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 130
    assert collector.named("phase item")[0].said["reyn.status"] == "interrupted"
    app.resume().ok()
    visit = "invoke_workflow main > invoke_workflow main > phase only"
    assert [path for path in collector.paths() if "chat" in path] == [
        f"{visit} > chat test-model",
        f"{visit} > step iterate > invoke_workflow inner > phase item > chat test-model",
    ]
    assert len({span.raw.trace_id for span in collector.spans}) == 1
    assert len(collector.named("step python code.split")) == 1


@pytest.mark.parametrize(
    "change", [{"OTEL_EXPORTER_OTLP_ENDPOINT": ""}, {"OTEL_SDK_DISABLED": "TRUE"}, {"OTEL_TRACES_EXPORTER": "none"}]
)
def test_unless_asked_for_nothing_is_imported_or_sent(app, llm, collector, change):
    app.skill()
    llm.will(ends())
    done = app.run(env=change | {"PYTHONPROFILEIMPORTTIME": "1"}).ok()
    assert "reyn.runtime.runtime" in done.err and "opentelemetry" not in done.err and not collector.bodies


def test_a_collector_that_never_answers_fails_no_run(app, llm, collector):
    app.skill()
    llm.will(ends())
    collector.is_up.clear()
    assert app.run(env={"OTEL_EXPORTER_OTLP_TIMEOUT": "1000"}, timeout=25).data == {"text": "ok"}
    assert collector.bodies


@pytest.mark.parametrize("change", [{"OTEL_TRACES_EXPORTER": "zipkin"}, {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}])
def test_a_setting_that_cannot_be_met_is_a_warning(app, llm, collector, change):
    app.skill()
    llm.will(ends())
    app.run(env=change).exits(0, "warning: spans are lost")


def test_a_long_lived_process_keeps_no_spans_and_sends_all_at_exit(app, llm, collector):
    app.skill(ops=["ask_user"])
    llm.will(*[ends(), gives_up("no"), acts({"kind": "ask_user", "question": "Who?"})] * 3)
    script = """
import contextlib, gc, reyn
from opentelemetry import trace
for _ in range(9):
    with contextlib.suppress(reyn.ReynError):
        reyn.run("main", "hi")
gc.collect()
print(sum(isinstance(each, trace.Span) and each.is_recording() for each in gc.get_objects()))
print(sum(type(each).__name__ == "_RunSpans" for each in gc.get_objects()), type(trace.get_tracer_provider()).__name__)
"""
    assert python(app, script).split() == ["0", "0", "ProxyTracerProvider"]
    statuses = [span.said["reyn.status"] for span in collector.named("invoke_workflow main")]
    assert statuses == ["finished", "aborted", "paused"] * 3


def test_an_application_keeps_its_provider_and_is_the_parent(app, llm, collector):
    app.skill()
    llm.will(ends())
    script = """
import reyn
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
provider, memory = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(memory))
trace.set_tracer_provider(provider)
with provider.get_tracer("app").start_as_current_span("request") as request:
    reyn.run("main", "hi")
print([span.name for span in memory.get_finished_spans() if span.parent == request.get_span_context()])
"""
    assert python(app, script).strip() == "['invoke_workflow main']"
    assert not collector.bodies
