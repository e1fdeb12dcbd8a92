"""Scoring and searching GPT-2's continuations of one context, under `jit` and `vmap`.

Continuations are branches of a tree in one cache, so the context is read and stored once, and
reordering beams moves rows of a mask and no keys.

Axes: P context tokens, K continuations or beams, N new tokens, S cache slots, V vocabulary.
"""

from typing import Any, cast

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from hexjax.language.transformer import GPT2, Cache, Params


class Continuations(struct.PyTreeNode):
    tokens: Array  # [K, N], filled up with the end token
    scores: Array  # [K] log-probabilities, the largest first; -inf where there is none


class _Beams(struct.PyTreeNode):
    step: Array  # []
    live: Continuations
    ended: Continuations
    visible: Array  # [K, S]
    cache: Cache


def log_probabilities(module: GPT2, params: Params, hidden: Array) -> Array:
    """[..., D] hidden states to [..., V] log-probabilities of the next token."""
    return jax.nn.log_softmax(cast(Array, module.apply(params, hidden, method="logits")))


def _read(module: GPT2, params: Params, *arguments: object, **more: Any) -> tuple[Array, Cache]:
    return cast(tuple[Array, Cache], module.apply(params, *arguments, **more, method="read"))


def score_continuations(
    module: GPT2, params: Params, context: Array, length: Array, tokens: Array, mask: Array
) -> Array:
    """[K] log-probabilities of [K, N] `tokens`, where `mask`, after `context[:length]`."""
    (count, steps), size = tokens.shape, len(context)
    hidden, cache = _read(module, params, context, cache=module.empty_cache(size + tokens.size))
    branch, depth = jnp.divmod(jnp.arange(tokens.size), steps)
    on_context = jnp.broadcast_to(jnp.arange(size) < length, (tokens.size, size))
    on_own = (branch[:, None] == branch) & (depth[:, None] >= depth)
    visible = jnp.concatenate([on_context, on_own], axis=1)
    later, _ = _read(module, params, tokens.ravel(), length + depth, visible, cache, size)

    first = log_probabilities(module, params, hidden[length - 1])[tokens[:, :1]]
    following = log_probabilities(module, params, later.reshape(count, steps, -1)[:, :-1])
    rest = jnp.take_along_axis(following, tokens[:, 1:, None], axis=2)[..., 0]
    return jnp.where(mask, jnp.concatenate([first, rest], axis=1), 0).sum(axis=1)


def search_continuations(
    module: GPT2, params: Params, context: Array, length: Array, beams: int, steps: int, *, end: int
) -> Continuations:
    """Beam search after `context[:length]` for up to `steps` tokens, of which `end` is the last.

    It stops as soon as no live beam can still beat the `beams` best ended ones.
    """
    size, slots = len(context), jnp.arange(len(context) + beams * (steps - 1))
    hidden, cache = _read(module, params, context, cache=module.empty_cache(len(slots)))
    blank = jnp.full((beams, steps), end)

    opening = log_probabilities(module, params, hidden[length - 1]).at[end].set(-jnp.inf)
    scores, words = jax.lax.top_k(opening, beams)
    start = _Beams(
        step=jnp.int32(1),
        live=Continuations(blank.at[:, 0].set(words), scores),
        ended=Continuations(blank, jnp.full(beams, -jnp.inf)),
        visible=jnp.broadcast_to(slots < length, (beams, len(slots))),
        cache=cache,
    )

    def goes_on(state: _Beams) -> Array:
        return (state.step < steps) & (state.live.scores[0] > state.ended.scores[-1])

    def extend(state: _Beams) -> _Beams:
        live, ended, last = state.live, state.ended, state.step - 1
        slot, positions = size + beams * last, jnp.full(beams, length + last)
        visible = state.visible | (slots == slot + jnp.arange(beams)[:, None])
        hidden, cache = _read(
            module, params, live.tokens[:, last], positions, visible, state.cache, slot
        )
        totals = live.scores[:, None] + log_probabilities(module, params, hidden)  # [K, V]

        scores, kept = jax.lax.top_k(jnp.concatenate([ended.scores, totals[:, end]]), beams)
        ended = Continuations(jnp.concatenate([ended.tokens, live.tokens])[kept], scores)
        scores, chosen = jax.lax.top_k(totals.at[:, end].set(-jnp.inf).ravel(), beams)
        parents, words = jnp.divmod(chosen, totals.shape[1])
        live = Continuations(live.tokens[parents].at[:, state.step].set(words), scores)
        return _Beams(state.step + 1, live, ended, visible[parents], cache)

    return jax.lax.while_loop(goes_on, extend, start).ended
