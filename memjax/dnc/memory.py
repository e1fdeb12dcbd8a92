"""The memory, what a step leaves behind, and the equations that every addressing rule shares."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from runjax.precision import at_precision

if TYPE_CHECKING:
    from runjax.figures import Figure

# A gate that underflowed to zero would leave its cell unused, and the next step would take it.
_LOWEST_GATE_LOGIT = -30.0


class Memory(struct.PyTreeNode):
    """What a DNC has stored."""

    words: Array  # [N, W]
    usage: Array  # [N], in [0, 1]
    extra: Any = None  # whatever else the addressing rule keeps, such as temporal links


class Trace(struct.PyTreeNode):
    """How one step used the memory. Over a sequence each field gains a leading axis T.

    A masked step's trace is zero throughout.
    """

    read_weights: Array  # [R, N]; with K hops [K R, N], first hop first
    write_weights: Array  # [N]
    usage: Array | None = None  # [N], after the write
    gates: dict[str, Array] = struct.field(default_factory=dict)  # "write" [], and a rule's own

    __iter__ = None  # JAX clamps an index, so iterating would never end

    def __getitem__(self, index: object) -> "Trace":
        """Indexes the leading axes, batch and then time, of every field."""
        return jax.tree.map(lambda leaf: leaf[index], self)

    def plot(self) -> "Figure":
        """The write weights and each head's read weights, by step and cell, of one sequence."""
        from memjax.dnc.plot import draw_trace

        return draw_trace(self.write_weights, self.read_weights)

    @classmethod
    def concatenate(cls, traces: Sequence["Trace"]) -> "Trace":
        """Joins in time the traces of calls that each continued from the state of the last."""
        axis = traces[0].write_weights.ndim - 2
        return jax.tree.map(lambda *leaves: jnp.concatenate(leaves, axis), *traces)


def unit(vectors: Array) -> Array:
    """Scales [..., W] to length 1. A zero vector stays zero, and its gradient finite."""
    return vectors * inverse_length(vectors)[..., None]


def inverse_length(vectors: Array) -> Array:
    """[..., W] to [...]."""
    return jax.lax.rsqrt(jnp.sum(vectors * vectors, axis=-1) + 1e-6)


def write_gate(logit: Array) -> Array:
    """A sigmoid that is never exactly zero."""
    lowest = max(_LOWEST_GATE_LOGIT, 1 + math.log(jnp.finfo(logit.dtype).tiny))
    return jax.nn.sigmoid(jnp.maximum(logit, lowest))


@at_precision
def content_scores(words: Array, keys: Array, strengths: Array) -> Array:
    """Cosine similarity times 1 + softplus(strength); arguments as in `content_weights`."""
    cosines = jnp.einsum("...w,nw->...n", unit(keys), words) * inverse_length(words)
    return cosines * (1 + jax.nn.softplus(strengths))[..., None]


def content_weights(words: Array, keys: Array, strengths: Array) -> Array:
    """Content-based addressing (Graves et al., 2016). An empty cell scores zero.

    Args:
        words: [N, W] memory contents.
        keys: [..., W] what to look for.
        strengths: [...] unconstrained; larger is sharper.

    Returns:
        [..., N] weightings that sum to one.
    """
    chex.assert_shape(keys, (*strengths.shape, words.shape[1]))
    return jax.nn.softmax(content_scores(words, keys, strengths))


def allocation_weights(usage: Array) -> Array:
    """a[φ_j] = (1 - u[φ_j]) Π_{i<j} u[φ_i], with φ the cells by rising usage (equation 2).

    Args:
        usage: [N] in [0, 1]. Equal cells are taken in order.

    Returns:
        [N] weights that sum to at most one.
    """
    chex.assert_rank(usage, 1)
    order = jnp.argsort(usage, stable=True)
    rising = usage[order]
    all_used_before = jnp.cumprod(jnp.concatenate([jnp.ones(1, usage.dtype), rising[:-1]]))
    return jnp.zeros_like(usage).at[order].set((1 - rising) * all_used_before, unique_indices=True)


def write_words(words: Array, weights: Array, erase: Array, vector: Array) -> Array:
    """M ∘ (1 - w eᵀ) + w vᵀ.

    Args:
        words: [N, W] memory contents.
        weights: [N] write weighting.
        erase: [W] in [0, 1].
        vector: [W] what to add.
    """
    chex.assert_shape(words, (weights.shape[0], vector.shape[0]))
    return words * (1 - jnp.outer(weights, erase)) + jnp.outer(weights, vector)
