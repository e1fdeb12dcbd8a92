import dataclasses
from types import SimpleNamespace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hexjax
import memjax
from hexjax.envs.env import Timestep
from hexjax.envs.for_drqn import ForDRQN

ROWS = np.array([[-1, -1, -1], [0, 0, 0], [-1, -1, -1], [1, 0, 0]])


class Text(NamedTuple):
    tokens: jax.Array


@dataclasses.dataclass(frozen=True)
class Password:
    """The opening says token 2 or 3, and the third command must be template 0 or 1 to match."""

    spec = SimpleNamespace(num_pieces=5)

    def reset(self, key):
        word = jax.random.randint(key, (), 0, 2)
        return (word, 0), self.timestep([2 + word, 4, 0], 0.0, False)

    def step(self, state, action):
        word, time = state[0], state[1] + 1
        return (word, time), self.timestep([4, 0, 0], (time == 3) * (action[0] == word), time == 3)

    def timestep(self, tokens, reward, ended):
        return Timestep(Text(jnp.array(tokens)), jnp.float32(reward), ended, False, jnp.array(ROWS))


def test_an_action_is_a_row_and_padding_stands_for_a_real_one():
    env, key = ForDRQN(Password()), jax.random.key(0)
    ((word, _), rows), bag = env.reset(key)
    assert env.num_actions == 4 and np.flatnonzero(bag).tolist() == [2 + word, 4]
    rewards = [env.step(key, ((1, 2), rows), action)[2] for action in range(4)]
    assert rewards == [0, 0, 0, 1]
    assert [env.step(key, ((0, 2), rows), action)[2] for action in range(4)] == [1, 1, 1, 0]


@pytest.mark.slow
def test_drqn_learns_a_game_and_names_the_text_that_it_recalled(tmp_path):
    config = memjax.AgentConfig(episodes=200, test_episodes=50)
    agent = memjax.train_agent(ForDRQN(Password(), 3), tmp_path, config, progress=False)
    assert agent.summary["mean"]["reward"] == 1
    assert {each.chain for each in agent.explain(agent.play(jax.random.key(1)))} == {(0,)}


@pytest.mark.slow
def test_drqn_plays_a_story():
    with hexjax.TextEnv("belfry") as story:
        env = ForDRQN(story, max_steps=3)
        drqn = memjax.DRQN(
            env, memjax.LSTM(env.num_actions, 4), memjax.DRQNConfig(replay_episodes=1)
        )
        played = jax.jit(drqn.play)(drqn.init(jax.random.key(0)).params, jax.random.key(1), 1.0)
        first, second, _ = np.asarray(played.episode.observations)
    assert first.any() and (first != second).any()


def test_given_commands_are_the_actions_whatever_is_valid():
    class Spelt(Password):
        def encode(self, command):
            return np.array([["no", "yes"].index(command), 0, 0])

    env, key = ForDRQN(Spelt(), commands=("yes", "no")), jax.random.key(0)
    (_, rows), _ = env.reset(key)
    assert env.num_actions == 2
    assert [env.step(key, ((1, 2), rows), action)[2] for action in range(2)] == [1, 0]
