"""Finding a local model's files, and downloading them if they are missing."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from axar._extras import require
from axar.backends._loading import import_lock
from axar.errors import DefinitionError, ModelError

_CONFIG = "config.json"
_MODEL_FILES = ["*.json", "*.safetensors", "*.jinja"]


def model_window(source: str) -> int | None:
    """The model's window in tokens. The weights are not downloaded for this."""
    folder = _own_folder(source) or _hub_folder(source, with_weights=False)
    config = json.loads((folder / _CONFIG).read_bytes())
    window: int | None = config.get("text_config", config).get("max_position_embeddings")
    return window


def model_folder(source: str) -> Path:
    """The folder with all of the model's files. A download shows a progress bar."""
    return _own_folder(source) or _hub_folder(source, with_weights=True)


def _own_folder(source: str) -> Path | None:
    """The folder that `source` is the path of, or `None` if it is a name on the hub."""
    folder = Path(os.path.expanduser(source))
    if not folder.is_dir() and not source.startswith((".", "/", "~")):
        return None
    if not (folder / _CONFIG).is_file():
        raise DefinitionError(f"local:{source}: has no config.json. Give the folder of a safetensors model.")
    return folder


def _hub_folder(source: str, *, with_weights: bool) -> Path:
    with import_lock:
        hub: Any = require("huggingface_hub", extra="local")
        find_in_cache = hub.try_to_load_from_cache  # The package imports its parts as they are first named.
    try:
        config = find_in_cache(source, _CONFIG)
        if isinstance(config, str):
            folder = Path(config).parent
            if not with_weights or _is_fully_downloaded(folder):
                return folder
        return Path(hub.snapshot_download(source, allow_patterns=_MODEL_FILES if with_weights else [_CONFIG]))
    except Exception as error:
        raise ModelError(
            f"local:{source}: cannot be downloaded ({type(error).__name__}). Check the name and the network, "
            "and set HF_TOKEN if the model is gated.",
            status=404,
        ) from error


def _is_fully_downloaded(folder: Path) -> bool:
    """This is checked here, and not by the hub's client, so that a model that is on disk needs no network."""
    weights = {"model.safetensors"}
    index = folder / "model.safetensors.index.json"
    if index.exists():
        weights = set(json.loads(index.read_bytes())["weight_map"].values())
    return all((folder / name).exists() for name in (*weights, "tokenizer.json", "tokenizer_config.json"))
