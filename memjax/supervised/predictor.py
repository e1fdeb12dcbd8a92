"""A reader's compiled functions, run over any number of sequences in batches of a few shapes."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from memjax.data.sequences import Sequences, StepTable
from memjax.dnc.core import Params
from memjax.dnc.modules import DNC
from memjax.supervised.reader import EmbeddedExample, SequenceReader
from memjax.tracking.history import Top, step_relevance
from memjax.tracking.weighted import weighted_relevance

_STEPS_IN_A_BATCH = 4096
_MOST_IN_A_BATCH = 64
_VARIANTS_AT_ONCE = 8192


class Predictor:
    """Each method takes one seed's parameters, sequences and their table."""

    def __init__(self, reader: SequenceReader) -> None:
        self.reader = reader
        self._compiled: dict[tuple, Callable] = {}

    def probabilities(self, params: Params, data: Sequences, table: StepTable) -> np.ndarray:
        """[E, A]; or [E, 1], for a number."""
        return self._map(_probabilities, (), params, data, table)["probabilities"]

    def track(
        self, params: Params, data: Sequences, table: StepTable, tops: tuple[Top, ...]
    ) -> dict[str, np.ndarray]:
        """One pass with memory tracking.

        Returns:
            "probabilities" [E, A]; what each head reads at the query from each step of the chunks,
            "weights" [E, R, T], and of the chosen branch, "branch_weights" [E, R, S]; "votes"
            [E, len(tops), T] over that whole branch; and "peak" [E], the most by which a head
            reads one of the chunks' cells more than their mean, as a ratio.
        """
        return self._map(_track, (tops,), params, data, table)

    def gradients(self, params: Params, data: Sequences, table: StepTable) -> np.ndarray:
        """[E, T] gradient times input, for the log-odds of the prediction, or for its number."""
        return self._map(_gradients, (), params, data, table)["gradients"]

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

    def _map(
        self, function: Callable, options: tuple, params: Params, data: Sequences, table: StepTable
    ) -> dict[str, np.ndarray]:
        """`function` gives two sets of results for an example. The second ones end in axis T."""

        def of_one(params: Params, example: Sequences, table: StepTable) -> tuple[dict, dict]:
            embedded = self.reader.embed(params, example, table)
            return function(self.reader, params, embedded, *options)

        if (function, options) not in self._compiled:
            self._compiled[function, options] = jax.jit(jax.vmap(of_one, (None, 0, None)))
        params, table = jax.device_put((params, table))
        results: dict[str, np.ndarray] = {}
        padded, width = self._padded_lengths(data), data.rows.shape[1]
        for steps in np.unique(padded).tolist():
            members = np.flatnonzero(padded == steps)
            size = int(np.clip(_STEPS_IN_A_BATCH // steps, 1, _MOST_IN_A_BATCH))
            for start in range(0, len(members), size):
                indices = members[start : start + size]
                batch = data.take(np.resize(indices, size), steps)
                by_example, by_step = self._compiled[function, options](params, batch, table)
                for name, values in jax.device_get(by_example | by_step).items():
                    shape = (*values.shape[1:-1], width) if name in by_step else values.shape[1:]
                    if name not in results:
                        results[name] = np.zeros((len(data), *shape), np.float32)
                    values = values[: len(indices), ..., :width] if name in by_step else values
                    region: Any = (indices, *map(slice, values.shape[1:]))
                    results[name][region] = values[: len(indices)]
        return results

    def _padded_lengths(self, data: Sequences) -> np.ndarray:
        """16, 64, 128, 256...; but padding never pushes an example off the DNC's fast path."""
        reader, lengths = self.reader, data.lengths
        padded = np.where(lengths <= 16, 16, 2 ** np.ceil(np.log2(np.maximum(lengths, 64))))
        if isinstance(reader.core, DNC) and not (reader.grows and reader.hops):
            room = max(1, reader.core.config.cells - data.branch_rows.shape[-1])
            padded = np.where(lengths <= room, np.minimum(padded, room), padded)
        return padded.astype(int)


def _answer(reader: SequenceReader, logits: Array) -> Array:
    return logits if reader.regresses else jax.nn.softmax(logits)


def _probabilities(
    reader: SequenceReader, params: Params, steps: EmbeddedExample
) -> tuple[dict, dict]:
    return {"probabilities": _answer(reader, reader.logits(params, steps))}, {}


def _track(
    reader: SequenceReader, params: Params, steps: EmbeddedExample, tops: tuple[Top, ...]
) -> tuple[dict, dict]:
    logits, trace = reader.traced(params, steps)
    branch = jnp.arange(len(steps.mask), len(trace.write_weights))
    at_query = trace.replace(read_weights=trace.read_weights[-1:])
    weights = weighted_relevance(at_query, branch[-1:])[0]
    weights, branch_weights = jnp.split(weights, [len(steps.mask)], axis=1)
    votes = [step_relevance(trace, top, branch).sum(axis=0)[: len(steps.mask)] for top in tops]

    holds_chunks = trace.write_weights[: len(steps.mask)].any(axis=0)
    reads = jnp.where(holds_chunks, trace.read_weights[-1], 0)
    peaks = reads.max(axis=1) * holds_chunks.sum() / jnp.maximum(reads.sum(axis=1), 1e-30)
    by_example = {
        "probabilities": _answer(reader, logits),
        "branch_weights": branch_weights,
        "peak": peaks.max(),
    }
    return by_example, {"weights": weights} | ({"votes": jnp.stack(votes)} if votes else {})


def _gradients(reader: SequenceReader, params: Params, steps: EmbeddedExample) -> tuple[dict, dict]:
    def log_odds(chunks: Array) -> Array:
        logits = reader.logits(params, steps.replace(chunks=chunks))
        if reader.regresses:
            return logits[0]
        is_other = jnp.arange(len(logits)) != logits.argmax()
        return logits.max() - jax.nn.logsumexp(logits, where=is_other)

    return {}, {"gradients": (jax.grad(log_odds)(steps.chunks) * steps.chunks).sum(axis=1)}
