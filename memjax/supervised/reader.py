"""What training and examining need of a network, and the one that reads a chain of sentences.

A reader takes in the chunks, and then each branch: the question and one choice. The output there
scores that choice; without choices, the one branch's output scores the classes.
"""

import abc
import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from memjax.data.sequences import Sequences, StepTable
from memjax.dnc.chain import init_chain, read_chain, slots_of
from memjax.dnc.core import Params
from memjax.dnc.memory import Trace
from memjax.supervised.config import FitConfig

_NO_CHOICE = -1e9  # finite, so that the gradient is too
_EMBEDDING_GAIN = 10.0  # vectors are of size 1, so they must move faster than a layer's weights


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

    @property
    def regresses(self) -> bool:
        return self.config.target == "number"

    @property
    def has_memory(self) -> bool:
        return self.config.model != "lstm"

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
        return None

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
