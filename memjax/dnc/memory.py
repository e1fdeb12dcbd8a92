"""The memory, what a step leaves behind, and the equations that every addressing rule shares."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from runjax.errors import UserError
from runjax.precision import at_precision

if TYPE_CHECKING:
    from runjax.figures import Figure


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
        from runjax.figures import Figure

        writes, reads = np.asarray(self.write_weights, float), np.asarray(self.read_weights, float)
        if (writes.ndim, reads.ndim) != (2, 3):
            raise UserError("plot the trace of one whole sequence, such as trace[0] of a batch")
        in_use = np.flatnonzero(writes.any(axis=0)).max(initial=0) + 1
        panels = {"write": writes} | {f"read {n}": reads[:, n] for n in range(reads.shape[1])}
        figure = Figure(figsize=(min(3.6 * len(panels), 14), 3.2), layout="constrained")
        for ax, title in zip(figure.subplots(1, len(panels)), panels, strict=True):
            shown = panels[title][:, :in_use]
            image = ax.imshow(shown.T, "Blues", vmin=0, origin="lower", aspect="auto")
            rows = "step" if len(shown) == len(writes) else "read"
            ax.set(title=title, xlabel=rows, ylabel="cell")
            ax.locator_params(integer=True)
            figure.colorbar(image, ax=ax, location="bottom")
        return figure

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
