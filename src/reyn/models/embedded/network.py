"""The converted network: tokens in, logits out, and the cache of what it has read."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reyn.atomic import replace_file
from reyn.models.embedded import layout
from reyn.models.embedded.checkpoint import from_bf16

# It is read when the library loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime  # type: ignore[import-untyped]

Floats = NDArray[np.float32]
# Called between steps of the work, which it ends by raising.
Checkpoint = Callable[[], None]

_CHUNK = 256  # tokens read in one step
_HEADROOM = 320  # positions, enough for most tasks and their replies
_MOST_THREADS = 8  # decoding is bound by memory, and more only contend
_FATAL_ONLY = 4


class Network:
    """For one thread at a time."""

    def __init__(self, folder: Path, manifest: layout.Manifest, checkpoint: Checkpoint) -> None:
        self._folder, self._manifest = folder, manifest
        onnxruntime.disable_telemetry_events()
        onnxruntime.set_default_logger_severity(_FATAL_ONLY)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        threads = min(cores, _MOST_THREADS)

        def load(number: int) -> onnxruntime.InferenceSession:
            checkpoint()
            return _open_session(folder / f"{number}.onnx", threads)

        # A session repacks its weights on one thread, which is most of the start-up. The last is the largest.
        with ThreadPoolExecutor(threads) as pool:
            self._sessions = list(pool.map(load, reversed(range(len(manifest.parts)))))[::-1]
        shape = (manifest.vocab_size, manifest.hidden_size)
        self._embeddings = np.memmap(folder / layout.EMBEDDINGS, np.uint16, "r", shape=shape)
        self._cos, self._sin = np.load(folder / layout.ROTATIONS, mmap_mode="r")
        self._tokens: list[int] = []
        # By layer, key or value, head, position.
        layers = sum(map(len, manifest.parts))
        self._cache: Floats = np.empty((layers, 2, manifest.kv_heads, 0, manifest.head_size), np.float32)
        self._bindings: list[onnxruntime.IOBinding] = []

    def prime(self, tokens: list[int], checkpoint: Checkpoint) -> None:
        """Reads the tokens that many prompts open with. Their cache is kept on disk, for later processes."""
        if self._tokens[: len(tokens)] == tokens:
            return
        path = self._folder / f"opening-{hashlib.sha256(repr(tokens).encode()).hexdigest()[:16]}.f32"
        self._tokens = []
        self._reserve(len(tokens))
        opening = self._cache[:, :, :, : len(tokens)]
        if path.exists():
            opening[:] = np.memmap(path, np.float32, "r", shape=opening.shape)
            self._tokens = list(tokens)
            return
        self.read(tokens, checkpoint)
        with contextlib.suppress(OSError):  # a read-only cache still serves
            replace_file(str(path), opening.tobytes())

    def rewind(self, tokens: list[int]) -> int:
        """Keeps what has been read of `tokens`, short of the last, whose logits are wanted. Gives how many."""
        pairs = zip(self._tokens, tokens[:-1], strict=False)
        kept = next((at for at, (old, new) in enumerate(pairs) if old != new), min(len(self._tokens), len(tokens) - 1))
        del self._tokens[kept:]
        return kept

    def read(self, tokens: list[int], checkpoint: Checkpoint) -> Floats:
        """The logits of the token that follows."""
        self._reserve(len(self._tokens) + len(tokens))
        for start in range(0, len(tokens), _CHUNK):
            chunk = tokens[start : start + _CHUNK]
            total = len(self._tokens) + len(chunk)
            values = from_bf16(self._embeddings[chunk])[None]
            for session, binding in zip(self._sessions, self._bindings, strict=True):
                checkpoint()
                binding.bind_cpu_input("hidden", values)
                binding.bind_cpu_input("last", last := np.array([total - 1], np.int32))
                binding.bind_cpu_input("total", length := np.array(total, np.int32))
                binding.bind_output("output")
                session.run_with_iobinding(binding)
                values = binding.get_outputs()[0].numpy().copy()
                del last, length  # a binding only borrows them
            self._tokens += chunk
        return values.reshape(-1)

    def _reserve(self, length: int) -> None:
        """The cache grows to need, since the whole context would take gigabytes."""
        layers, kinds, heads, capacity, size = self._cache.shape
        if length <= capacity:
            return
        capacity = min(length * 5 // 4 + _HEADROOM, self._manifest.context)
        grown = np.zeros((layers, kinds, heads, capacity, size), np.float32)
        grown[:, :, :, : len(self._tokens)] = self._cache[:, :, :, : len(self._tokens)]
        self._cache = grown
        self._bindings = list(map(self._bind, self._sessions, self._manifest.parts))

    def _bind(self, session: onnxruntime.InferenceSession, layers: list[int]) -> onnxruntime.IOBinding:
        binding = session.io_binding()
        binding.bind_cpu_input("cos", self._cos)
        binding.bind_cpu_input("sin", self._sin)
        binding.bind_output("output")
        for layer in layers:
            for kind, buffer in zip(("key", "value"), self._cache[layer], strict=True):
                # One buffer is both input and output, so a step writes its own positions and copies nothing.
                place = ("cpu", 0, np.float32, [1, *buffer.shape], buffer.ctypes.data)
                binding.bind_input(f"past.{kind}.{layer}", *place)
                binding.bind_output(f"present.{kind}.{layer}", *place)
        return binding


def _open_session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _FATAL_ONLY
    # The graphs are written already fused.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"], enable_fallback=False)
