"""The child process that downloads and converts a model.

It reads a Source as one line, writes `[kind, fields]` lines, and ends as soon as its standard input closes.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import sys
import threading
from pathlib import Path
from typing import Any

import msgspec

from reyn.atomic import sync_folder
from reyn.jsonio import decode, encode
from reyn.models.embedded import checkpoint
from reyn.models.embedded.convert import convert
from reyn.models.embedded.layout import HOSTED_INSTEAD, MANIFEST, PINNED, TOKENIZER, Source

_SINGLE, _INDEX = "model.safetensors", "model.safetensors.index.json"


def main() -> None:
    source = msgspec.json.decode(sys.stdin.buffer.readline(), type=Source)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        _install(source)
    except Exception as error:  # the hub client, onnx and the disk each have their own
        _tell("failed", message=" ".join(str(error).split()) or type(error).__name__)


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def _tell(kind: str, **fields: object) -> None:
    os.write(1, encode([kind, fields]) + b"\n")


def _install(source: Source) -> None:
    target, work = Path(source.target), Path(f"{source.target}.partial")
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{target}.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            _tell("model_fetching", message=f"Waiting for another process that is preparing {source.name}.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if (target / MANIFEST).exists():
            return
        if source.is_folder:
            files = Path(source.name)
            _announce("Converting", source, sum(each.stat().st_size for each in files.glob("*.safetensors")))
        else:
            # Whole downloads outlast an interruption, so that only the conversion is done again.
            files = work / "download"
            _download(source, files)
        converted = work / "converted"
        shutil.rmtree(converted, ignore_errors=True)
        converted.mkdir(parents=True)
        convert(files, converted, lambda done, total: _tell("progress", message="converting", done=done, total=total))
        for path in [*converted.iterdir(), converted]:
            sync_folder(str(path))
        shutil.rmtree(target, ignore_errors=True)
        converted.rename(target)
        shutil.rmtree(work)


def _announce(verb: str, source: Source, size: int) -> None:
    amount = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
    place = os.path.dirname(source.target)
    _tell("model_fetching", message=f"{verb} {source.name} ({amount}) once, into {place}; {HOSTED_INSTEAD}")


def _download(source: Source, folder: Path) -> None:
    revision, total = PINNED.get(source.name, (None, 0))
    if revision:
        _announce("Downloading", source, total)

    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.utils.tqdm import tqdm

    done = 0

    class Bar(tqdm):
        def update(self, n: float | None = 1) -> None:
            nonlocal done
            done += int(n or 0)
            _tell("progress", message="downloading", done=min(done, total), total=total)

    def about(name: str) -> Any:
        return get_hf_file_metadata(hf_hub_url(source.name, name, revision=revision))

    def fetch(name: str, bar: type[tqdm] | None = None) -> Path:
        return Path(hf_hub_download(source.name, name, revision=revision, local_dir=folder, tqdm_class=bar))

    for leftover in folder.rglob("*.incomplete"):
        leftover.unlink()
    revision = revision or about("config.json").commit_hash
    # The small files come first: they tell whether the weights are worth fetching.
    fetch("config.json")
    checkpoint.read_config(folder)
    fetch(TOKENIZER)
    checkpoint.read_tokenizer(folder)
    try:
        sizes = {_SINGLE: about(_SINGLE).size}
    except HfHubHTTPError:  # a mirror's 404 may not say that it is the file which is missing
        shards = set(decode(fetch(_INDEX).read_bytes())["weight_map"].values())
        sizes = {shard: about(shard).size for shard in sorted(shards)}
    if not total:
        _announce("Downloading", source, total := sum(sizes.values()))
    for shard in sizes:
        fetch(shard, Bar)


if __name__ == "__main__":
    main()
