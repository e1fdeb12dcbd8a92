"""Deep recurrent Q-learning (Hausknecht and Stone, 2015) as pure functions of one seed."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from memjax.config import DRQNConfig
from memjax.dnc.core import Params
from memjax.rl import environment
from memjax.rl.environment import Environment, Episode, Replay, Rollout, play_episode
from runjax.errors import UserError
from runjax.precision import at_precision

Network = Any
"""A `DNC`, an `LSTM`, or a user's Linen module with their call and `initial_state`."""
_FINAL_RATE = 0.1  # of the first one


class DRQNState(struct.PyTreeNode):
    """Everything needed to go on learning."""

    params: Params
    target_params: Params
    optimizer: optax.OptState
    replay: Replay
    key: Array
    learning_rate: Array  # []
    discount: Array  # []


@dataclasses.dataclass(frozen=True)
class DRQN:
    """A learner whose methods survive `jit`, `vmap` and `scan`.

    The network sees the flattened observation and the previous action, one-hot.
    """

    env: Environment
    network: Network
    config: DRQNConfig = dataclasses.field(default_factory=DRQNConfig)

    def __post_init__(self) -> None:
        environment.check_environment(self.env)

    def init(
        self,
        key: Array,
        learning_rate: Array | float | None = None,
        discount: Array | float | None = None,
    ) -> DRQNState:
        """A fresh state. The two numbers replace the config's, and may be mapped over."""
        params_key, key = jax.random.split(key)
        idle = functools.partial(play_episode, self.env, lambda *_: (None, jnp.int32(0)), None)
        like, _ = jax.eval_shape(idle, key)
        blank = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape[1:]), like.observations)
        inputs = self._features(blank, jnp.int32(-1))
        (values, _, _), params = self.network.init_with_output(params_key, inputs[None])
        if values.shape[-1] != self.env.num_actions:
            raise UserError(
                f"the network has {values.shape[-1]} outputs, but the environment has "
                f"{self.env.num_actions} actions; set output_size to that"
            )
        learning_rate = self.config.learning_rate if learning_rate is None else learning_rate
        discount = self.config.discount if discount is None else discount
        # Not weakly typed, so that a restored state compiles as a fresh one does.
        numbers = (jnp.asarray(each, jnp.result_type(float)) for each in (learning_rate, discount))
        replay = Replay.create(like, self.config.replay_episodes)
        return DRQNState(params, params, self._optimizer().init(params), replay, key, *numbers)

    @at_precision
    def step(self, state: DRQNState) -> tuple[DRQNState, tuple[Rollout, Array]]:
        """Plays one episode and learns from replay. Also returns the episode and the mean loss."""
        key, play_key, update_key = jax.random.split(state.key, 3)
        rollout = self._play(state.params, play_key, *self._exploration(state.replay))
        state = state.replace(key=key, replay=state.replay.add(rollout.episode))
        state, loss = self._learn(state, update_key)
        return state, (rollout, loss)

    @at_precision
    def play(self, params: Params, key: Array, epsilon: Array | float = 0.0) -> Rollout:
        """Plays one episode, greedily but for a chance `epsilon` of a random action."""
        return self._play(params, key, jnp.full(self.env.max_steps, epsilon), 0.0)

    def _exploration(self, replay: Replay) -> tuple[Array, Array]:
        """[T] chances of a random action, and the chance that one repeats the last action."""
        config = self.config
        is_random = replay.added < config.random_episodes
        is_ending = jnp.arange(self.env.max_steps) == replay.latest_length() - 1
        epsilons = jnp.maximum(is_ending * config.ending_epsilon, config.epsilon)
        return jnp.where(is_random, 1.0, epsilons), is_random * config.action_repeat

    def _play(self, params: Params, key: Array, epsilons: Array, repeat: Array | float) -> Rollout:
        def act(carry: object, t: Array, observation: object, previous: Array, key: Array) -> tuple:
            inputs = self._features(observation, previous)[None]
            values, carry, _ = self.network.apply(params, inputs, None, carry)
            coin_key, action_key = jax.random.split(key)
            explore_coin, repeat_coin = jax.random.uniform(coin_key, (2,))
            random = jax.random.randint(action_key, (), 0, self.env.num_actions, jnp.int32)
            random = jnp.where((repeat_coin < repeat) & (previous >= 0), previous, random)
            greedy = values[0].argmax().astype(jnp.int32)
            return carry, jnp.where(explore_coin < epsilons[t], random, greedy)

        episode, states = play_episode(self.env, act, self.network.initial_state(), key)
        # Run again as a whole, so that a caller who drops the trace does not pay for it.
        _, _, trace = self.network.apply(params, self.inputs_of(episode), episode.mask)
        return Rollout(episode, states, trace)

    def _features(self, observation: object, previous_action: Array) -> Array:
        action = jax.nn.one_hot(previous_action, self.env.num_actions)
        leaves = (jnp.ravel(leaf).astype(action.dtype) for leaf in jax.tree.leaves(observation))
        return jnp.concatenate([*leaves, action])

    def inputs_of(self, episode: Episode) -> Array:
        """[T, F], what the network sees in an episode."""
        previous = jnp.pad(episode.actions[:-1], (1, 0), constant_values=-1)
        return jax.vmap(self._features)(episode.observations, previous)

    def _optimizer(self) -> optax.GradientTransformation:
        return optax.chain(
            optax.clip_by_global_norm(self.config.max_gradient_norm),
            optax.scale_by_rms(decay=0.99, eps_in_sqrt=False, bias_correction=True),
            optax.ema(self.config.momentum, debias=False),
        )

    def _learn(self, state: DRQNState, key: Array) -> tuple[DRQNState, Array]:
        """The updates that follow one episode, and their mean loss."""
        config, limit = self.config, self.env.max_steps
        whole_key, prefix_key = jax.random.split(key)
        growth = jnp.minimum(state.replay.added / max(config.ramp_episodes, 1), 1)
        more = jnp.round(growth * (config.updates_per_episode - 1)).astype(int)
        if config.prefix_steps is None or config.prefix_steps >= limit:
            state, total = self._updates(state, whole_key, 1 + more, limit)
        else:
            state, first = self._updates(state, whole_key, 1, limit)
            state, rest = self._updates(state, prefix_key, more, config.prefix_steps)
            total = first + rest
        return state, total / (1 + more)

    def _updates(
        self, state: DRQNState, key: Array, count: Array | int, steps: int
    ) -> tuple[DRQNState, Array]:
        """`count` updates on the first `steps` steps of episodes drawn, and the summed loss."""
        config, optimizer = self.config, self._optimizer()
        decay = optax.linear_schedule(1.0, _FINAL_RATE, config.decay_episodes, config.decay_start)
        rate = state.learning_rate * decay(state.replay.added)

        def update(index: Array, learned: tuple) -> tuple:
            params, target_params, moments, total = learned
            sample_key, dropout_key = jax.random.split(jax.random.fold_in(key, index))
            batch = state.replay.sample(sample_key, config.batch_size)
            inputs, mask = jax.vmap(self.inputs_of)(batch)[:, :steps], batch.mask[:, :steps]
            targets, _, _ = self.network.apply(target_params, inputs, mask)

            def loss(params: Params) -> Array:
                values, _, _ = self.network.apply(
                    params, inputs, mask, deterministic=False, rngs={"dropout": dropout_key}
                )
                return jax.vmap(episode_loss, (0, 0, 0, None, None))(
                    values, targets, batch, state.discount, config
                ).mean()

            value, gradients = jax.value_and_grad(loss)(params)
            direction, moments = optimizer.update(gradients, moments)
            params = optax.tree.add_scale(params, -rate, direction)
            target_params = optax.incremental_update(params, target_params, config.target_rate)
            return params, target_params, moments, total + value

        learned = state.params, state.target_params, state.optimizer, jnp.zeros(())
        params, target_params, moments, total = jax.lax.fori_loop(0, count, update, learned)
        return state.replace(params=params, target_params=target_params, optimizer=moments), total


def episode_loss(
    values: Array, target_values: Array, episode: Episode, discount: Array, config: DRQNConfig
) -> Array:
    """The squared errors of double Q-learning, summed over an episode's first S steps.

    The target is r + discount * Q'(next, argmax Q), or r at termination. A value with no target
    (an action not taken, or the last step seen of an episode that goes on) is pulled gently towards
    zero: left free, it drifts upwards and the greedy policy follows it.

    Args:
        values: [S, A] of the online network, Q.
        target_values: [S, A] of the target network, Q'.
    """
    seen, num_actions = values.shape
    steps = jnp.arange(seen)
    has_next = steps + 1 < jnp.minimum(episode.length, seen)
    is_final = episode.terminated & (steps + 1 == episode.length)
    next_values = jnp.roll(target_values[steps, values.argmax(axis=1)], -1)
    targets = episode.rewards[:seen] + discount * jnp.where(has_next, next_values, 0)
    errors = jnp.square(jax.lax.stop_gradient(targets)[:, None] - values)

    is_taken = jax.nn.one_hot(episode.actions[:seen], num_actions, dtype=bool)
    has_target = is_taken & (has_next | is_final)[:, None]
    losses = jnp.where(has_target, errors, config.pessimism * jnp.square(values))
    weights = jnp.where(is_taken & is_final[:, None], 1, config.step_weight)
    return jnp.where(episode.mask[:seen, None], weights * losses, 0).sum()
