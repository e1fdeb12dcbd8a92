"""Write history, read history and the relevance of steps (La Rosa et al., 2020, section 3.2).

Each function takes any batch axes, and survives `jit` and `vmap`. Map a `Tracker` yourself.
"""

from collections.abc import Callable
from typing import Literal

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from memjax.dnc.memory import Trace
from memjax.dnc.sequence import check_step_range
from runjax.errors import UserError
from runjax.precision import at_precision

Top = int | Literal["median"]
NOBODY = -1
_FEW_READS = 4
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


def _writers_at(write_weights: Array, read_at: Array) -> Array:
    """The [Q] rows of `write_history`; for a few of them, without its loop over steps."""
    steps = jnp.arange(len(write_weights))
    if not 0 < len(read_at) <= _FEW_READS:
        return write_history(write_weights)[read_at]

    def writers(step: Array) -> Array:
        # XLA's CPU backend reduces floats twice as fast as integers.
        claims = jnp.where(steps <= step, steps, NOBODY).astype(jnp.float32)
        return jnp.where(_is_written(write_weights), claims[:, None], NOBODY).max(axis=0)

    return jnp.stack([writers(step) for step in read_at]).astype(steps.dtype)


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
        writers = write_history(writes) if read_at is None else _writers_at(writes, at)
        credit = jax.vmap(lambda writers, read: _credit(writers, read, top, len(writes)))
        return credit(writers, reads)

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
    at = jnp.arange(writes.shape[-2])
    if (at.shape if read_at is None else jnp.shape(read_at)[-1:]) != reads.shape[-3:-2]:
        raise UserError(f"read_at must name the step of each of the {reads.shape[-3]} reads")
    if read_at is not None:
        check_step_range(read_at, len(at))
        at = at[jnp.asarray(read_at)]
    for _ in writes.shape[:-2]:
        relevance = jax.vmap(relevance)
    found = relevance(writes, reads, jnp.broadcast_to(at, reads.shape[:-2]))
    if trace.usage is None:
        return found
    is_first = jnp.cumsum(trace.usage.any(axis=-1), axis=-1) == 1
    is_continued = (is_first & (trace.usage > writes * _ROUNDING).any(axis=-1)).any(axis=-1)
    if not isinstance(is_continued, jax.core.Tracer) and is_continued.any():
        raise UserError(
            "this trace continues an earlier one, whose cells it reads; track "
            "Trace.concatenate([earlier, trace]), or trace.replace(usage=None) to leave those out"
        )
    return jnp.where(
        jnp.expand_dims(is_continued, range(is_continued.ndim, found.ndim)), jnp.nan, found
    )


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
