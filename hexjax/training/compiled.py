"""`act` and an algorithm's `update`, compiled, with the environments split over devices.

Acting needs only a process's own devices; an update averages the gradients of all.
"""

import functools
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.sharding import PartitionSpec

from hexjax.algorithms import Algorithm, Batch, LearnerState, act
from hexjax.algorithms.base import Metrics, at_precision
from hexjax.models import Agent, Inputs
from runjax.sharding import AXIS, SPLIT, WHOLE, Layout

_BY_STEP = PartitionSpec(None, AXIS)
_keys = functools.partial(jax.random.wrap_key_data, impl="threefry2x32")


class Compiled:
    """B is the number of this process's environments. A key arrives as its two words."""

    def __init__(self, algorithm: Algorithm, layout: Layout, precision: str | None) -> None:
        def split_over(function: Any, **where: Any) -> Any:
            return jax.shard_map(at_precision(function, precision), check_vma=False, **where)

        self._layout, self._algorithm = layout, layout.to_global(algorithm, WHOLE)
        acting = functools.partial(_act, algorithm.agent)
        # A carry that came back with another sharding would compile the function a second time.
        self.act = jax.jit(
            split_over(acting, mesh=layout.local, in_specs=(WHOLE, *[SPLIT] * 4), out_specs=SPLIT),
            out_shardings=jax.NamedSharding(layout.local, SPLIT),
        )
        specs = WHOLE, WHOLE, SPLIT, _BY_STEP
        updating = split_over(_update, mesh=layout.everywhere, in_specs=specs, out_specs=WHOLE)
        self._update = jax.jit(updating, donate_argnums=1)

    def update(
        self, learner: LearnerState, batches: Iterable[Batch]
    ) -> tuple[LearnerState, dict[str, float]]:
        """Learns from each batch in turn, and waits only for the metrics' means."""
        spread, metrics = self._layout.to_global, []
        learner = spread(learner, WHOLE)
        for batch in batches:
            carry, steps = spread(batch.carry, SPLIT), spread(batch.replace(carry=None), _BY_STEP)
            learner, more = self._update(self._algorithm, learner, carry, steps)
            metrics.append(more)
        learner, metrics = self._layout.to_local((learner, metrics), WHOLE)
        means = {name: np.mean([float(each[name]) for each in metrics]) for name in metrics[0]}
        return learner, {name: float(mean) for name, mean in means.items()}


def _act(
    agent: Agent, params: Any, carry: Any, observations: Inputs, keys: Array, dropout_keys: Array
) -> tuple[Any, Array, Array]:
    """The next carry, actions [B, 3] and values [B]."""
    carry, actions, beliefs, _ = act(
        agent, params, carry, observations, _keys(keys), _keys(dropout_keys)
    )
    return carry, actions, beliefs.value


def _update(
    algorithm: Algorithm, learner: LearnerState, carry: Any, steps: Batch
) -> tuple[LearnerState, Metrics]:
    batch = steps.replace(carry=carry, dropout_keys=jax.tree.map(_keys, steps.dropout_keys))
    return algorithm.update(learner, batch, AXIS)
