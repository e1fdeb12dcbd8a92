"""Proximal policy optimisation (Schulman et al., 2017), with A2C's supervision."""

from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax import Array

from hexjax.algorithms.a2c import A2C, n_step_returns, policy_pass, weighted_sum
from hexjax.algorithms.base import Batch, LearnerState, Loss, LossOutput, Metrics, optional, static
from hexjax.config.training import A2CConfig, PPOConfig
from runjax import UserError


class PPOBatch(Batch):
    """What the loss is given: a batch, with these from the parameters that played it."""

    log_probabilities: Array = optional()  # [T, B]
    advantages: Array = optional()  # [T, B]
    returns: Array = optional()  # [T, B]


def generalised_advantages(
    batch: Batch, rewards: Array, values: Array, discount: float, gae_lambda: float
) -> Array:
    """A_t = delta_t + discount * lambda * A_t+1 (Schulman et al., 2016). Arrays are [T, B]."""
    following = jnp.where(batch.is_cut, batch.next_values, jnp.roll(values, -1, axis=0))
    errors = rewards + discount * jnp.where(batch.terminated, 0, following) - values
    return n_step_returns(errors, batch.terminated, batch.is_cut, 0 * errors, discount * gae_lambda)


def clipped_surrogate_loss(ratios: Array, advantages: Array, epsilon: float) -> Array:
    """-min(r A, clip(r, 1 - epsilon, 1 + epsilon) A), for each element."""
    chex.assert_equal_shape([ratios, advantages])
    return -jnp.minimum(ratios * advantages, ratios.clip(1 - epsilon, 1 + epsilon) * advantages)


def ppo_loss(ppo: "PPO", params: Any, batch: PPOBatch) -> tuple[Array, LossOutput]:
    """The clipped objective, the critic's squared error and the supervision."""
    log_probabilities, output = policy_pass(ppo, params, batch)
    ratios = jnp.exp(log_probabilities - batch.log_probabilities)
    policy_losses = clipped_surrogate_loss(ratios, batch.advantages, ppo.clip)
    clipped_share = (jnp.abs(ratios - 1) > ppo.clip).mean()
    output = output.replace(metrics=output.metrics | {"clipped_share": clipped_share})
    return weighted_sum(ppo, policy_losses, batch.returns - output.beliefs.value, output)


class PPO(A2C):
    """Several passes over each batch. `PPOConfig` explains the numbers.

    Advantages are not standardised: most windows earn nothing, and that would magnify their noise.
    """

    loss: Loss = static(ppo_loss)
    learning_rate: float = A2CConfig.learning_rate / PPOConfig.epochs
    epochs: int = static(PPOConfig.epochs)
    minibatches: int = static(PPOConfig.minibatches)
    clip: float = PPOConfig.clip
    gae_lambda: float = PPOConfig.gae_lambda

    def update(
        self, learner: LearnerState, batch: Batch, axis_name: str | None = None
    ) -> tuple[LearnerState, Metrics]:
        if (size := batch.rewards.shape[1]) % self.minibatches:
            raise UserError(f"minibatches must divide the {size} environments of each device")
        log_probabilities, output = policy_pass(self, learner.params, batch)
        values, rewards = output.beliefs.value, self.reward_scale * batch.rewards
        advantages = generalised_advantages(batch, rewards, values, self.discount, self.gae_lambda)
        whole = PPOBatch(
            **vars(batch.replace(carry=None)),
            log_probabilities=log_probabilities,
            advantages=advantages,
            returns=advantages + values,
        )
        faded = self.faded(learner, batch, axis_name)

        def descend(learner: LearnerState, first: Array) -> tuple[LearnerState, Metrics]:
            # Every so many environments, which are the same ones on any number of devices.
            own = first + jnp.arange(0, size, self.minibatches)
            part = jax.tree.map(lambda array: jnp.asarray(array)[:, own], whole)
            carry = jax.tree.map(lambda array: jnp.asarray(array)[own], batch.carry)
            return faded.descend(learner, part.replace(carry=carry), axis_name)

        order = jnp.tile(jnp.arange(self.minibatches), self.epochs)
        learner, metrics = jax.lax.scan(descend, learner, order)
        return learner.replace(updates=learner.updates + 1), jax.tree.map(jnp.mean, metrics)
