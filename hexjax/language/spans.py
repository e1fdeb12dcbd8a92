"""A question and its passage as windows of tokens, and answers as spans of a window."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hexjax.language.padding import Tokens
from hexjax.language.transformer import Params, SpanModel
from runjax import UserError
from runjax.hub import Tokenizer

_MAX_ANSWER_TOKENS = 30
_MIN_PROBABILITY_RATIO = 0.25  # to the likeliest start or end, for another to count


@dataclasses.dataclass(frozen=True)
class Window:
    tokens: Tokens
    """With "segments", and "allowed": the passage's tokens and the first, for "no answer"."""
    offsets: np.ndarray
    """[T, 2], where each token of the passage begins and ends in its text."""


def windows(
    tokenizer: Tokenizer, question: str, passage: str, max_length: int, stride: int
) -> Iterator[Window]:
    """The whole question beside each stretch of the passage; stretches begin `stride` apart."""
    encoded = tokenizer(question, passage, return_offsets_mapping=True, verbose=False)
    ids, offsets = np.array(encoded.input_ids, np.int32), np.array(encoded.offset_mapping)
    segments = np.array(encoded.get("token_type_ids", 0 * ids), np.int32)
    is_passage = np.array([part == 1 for part in encoded.sequence_ids()])
    rank, room = np.cumsum(is_passage) - 1, max_length - int(np.sum(~is_passage))
    if room < 1:
        raise UserError(f"the question {question[:60]!r} fills max_length; raise that")
    for first in range(0, is_passage.sum(), min(stride, room)):
        kept = ~is_passage | ((first <= rank) & (rank < first + room))
        allowed = is_passage[kept]
        allowed[0] = True
        yield Window(
            {"ids": ids[kept], "segments": segments[kept], "allowed": allowed}, offsets[kept]
        )
        if first + room >= is_passage.sum():
            return


def with_targets(window: Window, answers: Sequence[tuple[int, int]]) -> Tokens:
    """Adds "starts" and "ends", which share a probability of 1 among the answers in the window."""
    tokens, (begins, finishes) = np.flatnonzero(window.tokens["allowed"])[1:], window.offsets.T
    targets = np.zeros((2, len(begins)), np.float32)
    for start, end in answers:
        covering = tokens[(finishes[tokens] > start) & (begins[tokens] < end)]
        is_cut = start < begins[tokens[0]] - 1 or end > finishes[tokens[-1]] + 1
        if len(covering) and not is_cut:
            targets[(0, 1), covering[[0, -1]]] += 1
    targets[:, 0] = not targets.any()
    starts, ends = targets / targets[0].sum()
    return {**window.tokens, "starts": starts, "ends": ends}


def span_log_probabilities(
    module: SpanModel, params: Params, batch: dict[str, Array], key: Array | None = None
) -> Array:
    """[B, 2, T] for the start and the end, from padded windows. A key turns dropout on."""
    rngs = None if key is None else {"dropout": key}
    logits: Any = module.apply(
        params, batch["ids"], batch["mask"], batch["segments"], key is None, rngs=rngs
    )
    return jax.nn.log_softmax(jnp.where(batch["allowed"][:, None], logits, -1e9))


def span_loss(module: SpanModel, params: Params, batch: dict[str, Array], key: Array) -> Array:
    """[B] cross-entropies; with one answer, SQuAD's usual loss."""
    targets = jnp.stack([batch["starts"], batch["ends"]], axis=1)
    return -(targets * span_log_probabilities(module, params, batch, key)).sum(axis=(1, 2)) / 2


def best_spans(probabilities: np.ndarray) -> list[tuple[int, int, float]]:
    """The (first token, last token, probability) of each answer in a window, the likeliest first.

    Each likely start takes the nearest likely end. A span's probability is the geometric mean of
    the two, so that n sure answers have 1 / n each.

    Args:
        probabilities: [2, T] of starting and ending at each token, with "no answer" at 0.
    """
    if probabilities[:, 0].prod() > 0.5**2:
        return []
    starts, ends = probabilities * (np.arange(probabilities.shape[1]) > 0)
    spans: list[tuple[int, int, float]] = []
    for first in np.argsort(-starts, kind="stable").tolist():
        if starts[first] <= _MIN_PROBABILITY_RATIO * starts.max():
            break
        following = ends[first : first + _MAX_ANSWER_TOKENS]
        last = first + int(np.argmax(following >= _MIN_PROBABILITY_RATIO * following.max()))
        if all(last < other_first or other_last < first for other_first, other_last, _ in spans):
            spans.append((first, last, float(np.sqrt(starts[first] * ends[last]))))
    return sorted(spans, key=lambda span: -span[2])
