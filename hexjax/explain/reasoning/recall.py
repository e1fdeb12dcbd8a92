"""Memory tracking over game steps: which earlier ones were read to choose each command."""

from collections.abc import Sequence

import jax
import numpy as np

from hexjax.explain.records import Recall
from memjax.dnc import memory
from memjax.tracking.weighted import weighted_relevance

_KEPT = 10
_LEAST = 1e-4
_ROUNDING = 64  # of an episode's length, so that few shapes are compiled
_relevance = jax.jit(weighted_relevance)


def recalled_steps(weights: Sequence[Sequence[jax.Array]]) -> list[list[Recall]]:
    """For each step, the earlier ones that it read most, from its read and write weights.

    What is written before a command holds the last command and its reply, so it stands for that.
    """
    if not weights:
        return []
    reads, writes = map(np.stack, zip(*weights, strict=True))  # [T, R, N] and [T, N]
    spare = (0, -len(reads) % _ROUNDING)
    reads, writes = np.pad(reads, (spare, (0, 0), (0, 0))), np.pad(writes, (spare, (0, 0)))
    trace = memory.Trace(jax.device_put(reads), jax.device_put(writes))
    shares = np.asarray(_relevance(trace)).mean(axis=1)
    return [
        [
            {"step": int(step), "weight": float(own[step])}
            for step in np.argsort(-own, kind="stable")[:_KEPT]
            if own[step] >= _LEAST
        ]
        for own in (shares[now, 1 : now + 1] for now in range(len(weights)))
    ]
