"""Testing an explanation before it is told.

It is verified if the chunks named are enough for the answer, none of them is idle, and the model
is clearly surer with them than with nothing. The tests run on the host, around compiled passes.
Axes: E examples, C chunks, K hops, A answers.
"""

import dataclasses
import itertools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from memjax.tracking.ranking import chunk_relevance
from memjax.tracking.weighted import weighted_relevance
from runjax.errors import UserError
from runjax.precision import at_precision

OUTCOMES = {
    "verified": "Verified: this is enough for the answer, no part of it is idle, and the model is "
    "clearly surer with it than with nothing.",
    "absent": "No evidence: this is what the model says by default, or a guess.",
    "redundant": "Not verified: the least read parts give this answer too, so it is said "
    "throughout, or rests on something that is not there.",
    "elsewhere": "Not verified: what was read is not enough for the answer.",
    "bypassed": "Not verified: the answer reaches the output past the memory.",
    "unlearnt": "Nothing to explain: the model does no better than guessing.",
}
Lead = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From [n] examples and the [n, C] chunks kept, to how far each one's answer then leads."""
_MOST_NAMED = 8
_LEAST_READ = 0.1  # of the top chunk's relevance, for another to be named
_IDLE_WORTH = 0.1  # of a read that the answer does not miss, beside one that it rests on
_SURER = 4  # times the lead that the answer has with nothing
_BATCH = 64


@dataclasses.dataclass(frozen=True)
class Verdict:
    """What was read for one answer, and whether the tests bore that out."""

    outcome: str
    """verified, or why not: absent, redundant, elsewhere, bypassed or unlearnt."""
    chain: tuple[int, ...]
    """The chunks named, in the order that the hops read them; if not verified, the top one."""
    relevance: np.ndarray = dataclasses.field(compare=False)
    """[C], as read; but a chunk is put below any that the tests found to matter more."""

    @property
    def verified(self) -> bool:
        return self.outcome == "verified"

    def __str__(self) -> str:
        return OUTCOMES[self.outcome]


def shares_of(verdicts: Sequence[Verdict]) -> dict[str, float]:
    """Of each outcome."""
    return {name: float(np.mean([each.outcome == name for each in verdicts])) for name in OUTCOMES}


def lead_of(scores: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """[n], the score of each of [n] answers among [n, A], less the best other one."""
    is_answer = np.arange(scores.shape[1]) == answers[:, None]
    return scores[is_answer] - np.where(is_answer, -np.inf, scores).max(axis=1)


def judge(
    lead: Lead,
    relevance: np.ndarray,
    has_chunk: np.ndarray,
    by_hop: np.ndarray | None = None,
    clear: float = 0.0,
    *,
    has_background: bool = False,
    without_reads: np.ndarray | None = None,
    with_nothing: np.ndarray | None = None,
) -> list[Verdict]:
    """Names the most relevant chunks, drops the idle ones, and tests what is left.

    Args:
        relevance: [E, C].
        has_chunk: [E, C], False for padding.
        by_hop: [E, K, C], the share of each hop's read, to order a chain and weigh its links.
        clear: a smaller lead is a guess, and this much is always enough. Otherwise half is.
        has_background: "nothing" is the least read half of the chunks. That is for a model that
            never sees an empty input, and so may make anything of one.
        without_reads: [E] leads with the reads zeroed.
        with_nothing: [E] leads; by default, those with no chunk kept.
    """
    everyone = np.arange(len(relevance))
    ranks = np.where(has_chunk, -relevance, np.inf).argsort(axis=1, kind="stable").argsort(axis=1)
    top, whole = ranks == 0, lead(everyone, has_chunk)
    floor = _LEAST_READ * abs(relevance[top][:, None])
    read = top | has_chunk & (ranks < _MOST_NAMED) & (relevance > floor)
    enough = np.minimum(whole / 2, clear or np.inf)
    is_guess = whole <= clear
    suffices = ~is_guess & (lead(everyone, read) >= enough)
    named = _without_idle(lead, enough, read, ranks, has_chunk, suffices)

    with_them = np.where(suffices, lead(everyone, named), whole)
    if with_nothing is None:
        with_nothing = lead(everyone, has_chunk & False)
    is_default = is_no_surer = _SURER * with_nothing >= with_them
    if has_background:
        background = has_chunk & ~named & (2 * ranks >= has_chunk.sum(axis=1, keepdims=True))
        is_no_surer = _SURER * lead(everyone, background) >= with_them
    is_verified = suffices & (with_them >= clear) & ~is_no_surer
    cases = {
        "verified": is_verified,
        "absent": is_guess | is_default,
        "redundant": is_no_surer,
        "bypassed": ~suffices & (without_reads is not None and without_reads >= enough),
    }
    outcomes = np.select([*cases.values()], [*cases], "elsewhere").tolist()

    # A hop that the task does not need still reads something, so a chain's reads are weighed.
    is_chain = by_hop is not None and by_hop.shape[1] > 1
    missed = _missed(lead, whole, ranks, has_chunk & (relevance > 0)) if is_chain else 0
    worth = np.where(has_chunk, relevance * (_IDLE_WORTH + missed), -np.inf)
    order = np.lexsort((-worth, ~(named & is_verified[:, None])))
    named = np.where(is_verified[:, None], named, np.arange(order.shape[1]) == order[:, :1])
    return list(map(Verdict, outcomes, _chains(named, by_hop), _in_order(relevance, order)))


def _missed(lead: Lead, whole: np.ndarray, ranks: np.ndarray, is_read: np.ndarray) -> np.ndarray:
    """[E, C], the share of the `whole` lead that goes without each of the most read chunks."""
    missed = np.zeros(ranks.shape)
    for rank in range(_MOST_NAMED):
        examples, chunks = np.nonzero(is_read & (ranks == rank) & (whole > 0)[:, None])
        if len(examples):
            missed[examples, chunks] = 1 - lead(examples, ranks[examples] != rank) / whole[examples]
    return missed.clip(0, 1)


def _in_order(relevance: np.ndarray, order: np.ndarray) -> np.ndarray:
    """[E, C] relevance, lowered only where it would put a chunk above one before it in `order`."""
    falling = np.take_along_axis(relevance, order, 1).T
    for above, below in itertools.pairwise(falling):
        below[:] = np.where(below > above, 0.9 * above, below)
    return np.take_along_axis(falling.T, order.argsort(axis=1), 1)


def _without_idle(
    lead: Lead,
    enough: np.ndarray,
    named: np.ndarray,
    ranks: np.ndarray,
    has_chunk: np.ndarray,
    is_open: np.ndarray,
) -> np.ndarray:
    """Drops from [E, C], least relevant first, what neither the others nor the whole input miss."""
    named = named.copy()
    while is_open.any():  # without one chunk, another may have become idle
        before = named.copy()
        for rank in reversed(range(_MOST_NAMED)):
            chunk = named & (ranks == rank)
            idle = np.flatnonzero(is_open & chunk.any(axis=1) & (named.sum(axis=1) > 1))
            for among in (named, has_chunk):
                if len(idle):
                    idle = idle[lead(idle, (among & ~chunk)[idle]) >= enough[idle]]
            named[idle] &= ~chunk[idle]
        is_open = np.asarray((named != before).any(axis=1))
    return named


def _chains(named: np.ndarray, by_hop: np.ndarray | None) -> list[tuple[int, ...]]:
    """A chunk belongs to the first hop that reads it at least half as much as any does."""
    by_hop = named[:, None] if by_hop is None else by_hop
    hops = (2 * by_hop >= by_hop.max(axis=1, keepdims=True)).argmax(axis=1)
    orders = hops.argsort(axis=1, kind="stable")
    return [tuple(order[row[order]].tolist()) for row, order in zip(named, orders, strict=True)]


def verify(
    function: Callable[[Array], tuple],
    inputs: ArrayLike,
    *,
    at: ArrayLike = -1,
    chunk_ids: ArrayLike | None = None,
    baseline: ArrayLike = 0.0,
    others: ArrayLike | None = None,
    hops: int = 0,
    without_reads: Callable[[Array], tuple] | None = None,
    clear: float = 0.0,
) -> list[Verdict]:
    """Tracks and tests the answers of any model, for a batch of sequences.

    Args:
        function: from [T, ...] inputs to a tuple that begins with [T, A] scores and ends in a
            `Trace`, as `DNC.apply` does. Scores [A], or a trace of one read, are of the last step.
        inputs: [E, T, ...].
        at: the step whose answer is explained; one, or [E].
        chunk_ids: [T] or [E, T], from 0; -1 is never named or taken away. Each step by default.
        baseline: what stands in for a step that is taken away. It is broadcast to the inputs.
        others: [S, T, ...] usual inputs. The lead with nothing is then the mean lead with the
            chunks of each, since a model may make anything of a baseline that is a blend.
        hops: of the model, to name a chain.
        without_reads: `function` with the reads zeroed, to tell when the memory was bypassed.
        clear: a lead below this is a guess, and one above it is enough. For logits, try 1.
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

    scores, by_head = (run := _compiled(function, min(count, _BATCH)))(inputs, at)
    if np.isnan(by_head).any():
        raise UserError("the function's trace holds NaN, or does not begin with an empty memory")
    by_head = np.asarray(chunk_relevance(by_head, jnp.asarray(ids[:, None]), has_chunk.shape[1]))

    answers = scores.argmax(axis=1)

    def lead(examples: np.ndarray, kept: np.ndarray, instead: np.ndarray = baseline) -> np.ndarray:
        stays = np.take_along_axis(kept, ids[examples], 1) | (ids[examples] < 0)
        stays = stays.reshape(stays.shape + (1,) * (inputs.ndim - 2))
        changed = np.where(stays, inputs[examples], instead[examples])
        return lead_of(run(changed, at[examples])[0], answers[examples])

    bare = usual = None
    if others is not None:
        stand_ins = (np.broadcast_to(each, inputs.shape) for each in np.asarray(others))
        usual = np.mean([lead(np.arange(count), has_chunk & False, x) for x in stand_ins], axis=0)
    if without_reads is not None:
        bare = lead_of(_compiled(without_reads, min(count, _BATCH))(inputs, at)[0], answers)
    by_hop = by_head.reshape(count, hops, -1, has_chunk.shape[1]).mean(axis=2) if hops else None
    relevance = by_head.mean(axis=1)
    return judge(lead, relevance, has_chunk, by_hop, clear, without_reads=bare, with_nothing=usual)


def _compiled(function: Callable, size: int) -> Callable[[np.ndarray, np.ndarray], tuple]:
    """From any number of inputs and their steps, to [n, A] scores and [n, R, T] relevance."""

    @jax.jit
    @jax.vmap
    @at_precision
    def answer(inputs: Array, step: Array) -> tuple:
        scores, *_, trace = function(inputs)
        if scores.shape[-1] < 2 or trace is None:
            raise UserError("the function must return at least two scores, and a Trace last")
        reads = trace.read_weights[jnp.minimum(step, len(trace.read_weights) - 1)]
        relevance = weighted_relevance(trace.replace(read_weights=reads[None]), step[None])[0]
        scores = jnp.atleast_2d(scores)
        return scores[jnp.minimum(step, len(scores) - 1)], relevance

    def run(inputs: np.ndarray, steps: np.ndarray) -> tuple:
        batches = np.resize(np.arange(len(steps)), (-(-len(steps) // size), size))
        results = [answer(inputs[batch], steps[batch]) for batch in batches]
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(steps)], *results)

    return run
