"""The Story Cloze model of La Rosa et al. (2020), for anything that is asked of a sequence.

A DNC reads the chunks. From that state it reads each branch, which ends in an all-zero query step.
The output there scores that choice; without choices, the one branch's output scores the classes.
A feedforward controller cannot gather words over steps, so it gets a sentence in one step.
"""

import dataclasses
import logging
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from memjax.data.sequences import PADDING, Sequences, StepTable
from memjax.data.vectoriser import Vectoriser
from memjax.dnc.addressing import SIMPLIFIED, Addressing
from memjax.dnc.core import Params
from memjax.dnc.memory import Trace
from memjax.dnc.modules import DNC, LSTM, dnc_or_lstm
from memjax.supervised.config import FitConfig

_FLAGS = 3  # in the chunks, in a branch, at the query
_AGE_SCALES = (1.0, 4.0, 16.0, 64.0)  # in chunks
_AGE_PERIODS = (4.0, 11.0, 30.0)  # let a hop turn one chunk's age into its neighbour's
_NO_CHOICE = -1e9  # finite, so that the gradient is too
# Flags must not drown among hundreds of unit features.
_FLAG_GAIN_PER_ROOT_FEATURE = 0.3
_WORDS_PER_STEP = 12
# These parameters act on numbers of size 1, so they must move faster than a layer's weights.
_EMBEDDING_GAIN, _POSITION_GAIN = 10.0, 3.0
_log = logging.getLogger(__name__)


class EmbeddedExample(struct.PyTreeNode):
    """One example as vectors."""

    chunks: Array  # [T, F]
    chunk_ids: Array  # [T], -1 for padding
    branches: Array  # [K, S, F]
    branch_mask: Array  # [K, S]
    has_branch: Array  # [K]

    @property
    def mask(self) -> Array:
        return self.chunk_ids >= 0

    def with_dropout(self, key: Array, features: float, steps: float) -> "EmbeddedExample":
        """Zeroes some features throughout the example, and some whole steps."""
        if not (features or steps):
            return self
        feature_key, chunk_key, branch_key = jax.random.split(key, 3)
        kept = jax.random.bernoulli(feature_key, 1 - features, self.chunks.shape[-1:])

        def drop(key: Array, vectors: Array) -> Array:
            is_kept = jax.random.bernoulli(key, 1 - steps, (*vectors.shape[:-1], 1))
            return vectors * is_kept * kept / (1 - features)

        return self.replace(
            chunks=drop(chunk_key, self.chunks), branches=drop(branch_key, self.branches)
        )


def words_per_step(config: FitConfig) -> int:
    return _WORDS_PER_STEP if config.dnc.controller == "feedforward" else 1


@dataclasses.dataclass(frozen=True)
class SequenceReader:
    """Pure functions of one example."""

    core: DNC | LSTM
    features: int
    isolates: bool = False
    """The controller starts afresh at each chunk and branch, and is told how recent a chunk is."""
    grows: bool = False
    """A longer example than the memory holds gets more cells."""
    words_per_step: int = 1
    learnt_words: int = 0
    """How many of the table's vectors, from its first word, are trained."""
    regresses: bool = False

    @classmethod
    def create(
        cls,
        config: FitConfig,
        rule: Addressing | None,
        vectoriser: Vectoriser,
        learnt_words: int = 0,
    ) -> "SequenceReader":
        """With no addressing rule, the controller alone."""
        outputs = len(vectoriser.classes) if vectoriser.classes else 1
        return cls(
            dnc_or_lstm(outputs, config.dnc, rule),
            len(vectoriser.centre),
            isolates=config.isolate_chunks and rule is not None,
            grows=config.grow_memory and rule == SIMPLIFIED,
            words_per_step=words_per_step(config),
            learnt_words=learnt_words,
            regresses=vectoriser.target is not None,
        )

    @property
    def has_memory(self) -> bool:
        return isinstance(self.core, DNC)

    @property
    def hops(self) -> int:
        return (self.core.config.hops or 0) if isinstance(self.core, DNC) else 0

    def warn_if_overfilled(self, data: Sequences) -> None:
        needed = data.cells_needed
        if isinstance(self.core, DNC) and not self.grows and needed > self.core.config.cells:
            _log.warning("%d steps overfill the memory, which blurs it; give more --cells", needed)

    def init(self, key: Array) -> Params:
        width = self.features + _FLAGS + self._recency(jnp.zeros(1)).shape[1]
        params = dict(self.core.init(key, jnp.zeros((1, width)))["params"])
        if self.words_per_step > 1:
            params["positions"] = jnp.zeros((self.words_per_step, self.features))
        if self.learnt_words:
            params["embeddings"] = jnp.zeros((self.learnt_words, self.features))
        return params

    def blank(self, seeds: int) -> Params:
        """Zeros in the shape of several seeds' parameters, to load a checkpoint into."""
        shapes = jax.eval_shape(self.init, jax.random.key(0))
        return jax.tree.map(lambda leaf: np.zeros((seeds, *leaf.shape), leaf.dtype), shapes)

    def embed(self, params: Params, example: Sequences, table: StepTable) -> EmbeddedExample:
        """A step of several words is their sum, each times a learnt vector for its position."""
        vectors, chunk_ids = jnp.asarray(table.vectors), jnp.asarray(example.chunk_ids)
        if self.learnt_words:
            rest = len(vectors) - 1 - self.learnt_words
            vectors += _EMBEDDING_GAIN * jnp.pad(params["embeddings"], ((1, rest), (0, 0)))

        def steps(rows: np.ndarray) -> Array:
            members = jnp.asarray(table.members)[rows]
            if self.words_per_step == 1:
                return vectors[members[..., 0]]
            weights = 1 + _POSITION_GAIN * params["positions"][: members.shape[-1]]
            count = (members != PADDING).sum(axis=-1, keepdims=True).clip(1)
            return (vectors[members] * weights).sum(axis=-2) * count**-0.5

        if self.words_per_step > 1:  # the whole branch is the query
            branches = steps(example.branch_rows[:, :-1]).sum(axis=1, keepdims=True)
            is_real = jnp.ones(branches.shape[:2], bool)
        else:
            branches = steps(example.branch_rows)
            is_real = jnp.asarray(example.branch_rows != PADDING).at[:, -1].set(True)
        has_branch = jnp.asarray(example.has_branch)
        return EmbeddedExample(steps(example.rows), chunk_ids, branches, is_real, has_branch)

    def logits(
        self, params: Params, example: EmbeddedExample, dropout_key: Array | None = None
    ) -> Array:
        """[A] scores of the choices or classes; or [1], a number in standard deviations."""
        return self._run(params, example, dropout_key, is_traced=False)[0]

    def traced(self, params: Params, example: EmbeddedExample) -> tuple[Array, Trace]:
        """The logits, and the trace of the chunks followed by the branch that was chosen.

        It has write weights for all T + S steps, and read weights for the last S.
        """
        logits, before, branches = self._run(params, example, None, is_traced=True)
        branch = branches[logits.argmax() if len(example.branches) > 1 else 0]
        writes = jnp.concatenate([before.write_weights, branch.write_weights])
        return logits, Trace(branch.read_weights, writes)

    def _run(
        self, params: Params, example: EmbeddedExample, key: Array | None, is_traced: bool
    ) -> tuple[Array, Trace, Trace]:
        core: Any = self.core
        if self.grows:  # hops pass over unused cells, so they need none
            needed = len(example.chunks) + example.branches.shape[1]
            cells = needed if self.hops else max(core.config.cells, needed)
            core = core.clone(config=dataclasses.replace(core.config, cells=cells))

        def apply(key: Array | None, *arguments: Any, **options: Any) -> tuple:
            rngs = None if key is None else {"dropout": key}
            return core.apply(
                {"params": params}, *arguments, deterministic=key is None, rngs=rngs, **options
            )

        flags = jnp.eye(_FLAGS)
        last = {"read_at": jnp.array([-1])} if self.has_memory else {}
        ages = example.chunk_ids.max() - example.chunk_ids
        _, state, before = apply(
            None if key is None else jax.random.fold_in(key, 1),
            self._marked(example.chunks, flags[0], self._recency(ages)),
            example.mask,
            **last | self._restarts(example.chunk_ids),
        )
        is_query = jnp.arange(example.branches.shape[1]) == example.branches.shape[1] - 1

        def branch(vectors: Array, mask: Array) -> tuple[Array, Trace]:
            outputs, _, trace = apply(
                key,
                self._marked(vectors, flags[1 + is_query], 0 * self._recency(jnp.zeros(1))),
                mask,
                state,
                **({} if is_traced else last) | self._restarts(mask.cumsum().clip(max=1) - 1),
            )
            return outputs[-1], trace

        outputs, traces = jax.vmap(branch)(example.branches, example.branch_mask)
        return jnp.where(example.has_branch[:, None], outputs, _NO_CHOICE).ravel(), before, traces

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
        if self.hops > 1:
            angles = 2 * jnp.pi * ages[:, None] / jnp.array(_AGE_PERIODS)
            features += [0.5 * jnp.cos(angles), 0.5 * jnp.sin(angles)]
        return jnp.concatenate(features, axis=1)[:, : None if self.isolates else 0]

    def _restarts(self, chunk_ids: Array) -> dict[str, Array]:
        return {"restarts": jnp.diff(chunk_ids, prepend=-1) != 0} if self.isolates else {}
