"""A reader's compiled functions, run over any number of sequences in batches of a few shapes."""

from collections.abc import Hashable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from memjax.data.sequences import Sequences, StepTable
from memjax.dnc.core import Params
from memjax.supervised.reader import EmbeddedExample, Reader
from memjax.tracking.history import Top, step_relevance
from memjax.tracking.weighted import weighted_relevance

_STEPS_IN_A_BATCH = 4096
_MOST_IN_A_BATCH = 64
_VARIANTS_AT_ONCE = 8192
_BY_STEP = ("weights", "votes", "gradients")  # results that end in the axis T


class Predictor:
    """Each method takes one seed's parameters, sequences and their table."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._run = jax.jit(self._of_batch, static_argnums=3)

    def probabilities(self, params: Params, data: Sequences, table: StepTable) -> np.ndarray:
        """[E, A]; or [E, 1], for a number."""
        return self.map(params, data, table, _probabilities)["probabilities"]

    def edited(
        self,
        params: Params,
        data: Sequences,
        table: StepTable,
        examples: np.ndarray,
        kept: np.ndarray,
    ) -> np.ndarray:
        """[n, A] probabilities of [n] examples with only the [n, C] chunks `kept`."""
        found, lengths = [], data.lengths
        for start in range(0, len(examples), _VARIANTS_AT_ONCE):
            block = slice(start, start + _VARIANTS_AT_ONCE)
            copies = data.take(examples[block], lengths[examples[block]].max())
            copies = copies.keep_steps(np.take_along_axis(kept[block], copies.chunk_ids, 1))
            found.append(self.probabilities(params, copies, table))
        return np.concatenate(found)

    def map(
        self, params: Params, data: Sequences, table: StepTable, *call: Hashable
    ) -> dict[str, np.ndarray]:
        """The results for each example of `call`: a function below, and its further arguments."""
        params, table = jax.device_put((params, table))
        results: dict[str, np.ndarray] = {}
        padded, width = self.reader.padded(data), data.rows.shape[1]
        for steps in np.unique(padded).tolist():
            members = np.flatnonzero(padded == steps)
            size = int(np.clip(_STEPS_IN_A_BATCH // steps, 1, _MOST_IN_A_BATCH))
            for indices in np.split(members, range(size, len(members), size)):
                found = self._run(params, data.take(np.resize(indices, size), steps), table, call)
                for name, values in jax.device_get(found).items():
                    if name in _BY_STEP:
                        more = [(0, 0)] * (values.ndim - 1) + [(0, max(0, width - steps))]
                        values = np.pad(values[..., :width], more)
                    if name not in results:
                        results[name] = np.zeros((len(data), *values.shape[1:]), np.float32)
                    results[name][indices] = values[: len(indices)]
        return results

    def _of_batch(self, params: Params, batch: Sequences, table: StepTable, call: tuple) -> dict:
        steps = jax.vmap(self.reader.embed, (None, 0, None))(params, batch, table)
        return jax.vmap(lambda one: call[0](self.reader, params, one, *call[1:]))(steps)


def _answer(reader: Reader, logits: Array) -> dict:
    return {"probabilities": logits if reader.regresses else jax.nn.softmax(logits)}


def _probabilities(reader: Reader, params: Params, steps: EmbeddedExample) -> dict:
    return _answer(reader, reader.run(params, steps)[0])


def track(reader: Reader, params: Params, steps: EmbeddedExample, *tops: Top) -> dict:
    """One pass with memory tracking. The weights are what each head reads at the query."""
    logits, trace = reader.run(params, steps, every_step=True)
    count = len(steps.mask)
    branch = jnp.arange(count, len(trace.write_weights))
    weights = weighted_relevance(trace.replace(read_weights=trace.read_weights[-1:]), branch[-1:])
    votes = [step_relevance(trace, top, branch).sum(axis=0)[:count] for top in tops]
    holds_chunks = trace.write_weights[:count].any(axis=0)
    reads = jnp.where(holds_chunks, trace.read_weights[-1], 0)
    peaks = reads.max(axis=1) * holds_chunks.sum() / jnp.maximum(reads.sum(axis=1), 1e-30)
    return (
        _answer(reader, logits)
        | {
            "weights": weights[0, :, :count],  # [R, T], of the chunks
            "branch_weights": weights[0, :, count:],  # [R, S], of the branch that was chosen
            "votes": jnp.stack(votes),  # [len(tops), T], over that whole branch
            "peak": peaks.max(),  # [], the most read of the chunks' cells, over their mean
        }
    )


def gradients(reader: Reader, params: Params, steps: EmbeddedExample) -> dict:
    """[T] gradient times input, for the log-odds of the prediction, or for its number."""

    def log_odds(chunks: Array) -> Array:
        logits = reader.run(params, steps.replace(chunks=chunks))[0]
        if reader.regresses:
            return logits[0]
        is_other = jnp.arange(len(logits)) != logits.argmax()
        return logits.max() - jax.nn.logsumexp(logits, where=is_other)

    return {"gradients": (jax.grad(log_odds)(steps.chunks) * steps.chunks).sum(axis=1)}
