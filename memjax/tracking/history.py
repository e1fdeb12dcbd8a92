"""Write history, read history and the relevance of steps (La Rosa et al., 2020, section 3.2).

Each function takes any batch axes, and survives `jit` and `vmap`. Map a `Tracker` yourself.
"""

from collections.abc import Callable
from typing import Literal

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from memjax.dnc.memory import Trace
from memjax.dnc.modules import over_batch
from memjax.dnc.sequence import checked_steps
from runjax.errors import UserError
from runjax.precision import at_precision

Top = int | Literal["median"]
NOBODY = -1
_ROUNDING = 1 + 1e-5  # equal weights must not come out above their own mean


def _is_written(write_weights: Array) -> Array:
    """Which of [..., N] weights are above their mean; a memory's only cell, if above zero."""
    if write_weights.shape[-1] == 1:
        return write_weights > 0
    return write_weights > write_weights.mean(axis=-1, keepdims=True) * _ROUNDING


def write_history(write_weights: Array) -> Array:
    """Which step each cell holds: the last one to write it with a weight above that step's mean.

    Args:
        write_weights: [..., T, N].

    Returns:
        [..., T, N] step indices as they stand after each step; -1 for a cell not yet written.
    """
    if write_weights.ndim > 2:
        return jax.vmap(write_history)(write_weights)
    chex.assert_rank(write_weights, 2)

    def note(writers: Array, at: tuple[Array, Array]) -> tuple[Array, Array]:
        writers = jnp.where(at[0], at[1], writers)
        return writers, writers

    steps = jnp.arange(len(write_weights))
    nobody = jnp.full(write_weights.shape[1], NOBODY, steps.dtype)
    return jax.lax.scan(note, nobody, (_is_written(write_weights), steps))[1]


def _writers_at(write_weights: Array, step: Array) -> Array:
    """One [N] row of `write_history`, without its loop over steps."""
    steps = jnp.arange(len(write_weights))
    # XLA's CPU backend reduces floats twice as fast as integers.
    claims = jnp.where(steps <= step, steps, NOBODY).astype(jnp.float32)
    return jnp.where(_is_written(write_weights), claims[:, None], NOBODY).max(axis=0).astype(int)


def read_history(read_weights: Array, top: Top = 10) -> Array:
    """The vote that each head gives each cell: 1 for its `top` most read, and 0 for the others.

    Cells that tie for the last places share them equally. A weight of zero never earns a vote.

    Args:
        read_weights: [..., N], not negative.
        top: how many cells to track, or "median" for those above the median weight.

    Returns:
        [..., N] votes in [0, 1].
    """
    if top == "median":
        # What lies above the lower middle value is just what lies above the median.
        last = _kth_largest(read_weights, read_weights.shape[-1] // 2 + 1)
        return (read_weights > last).astype(float)
    if isinstance(top, bool) or not isinstance(top, int) or top < 1:
        raise UserError(f'top must be an int of at least 1 or "median", got {top!r}')
    top = min(top, read_weights.shape[-1])
    last = _kth_largest(read_weights, top)
    above, tied = read_weights > last, read_weights == last
    share = (top - above.sum(axis=-1, keepdims=True)) / tied.sum(axis=-1, keepdims=True)
    return jnp.where(read_weights > 0, jnp.where(tied, share, above), 0)


def _kth_largest(values: Array, k: int) -> Array:
    """[..., N] to [..., 1]."""
    rows = values.reshape(-1, values.shape[-1])
    # A minimum and not a slice, which would make XLA sort each row whole.
    return jax.lax.top_k(rows, k)[0].min(axis=-1).reshape(*values.shape[:-1], 1)


def _credit(writers: Array, read_weights: Array, top: Top, steps: int) -> Array:
    """[steps] votes from one step's [R, N] reads of cells that hold the [N] steps `writers`."""
    chex.assert_shape(read_weights, (None, len(writers)))
    votes = read_history(read_weights, top).sum(axis=0)
    return jax.ops.segment_sum(votes, writers, steps)  # it drops NOBODY, as out of range


def step_relevance(trace: Trace, top: Top = 10, read_at: Array | None = None) -> Array:
    """How many votes the reads of each step give to the steps that wrote the cells.

    Args:
        trace: with [..., T, N] `write_weights` and [..., Q, R, N] `read_weights`.
        top: as in `read_history`.
        read_at: [Q] or [..., Q] steps at which the reads were made, if not at all T.

    Returns:
        [..., Q, T]; row q explains the output of that step. Sum the rows of one prediction.
    """

    def of_one(writes: Array, reads: Array, at: Array) -> Array:
        writers = _writers_at(writes, at[0])[None] if len(at) == 1 else write_history(writes)[at]
        return jax.vmap(lambda held, read: _credit(held, read, top, len(writes)))(writers, reads)

    return over_sequences(of_one, trace, read_at)


def over_sequences(
    relevance: Callable[[Array, Array, Array], Array], trace: Trace, read_at: Array | None
) -> Array:
    """Checks a trace, and maps `relevance(writes, reads, steps read at)` over its batch axes.

    Reads of cells written before the trace began could be credited to no step. Such a trace is
    refused; under `jit`, which cannot raise, its relevance is NaN.
    """
    reads, writes = trace.read_weights, trace.write_weights
    has_axes = writes.ndim >= 2 and reads.ndim >= 3
    if not has_axes or reads.shape[:-3] + reads.shape[-1:] != writes[..., 0, :].shape:
        raise UserError(
            f"a trace needs [..., Q, R, N] read and [..., T, N] write weights, got {reads.shape} "
            f"and {writes.shape}"
        )
    batch_shape, steps = writes.shape[:-2], np.arange(writes.shape[-2])
    at = checked_steps(steps if read_at is None else read_at, len(steps), batch_shape) % len(steps)
    if at.shape != reads.shape[:-2]:
        raise UserError(f"read_at must name the step of each of the {reads.shape[-3]} reads")
    found = over_batch(relevance, len(batch_shape))(writes, reads, at)
    if trace.usage is None:
        return found
    is_first = jnp.cumsum(trace.usage.any(axis=-1), axis=-1) == 1
    is_continued = (is_first & (trace.usage > writes * _ROUNDING).any(axis=-1)).any(axis=-1)
    if not isinstance(is_continued, jax.core.Tracer) and is_continued.any():
        raise UserError(
            "this trace continues an earlier one, whose cells it reads; track "
            "Trace.concatenate([earlier, trace]), or trace.replace(usage=None) to leave those out"
        )
    return jnp.where(is_continued.T, jnp.nan, found.T).T


class Tracker(struct.PyTreeNode):
    """Tracking as the steps come, in memory that does not grow with the sequence."""

    writers: Array  # [N], the chunk that each cell holds, or -1
    chunks: int = struct.field(pytree_node=False)
    top: Top = struct.field(pytree_node=False)
    shares: Array | None = None  # [N, C], how much of each cell each chunk wrote, if weighted

    @classmethod
    def create(cls, cells: int, chunks: int, top: Top = 10, *, weighted: bool = False) -> "Tracker":
        """A tracker of an empty memory, which gives relevance to chunks 0 to `chunks - 1`.

        Args:
            weighted: as `weighted_relevance` does, summed over heads, in place of votes.
        """
        if min(cells, chunks) < 1:
            raise UserError(f"cells and chunks must be at least 1, got {cells} and {chunks}")
        shares = jnp.zeros((cells, chunks)) if weighted else None
        return cls(jnp.full(cells, NOBODY, jnp.int32), chunks, top, shares)

    @at_precision
    def update(self, trace: Trace, chunk: Array | int) -> tuple["Tracker", Array]:
        """Notes one step's write, and explains its reads.

        Args:
            trace: of one step.
            chunk: what the step belongs to, such as its index, its sentence or its place in a
                maze. One outside 0 to `chunks - 1` earns no relevance.

        Returns:
            The next tracker, and the [C] relevance of each chunk to this step's output.
        """
        chex.assert_equal_shape([trace.write_weights, self.writers])
        chunk = jnp.asarray(chunk, self.writers.dtype)
        writers = jnp.where(_is_written(trace.write_weights), chunk, self.writers)
        if self.shares is None:
            votes = _credit(writers, trace.read_weights, self.top, self.chunks)
            return self.replace(writers=writers), votes
        written = trace.write_weights[:, None]
        shares = self.shares * (1 - written) + written * (jnp.arange(self.chunks) == chunk)
        return self.replace(writers=writers, shares=shares), trace.read_weights.sum(axis=0) @ shares
