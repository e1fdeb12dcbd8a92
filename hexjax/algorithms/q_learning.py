"""Q-learning with a target network (Mnih et al., 2015), as DRRN and TDQN use it."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from hexjax.algorithms.base import (
    Algorithm,
    Batch,
    LearnerState,
    Loss,
    LossOutput,
    Metrics,
    optional,
    static,
)
from hexjax.algorithms.supervision import binary_cross_entropy, multi_hot
from hexjax.config.training import QConfig
from hexjax.models import Agent, Distributions, Inputs, QValues


class QBatch(Batch):
    """What the loss is given."""

    targets: Array = optional()  # [T, B, Q] r + discount * the target network's best


def q_loss(q: "QLearning", params: Any, batch: QBatch) -> tuple[Array, LossOutput]:
    """Huber's loss between each head and its target, averaged over steps."""
    values, output = _values(q.agent, params, batch.inputs, batch.actions)
    errors = optax.huber_loss(values.chosen, batch.targets) * values.is_used
    terms = {"value_loss": errors.sum(axis=-1).mean(), "q_value": values.chosen[..., 0].mean()}
    if values.distributions is not None:
        each = jax.vmap(jax.vmap(_supervision))
        terms["validity_loss"] = each(values.distributions, batch.inputs.valid_actions).mean()
    loss = terms["value_loss"] + q.validity_weight * terms.get("validity_loss", 0)
    return loss, output.replace(metrics=terms | {"loss": loss})


class QLearning(Algorithm):
    """The learner's `optimiser` holds the target network too. `QConfig` explains the numbers."""

    loss: Loss = static(q_loss)
    learning_rate: float = QConfig.learning_rate
    max_gradient_norm: float = QConfig.max_gradient_norm
    reward_scale: float = QConfig.reward_scale
    target_period: int = QConfig.target_period
    validity_weight: float = QConfig.validity_weight

    def init(self, key: Array, observation: Inputs) -> LearnerState:
        fresh = super().init(key, observation)
        return fresh.replace(optimiser=(fresh.optimiser, fresh.params, fresh.updates))

    def update(
        self, learner: LearnerState, batch: Batch, axis_name: str | None = None
    ) -> tuple[LearnerState, Metrics]:
        optimiser, target, count = learner.optimiser
        best = _values(self.agent, target, batch.next_inputs, batch.actions)[0].best
        later = jnp.where(batch.terminated[..., None], 0, best)
        targets = self.reward_scale * batch.rewards[..., None] + self.discount * later
        moved, metrics = super().update(
            learner.replace(optimiser=optimiser), QBatch(**vars(batch), targets=targets), axis_name
        )
        is_due = (count + 1) % self.target_period == 0
        target = jax.tree.map(functools.partial(jnp.where, is_due), moved.params, target)
        return moved.replace(optimiser=(moved.optimiser, target, count + 1)), metrics


def _values(
    agent: Agent, params: Any, inputs: Inputs, actions: Array
) -> tuple[QValues, LossOutput]:
    _, beliefs, trace = agent.bind(params)(agent.initial_carry(actions.shape[1]), inputs)
    along: Any = functools.partial(agent.apply, params, method="q_values")
    return jax.vmap(along)(beliefs, actions), LossOutput({}, beliefs, trace)


def _supervision(distributions: Distributions, valid_actions: Any) -> Array:
    """Each head against the templates, or the words of its slot, in `valid_actions` [M, 3]."""

    def among(ids: Array, log_probabilities: Array) -> Array:
        return binary_cross_entropy(log_probabilities, multi_hot(ids, len(log_probabilities)))

    # Word 0 stands for an empty slot.
    words = jnp.where(valid_actions[:, 1:] > 0, valid_actions[:, 1:], -1)
    of_words = jax.vmap(among)(words.T, distributions.words)
    return among(valid_actions[:, 0], distributions.templates) + of_words.sum()
