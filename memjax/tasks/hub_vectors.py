"""Word vectors from the input embeddings of a Hugging Face model, with no PyTorch."""

import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from runjax.errors import UserError
from runjax.files import expanded

_EMBEDDING = re.compile(r"(^|\.)(wte|word_embeddings|embed_tokens|embed_in|shared)\.weight$")


def embed_words(model: str, words: Sequence[str]) -> np.ndarray:
    """[len(words), D]: the mean of each word's pieces, or NaN for a word that has none.

    Args:
        model: a folder, or a name on the hub.
    """
    table = _embeddings(model)
    # The space makes byte-level tokenisers spell the word as they do inside a sentence.
    pieces = _tokenizer(model)([f" {word}" for word in words], add_special_tokens=False).input_ids
    if any(piece >= len(table) for ids in pieces for piece in ids):
        raise UserError(f"the tokeniser of {model} does not fit its embeddings")
    absent = np.full(table.shape[1], np.nan, np.float32)
    return np.stack(
        [table[ids].astype(np.float32).mean(axis=0) if ids else absent for ids in pieces]
    )


def _tokenizer(model: str) -> Any:
    def is_useful(record: logging.LogRecord) -> bool:
        return "PyTorch was not found" not in record.getMessage()

    logging.getLogger("transformers").addFilter(is_useful)
    from transformers import AutoTokenizer

    source = str(expanded(model))
    try:
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except Exception as error:  # the hub's, the HTTP client's or the file parser's
        raise UserError(f"cannot load the tokeniser of {model}: {str(error)[:200]}") from None
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers makes of no files
        raise UserError(f"{model} has no tokeniser; add its tokenizer.json")
    return tokenizer


def _embeddings(model: str) -> np.ndarray:
    import ml_dtypes  # noqa: F401  (it teaches NumPy bfloat16)
    from safetensors import SafetensorError, safe_open

    try:
        file = _model_file(model, "model.safetensors")
    except UserError as no_single_file:
        try:
            index = _model_file(model, "model.safetensors.index.json")
            shards = json.loads(index.read_text())["weight_map"]
            file = _model_file(model, next(shards[key] for key in shards if _EMBEDDING.search(key)))
        except (ValueError, KeyError, StopIteration):
            raise no_single_file from None
    try:
        with safe_open(file, "np") as weights:
            for name in filter(_EMBEDDING.search, weights.keys()):
                return weights.get_tensor(name)
    except SafetensorError as error:
        raise UserError(f"cannot read {file}: {error}") from None
    raise UserError(f"{model} has no word embeddings; give a text model")


def _model_file(model: str, name: str) -> Path:
    if (folder := expanded(model)).is_dir():
        if not (folder / name).is_file():
            raise UserError(f"{folder} has no {name}; give the folder of a Hugging Face model")
        return folder / name
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))
    except Exception as error:  # the hub's, or that of whichever HTTP client it uses
        raise UserError(
            f"cannot get {name} of {model} from Hugging Face ({type(error).__name__}); check the "
            "name and the network, or give --vectors a file, a folder or random"
        ) from None
