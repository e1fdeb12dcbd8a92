"""The paper's explanations (section 3.1): the facts and the words that one step attended to."""

import collections
import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hexjax.envs.observations import Encoder, share_out, texts_of
from hexjax.envs.vocabulary import Tokeniser
from hexjax.explain.english import sentence
from hexjax.games import Observation
from hexjax.knowledge import KnowledgeGraph, Triple
from hexjax.knowledge.graph import titled
from hexjax.models.importance import node_importance, triple_weights

__all__ = ["Reason", "attended_substrings", "node_importance", "reasons", "triple_weights"]
_SUBSTRING_PIECES = 6
_sentence = functools.lru_cache(2**14)(sentence)


class Reason(NamedTuple):
    triple: Triple
    sentence: str
    weight: float
    """The triple's share of the step's hierarchical attention."""


def reasons(
    encoder: Encoder, graph: KnowledgeGraph, weights: Sequence[float], count: int = 3
) -> list[Reason]:
    """The weightiest triples of `graph`, given `triple_weights` [E] for the step that read it."""
    by_edge = np.reshape(weights, (-1, encoder.config.max_triples)).sum(axis=0)
    return ranked(zip(encoder.graph(graph).edges, by_edge, strict=False))[:count]


def ranked(weighted: Iterable[tuple[Triple, float]]) -> list[Reason]:
    totals: dict[Triple, float] = collections.defaultdict(float)
    for edge, weight in weighted:
        if triple := titled(edge):
            totals[triple] += float(weight)
    order = sorted(totals, key=lambda triple: -totals[triple])
    return [Reason(triple, _sentence(triple), totals[triple]) for triple in order]


def attended_substrings(
    encoder: Encoder, observation: Observation, weights: np.ndarray, count: int = 3
) -> list[tuple[str, float]]:
    """The LSTM-attention baseline: the stretches of text with the most attention, and their shares.

    Args:
        weights: [K] `Trace.token_attention`, averaged over channels.
    """
    texts, tokeniser = texts_of(observation), encoder.vocabulary.tokeniser
    lengths = share_out([len(tokeniser.spans(text)) for text in texts], len(weights))
    return stretches(tokeniser, texts, lengths, weights, count)


def stretches(
    tokeniser: Tokeniser,
    texts: Sequence[str],
    lengths: Sequence[int],
    weights: ArrayLike,
    count: int,
) -> list[tuple[str, float]]:
    """As `attended_substrings`, where the agent read the last `lengths` tokens of the texts."""
    found = []
    for text, own in zip(texts, np.split(np.asarray(weights), np.cumsum(lengths)), strict=False):
        spans = tokeniser.spans(text)[-len(own) :]
        if (width := min(_SUBSTRING_PIECES, len(own))) and len(spans) == len(own):
            for first, weight in enumerate(np.convolve(own, np.ones(width), "valid").tolist()):
                found.append((weight, text, spans[first][0], spans[first + width - 1][1]))
    chosen: list[tuple[float, str, int, int]] = []
    for weight, text, start, end in sorted(found, key=lambda stretch: -stretch[0]):
        if len(chosen) == count:
            break
        if not any(text == other and start < e and s < end for _, other, s, e in chosen):
            chosen.append((weight, text, start, end))
    return [(text[start:end], weight) for weight, text, start, end in chosen]
