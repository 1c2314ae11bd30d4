"""Reading a publisher's files: the configuration, the tokenizer and safetensors."""

from __future__ import annotations

from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from reyn.jsonio import JsonObject, brief, decode
from reyn.models.embedded.layout import TOKENIZER

TURN_START, TURN_END = "<|im_start|>", "<|im_end|>"

_MODEL_TYPES = ("llama", "smollm3")
# A key that is absent or null has the value that is supported.
_SUPPORTED = {
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_interleaved": False,
    "rope_scaling": None,
    "use_sliding_window": False,
    "quantization_config": None,
}
_LONGEST_CONTEXT = 8192  # a CPU takes minutes to read this many tokens, so a quick refusal serves better than more
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}


class UnsupportedError(Exception):
    def __init__(self, found: str) -> None:
        super().__init__(
            f"{found}, and the embedded engine runs only plain Llama models with ChatML turns, and SmolLM3; "
            "serve others with Ollama or llama.cpp"
        )


class Config(msgspec.Struct, kw_only=True):
    model_type: str = "llama"
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    vocab_size: int
    max_position_embeddings: int
    num_key_value_heads: int = 0
    head_dim: int | None = None
    rms_norm_eps: float = 1e-6
    rope_theta: float = 10_000
    tie_word_embeddings: bool = False
    no_rope_layers: list[int] | None = None  # despite the name, 1 for each layer that rotates
    no_rope_layer_interval: int = 4

    def rotates(self, layer: int) -> bool:
        """Some of SmolLM3's layers are given no positions."""
        if self.no_rope_layers:
            return bool(self.no_rope_layers[layer])
        return self.model_type != "smollm3" or (layer + 1) % self.no_rope_layer_interval != 0

    @property
    def context(self) -> int:
        return min(self.max_position_embeddings, _LONGEST_CONTEXT)

    @property
    def kv_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads


def read_config(folder: Path) -> Config:
    raw = decode((folder / "config.json").read_bytes())
    if raw.get("model_type", "llama") not in _MODEL_TYPES:
        raise UnsupportedError(f"its config.json has model_type = {brief(raw['model_type'])}")
    for key, supported in _SUPPORTED.items():
        if raw.get(key) not in (None, supported):
            raise UnsupportedError(f"its config.json has {key} = {brief(raw[key])}")
    rope = raw.get("rope_parameters") or {}  # where transformers 5 keeps the rotation's settings
    if rope.get("rope_type", "default") != "default":
        raise UnsupportedError(f"its config.json has rope_parameters = {brief(rope)}")
    return msgspec.convert(raw | rope, Config)


def read_tokenizer(folder: Path) -> JsonObject:
    tokenizer: JsonObject = decode((folder / TOKENIZER).read_bytes())
    if not {TURN_START, TURN_END} <= {token["content"] for token in tokenizer["added_tokens"]}:
        raise UnsupportedError(f"its tokenizer has no {TURN_START} and {TURN_END}")
    if (tokenizer.get("decoder") or {}).get("type") != "ByteLevel":
        raise UnsupportedError("its tokenizer is not byte-level")
    return tokenizer


class Tensors:
    """Each is mapped only while it is read, so memory holds one at a time."""

    def __init__(self, folder: Path) -> None:
        self._entries: dict[str, tuple[Path, int, JsonObject]] = {}
        for path in folder.glob("*.safetensors"):
            with path.open("rb") as file:
                size = int.from_bytes(file.read(8), "little")
                if not 0 < size < path.stat().st_size:
                    raise ValueError(f"{path.name} is not a safetensors file")
                self._entries |= {name: (path, 8 + size, entry) for name, entry in decode(file.read(size)).items()}

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        if name not in self._entries:
            raise UnsupportedError(f"its weights have no {name}")
        path, start, entry = self._entries[name]
        if entry["dtype"] not in _STORED_AS:
            raise UnsupportedError(f"its weights are of type {entry['dtype']}")
        stored = np.memmap(
            path, _STORED_AS[entry["dtype"]], "r", start + entry["data_offsets"][0], tuple(entry["shape"])
        )
        return from_bf16(stored) if entry["dtype"] == "BF16" else np.array(stored, np.float32)


def from_bf16(bits: NDArray[np.uint16]) -> NDArray[np.float32]:
    return np.left_shift(bits, 16, dtype=np.uint32).view(np.float32)


def to_bf16(values: NDArray[np.float32]) -> NDArray[np.uint16]:
    return ((values.view(np.uint32) + 0x8000) >> 16).astype(np.uint16)
