"""The Story Cloze model of La Rosa et al. (2020), for anything that is asked of a sequence.

A DNC reads the chunks. From that state it reads each branch, which ends in an all-zero query step.
A feedforward controller cannot gather words over steps, so it gets a sentence in one step.
"""

import dataclasses
import logging

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from memjax.data.sequences import PADDING, Sequences, StepTable
from memjax.dnc.addressing import SIMPLIFIED, Addressing
from memjax.dnc.core import Params
from memjax.dnc.memory import Trace
from memjax.dnc.modules import dnc_or_lstm
from memjax.supervised.reader import EmbeddedExample, Reader

_FLAGS = 3  # in the chunks, in a branch, at the query
_AGE_SCALES = (1.0, 4.0, 16.0, 64.0)  # in chunks
_AGE_PERIODS = (4.0, 11.0, 30.0)  # let a hop turn one chunk's age into its neighbour's
# Flags must not drown among hundreds of unit features.
_FLAG_GAIN_PER_ROOT_FEATURE = 0.3
_POSITION_GAIN = 3.0
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class DNCReader(Reader):
    rule: Addressing | None
    """None for the controller alone."""

    def embed(self, params: Params, example: Sequences, table: StepTable) -> EmbeddedExample:
        """A step of several words is their sum, each times a learnt vector for its position."""
        vectors = self.vectors(params, table)

        def steps(rows: np.ndarray) -> Array:
            members = jnp.asarray(table.members)[rows]
            if self.config.words_per_step == 1:
                return vectors[members[..., 0]]
            weights = 1 + _POSITION_GAIN * params["positions"][: members.shape[-1]]
            count = (members != PADDING).sum(axis=-1, keepdims=True).clip(1)
            return (vectors[members] * weights).sum(axis=-2) * count**-0.5

        if self.config.words_per_step > 1:  # the whole branch is the query
            branches = steps(example.branch_rows[:, :-1]).sum(axis=1, keepdims=True)
            is_real = jnp.ones(branches.shape[:2], bool)
        else:
            branches = steps(example.branch_rows)
            is_real = jnp.asarray(example.branch_rows != PADDING).at[:, -1].set(True)
        chunk_ids, has_branch = map(jnp.asarray, (example.chunk_ids, example.has_branch))
        return EmbeddedExample(steps(example.rows), chunk_ids, branches, is_real, has_branch)

    def padded(self, data: Sequences) -> np.ndarray:
        """Padding never pushes an example off the fast path."""
        padded, room = super().padded(data), self.config.dnc.cells - data.branch_rows.shape[-1]
        if not self.has_memory or (self._grows and self.config.dnc.hops):
            return padded
        return np.where(data.lengths <= room, np.minimum(padded, max(1, room)), padded)

    def warn_if_overfilled(self, data: Sequences) -> None:
        needed = data.cells_needed
        if self.has_memory and not self._grows and needed > self.config.dnc.cells:
            _log.warning("%d steps overfill the memory, which blurs it; give more --cells", needed)

    @property
    def _grows(self) -> bool:
        return self.config.grow_memory and self.rule == SIMPLIFIED

    @property
    def _isolates(self) -> bool:
        return self.config.isolate_chunks and self.has_memory

    def _init(self, key: Array) -> dict:
        core = dnc_or_lstm(self.outputs, self.config.dnc, self.rule)
        width = self.features + _FLAGS + self._recency(jnp.zeros(1)).shape[1]
        params = dict(core.init(key, jnp.zeros((1, width)))["params"])
        if self.config.words_per_step > 1:
            params["positions"] = jnp.zeros((self.config.words_per_step, self.features))
        return params

    def _run(
        self, params: Params, example: EmbeddedExample, key: Array | None, every_step: bool
    ) -> tuple[Array, Trace]:
        sizes, steps = self.config.dnc, example.branches.shape[1]
        if self._grows:  # hops pass over unused cells, so they need none
            cells = max(0 if sizes.hops else sizes.cells, len(example.chunks) + steps)
            sizes = dataclasses.replace(sizes, cells=cells)
        core = dnc_or_lstm(self.outputs, sizes, self.rule)

        def apply(key: Array | None, ids: Array, *arguments: object, whole: bool) -> tuple:
            options: dict = {"deterministic": key is None}
            if self.has_memory and not whole:
                options["read_at"] = jnp.array([-1])
            if self._isolates:
                options["restarts"] = jnp.diff(ids, prepend=-1) != 0
            rngs = None if key is None else {"dropout": key}
            return core.apply({"params": params}, *arguments, rngs=rngs, **options)

        flags, ids = jnp.eye(_FLAGS), example.chunk_ids
        chunks = self._marked(example.chunks, flags[0], self._recency(ids.max() - ids))
        chunk_key = None if key is None else jax.random.fold_in(key, 1)
        _, state, before = apply(chunk_key, ids, chunks, example.mask, whole=False)
        marks = flags[1 + (jnp.arange(steps) == steps - 1)], 0 * self._recency(jnp.zeros(1))

        def branch(vectors: Array, mask: Array) -> tuple[Array, Trace]:
            ids, inputs = mask.cumsum().clip(max=1) - 1, self._marked(vectors, *marks)
            outputs, _, trace = apply(key, ids, inputs, mask, state, whole=every_step)
            if not self.has_memory:
                return outputs[-1], trace
            writes = jnp.concatenate([before.write_weights, trace.write_weights])
            return outputs[-1], Trace(trace.read_weights, writes)

        return jax.vmap(branch)(example.branches, example.branch_mask)

    def _marked(self, vectors: Array, flags: Array, recency: Array) -> Array:
        """[T, F] vectors, with flags and recency (each [n] or [T, n]) beside them."""
        steps, features = vectors.shape
        gain = max(1.0, _FLAG_GAIN_PER_ROOT_FEATURE * features**0.5)
        columns = [
            gain * jnp.broadcast_to(mark, (steps, mark.shape[-1])) for mark in (flags, recency)
        ]
        return jnp.concatenate([vectors, *columns], axis=1)

    def _recency(self, ages: Array) -> Array:
        """[T, n] features of how many chunks came later; none unless chunks are isolated."""
        features = [jnp.exp(-ages[:, None] / jnp.array(_AGE_SCALES))]
        if (self.config.dnc.hops or 0) > 1:
            angles = 2 * jnp.pi * ages[:, None] / jnp.array(_AGE_PERIODS)
            features += [0.5 * jnp.cos(angles), 0.5 * jnp.sin(angles)]
        return jnp.concatenate(features, axis=1)[:, : None if self._isolates else 0]
