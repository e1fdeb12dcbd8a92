"""DRQN on environments that are defined here, outside the package."""

import dataclasses
import types

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from memjax import (
    DNC,
    DRQN,
    LSTM,
    Addressing,
    DNCConfig,
    DRQNConfig,
    Memory,
    Trace,
    content_weights,
    from_gymnax,
    step_relevance,
    write_words,
)
from memjax.rl.drqn import episode_loss
from memjax.rl.environment import Episode, Replay
from runjax import UserError


class Chain:
    """In gymnax's style. Action 1 at each of three steps earns 1 at the end; action 0 quits."""

    default_params = types.SimpleNamespace(max_steps_in_episode=4)

    def action_space(self, params):
        return types.SimpleNamespace(n=2)

    def reset(self, key, params):
        return jax.nn.one_hot(0, 3), jnp.int32(0)

    def step(self, key, state, action, params):
        state = state + action
        return jax.nn.one_hot(state, 3), state, 1.0 * (state == 3), (action == 0) | (state == 3), {}


@dataclasses.dataclass(frozen=True)
class Flash:
    """Seven steps. One of steps 4 and 5 shows a sign, which the last action must name."""

    num_actions: int = 2
    max_steps: int = 7

    def reset(self, key):
        when, sign = jax.random.randint(key, (2,), 0, 2)
        return {"time": 0, "when": 4 + when, "sign": sign}, jnp.zeros(3)

    def step(self, key, state, action):
        time = state["time"] + 1
        shown = jax.nn.one_hot(state["sign"], 2) * (time == state["when"])
        reward = jnp.where(time == 7, 2.0 * (action == state["sign"]), 0)
        return state | {"time": time}, 3 * jnp.append(shown, time == 6), reward, time == 7


def write_in_a_ring(memory, controls):
    weights = jax.nn.one_hot(memory.extra % len(memory.usage), len(memory.usage))
    vector = controls["write_vector"]
    words = write_words(memory.words, weights, jnp.ones_like(vector), vector)
    reads = content_weights(words, controls["read_keys"], controls["read_strengths"])
    return Memory(words, jnp.maximum(memory.usage, weights), memory.extra + 1), Trace(
        reads, weights
    )


RING = Addressing(
    "ring",
    lambda config: {
        "write_vector": (config.word_size,),
        "read_keys": (1, config.word_size),
        "read_strengths": (1,),
    },
    write_in_a_ring,
    lambda config: jnp.int32(0),
)


def train(agent, state, episodes):
    return jax.lax.scan(lambda state, _: (agent.step(state)[0], None), state, length=episodes)[0]


@pytest.mark.slow
def test_it_finds_the_known_values_of_each_discount_in_a_sweep():
    config = DRQNConfig(
        learning_rate=5e-3, random_episodes=50, decay_start=100, decay_episodes=100, pessimism=0
    )
    agent = DRQN(from_gymnax(Chain()), LSTM(2, 8), config)

    def learned_values(discount):
        state = train(agent, agent.init(jax.random.key(0), discount=discount), 300)
        inputs = jnp.array([[1, 0, 0, 0, 0], [0, 1, 0, 0, 1], [0, 0, 1, 0, 1]])
        return agent.network.apply(state.params, inputs)[0][:, 1]

    values = jax.jit(jax.vmap(learned_values))(jnp.array([0.5, 0.9]))
    np.testing.assert_allclose(values, [[0.25, 0.5, 1], [0.81, 0.9, 1]], atol=0.03)


@pytest.mark.slow
def test_episodes_longer_than_the_memory_credit_the_step_that_rewrote_a_cell():
    sizes = DNCConfig(8, cells=4, word_size=8, bypass_dropout=0.5, time_scale=1, input_columns=4)
    config = DRQNConfig(learning_rate=3e-3, updates_per_episode=3, action_repeat=0, step_weight=0.1)
    agent = DRQN(Flash(), DNC(2, sizes, RING), config)

    @jax.jit
    def train_and_play(key):
        params = train(agent, agent.init(key), 400).params
        return jax.vmap(agent.play, (None, 0))(params, jax.random.split(jax.random.key(1), 40))

    rollouts = train_and_play(jax.random.key(0))
    assert (rollouts.episode.rewards[:, -1] == 2).all()
    # Steps 4 and 5 overwrote the cells of steps 0 and 1.
    assert rollouts.trace.write_weights[0].argmax(axis=1).tolist() == [0, 1, 2, 3, 0, 1, 2]
    everything = jax.vmap(lambda trace: step_relevance(trace, 4)[-1])(rollouts.trace)
    assert everything.tolist() == [[0, 0, 0, 1, 1, 1, 1]] * 40
    most_read = jax.vmap(lambda trace: step_relevance(trace, 1)[-1].argmax())(rollouts.trace)
    assert (most_read == rollouts.states["when"][:, 0]).mean() >= 0.9


@pytest.mark.slow
def test_a_seed_does_not_depend_on_its_neighbours():
    config = DRQNConfig(batch_size=2, random_episodes=2, prefix_steps=2, ramp_episodes=3)
    agent = DRQN(from_gymnax(Chain()), LSTM(2, 3), config)

    def run(seed):
        state = train(agent, agent.init(jax.random.key(seed)), 5)
        return state.params, state.replay

    together, alone = jax.jit(jax.vmap(run))(jnp.array([3, 7])), jax.jit(run)(7)
    chex.assert_trees_all_close(jax.tree.map(lambda leaf: leaf[1], together), alone, atol=1e-5)


@pytest.mark.parametrize(
    ("terminated", "seen", "expected"),
    [
        # Step 0 aims at 1 + 0.5 * 30, the target network's value of the online network's choice.
        (True, 3, 0.25 * (14**2 + 0.1 * (1 + 9)) + (7 - 4) ** 2),
        (False, 3, 0.25 * (14**2 + 0.1 * (1 + 16 + 9))),
        (True, 1, 0.25 * 0.1 * (1 + 4)),
    ],
)
def test_loss_by_hand(terminated, seen, expected):
    values = jnp.array([[1.0, 2], [4, 3], [9, 9]])[:seen]
    targets = jnp.array([[10.0, 20], [30, 40], [50, 60]])[:seen]
    actions, rewards = jnp.array([1, 0, 0]), jnp.array([1.0, 7, 0])
    episode = Episode(jnp.zeros(3), actions, rewards, jnp.int32(2), jnp.bool_(terminated))
    config = DRQNConfig(pessimism=0.1, step_weight=0.25)
    assert jax.jit(episode_loss, static_argnums=4)(
        values, targets, episode, 0.5, config
    ) == pytest.approx(expected)


def test_replay_draws_only_what_it_holds():
    def episode(length):
        return Episode(jnp.zeros(1), jnp.zeros(1), jnp.zeros(1), jnp.int32(length), jnp.bool_(True))

    draw = jax.jit(lambda replay: replay.sample(jax.random.key(0), 60).length)
    replay = Replay.create(episode(0), 3)
    for length, held in enumerate([{1}, {1, 2}, {1, 2, 3}, {2, 3, 4}], 1):
        replay = replay.add(episode(length))
        assert set(draw(replay).tolist()) == held
        assert replay.latest_length() == length


def test_environments_that_break_the_protocol_are_refused():
    class Growing(Flash):
        def step(self, key, state, action):
            return state, jnp.zeros(5), 0.0, False

    for env, complaint in (
        (Chain(), "from_gymnax"),
        (Flash(0), "num_actions"),
        (Growing(), "shapes"),
    ):
        with pytest.raises(UserError, match=complaint):
            DRQN(env, LSTM(2))
    with pytest.raises(UserError, match="2 actions"):
        jax.eval_shape(DRQN(Flash(), LSTM(3)).init, jax.random.key(0))
    with pytest.raises(UserError, match="max_steps"):
        from_gymnax(Chain(), params=object())


@pytest.mark.parametrize("flags", [1, 2], ids=["gymnax 0.x", "gymnax 1.x"])
def test_gymnax_wrappers_count_and_a_time_limit_is_no_termination(flags):
    class Walk(Chain):
        """Action 0 quits."""

        def step_env(self, key, state, action, params):
            quits, is_late = action == 0, state + 1 >= params.max_steps_in_episode
            ends = (quits, is_late) if flags == 2 else (quits | is_late,)
            return jnp.zeros(3), state + 1, 1.0, *ends, {}

        def step(self, *arguments):  # as a wrapper that scales rewards
            observation, state, reward, *rest = self.step_env(*arguments)
            return observation, state, 10 * reward, *rest

    env = from_gymnax(Walk(), max_steps=9)
    assert env.max_steps == 4
    assert env.step(None, 3, 1)[2:] == (10, False)
    assert env.step(None, 3, 0)[2:] == env.step(None, 0, 0)[2:] == (10, True)
