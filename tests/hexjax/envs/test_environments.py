import json

import jax
import pytest

import hexjax
from hexjax.envs.environments import Episode, game_reward, intrinsic_reward

SMALL = hexjax.ModelConfig(max_tokens=32, max_triples=16)


@pytest.fixture
def world():
    """Episodes on the host that start again when they end."""

    class World:
        def __init__(self, count=1, reward=intrinsic_reward, **limits):
            opened.append(hexjax.TextEnv("belfry", SMALL, reward=reward, emulator_seed=1, **limits))
            self.env, self.keys = opened[-1].host, jax.random.split(jax.random.key(0), count)
            self.episodes = self.env.reset(self.keys)[0]

        def step(self, *commands):
            self.reached, timesteps = self.env.play(self.episodes, commands)
            self.episodes = self.env.restart(self.reached, timesteps, self.keys)[0]
            return timesteps

    opened = []
    yield World
    for env in opened:
        env.close()


def test_the_game_reward_is_the_change_in_score(world, solution):
    one = world(reward=game_reward)
    steps = [one.step(command) for command in solution]
    assert [step.reward[0] for step in steps if step.reward] == [5, 10, 5, 10, 20]
    assert [step.terminated[0] for step in steps] == [False] * 15 + [True]
    assert one.episodes[0].observation.command is None


def test_a_triple_pays_once_for_each_environment_across_episodes(world):
    two = world(2)
    # (you in riverbank), (riverbank west green), (boot in riverbank), (boot is interactable)
    assert two.step("west", "wait").reward.tolist() == [8, 0]
    assert two.step("west", "wait").terminated[0]
    assert two.step("west", "west").reward.tolist() == [0, 8]


def test_time_outs_are_not_endings(world):
    two = world(2, max_changes=3, max_idle=4)
    pairs = [("east", "wait"), ("wait", "up"), ("west", "save"), ("east", "wait")]
    steps = [two.step(*pair) for pair in pairs]
    assert [step.truncated.tolist() for step in steps] == [[False] * 2] * 3 + [[True] * 2]
    assert not steps[-1].terminated.any()
    assert two.reached[0].observation.look.startswith("Cottage")
    assert two.episodes[0].observation.look.startswith("Village Green")


def test_saving_loses_nothing(world, solution):
    one, again = world(), world()
    for command in ["east", "west", *solution[:6], "wait"]:
        one.step(command)
    record, *game = one.episodes[0].save()
    again.episodes = [Episode.restore(json.loads(json.dumps(record)), *game)]
    assert again.episodes == one.episodes
    for command in ["up", "south", "south", "south", "east"]:
        assert again.step(command).reward == one.step(command).reward
        assert again.episodes == one.episodes
