"""Playing an episode, and keeping episodes for replay."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from memjax.dnc.lstm import Tree
from memjax.dnc.memory import Trace
from memjax.rl.environment import Environment

# (carry, step, observation, previous action or -1, key) to (carry, action)
Policy = Callable[[Any, Array, Any, Array, Array], tuple[Any, Array]]


class Episode(struct.PyTreeNode):
    """One episode, padded with zeros to the environment's limit."""

    observations: Any  # arrays [T, ...]; entry t is seen before action t
    actions: Array  # [T]
    rewards: Array  # [T]
    length: Array  # [], actions taken
    terminated: Array  # [], False if the limit cut it short

    @property
    def mask(self) -> Array:
        """[T], True where an action was taken."""
        return jnp.arange(self.actions.shape[-1]) < self.length[..., None]


class Rollout(struct.PyTreeNode):
    """An episode as it was played."""

    episode: Episode
    states: Any  # the environment's state before each action, with a leading axis T
    trace: Trace | None  # over T steps; None for a network without a memory


def play_episode(
    env: Environment, policy: Policy, carry: object, key: Array
) -> tuple[Episode, Any]:
    """Returns the episode, and the environment's state before each action (leading axis T)."""
    reset_key, steps_key = jax.random.split(key)
    first, observation = env.reset(reset_key)
    limit = env.max_steps
    blank = Episode(
        observations=_blank(observation, limit),
        actions=jnp.zeros(limit, jnp.int32),
        rewards=jnp.zeros(limit),
        length=jnp.int32(0),
        terminated=jnp.bool_(False),
    )

    def goes_on(loop: tuple) -> Array:
        return ~loop[0].terminated & (loop[0].length < limit)

    def step(loop: tuple) -> tuple:
        episode, states, state, observation, carry = loop
        t = episode.length
        policy_key, env_key = jax.random.split(jax.random.fold_in(steps_key, t))
        previous = jnp.where(t > 0, episode.actions[t - 1], -1)
        carry, action = policy(carry, t, observation, previous, policy_key)
        states = _put(states, t, state)
        after, seen, reward, terminated = env.step(env_key, state, action)
        episode = Episode(
            _put(episode.observations, t, observation),
            episode.actions.at[t].set(action),
            episode.rewards.at[t].set(reward),
            t + 1,
            jnp.asarray(terminated, bool),
        )
        return episode, states, after, seen, carry

    states = _blank(first, limit)
    return jax.lax.while_loop(goes_on, step, (blank, states, first, observation, carry))[:2]


def _blank(like: Tree, size: int) -> Tree:
    return jax.tree.map(
        lambda leaf: jnp.zeros((size, *jnp.shape(leaf)), jnp.result_type(leaf)), like
    )


def _put(stacks: Tree, at: Array, tree: Tree) -> Tree:
    return jax.tree.map(lambda stack, leaf: stack.at[at].set(leaf), stacks, tree)


class Replay(struct.PyTreeNode):
    """The latest whole episodes."""

    episodes: Episode  # leading axis: capacity
    added: Array  # [], ever

    @classmethod
    def create(cls, like: Episode, capacity: int) -> "Replay":
        return cls(_blank(like, capacity), jnp.int32(0))

    def add(self, episode: Episode) -> "Replay":
        slot = self.added % len(self.episodes.length)
        return Replay(_put(self.episodes, slot, episode), self.added + 1)

    def latest_length(self) -> Array:
        """The length of the episode added last, or zero."""
        return self.episodes.length[(self.added - 1) % len(self.episodes.length)]

    def sample(self, key: Array, size: int) -> Episode:
        """`size` episodes, drawn uniformly with replacement."""
        held = jnp.minimum(self.added, len(self.episodes.length))
        chosen = jax.random.randint(key, (size,), 0, held)
        return jax.tree.map(lambda stack: stack[chosen], self.episodes)
