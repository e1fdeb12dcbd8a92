"""What training and examining need of a network, and the two that there are.

A reader takes in the chunks, and then each branch: the question and one choice. The output there
scores that choice; without choices, the one branch's output scores the classes.
"""

import abc
import dataclasses
import logging

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from memjax.config import FitConfig
from memjax.data.sequences import PADDING, Sequences, StepTable
from memjax.data.vectoriser import Vectoriser
from memjax.dnc.addressing import SIMPLIFIED, Addressing
from memjax.dnc.chain import init_chain, read_chain, slots_of
from memjax.dnc.core import Params
from memjax.dnc.memory import Trace
from memjax.dnc.modules import dnc_or_lstm

_NO_CHOICE = -1e9  # finite, so that the gradient is too
_EMBEDDING_GAIN = 10.0  # vectors are of size 1, so they must move faster than a layer's weights
_FLAGS = 3  # in the chunks, in a branch, at the query
_AGE_SCALES = (1.0, 4.0, 16.0, 64.0)  # in chunks
_AGE_PERIODS = (4.0, 11.0, 30.0)  # let a hop turn one chunk's age into its neighbour's
# Flags must not drown among hundreds of unit features.
_FLAG_GAIN_PER_ROOT_FEATURE = 0.3
_POSITION_GAIN = 3.0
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


@dataclasses.dataclass(frozen=True)
class Reader(abc.ABC):
    """Pure functions of one example."""

    config: FitConfig
    features: int
    outputs: int
    learnt_words: int
    """How many of the table's vectors, from its first word, are trained."""
    rule: Addressing | None
    """None for the controller alone."""

    @property
    def regresses(self) -> bool:
        return self.config.target == "number"

    @property
    def has_memory(self) -> bool:
        return self.rule is not None

    @property
    def grows(self) -> bool:
        """Whether the memory gets a cell for each step, however many there are."""
        return self.config.model == "chain" or (self.config.grow_memory and self.rule == SIMPLIFIED)

    def init(self, key: Array) -> Params:
        embeddings = jnp.zeros((self.learnt_words, self.features))
        return self._init(key) | ({"embeddings": embeddings} if self.learnt_words else {})

    def vectors(self, params: Params, table: StepTable) -> Array:
        """[V, F], with what training has added."""
        if not self.learnt_words:
            return jnp.asarray(table.vectors)
        rest = len(table.vectors) - 1 - self.learnt_words
        return _EMBEDDING_GAIN * jnp.pad(params["embeddings"], ((1, rest), (0, 0))) + table.vectors

    def run(
        self,
        params: Params,
        example: EmbeddedExample,
        dropout_key: Array | None = None,
        every_step: bool = False,
    ) -> tuple[Array, Trace]:
        """The logits, and the trace of the chunks followed by the branch that was chosen.

        The logits are [A] scores of the choices or classes; or [1], a number in standard
        deviations. The trace has write weights for all T + S steps, and reads for the last one,
        or with `every_step` for the last S.
        """
        outputs, traces = self._run(params, example, dropout_key, every_step)
        logits = jnp.where(example.has_branch[:, None], outputs, _NO_CHOICE).ravel()
        return logits, traces and traces[logits.argmax() if len(outputs) > 1 else 0]

    def padded(self, data: Sequences) -> np.ndarray:
        """[E] lengths to compile for: 16, 64, 128, 256..."""
        lengths = data.lengths
        return np.where(lengths <= 16, 16, 2 ** np.ceil(np.log2(lengths.clip(64))).astype(int))

    def warn_if_overfilled(self, data: Sequences) -> None:
        needed = data.cells_needed
        if self.has_memory and not self.grows and needed > self.config.dnc.cells:
            _log.warning("%d steps overfill the memory, which blurs it; give more --cells", needed)

    @abc.abstractmethod
    def embed(self, params: Params, example: Sequences, table: StepTable) -> EmbeddedExample: ...

    @abc.abstractmethod
    def _init(self, key: Array) -> dict: ...

    @abc.abstractmethod
    def _run(
        self, params: Params, example: EmbeddedExample, key: Array | None, every_step: bool
    ) -> tuple[Array, Trace]:
        """The output and the trace of each branch."""


class ChainReader(Reader):
    """Each step is written to a cell of its own, and a whole branch is one question."""

    def embed(self, params: Params, example: Sequences, table: StepTable) -> EmbeddedExample:
        members, count = jnp.asarray(table.members), len(example.has_branch)
        # Untrained, a word's weight is the square of its inverse document frequency.
        words = self.vectors(params, table), 2 * jnp.log(-jnp.log(table.shares.clip(1e-3, 0.99)))
        chunks = slots_of(params, *words, members[example.rows])
        asked = slots_of(params, *words, members[example.branch_rows].reshape(count, 1, -1))
        chunk_ids, has_branch = map(jnp.asarray, (example.chunk_ids, example.has_branch))
        return EmbeddedExample(chunks, chunk_ids, asked, jnp.ones((count, 1), bool), has_branch)

    def _init(self, key: Array) -> dict:
        return init_chain(key, self.config.dnc, self.features, self.outputs)

    def _run(
        self, params: Params, example: EmbeddedExample, key: Array | None, every_step: bool
    ) -> tuple[Array, Trace]:
        sizes, mask = self.config.dnc, example.mask
        if key is not None and sizes.write_dropout:
            mask &= jax.random.uniform(key, mask.shape) >= sizes.write_dropout

        def branch(question: Array) -> tuple[Array, Trace]:
            output, reads = read_chain(params, sizes, example.chunks, mask, question)
            return output, Trace(reads[None], jnp.eye(len(mask) + 1, len(mask)) * mask)

        return jax.vmap(branch)(example.branches[:, 0])


class DNCReader(Reader):
    """The Story Cloze model of La Rosa et al. (2020), for anything that is asked of a sequence.

    A DNC reads the chunks, and from that state each branch, which ends in an all-zero query step.
    A feedforward controller cannot gather words over steps, so it gets a sentence in one step.
    """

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
        if not self.has_memory or (self.grows and self.config.dnc.hops):
            return padded
        return np.where(data.lengths <= room, np.minimum(padded, max(1, room)), padded)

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
        if self.grows:  # hops pass over unused cells, so they need none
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
        marks = (jnp.broadcast_to(mark, (steps, mark.shape[-1])) for mark in (flags, recency))
        return jnp.concatenate([vectors, *(gain * mark for mark in marks)], axis=1)

    def _recency(self, ages: Array) -> Array:
        """[T, n] features of how many chunks came later; none unless chunks are isolated."""
        features = [jnp.exp(-ages[:, None] / jnp.array(_AGE_SCALES))]
        if (self.config.dnc.hops or 0) > 1:
            angles = 2 * jnp.pi * ages[:, None] / jnp.array(_AGE_PERIODS)
            features += [0.5 * jnp.cos(angles), 0.5 * jnp.sin(angles)]
        return jnp.concatenate(features, axis=1)[:, : None if self._isolates else 0]


def reader_of(
    config: FitConfig, rule: Addressing | None, vectoriser: Vectoriser, learnt_words: int = 0
) -> Reader:
    kind = ChainReader if config.model == "chain" else DNCReader
    return kind(config, len(vectoriser.centre), len(vectoriser.classes or [0]), learnt_words, rule)
