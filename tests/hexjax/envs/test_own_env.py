"""The example's Env: the contract, and all that training does with a game on the device."""

import dataclasses
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hexjax
from hexjax import algorithms, models
from hexjax.envs.curiosity import Curious
from hexjax.training.parts import AGENTS

from ...untimed import untimed

EXAMPLE = runpy.run_path(Path(__file__).parents[3] / "examples/own_env.py")
Vault = EXAMPLE["Vault"]
SIZES = {"embedding_size": 4, "hidden_size": 4, "node_size": 4, "graph_size": 4}


class Paying(Vault):
    def step(self, state, action):
        state, timestep = super().step(state, action)
        return state, timestep.replace(reward=jnp.float32(state.is_over))


class Forgetful(Vault):
    def restart(self, state, timestep, key):
        return self.reset(key)


class Mislabelled(Vault):
    def turn(self, state):
        turn = super().turn(state)
        return dataclasses.replace(turn, graph=turn.graph.of(turn.graph.edges[::-1]))


class Outsized(Vault):
    spec = dataclasses.replace(Vault.spec, num_words=3)


class Impure(Vault):
    def step(self, state, action):
        return super().step(state, action) if action[0] else self.reset(jax.random.key(0))


def test_the_example_keeps_the_contract():
    assert hexjax.check_env(Vault(), steps=20) is None


@pytest.mark.parametrize(
    ("env", "fault"),
    [
        (Paying(), "after an ending"),
        (Forgetful(), "restart changes"),
        (Mislabelled(), "the turn's triples"),
        (Outsized(), "within the spec's sizes"),
        (Impure(), "it raises TracerBoolConversionError"),
        (object(), "has no spec, reset"),
    ],
)
def test_a_fault_is_named(env, fault):
    with pytest.raises(hexjax.UserError, match=fault):
        hexjax.check_env(env, steps=8)


@pytest.mark.slow
def test_the_example_wins_and_names_the_note(tmp_path):
    evaluation = EXAMPLE["main"](tmp_path)
    named = [
        last["explanation"][0]["triple"] == ["chest", "needs", last["command"].split(" with ")[1]]
        for episode, score in zip(evaluation.trajectories(), evaluation.scores, strict=True)
        if score and (last := episode["steps"][-1])["explanation"]
    ]
    assert sum(named) >= 7  # of 10: commands are sampled, and a guess wins one in three
    with pytest.raises(hexjax.UserError, match="an Env of your own; in Python"):
        hexjax.evaluate(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "algorithm"), [("hex-rl", "ppo"), ("tdqn", "q")])
def test_a_run_resumes_exactly_however_it_is_cut(tmp_path, agent, algorithm):
    config = hexjax.preset(agent, environments=2, window=2, algorithm=algorithm)
    model = hexjax.ModelConfig(**SIZES, text_encoder="bags", rounds=1)
    config = dataclasses.replace(config, model=model, q=dataclasses.replace(config.q, memory=60))
    for name, steps in (("whole", 100), ("broken", 12), ("broken", 100)):
        longer = dataclasses.replace(config, steps=steps)
        assert hexjax.train(Vault(), tmp_path / name, longer, progress=False).env_steps == steps
    assert untimed(tmp_path / "whole/metrics.jsonl") == untimed(tmp_path / "broken/metrics.jsonl")
    params = (hexjax.load(tmp_path / name).params for name in ("whole", "broken"))
    jax.tree.map(np.testing.assert_array_equal, *params)


@pytest.mark.slow
def test_a_weakly_typed_state_does_not_compile_the_step_twice(tmp_path):
    traced, after_each_window = [], []

    class Weak(Vault):
        def reset(self, key):
            state, timestep = super().reset(key)
            return state.replace(steps=jnp.asarray(0)), timestep

        def step(self, state, action):
            traced.append(1)
            return super().step(state.replace(steps=jnp.int32(0) + state.steps), action)

    config = hexjax.preset("lstm-a2c", environments=2, window=2, steps=80)
    hexjax.train(Weak(), tmp_path, config, callback=lambda _: after_each_window.append(len(traced)))
    assert after_each_window[0] == after_each_window[-1]


@pytest.mark.slow
def test_a_seed_under_vmap_trains_as_it_does_alone():
    agent = models.hex_rl(dataclasses.replace(Vault.spec, **SIZES, rounds=1))
    training = algorithms.Training(Vault(), algorithms.A2C(agent), window=3)

    def run(seed):
        state = training.init(jax.random.key(seed), 2)
        return jax.lax.scan(lambda state, _: training.step(state), state, length=4)[1]

    both, alone = jax.jit(jax.vmap(run))(jnp.array([3, 7])), jax.jit(run)(7)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a[1], b, atol=1e-4), both, alone)
    assert both.losses["loss"][0, 0] != both.losses["loss"][1, 0]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in AGENTS if name != "explorer"])
def test_each_agents_whole_step_on_cooking_lowers_for_accelerators(name):
    env = hexjax.Cooking(1)
    agent = AGENTS[name](dataclasses.replace(env.spec, **SIZES))
    training = algorithms.Training(env, algorithms.A2C(agent), 2)
    if agent.needs.learning == "q":
        training = algorithms.Training(
            env, algorithms.QLearning(agent), 2, algorithms.Replay(8, 2, 2)
        )
    state = jax.eval_shape(lambda: training.init(jax.random.key(0), 2))
    step = jax.jit(training.step).trace(state)
    assert "callback" not in step.lower(lowering_platforms=("cuda", "tpu")).as_text()


@pytest.mark.parametrize(
    ("settings", "parts", "cause"),
    [
        ({"reward": "mine:reward"}, {}, "its own rewards"),
        ({}, {"reward": hexjax.envs.game_reward}, "its own rewards"),
        ({"agent": "explorer", "reward": "game"}, {}, "searches one story"),
    ],
)
def test_what_only_a_story_can_do_is_refused(tmp_path, settings, parts, cause):
    with pytest.raises(hexjax.UserError, match=cause):
        hexjax.train(Vault(), tmp_path / "run", hexjax.TrainConfig(**settings), **parts)
    assert not (tmp_path / "run").exists()


def test_the_intrinsic_reward_pays_once_in_an_episode_for_each_new_role():
    env = Curious(Vault())
    read, key = env.encode("read note"), jax.random.key(0)
    state, first = env.step(env.reset(key)[0], read)  # the chest needs, and a key is needed
    state, second = env.step(state, read)
    state, _ = env.restart(state, second.replace(truncated=jnp.bool_(True)), key)
    rewards = first.reward, second.reward, env.step(state, read)[1].reward
    assert rewards == pytest.approx((0.1, 0, 0.1))
