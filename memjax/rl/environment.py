"""What DRQN asks of an environment, an adapter for gymnax's, and the playing of an episode."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from memjax.dnc.lstm import Tree
from memjax.dnc.memory import Trace
from runjax.errors import UserError

# (carry, step, observation, previous action or -1, key) to (carry, action)
Policy = Callable[[Any, Array, Any, Array, Array], tuple[Any, Array]]


class Environment(Protocol):
    """A pure-JAX environment with discrete actions, for one episode at a time.

    A state, and an observation, is any pytree of fixed shapes.
    """

    @property
    def num_actions(self) -> int:
        """Actions are 0 to `num_actions - 1`."""

    @property
    def max_steps(self) -> int:
        """An episode is cut after this many actions. The cut does not count as termination."""

    def reset(self, key: Array) -> tuple[Any, Any]:
        """The first state and observation."""

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Any, Array, Array]:
        """The next state and observation, the scalar reward, and whether the episode terminated."""


@dataclasses.dataclass(frozen=True, eq=False)
class _Gymnax:
    env: Any
    params: Any
    num_actions: int
    max_steps: int

    def reset(self, key: Array) -> tuple[Any, Any]:
        observation, state = self.env.reset(key, self.params)
        return state, observation

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Any, Array, Array]:
        observation, after, reward, done, *rest = self.env.step(key, state, action, self.params)
        if len(rest) == 1 and hasattr(self.params, "max_steps_in_episode"):
            # Before gymnax 1.0 one flag covers the time limit too. An ending is the task's own if
            # it also comes without the limit, or if it is what pays.
            unlimited = copy.copy(self.params)
            object.__setattr__(unlimited, "max_steps_in_episode", 2**30)
            _, _, free_reward, free_done, _ = self.env.step(key, state, action, unlimited)
            done = done & (free_done | (free_reward != reward))
        return after, observation, reward, done


def from_gymnax(env: Any, params: Any = None, max_steps: int | None = None) -> Environment:
    """Adapts a gymnax-style environment, wrappers included. Its time limit is no termination.

    Args:
        params: by default `env.default_params`.
        max_steps: by default, and at most, `params.max_steps_in_episode`.
    """
    params = getattr(env, "default_params", None) if params is None else params
    actions = getattr(env.action_space(params), "n", None)
    if actions is None:
        raise UserError("the environment's action space is not discrete, which DRQN needs")
    limits = max_steps, getattr(params, "max_steps_in_episode", None)
    if (limit := min((n for n in limits if n is not None), default=None)) is None:
        raise UserError("the environment's params have no max_steps_in_episode; pass max_steps")
    return _Gymnax(env, params, int(actions), int(limit))


def check_environment(env: Environment) -> None:
    """Refuses an environment that breaks the protocol, without running it."""
    for name in ("num_actions", "max_steps", "reset", "step"):
        if not hasattr(env, name):
            raise UserError(f"the environment has no {name}; see Environment, or use from_gymnax")
    for name in ("num_actions", "max_steps"):
        if not isinstance(value := getattr(env, name), int) or value < 1:
            raise UserError(f"the environment's {name} must be an int of at least 1, got {value!r}")
    key = jax.random.key(0)
    state, first = jax.eval_shape(env.reset, key)
    result = jax.eval_shape(env.step, key, state, jnp.int32(0))
    if len(result) != 4:
        raise UserError("the environment's step must return state, observation, reward, terminated")
    after, observation, reward, terminated = jax.tree.map(lambda leaf: leaf.shape, result)
    if (after, observation) != jax.tree.map(lambda leaf: leaf.shape, (state, first)):
        raise UserError("the environment's reset and step return different shapes")
    if (reward, terminated) != ((), ()):
        raise UserError("the environment's reward and terminated must be scalars")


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
