"""What is computed for one example, and its compiled pass over any number, in a few shapes."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from memjax.data.sequences import Sequences, StepTable
from memjax.dnc.core import Params
from memjax.supervised.readers import EmbeddedExample, Reader
from memjax.tracking.history import Top, step_relevance
from memjax.tracking.weighted import weighted_relevance
from runjax.precision import at_precision

_STEPS_IN_A_BATCH, _MOST_IN_A_BATCH = 4096, 64


class Tracked(NamedTuple):
    """What each head reads at the query of the branch that was chosen."""

    weights: Any  # [R, T], of the chunks
    branch_weights: Any  # [R, S]
    votes: Any  # [len(tops), T], from that whole branch
    peak: Any  # [1], the most read of the chunks' cells, over their mean


def predict(reader: Reader, params: Params, steps: EmbeddedExample) -> Array:
    """[A] probabilities; or [1], a number."""
    logits = reader.run(params, steps)[0]
    return logits if reader.regresses else jax.nn.softmax(logits)


def track(reader: Reader, params: Params, steps: EmbeddedExample, *tops: Top) -> Tracked:
    count, trace = len(steps.mask), reader.run(params, steps, every_step=True)[1]
    branch = jnp.arange(count, len(trace.write_weights))
    weights = weighted_relevance(trace.replace(read_weights=trace.read_weights[-1:]), branch[-1:])
    votes = [step_relevance(trace, top, branch).sum(axis=0)[:count] for top in tops]
    holds_chunks = trace.write_weights[:count].any(axis=0)
    reads = jnp.where(holds_chunks, trace.read_weights[-1], 0)
    peaks = reads.max(axis=1) * holds_chunks.sum() / jnp.maximum(reads.sum(axis=1), 1e-30)
    of_chunks, of_branch = jnp.split(weights[0], [count], axis=1)
    return Tracked(of_chunks, of_branch, jnp.stack(votes), peaks.max(keepdims=True))


def gradients(reader: Reader, params: Params, steps: EmbeddedExample) -> Array:
    """[T] gradient times input, for the log-odds of the prediction, or for its number."""

    def log_odds(chunks: Array) -> Array:
        logits = reader.run(params, steps.replace(chunks=chunks))[0]
        if reader.regresses:
            return logits[0]
        is_other = jnp.arange(len(logits)) != logits.argmax()
        return logits.max() - jax.nn.logsumexp(logits, where=is_other)

    return (jax.grad(log_odds)(steps.chunks) * steps.chunks).sum(axis=1)


def run_pass(call: tuple, reader: Reader, params: Params, data: Sequences, table: StepTable) -> Any:
    """For each example, `call`: one of the functions above, and its further arguments."""
    params, table = jax.device_put((params, table))
    padded, results = reader.padded(data), []
    for steps in np.unique(padded).tolist():
        members = np.flatnonzero(padded == steps)
        size = int(np.clip(_STEPS_IN_A_BATCH // steps, 1, _MOST_IN_A_BATCH))
        for indices in np.split(members, range(size, len(members), size)):
            batch = data.take(np.resize(indices, size), steps)
            found = _batch(call, reader, params, batch, table)
            results.append((indices, jax.device_get(found)))
    batches, found = zip(*results, strict=True)

    def joined(*parts: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(data), *parts[-1].shape[1:]), np.float32)  # the last is the longest
        for indices, part in zip(batches, parts, strict=True):
            whole[indices, ..., : part.shape[-1]] = part[: len(indices)]
        return whole

    return jax.tree.map(joined, *found)


@functools.partial(jax.jit, static_argnums=(0, 1))
@at_precision
def _batch(call: tuple, reader: Reader, params: Params, batch: Sequences, table: StepTable) -> Any:
    steps = jax.vmap(reader.embed, (None, 0, None))(params, batch, table)
    return jax.vmap(lambda one: call[0](reader, params, one, *call[1:]))(steps)
