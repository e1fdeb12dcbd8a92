"""Learning to play a teacher's commands, and what they will earn."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from hexjax.algorithms.base import Algorithm, Loss, LossOutput, static
from hexjax.models import Agent, Inputs
from hexjax.models.importance import node_importance


class Demonstrations(struct.PyTreeNode):
    """Q steps from each of B episodes."""

    inputs: Inputs  # [Q, B, ...]
    advice: Array  # [Q, B, 3] the teacher's commands
    returns: Array  # [Q, B] discounted, in game points
    past: tuple[Array, Array, Array] | None  # for an agent with a memory; see `recall_at`
    keys: Array | None  # [Q, B] for dropout


def imitation_loss(
    imitation: "Imitation", params: Any, batch: Demonstrations
) -> tuple[Array, LossOutput]:
    """The advice's cross-entropy, the critic's error and the attention's entropy."""
    output = LossOutput({}, *_study(imitation.agent, params, batch))
    beliefs, trace = jax.tree.map(_flat, (output.beliefs, output.trace))
    taught = imitation.agent.apply(params, beliefs, _flat(batch.advice), method="distributions")
    errors = optax.huber_loss(beliefs.value, imitation.reward_scale * batch.returns.ravel())
    losses = {"policy_loss": -jnp.mean(jnp.asarray(taught)), "value_loss": errors.mean()}
    shares = jax.vmap(node_importance)(trace)
    spread = -(shares * jnp.log(shares + 1e-6)).sum(axis=-1).mean()
    total = losses["policy_loss"] + losses["value_loss"] + imitation.focus * spread
    return total, output.replace(metrics=losses | {"attention_entropy": spread})


class Imitation(Algorithm):
    """Its `update` takes `Demonstrations`."""

    loss: Loss = static(imitation_loss)
    max_gradient_norm: float = 1.0
    focus: float = 0.1
    """The weight of the attention's entropy. Attention that is spread thin names no reason."""


def chances(agent: Agent, params: Any, batch: Demonstrations) -> Array:
    """[Q, B] the probability that the agent plays the advice."""
    beliefs = jax.tree.map(_flat, _study(agent, params, batch)[0])
    scores: Any = agent.apply(params, beliefs, _flat(batch.advice)[:, None], method="score")
    return jnp.exp(scores).reshape(batch.returns.shape)


def _study(agent: Agent, params: Any, batch: Demonstrations) -> Any:
    return agent.apply(params, batch.inputs, batch.past, batch.keys, method="study")


def _flat(array: Array) -> Array:
    return array.reshape(-1, *array.shape[2:])
