"""Turns tracing on when the environment asks for it, and only then imports OpenTelemetry."""

from __future__ import annotations

import asyncio
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from reyn.journal.listeners import Listeners
from reyn.journal.records import Event
from reyn.journal.store import Store
from reyn.journal.writer import RunLog

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider

    from reyn.runtime.spans import RunSpans

_FLUSH_SECONDS = 2


def _setting(*names: str) -> str:
    """The first of these `OTEL_` variables that is not blank."""
    return next(filter(None, (os.environ.get(f"OTEL_{name}", "").strip().lower() for name in names)), "")


def _exporters() -> set[str]:
    implied = "otlp" if _setting("EXPORTER_OTLP_TRACES_ENDPOINT", "EXPORTER_OTLP_ENDPOINT") else ""
    names = {name.strip() for name in (_setting("TRACES_EXPORTER") or implied).split(",")}
    return set() if _setting("SDK_DISABLED") == "true" else names - {"", "none"}


def _captures_text() -> bool:
    return _setting("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT") in ("true", "span_only", "span_and_event")


@contextmanager
def _never_failing() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        logging.getLogger("reyn").warning("warning: spans are lost: %s", error)


class Tracing:
    def __init__(self, listeners: Listeners) -> None:
        self._listeners, self._exporters = listeners, _exporters()
        self._closing = threading.Event()
        self._closer: threading.Thread | None = None

    @contextmanager
    def following(self, log: RunLog, store: Store) -> Iterator[None]:
        """Traces the run for as long as this process works on it."""
        if not (self._exporters and (spans := self._spans_of(log, store))):
            yield
            return

        def hear(event: Event) -> None:
            if event.seq:
                with _never_failing():
                    spans.absorb(event)

        try:
            with self._listeners.following(log.summary.run_id, hear):
                yield
        finally:
            with _never_failing():
                spans.finish()

    def _spans_of(self, log: RunLog, store: Store) -> RunSpans | None:
        with _never_failing():
            from opentelemetry import trace

            from reyn.runtime.spans import RunSpans

            provider = trace.get_tracer_provider()
            if chosen := self._own_provider if isinstance(provider, trace.ProxyTracerProvider) else provider:
                return RunSpans(chosen.get_tracer("reyn"), log, store, _captures_text())
        return None

    @cached_property
    def _own_provider(self) -> TracerProvider | None:
        """It is never made the global one, which is the application's to set."""
        with _never_failing():
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.resources import OTELResourceDetector, Resource
            from opentelemetry.sdk.trace import TracerProvider
            from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

            if unknown := self._exporters - {"otlp", "console"}:
                raise ValueError(f"OTEL_TRACES_EXPORTER names `{min(unknown)}`; choose from: otlp, console, none")
            protocol = _setting("EXPORTER_OTLP_TRACES_PROTOCOL", "EXPORTER_OTLP_PROTOCOL")
            if "otlp" in self._exporters and protocol == "grpc":
                raise ValueError("OTLP is sent over HTTP; set the protocol to http/protobuf, and use that port")
            resource = Resource.create({"service.name": "reyn"}).merge(OTELResourceDetector().detect())
            provider = TracerProvider(resource=resource, shutdown_on_exit=False)
            for name in self._exporters:
                exporter = OTLPSpanExporter() if name == "otlp" else ConsoleSpanExporter(out=sys.stderr)
                provider.add_span_processor(BatchSpanProcessor(exporter))

            def shut_down() -> None:
                self._closing.wait()
                provider.shutdown()

            # The SDK's shutdown takes no time limit, and no thread can be started once the interpreter is exiting.
            self._closer = threading.Thread(target=shut_down, name="reyn-tracing", daemon=True)
            self._closer.start()
            return provider
        return None

    async def close(self) -> None:
        self._closing.set()
        deadline = time.monotonic() + _FLUSH_SECONDS
        while self._closer and self._closer.is_alive() and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.005)
