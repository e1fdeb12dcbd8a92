"""The files of a Hugging Face model, from a folder or the hub. Nothing in them is executed.

A `model` is a folder or a name on the hub, which may end in "@" and a revision.
"""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from runjax.errors import UserError
from runjax.files import expanded, read_text

Tokenizer = Any  # transformers' own class is slow to import


def model_file(model: str, name: str) -> Path:
    """A file of the folder `model`, or else of the hub's model of that name."""
    if (folder := expanded(model)).is_dir():
        if not (folder / name).is_file():
            raise UserError(f"{folder} has no {name}; give the folder of a Hugging Face model")
        return folder / name
    if folder.is_absolute() or model.startswith("."):
        raise UserError(f"there is no model folder at {folder}; check the path")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, revision = _split(model)
    try:
        cached = try_to_load_from_cache(repository, name, revision=revision)
        found = isinstance(cached, str) and cached
        return Path(found or hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # the hub's, or that of whichever HTTP client it uses
        raise UserError(
            f"cannot get {name} of {model} from Hugging Face ({type(error).__name__}); check the "
            "name and the network, or download the model elsewhere and give its folder"
        ) from None


def pinned(model: str, revision: str | None = None) -> tuple[str, str | None]:
    """A hub model with its commit, so that all its files are of one version; and that commit."""
    if expanded(model).is_dir():
        return model, None
    repository, own = _split(model)
    wanted = f"{repository}@{revision}" if revision and not own else model
    commit = model_file(wanted, "config.json").parent.name  # the cache has a folder for each
    return f"{repository}@{commit}", commit


def _split(model: str) -> tuple[str, str | None]:
    name, _, revision = (model, "", "") if expanded(model).is_dir() else model.partition("@")
    return name, revision or None


def read_weights(model: str, is_wanted: Callable[[str], object]) -> dict[str, np.ndarray]:
    """Those whose names are wanted. Of a model in shards, only the files that hold them are got."""
    import ml_dtypes  # noqa: F401  (it teaches NumPy bfloat16)
    from safetensors import SafetensorError, safe_open

    try:
        files = [model_file(model, "model.safetensors")]
    except UserError as no_single_file:
        try:
            index = model_file(model, "model.safetensors.index.json")
            shards = dict(json.loads(read_text(index, "index of weights", 2**24))["weight_map"])
        except (ValueError, KeyError, TypeError):
            raise no_single_file from None
        wanted = {shards[name] for name in filter(is_wanted, shards)}
        files = [model_file(model, shard) for shard in sorted(wanted)]
    found = {}
    for file in files:
        try:
            with safe_open(file, "np") as stored:
                for name in filter(is_wanted, stored.keys()):
                    found[name] = stored.get_tensor(name)
        except SafetensorError as error:
            raise UserError(f"cannot read {file} ({error}); download or copy it again") from None
    return found


def import_transformers() -> ModuleType:
    """The package, without its warning that PyTorch is absent."""

    def is_useful(record: logging.LogRecord) -> bool:
        return "PyTorch was not found" not in record.getMessage()

    logging.getLogger("transformers").addFilter(is_useful)
    import transformers

    return transformers


def load_tokenizer(model: str) -> Tokenizer:
    load, (name, revision) = import_transformers().AutoTokenizer.from_pretrained, _split(model)
    try:
        tokenizer = load(str(expanded(name)), revision=revision, trust_remote_code=False)
    except Exception as error:  # the hub's, the HTTP client's or the file parser's
        raise UserError(f"cannot load the tokeniser of {model}: {str(error)[:200]}") from None
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers makes of no files
        raise UserError(f"{model} has no tokeniser; add its tokenizer.json")
    return tokenizer
