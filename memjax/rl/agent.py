"""The default network for a user's environment, a trained agent, and its decisions explained."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from memjax.config import RunConfig
from memjax.dnc.core import Params, without_output
from memjax.dnc.modules import DNC, LSTM
from memjax.rl.drqn import DRQN
from memjax.rl.environment import Rollout
from memjax.tracking.verdicts import Verdict, verify
from memjax.training import Trained
from runjax.errors import UserError

_TURNS = (0.5, 2.0, 8.0)  # of the clock's hands in the longest episode


class ClockedNetwork(nn.Module):
    """Tells its core the time, which a feedforward controller cannot count. Called as `DNC` is."""

    core: DNC | LSTM
    max_steps: int
    hidden_inputs: int = 0
    """How many of the last inputs, such as the previous action, the core does not see."""

    def __call__(
        self, inputs: Array, mask: Array | None = None, state: tuple | None = None, **options: Any
    ) -> tuple:
        time, inner = (0, None) if state is None else state
        is_real = jnp.ones(inputs.shape[:-1], bool) if mask is None else mask
        times = jnp.expand_dims(time, -1) + is_real.cumsum(axis=-1)
        angles = 2 * jnp.pi * times[..., None] / self.max_steps * jnp.array(_TURNS)
        seen = inputs[..., : inputs.shape[-1] - self.hidden_inputs]
        seen = jnp.concatenate([seen, 0.3 * jnp.cos(angles), 0.3 * jnp.sin(angles)], axis=-1)
        values, inner, trace = self.core(seen, mask, inner, **options)
        return values, (times[..., -1], inner), trace

    @nn.nowrap
    def initial_state(self) -> object:
        return jnp.zeros((), int), self.core.initial_state()


def own_dnc(drqn: DRQN) -> DNC | None:
    """The core of the default network, if that is what the learner has and it has a memory."""
    is_clocked = isinstance(drqn.network, ClockedNetwork)
    return drqn.network.core if is_clocked and isinstance(drqn.network.core, DNC) else None


def zeroed(params: Params, part: str) -> Params:
    """A `ClockedNetwork` DNC's parameters without "reads", or "bypass", at its output."""
    return {"params": {"core": without_output(params["params"]["core"], part)}}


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
        dnc, without_reads = own_dnc(self.drqn), None
        if dnc and (dnc.config.controller != "feedforward" or dnc.config.feedback):
            without_reads = functools.partial(network.apply, zeroed(params, "reads"))
        return verify(
            functools.partial(network.apply, params),
            inputs,
            at=at,
            chunk_ids=np.where(steps < at[:, None], steps, -1),
            baseline=mean,
            others=np.where(mask, seen, mean),
            hops=(dnc and dnc.config.hops) or 0,
            without_reads=without_reads,
        )

    @functools.cached_property
    def _play(self) -> Callable[[Params, Array], Rollout]:
        return jax.jit(jax.vmap(self.drqn.play, (None, 0)))
