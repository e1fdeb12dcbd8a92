"""Testing an explanation before it is told: does the answer go when the chunk named is taken away?

It runs on the host, around compiled passes. Axes: E examples, C chunks, K hops, A answers.
"""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from memjax.tracking.ranking import chunk_relevance
from memjax.tracking.weighted import weighted_relevance
from runjax.errors import UserError
from runjax.precision import at_precision

OUTCOMES = {
    "verified": "without it, the answer changes or loses over half of its lead",
    "absent": "the answer comes with no input, or from the least read part alone, so it rests on "
    "something absent, or on the question if there is one",
    "bypassed": "another part of the input decides the answer, and reaches it past the memory",
    "carried": "an earlier part of the input decides the answer, and was carried into a later cell",
    "elsewhere": "another part of the input decides the answer",
    "redundant": "the answer stands without it, and no other part of the input decides it alone; "
    "it has several supports, or is what the model falls back on",
}
Holds = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From [n] examples and the [n, C] chunks kept, to whether each of their answers stands."""
_LEAST_LEAD = 0.5  # of an answer's lead over the next best, for it to stand
_LINK = 0.5  # of a hop's read, for a chunk to be a link of the chain
_STRETCHES = 8  # that are taken away in turn, to find what does decide an answer
_BATCH = 64


@dataclasses.dataclass(frozen=True)
class Verdict:
    """What was read for one answer, and whether the test bore that out."""

    outcome: str
    """verified, or why not: absent, bypassed, carried, elsewhere or redundant."""
    chain: tuple[int, ...]
    """The chunks named, in the order that the hops read them. The most relevant is among them."""
    needed: tuple[bool, ...]
    """For each of those, whether the answer goes without it."""
    relevance: np.ndarray = dataclasses.field(compare=False)
    """[C], as read; but a link that is not needed is put just below those that are."""

    @property
    def verified(self) -> bool:
        """Whether the answer goes without a chunk of the chain."""
        return self.outcome == "verified"

    def __str__(self) -> str:
        return f"{'verified' if self.verified else 'not verified'}: {OUTCOMES[self.outcome]}"


def shares_of(verdicts: Sequence[Verdict]) -> dict[str, float]:
    """Of each outcome."""
    return {name: float(np.mean([each.outcome == name for each in verdicts])) for name in OUTCOMES}


def stands(scores: np.ndarray, changed: np.ndarray) -> np.ndarray:
    """[n], whether the best of [n, A] scores keeps half of its lead among the `changed` ones."""
    is_best = np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
    before, after = (
        each[is_best] - np.where(is_best, -np.inf, each).max(axis=1) for each in (scores, changed)
    )
    return after >= _LEAST_LEAD * before


def judge(
    holds: Holds,
    relevance: np.ndarray,
    has_chunk: np.ndarray,
    by_hop: np.ndarray | None = None,
    is_bypassed: np.ndarray | None = None,
    can_carry: bool = True,
) -> list[Verdict]:
    """Takes a pass for each chunk named, and at most ten more where the test fails.

    Args:
        relevance: [E, C].
        has_chunk: [E, C], False for padding.
        by_hop: [E, K, C], the share of each hop's read, to name a chain.
        is_bypassed: [E], True where the answer stands with the reads zeroed.
        can_carry: whether a cell can hold anything of an earlier chunk.
    """
    places = np.arange(relevance.shape[1])
    top = np.where(has_chunk, relevance, -np.inf).argmax(axis=1)

    def is_lost(examples: np.ndarray, removed: np.ndarray) -> np.ndarray:
        if not len(examples):
            return np.zeros(0, bool)
        return ~holds(examples, has_chunk[examples] & ~removed)

    chains = [_chain(() if by_hop is None else by_hop[at], best) for at, best in enumerate(top)]
    owners, links = np.array([(at, link) for at, chain in enumerate(chains) for link in chain]).T
    needed = np.zeros_like(has_chunk)
    needed[owners, links] = is_lost(owners, places == links[:, None])
    outcomes = np.where(needed.any(axis=1), "verified", "absent").astype(object)
    # A spare hop reads something too, and that must not outrank what the answer needs.
    adjusted, is_spare = np.array(relevance, float), ~needed[owners, links]
    ceilings = 0.9 * np.where(needed, relevance, np.inf).min(axis=1)
    np.minimum.at(adjusted, (owners[is_spare], links[is_spare]), ceilings[owners[is_spare]])

    # An answer that stands with every chunk removed stays "absent". For the others, seek a cause.
    left = np.flatnonzero(outcomes != "verified")
    left = left[is_lost(left, has_chunk[left])]
    sizes = has_chunk[left].sum(axis=1, keepdims=True)
    stretches = places * np.minimum(sizes, _STRETCHES) // sizes.clip(1)
    causes = np.zeros_like(has_chunk)
    for stretch in range(_STRETCHES):
        removed = (stretches == stretch) & has_chunk[left] & (places != top[left, None])
        some, removed = left[removed.any(axis=1)], removed[removed.any(axis=1)]
        causes[some] |= removed & is_lost(some, removed)[:, None]
    has_cause = np.asarray(causes.any(axis=1))
    outcomes[has_cause] = "elsewhere"
    outcomes[can_carry & (causes & (places < top[:, None])).any(axis=1)] = "carried"
    if is_bypassed is not None:
        outcomes[has_cause & is_bypassed] = "bypassed"

    # If even the least read chunk gives the answer by itself, then any would: that stays "absent".
    left = left[~has_cause[left]]
    least = np.where(has_chunk, relevance, np.inf)[left].argmin(axis=1)
    outcomes[left[is_lost(left, places != least[:, None])]] = "redundant"
    return [
        Verdict(str(outcomes[at]), chain, tuple(needed[at, list(chain)].tolist()), adjusted[at])
        for at, chain in enumerate(chains)
    ]


def _chain(by_hop: Iterable[np.ndarray], top: int) -> tuple[int, ...]:
    """The chunk that has most of each hop's [C] read, if one does; then `top`. None repeats."""
    links = [int(read.argmax()) for read in by_hop if read.max() > _LINK]
    return tuple(dict.fromkeys([*links, int(top)]))


def verify(
    function: Callable[[Any], tuple],
    inputs: Any,
    *,
    at: Any = -1,
    chunk_ids: Any = None,
    baseline: Any = 0.0,
    hops: int = 0,
    without_reads: Callable[[Any], tuple] | None = None,
    can_carry: bool = True,
) -> list[Verdict]:
    """Tracks and tests the answers of any model, for a batch of sequences.

    Args:
        function: from [T, ...] inputs to a tuple that begins with [T, A] scores and ends in a
            `Trace`, as `DNC.apply` does. Scores [A], or a trace of one read, are of the last step.
        inputs: [E, T, ...].
        at: the step whose answer is explained; one, or [E].
        chunk_ids: [T] or [E, T], from 0; -1 is never named or taken away. Each step by default.
        baseline: what stands in for a step that is taken away. It is broadcast to the inputs.
        hops: of the model, to name a chain.
        without_reads: `function` with the reads zeroed, to tell when the memory was bypassed.
        can_carry: False if the model's cells hold nothing of earlier chunks.
    """
    inputs = np.asarray(inputs)
    if inputs.ndim < 2 or not inputs.size:
        raise UserError(f"inputs must be a batch [E, T, ...], got {list(inputs.shape)}")
    count, steps = inputs.shape[:2]
    at = np.arange(steps)[np.broadcast_to(at, count)]
    ids = np.broadcast_to(np.arange(steps) if chunk_ids is None else chunk_ids, (count, steps))
    ids = np.where(np.arange(steps) <= at[:, None], ids, -1)
    has_chunk = np.arange(max(ids.max(), 0) + 1) <= ids.max(axis=1, keepdims=True)
    baseline = np.broadcast_to(np.asarray(baseline, inputs.dtype), inputs.shape)

    @at_precision
    def answer(function: Callable, inputs: Any, step: Any) -> tuple:
        scores, *_, trace = function(inputs)
        if scores.shape[-1] < 2 or trace is None:
            raise UserError("the function must return at least two scores, and a Trace last")
        reads = trace.read_weights[jnp.minimum(step, len(trace.read_weights) - 1)]
        relevance = weighted_relevance(trace.replace(read_weights=reads[None]), step[None])[0]
        scores = jnp.atleast_2d(scores)
        return scores[jnp.minimum(step, len(scores) - 1)], relevance

    run = _in_batches(lambda inputs, step: answer(function, inputs, step), min(count, _BATCH))
    scores, by_head = run(inputs, at)
    if np.isnan(by_head).any():
        raise UserError("the function's trace holds NaN, or does not begin with an empty memory")
    by_head = np.asarray(chunk_relevance(by_head, jnp.asarray(ids[:, None]), has_chunk.shape[1]))

    def holds(examples: np.ndarray, kept: np.ndarray) -> np.ndarray:
        stays = np.take_along_axis(kept, ids[examples], 1) | (ids[examples] < 0)
        stays = stays.reshape(stays.shape + (1,) * (inputs.ndim - 2))
        changed = np.where(stays, inputs[examples], baseline[examples])
        return stands(scores[examples], run(changed, at[examples])[0])

    is_bypassed = None
    if without_reads is not None:
        bare = _in_batches(lambda *one: answer(without_reads, *one)[:1], min(count, _BATCH))
        is_bypassed = stands(scores, bare(inputs, at)[0])
    by_hop = by_head.reshape(count, hops, -1, has_chunk.shape[1]).mean(axis=2) if hops else None
    return judge(holds, by_head.mean(axis=1), has_chunk, by_hop, is_bypassed, can_carry)


def _in_batches(function: Callable, size: int) -> Callable[..., tuple]:
    """Maps it over any number of examples, compiled once."""
    compiled = jax.jit(jax.vmap(function))

    def run(*arrays: np.ndarray) -> tuple:
        count = len(arrays[0])
        batches = np.resize(np.arange(count), (-(-count // size), size))
        results = [compiled(*(array[batch] for array in arrays)) for batch in batches]
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)

    return run
