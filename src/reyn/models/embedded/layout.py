"""Where a model's weights come from, and how its converted form lies in the cache."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path

from msgspec import Struct

from reyn.errors import SettingsError

# Part of every cache path, so that two versions of Reyn never read each other's files.
FORMAT = 1

MANIFEST, TOKENIZER, EMBEDDINGS, ROTATIONS = "manifest.json", "tokenizer.json", "embeddings.bf16", "rotations.npy"
HOSTED_INSTEAD = "to use a hosted model instead, pass --model openai/NAME"

# Each repository's revision, and the bytes to download.
PINNED = {
    "HuggingFaceTB/SmolLM3-3B": ("fcdab600285a1a9288ed2b08a38e2499bb9cca79", 6_150_235_008),
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": ("31b70e2e869a7173562077fd711b654946d38674", 3_422_777_952),
    "HuggingFaceTB/SmolLM2-360M-Instruct": ("a10cc1512eabd3dde888204e902eca88bddb4951", 723_674_912),
    "HuggingFaceTB/SmolLM2-135M-Instruct": ("12fd25f77366fa6b3b4b768ec3050bf629380bac", 269_060_552),
}
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


class Source(Struct, frozen=True):
    name: str  # a repository, or a folder's absolute path
    target: str  # the folder of the converted model, which exists only once it is whole

    @property
    def is_folder(self) -> bool:
        return os.path.isabs(self.name)


class Manifest(Struct, frozen=True):
    # The layers of each graph. Graphs load side by side, and run one after another.
    parts: list[list[int]]
    hidden_size: int
    kv_heads: int
    head_size: int
    vocab_size: int
    context: int
    turn_start: int
    turn_end: int
    special_tokens: list[int]
    longest_token: int
    thought: tuple[int, int] | None = None  # the tokens around a reasoning model's thinking


def locate(name: str) -> Source:
    """Raises SettingsError where `name` can be neither a model's folder nor a repository."""
    if name in PINNED:
        return _source(name, PINNED[name][0])
    folder = Path(os.path.realpath(os.path.expanduser(name)))
    if os.path.isdir(folder):
        weights = sorted(folder.glob("*.safetensors"))
        files = [folder / "config.json", folder / TOKENIZER, *weights]
        if not weights or not all(map(os.path.isfile, files)):
            raise SettingsError(f"{folder} is not a model\n  it needs config.json, tokenizer.json and *.safetensors")
        return _source(str(folder), [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    if name.startswith((".", "/", "~")):
        raise SettingsError(f"there is no folder {folder}\n  correct the path in the model `local/{name}`")
    if not _REPOSITORY.fullmatch(name):
        raise SettingsError(
            f"the model `local/{name}` names neither a folder nor a Hugging Face repository\n"
            "  write local/OWNER/NAME, or local/ and the path of a folder"
        )
    return _source(name, "main")


def _source(name: str, version: object) -> Source:
    shared = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    root = os.path.abspath(os.path.expanduser(os.environ.get("REYN_CACHE_DIR") or os.path.join(shared, "reyn")))
    digest = hashlib.sha256(ascii((name, version)).encode()).hexdigest()[:12]
    return Source(name, os.path.join(root, "models", f"v{FORMAT}", f"{os.path.basename(name)[:60]}-{digest}"))
