"""A trained agent, and its decisions explained."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import numpy as np
from jax import Array

from memjax.dnc.core import Params
from memjax.dnc.modules import DNC
from memjax.rl.config import RunConfig
from memjax.rl.drqn import DRQN
from memjax.rl.episodes import Rollout
from memjax.rl.networks import ClockedNetwork, zeroed
from memjax.tracking.verdicts import Verdict, verify
from memjax.training.trained import Trained
from runjax.errors import UserError


@dataclasses.dataclass(frozen=True, eq=False)
class TrainedAgent(Trained[RunConfig]):
    """Get one from `train_agent` or `load_agent`. A method uses the first seed by default."""

    drqn: DRQN

    def play(self, key: Array, episodes: int = 100, *, seed: int | None = None) -> Rollout:
        """Greedy episodes, with a leading axis over them."""
        return self._play(self.params[self._seed(seed)], jax.random.split(key, episodes))

    def explain(
        self, rollouts: Rollout, step: int | np.ndarray = -1, *, seed: int | None = None
    ) -> list[Verdict]:
        """Which earlier steps one decision of each episode was read from, and whether that holds.

        A step is taken away by putting in its place the mean input of that step in greedy play.

        Args:
            rollouts: from `play`.
            step: one, or one for each episode. A negative one counts from the episode's end.
        """
        if rollouts.trace is None:
            raise UserError("this agent's network has no memory to track")
        network, params = self.drqn.network, self.params[self._seed(seed)]
        lengths = rollouts.episode.length
        at = np.asarray(np.where(np.less(step, 0), lengths + np.asarray(step), step))
        if ((at < 0) | (at >= lengths)).any():
            raise UserError(f"the shortest episode has {lengths.min()} steps, so no step {step}")
        usual = self.play(jax.random.key(0), seed=seed).episode
        inputs, seen = (jax.vmap(self.drqn.inputs_of)(each) for each in (rollouts.episode, usual))
        mask, steps = usual.mask[..., None], np.arange(inputs.shape[1])
        mean = (seen * mask).sum(axis=0) / mask.sum(axis=0).clip(1)
        hops, without_reads = 0, None
        if isinstance(network, ClockedNetwork) and isinstance(network.core, DNC):
            hops = (dnc := network.core.config).hops or 0
            if dnc.controller != "feedforward" or dnc.feedback:
                without_reads = functools.partial(network.apply, zeroed(params, "reads"))
        return verify(
            functools.partial(network.apply, params),
            inputs,
            at=at,
            chunk_ids=np.where(steps < at[:, None], steps, -1),
            baseline=mean,
            others=np.where(mask, seen, mean),
            hops=hops,
            without_reads=without_reads,
        )

    @functools.cached_property
    def _play(self) -> Callable[[Params, Array], Rollout]:
        return jax.jit(jax.vmap(self.drqn.play, (None, 0)))
