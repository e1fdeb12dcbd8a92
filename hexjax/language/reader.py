"""Answering questions: a passage is cut into windows of tokens, and an answer is a span of one."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hexjax.games.memo import Memo
from hexjax.language.config import DEFAULT_READER
from hexjax.language.padding import Tokens, by_padded_length, pad
from hexjax.language.pretrained import Pretrained, checked, load_pretrained
from hexjax.language.transformer import Params, SpanModel
from runjax import UserError
from runjax.hub import Tokenizer

_MAX_ANSWER_TOKENS = 30
_MIN_PROBABILITY_RATIO = 0.25  # to the likeliest start or end, for another to count
_CACHED_QUESTIONS = 100_000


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


class Answer(NamedTuple):
    text: str
    start: int
    """In the passage."""
    probability: float


class Reader:
    """Call it with (question, passage) pairs, for each one's answers, the likeliest first.

    A window's shape depends on its own length alone, so no answer depends on its batch.

    Args:
        model: an encoder with SQuAD's head, or what `load_pretrained` takes.
        revision: of a model on the hub.
        max_length: tokens in a window, if the model can take so many.
        stride: tokens from one window of a long passage to the next.
    """

    def __init__(
        self,
        model: str | Path | Pretrained = DEFAULT_READER,
        *,
        revision: str | None = None,
        max_length: int = 384,
        stride: int = 128,
    ) -> None:
        if min(max_length, stride) < 1:
            raise UserError(f"max_length and stride must be at least 1, got {max_length}, {stride}")
        if not isinstance(model, Pretrained):
            model = load_pretrained(model, revision=revision)
        self.model = model
        if not isinstance(self.model.module, SpanModel):
            raise UserError(
                f"{self.model.name} has no question-answering head; give a SQuAD model such as "
                f"{DEFAULT_READER}, or tune an encoder by `hexjax finetune qa`"
            )
        self.windows_read = 0
        """How often the model has run on a window, which the cache keeps low."""
        self._max_length, self._stride = min(max_length, self.model.max_length), stride
        self._run = jax.jit(functools.partial(span_log_probabilities, self.model.module))
        self._cache: Memo[tuple[Answer, ...]] = Memo(_CACHED_QUESTIONS)

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[Answer, ...]]:
        known = {pair: self._cache.get(pair) for pair in pairs}
        fresh = [pair for pair, answers in known.items() if answers is None]
        for pair, answers in self._answer(fresh).items():
            self._cache[pair] = known[pair] = answers
        return [known[pair] or () for pair in pairs]

    def _answer(self, pairs: list[tuple[str, str]]) -> dict[tuple[str, str], tuple[Answer, ...]]:
        cut = [
            (pair, window)
            for pair in pairs
            for window in windows(self.model.tokenizer, *pair, self._max_length, self._stride)
        ]
        found: dict[tuple[str, str], list[Answer]] = {pair: [] for pair in pairs}
        for (pair, window), row in zip(cut, self._read([w for _, w in cut]), strict=True):
            for first, last, probability in best_spans(row[:, : len(window.offsets)]):
                start, end = int(window.offsets[first, 0]), int(window.offsets[last, 1])
                found[pair].append(Answer(pair[1][start:end], start, probability))
        return {pair: _without_overlaps(answers) for pair, answers in found.items()}

    def _read(self, cut: list[Window]) -> list[np.ndarray]:
        """Each window's [2, T] probabilities."""
        sequences, calls = [window.tokens for window in cut], []
        tokens_per_call = 192 if jax.default_backend() == "cpu" else 4096
        for length, group in by_padded_length(sequences, self._max_length).items():
            rows = max(1, tokens_per_call // length)
            for indices in np.split(np.array(group), range(rows, len(group), rows)):
                batch = pad([sequences[index] for index in indices], rows, length)
                calls.append((indices, self._run(self.model.params, batch)))
        read: dict[int, np.ndarray] = {}
        for indices, logs in calls:  # any further rows are padding
            read.update(zip(indices, np.exp(checked(self.model, logs)), strict=False))
        self.windows_read += len(cut)
        return [read[index] for index in range(len(cut))]


def _without_overlaps(answers: list[Answer]) -> tuple[Answer, ...]:
    """Of answers that overlap, as those of neighbouring windows do, the likeliest."""
    kept: list[Answer] = []
    for answer in sorted(answers, key=lambda answer: -answer.probability):
        end = answer.start + len(answer.text)
        if all(
            end <= other.start or other.start + len(other.text) <= answer.start for other in kept
        ):
            kept.append(answer)
    return tuple(kept)
