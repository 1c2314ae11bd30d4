"""Writes a SmolLM2 or SmolLM3 model as GGUF, the format that llama.cpp loads.

python scripts/gguf_export.py HuggingFaceTB/SmolLM2-135M-Instruct small.gguf --precision q8_0
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

PRECISIONS = {
    "f16": (gguf.GGMLQuantizationType.F16, gguf.LlamaFileType.MOSTLY_F16),
    "q8_0": (gguf.GGMLQuantizationType.Q8_0, gguf.LlamaFileType.MOSTLY_Q8_0),
}
_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja", "*.safetensors"]
# llama.cpp's name for the way that each type of model splits text into words.
_SPLITTERS = {"llama": "smollm", "smollm3": "llama-bpe"}


def model_folder(model: str) -> Path:
    """`model` is a folder, or a repository on the Hugging Face Hub."""
    return Path(model if Path(model).is_dir() else snapshot_download(model, allow_patterns=_FILES))


def export(folder: Path, target: Path, precision: str = "q8_0") -> None:
    """`target` appears only once it is whole."""
    config = _read(folder / "config.json")
    if config["model_type"] not in _SPLITTERS or config.get("rope_scaling"):
        raise ValueError(f"{folder} is neither SmolLM2 nor SmolLM3")
    tensor_type, file_type = PRECISIONS[precision]
    partial = target.with_name(f"{target.name}.partial")
    writer = gguf.GGUFWriter(partial, config["model_type"], use_temp_file=True)
    writer.add_file_type(file_type)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _add_shape(writer, config)
    _add_tokenizer(writer, folder, config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in chain.from_iterable(map(_tensors, sorted(folder.glob("*.safetensors")))):
        if count := heads.get(name.split(".")[-2]):
            weights = _pair_rotary_halves(weights, count)
        kind = tensor_type if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names[name.removesuffix(".weight")] + ".weight", gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(target)


def _read(file: Path) -> Any:
    return json.loads(file.read_bytes())


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = _read(folder / "tokenizer.json")
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    added = {
        token["content"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        for token in tokenizer["added_tokens"]
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_SPLITTERS[config["model_type"]])
    writer.add_token_list(tokens)
    writer.add_token_types([added.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges(
        [each if isinstance(each, str) else " ".join(each) for each in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    template = _read(folder / "tokenizer_config.json").get("chat_template")
    writer.add_chat_template(template or (folder / "chat_template.jinja").read_text("utf-8"))


def _tensors(file: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """One at a time, so that the model is never all in memory."""
    with file.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        header.pop("__metadata__", None)
        base = stream.tell()
        for name, entry in header.items():
            if entry["dtype"] != "BF16":
                raise ValueError(f"{name} in {file} is {entry['dtype']}, and only BF16 is read")
            start, end = entry["data_offsets"]
            stream.seek(base + start)
            # A bfloat16 is the upper half of a float32.
            halves = np.frombuffer(stream.read(end - start), "<u2").astype(np.uint32)
            yield name, (halves << 16).view(np.float32).reshape(entry["shape"])


def _pair_rotary_halves(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """The checkpoint rotates row i of a head with row i + half; llama.cpp rotates neighbouring rows."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).transpose(0, 2, 1, 3).reshape(weights.shape)


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a SmolLM2 or SmolLM3 model as GGUF.")
    parser.add_argument("model", help="a folder of safetensors, or a repository on the Hugging Face Hub")
    parser.add_argument("target", type=Path)
    parser.add_argument("--precision", choices=PRECISIONS, default="q8_0")
    arguments = parser.parse_args()
    try:
        export(model_folder(arguments.model), arguments.target, arguments.precision)
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
