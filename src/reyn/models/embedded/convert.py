"""A Llama checkpoint as ONNX graphs with 8-bit weights."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper

from reyn.jsonio import encode
from reyn.models.embedded import checkpoint, layout
from reyn.models.embedded.checkpoint import Config, Tensors, UnsupportedError

_BLOCK = 64  # weights that share a scale
_PARTS = 8
_ALIGNMENT = 4096  # onnxruntime maps external data by the page
_CONTRIB = "com.microsoft"


def convert(source: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    config, tokenizer, tensors = checkpoint.read_config(source), checkpoint.read_tokenizer(source), Tensors(source)
    count = config.num_hidden_layers
    parts = [part.tolist() for part in np.array_split(np.arange(count), min(_PARTS, count))]
    for number, layers in enumerate(parts):
        with (target / f"{number}.weights").open("wb") as weights:
            graph = _Graph(config, tensors, weights)
            for layer in layers:
                progress(layer, count)
                graph.add_layer(layer)
            if layers is parts[-1]:
                graph.add_head()
        (target / f"{number}.onnx").write_bytes(graph.serialized())

    checkpoint.to_bf16(tensors["model.embed_tokens.weight"]).tofile(target / layout.EMBEDDINGS)
    frequencies = config.rope_theta ** -(np.arange(0, config.head_size, 2) / config.head_size)
    angles = np.outer(np.arange(config.context), frequencies)
    np.save(target / layout.ROTATIONS, np.array([np.cos(angles), np.sin(angles)], np.float32))

    # llguidance finds added tokens in any text, even with `parse_special` off. Without the list, no text yields one.
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    tokenizer["model"]["vocab"] |= special
    (target / layout.TOKENIZER).write_bytes(encode(tokenizer | {"added_tokens": []}))
    manifest = layout.Manifest(
        parts=parts,
        hidden_size=config.hidden_size,
        kv_heads=config.kv_heads,
        head_size=config.head_size,
        vocab_size=config.vocab_size,
        context=config.context,
        turn_start=special[checkpoint.TURN_START],
        turn_end=special[checkpoint.TURN_END],
        special_tokens=list(special.values()),
        longest_token=max(map(len, tokenizer["model"]["vocab"])),
        thought=(special["<think>"], special["</think>"]) if {"<think>", "</think>"} <= special.keys() else None,
    )
    (target / layout.MANIFEST).write_bytes(encode(manifest))
    progress(count, count)


class _Graph:
    """Consecutive layers, from `hidden` to `output`: the next graph's `hidden`, or the last position's logits."""

    def __init__(self, config: Config, tensors: Tensors, weights: BinaryIO) -> None:
        self._config, self._tensors, self._weights = config, tensors, weights
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs = [
            _value("hidden", [1, "new", config.hidden_size]),
            _value("last", [1], TensorProto.INT32),
            _value("total", [], TensorProto.INT32),
            *(_value(name, [config.context, config.head_size // 2]) for name in ("cos", "sin")),
        ]
        self._outputs: list[ValueInfoProto] = []
        self._hidden = "hidden"

    def add_layer(self, layer: int) -> None:
        config, at = self._config, f"model.layers.{layer}."
        shape: list[int | str] = [1, config.kv_heads, "capacity", config.head_size]
        past, present = ([f"{time}.{kind}.{layer}" for kind in ("key", "value")] for time in ("past", "present"))
        self._inputs += [_value(name, shape) for name in past]
        self._outputs += [_value(name, shape) for name in present]

        packed = self._linear(self._norm(at + "input_layernorm"), *(f"{at}self_attn.{each}_proj" for each in "qkv"))
        attended = self._node(
            "GroupQueryAttention",
            [packed, "", "", *past, "last", "total", "cos", "sin"],
            *present,
            domain=_CONTRIB,
            num_heads=config.num_attention_heads,
            kv_num_heads=config.kv_heads,
            do_rotary=int(config.rotates(layer)),
        )
        self._hidden = self._node("Add", [self._hidden, self._linear(attended, at + "self_attn.o_proj")])

        normed = self._norm(at + "post_attention_layernorm")
        # x * sigmoid(alpha * x), which at 1 is SiLU.
        gate = self._node("QuickGelu", [self._linear(normed, at + "mlp.gate_proj")], domain=_CONTRIB, alpha=1.0)
        gated = self._node("Mul", [gate, self._linear(normed, at + "mlp.up_proj")])
        self._hidden = self._node("Add", [self._hidden, self._linear(gated, at + "mlp.down_proj")])

    def add_head(self) -> None:
        final = self._node("Constant", [], value_ints=[-1])
        self._hidden = self._node("Gather", [self._hidden, final], axis=1)
        head = "model.embed_tokens" if self._config.tie_word_embeddings else "lm_head"
        self._hidden = self._linear(self._norm("model.norm"), head)

    def serialized(self) -> bytes:
        nodes = [*self._nodes, helper.make_node("Identity", [self._hidden], ["output"])]
        graph = helper.make_graph(nodes, "part", self._inputs, [_value("output"), *self._outputs], self._constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(_CONTRIB, 1)]
        return bytes(helper.make_model(graph, ir_version=10, opset_imports=opsets).SerializeToString())

    def _norm(self, name: str) -> str:
        inputs = [self._hidden, self._constant(self._tensors[f"{name}.weight"])]
        return self._node("SimplifiedLayerNormalization", inputs, epsilon=self._config.rms_norm_eps, axis=-1)

    def _linear(self, value: str, *names: str) -> str:
        """Several matrices are stacked into one."""
        matrix = np.concatenate([self._tensors[f"{name}.weight"] for name in names])
        rows, columns = matrix.shape
        if columns % _BLOCK:
            raise UnsupportedError(f"the width of its {names[0]} is not a multiple of {_BLOCK}")
        blocks = matrix.reshape(rows, -1, _BLOCK)
        scales = np.maximum(np.maximum(blocks.max(axis=2), -blocks.min(axis=2)), 1e-30) / 127
        blocks /= scales[..., None]
        blocks += 128.5  # the default zero point, and a half so that the cast rounds
        inputs = [value, self._constant(blocks.astype(np.uint8)), self._constant(scales)]
        return self._node(
            "MatMulNBits", inputs, domain=_CONTRIB, K=columns, N=rows, bits=8, block_size=_BLOCK, accuracy_level=4
        )

    def _node(self, op: str, inputs: list[str], *more_outputs: str, **attributes: Any) -> str:
        output = f"value.{len(self._nodes)}"
        self._nodes.append(helper.make_node(op, inputs, [output, *more_outputs], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        offset = self._weights.seek(-self._weights.tell() % _ALIGNMENT, 1)
        self._weights.write(array.data)
        tensor = TensorProto(
            name=f"constant.{len(self._constants)}",
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            dims=array.shape,
            data_location=TensorProto.EXTERNAL,
        )
        for key, value in {"location": Path(self._weights.name).name, "offset": offset, "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        self._constants.append(tensor)
        return str(tensor.name)


def _value(name: str, shape: list[int | str] | None = None, type: int = TensorProto.FLOAT) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, type, shape)
