"""Word vectors: from a Hugging Face model, from a file, or drawn from each word's spelling."""

import hashlib
import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from memjax.data.vector_files import read_vectors
from runjax import hub
from runjax.errors import UserError
from runjax.files import expanded

RANDOM = "random"
_RANDOM_WIDTH = 64
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_FILE_SUFFIXES = (".txt", ".vec", ".bin", ".gz", ".zip")
_EMBEDDING = re.compile(r"(^|\.)(wte|word_embeddings|embed_tokens|embed_in|shared)\.weight$")
_log = logging.getLogger(__name__)


def word_vectors(source: str, words: Sequence[str]) -> np.ndarray:
    """[len(words), D] vectors. The row of a word that a file lacks is NaN.

    Args:
        source: "random", a word2vec or GloVe file, a model's folder, or its name on the hub.
    """
    if source == RANDOM:
        return random_vectors(words, _RANDOM_WIDTH)
    path = expanded(source)
    if path.is_file():
        return _from_file(path, words)
    if not path.is_dir() and (source.endswith(_FILE_SUFFIXES) or not _HUB_NAME.fullmatch(source)):
        raise UserError(f"no word vectors at {source}; give a file, a model's name, or {RANDOM}")
    return _from_model(source, words)


def random_vectors(words: Sequence[str], width: int) -> np.ndarray:
    """[len(words), width] of 1 and -1, the same for a word wherever and whenever it is seen."""
    digests = (hashlib.shake_128(word.encode(errors="replace")).digest(width) for word in words)
    bits = np.frombuffer(b"".join(digests), np.uint8).reshape(-1, width) & 1
    return 2 * bits.astype(np.float32) - 1


def _from_file(path: Path, words: Sequence[str]) -> np.ndarray:
    spellings = [(word, word.lower(), word.capitalize(), word.upper()) for word in words]
    found, width = read_vectors(path, {spelling for each in spellings for spelling in each})
    absent = np.full(width, np.nan, np.float32)
    rows = [next((found[one] for one in each if one in found), absent) for each in spellings]
    if missing := sum(row is absent for row in rows):
        _log.info("%s lacks %d of %d words; those get random vectors", path, missing, len(words))
    return np.stack(rows)


def _from_model(model: str, words: Sequence[str]) -> np.ndarray:
    """The mean input embedding of each word's pieces, or NaN for a word that has none."""
    table = _embeddings(model)
    # The space makes byte-level tokenisers spell the word as they do inside a sentence.
    spaced = [f" {word}" for word in words]
    pieces = hub.load_tokenizer(model)(spaced, add_special_tokens=False).input_ids
    if any(piece >= len(table) for ids in pieces for piece in ids):
        raise UserError(f"the tokeniser of {model} does not fit its embeddings")
    absent = np.full(table.shape[1], np.nan, np.float32)
    return np.stack(
        [table[ids].astype(np.float32).mean(axis=0) if ids else absent for ids in pieces]
    )


def _embeddings(model: str) -> np.ndarray:
    for table in hub.read_weights(model, _EMBEDDING.search).values():
        return table
    raise UserError(f"{model} has no word embeddings; give a text model")
