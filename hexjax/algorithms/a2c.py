"""Advantage actor-critic (Mnih et al., 2016), with supervision by the valid actions."""

import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from hexjax.algorithms.base import Algorithm, Batch, LearnerState, Loss, LossOutput, Metrics, static
from hexjax.algorithms.supervision import any_valid, supervision_terms
from hexjax.config.training import ENV_DEFAULTS, STORY_DEFAULTS, A2CConfig
from hexjax.models import Distributions

_NEXT_TO_NOTHING = 0.1  # points


def n_step_returns(
    rewards: Array, terminated: Array, is_cut: Array, values_after: Array, discount: float
) -> Array:
    """G_t = r_t + discount * G_t+1, which is 0 after an ending and the critic's value at a cut.

    All arrays are [T, ...], and the last step must be cut or terminated.
    """

    def step(following: Array, inputs: tuple[Array, Array, Array, Array]) -> tuple[Array, Array]:
        reward, terminated, is_cut, value_after = inputs
        following = jnp.where(terminated, 0, jnp.where(is_cut, value_after, following))
        return (reward + discount * following,) * 2

    steps = (rewards, terminated, is_cut, values_after)
    return jax.lax.scan(step, jnp.zeros_like(rewards[0]), steps, reverse=True)[1]


def policy_pass(a2c: "A2C", params: Any, batch: Batch) -> tuple[Array, LossOutput]:
    """The actions' log-probabilities [T, B], and an output whose metrics are the supervision's."""
    _, beliefs, trace = a2c.agent.bind(params)(batch.carry, batch.inputs, batch.dropout_keys)
    along: Any = functools.partial(a2c.agent.apply, params, method="distributions")
    chosen = jax.vmap(along)(beliefs, batch.actions)
    taught, shown = batch.actions, chosen
    if a2c.teacher_forcing:
        assert batch.dropout_keys is not None, "teacher forcing draws by the keys of `collect`"
        taught = jax.vmap(jax.vmap(any_valid))(batch.valid_actions, batch.dropout_keys)
        shown = jax.vmap(along)(beliefs, taught)
    terms = jax.vmap(jax.vmap(supervision_terms))(
        shown, taught, batch.valid_actions, beliefs.word_mask
    )
    # Coverage makes the policy explore, so it is weakened where the critic expects points.
    expected_points = jax.lax.stop_gradient(beliefs.value).clip(0) / a2c.reward_scale
    terms["stuck_loss"] = terms["coverage_loss"] * jnp.exp(-expected_points / _NEXT_TO_NOTHING)
    terms["coverage_loss"] /= 1 + expected_points
    log_probabilities = jax.vmap(jax.vmap(Distributions.log_probability))(chosen, batch.actions)
    return log_probabilities, LossOutput(jax.tree.map(jnp.mean, terms), beliefs, trace)


def weighted_sum(
    a2c: "A2C", policy_losses: Array, value_errors: Array, output: LossOutput
) -> tuple[Array, LossOutput]:
    """The whole loss, averaged over environments and summed over the window. Arrays are [T, B]."""
    if a2c.relative_errors:
        sizes = 1 + jnp.abs(jax.lax.stop_gradient(output.beliefs.value))
        policy_losses, value_errors = policy_losses / sizes, value_errors / sizes
    means = {"policy_loss": policy_losses.mean(), "value_loss": (value_errors**2).mean()}
    means |= output.metrics
    loss = (
        means["policy_loss"]
        + a2c.value_weight * means["value_loss"]
        + a2c.validity_weight * means["validity_loss"]
        + a2c.coverage_weight * means["coverage_loss"]
        + a2c.stuck_weight * means["stuck_loss"]
        + a2c.template_weight * means["template_loss"]
        + a2c.object_weight * means["object_loss"]
        - a2c.entropy_weight * means["entropy"]
    )
    return len(policy_losses) * loss, output.replace(metrics=means | {"loss": loss})


def a2c_loss(a2c: "A2C", params: Any, batch: Batch) -> tuple[Array, LossOutput]:
    """The policy gradient, the critic's squared error and the supervision."""
    log_probabilities, output = policy_pass(a2c, params, batch)
    rewards = a2c.reward_scale * batch.rewards
    returns = n_step_returns(
        rewards, batch.terminated, batch.is_cut, batch.next_values, a2c.discount
    )
    advantages = returns - output.beliefs.value
    policy_losses = -log_probabilities * jax.lax.stop_gradient(advantages)
    return weighted_sum(a2c, policy_losses, advantages, output)


class A2C(Algorithm):
    """One update for each batch. `A2CConfig` explains the numbers; the defaults are a story's."""

    loss: Loss = static(a2c_loss)
    value_weight: float = A2CConfig.value_weight
    validity_weight: float = STORY_DEFAULTS["validity_weight"]
    coverage_weight: float = STORY_DEFAULTS["coverage_weight"]
    stuck_weight: float = STORY_DEFAULTS["stuck_weight"]
    template_weight: float = A2CConfig.template_weight
    object_weight: float = A2CConfig.object_weight
    entropy_weight: float = A2CConfig.entropy_weight
    supervised_steps: float = STORY_DEFAULTS["supervised_steps"]
    least_supervision: float = STORY_DEFAULTS["least_supervision"]
    fade_power: float = STORY_DEFAULTS["fade_power"]
    teacher_forcing: bool = static(False)
    relative_errors: bool = static(False)

    def for_env(self) -> Self:
        """With the defaults that `hexjax.train` has for any game but a story."""
        return self.replace(**{k: value for k, value in ENV_DEFAULTS.items() if k in vars(self)})

    def update(
        self, learner: LearnerState, batch: Batch, axis_name: str | None = None
    ) -> tuple[LearnerState, Metrics]:
        return Algorithm.update(self.faded(learner, batch, axis_name), learner, batch, axis_name)

    def faded(self, learner: LearnerState, batch: Batch, axis_name: str | None) -> Self:
        """A copy whose weights for exploring have decayed with the steps played."""
        devices = jax.lax.axis_size(axis_name) if axis_name else 1
        steps = learner.updates * float(batch.rewards.size * devices)
        ratio = self.supervised_steps / jnp.maximum(steps, self.supervised_steps)
        share = jnp.maximum(ratio**self.fade_power, self.least_supervision)
        names = "coverage_weight", "template_weight", "object_weight"
        weights = {name: share * getattr(self, name) for name in names}
        return self.replace(**weights, stuck_weight=self.stuck_weight * jnp.sqrt(ratio))
