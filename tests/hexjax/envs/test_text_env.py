"""`TextEnv` against `hexjax.play`, and the trainer against `collect`."""

import os
import shutil
import signal
import subprocess
import sys
import threading

import jax
import jax.numpy as jnp
import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal

import hexjax
from hexjax import algorithms, models

SMALL = hexjax.ModelConfig(hidden_size=8, node_size=4, graph_size=4, max_tokens=64, max_triples=32)


@pytest.fixture(scope="module")
def env():
    with hexjax.TextEnv("belfry", SMALL, max_idle=3) as env:
        yield env


def play(env, key, actions):
    return jax.lax.scan(env.step, env.reset(key)[0], actions)


@pytest.mark.slow
def test_nested_vmaps_of_a_scan_play_the_game(env, belfry, solution):
    commands = [[*solution, "north"], ["east", *["wait"] * 16]]
    actions = jnp.array([list(map(env.encode, some)) for some in commands])
    keys = jax.random.split(jax.random.key(0), 3)
    nested = jax.vmap(jax.vmap(lambda key, some: play(env, key, some), (None, 0)), (0, None))
    states, steps = jax.jit(nested)(keys, actions)

    scores = [turn.observation.score for turn in hexjax.play(belfry, commands[0])]
    assert_array_equal(steps.reward[:, 0], [np.diff(scores)] * 3)
    assert steps.terminated[0].tolist() == [[False] * 15 + [True] * 2, [False] * 17]
    assert steps.truncated[0].tolist() == [[False] * 17, [False] * 3 + [True] * 14]
    assert env.turn(jax.tree.map(lambda array: array[2, 0], states)).observation.ending == "victory"


def test_a_state_can_be_stepped_from_again_after_any_other_play(env, solution):
    state, opening = env.reset(jax.random.key(1))
    look_ahead = jax.jit(jax.vmap(env.step, (None, 0)))
    first = look_ahead(state, opening.valid_actions[:8])
    play(env, jax.random.key(2), jnp.array(list(map(env.encode, solution))))
    jax.tree.map(assert_array_equal, look_ahead(state, opening.valid_actions[:8]), first)
    eager = env.step(state, opening.valid_actions[0])
    jax.tree.map(lambda many, one: assert_array_equal(many[0], one), first, eager)
    listed = [command for command in map(env.decode, opening.valid_actions) if command]
    assert listed == [action.command for action in env.turn(state).valid_actions] != []


def test_a_compiled_restart_calls_the_host_only_when_an_episode_is_over(env, monkeypatch):
    keys = jax.random.split(jax.random.key(0), 2)
    wait = jnp.array([env.encode("wait")] * 2)
    states, steps = jax.vmap(env.step)(jax.vmap(env.reset)(keys)[0], wait)
    calls, on_host = [], env.host.restart
    monkeypatch.setattr(env.host, "restart", lambda *rows: calls.append(1) or on_host(*rows))
    restart = jax.jit(jax.vmap(env.restart))

    jax.tree.map(assert_array_equal, restart(states, steps, keys), (states, steps))
    assert not calls
    _, later = restart(states, steps.replace(truncated=jnp.array([False, True])), keys)
    assert later.observation.is_first.tolist() == [False, True]
    assert len(calls) == 1


@pytest.mark.parametrize(("pinned", "varies"), [(None, True), (3, False)])
def test_the_key_draws_the_emulator_seed(pinned, varies):
    with hexjax.TextEnv("courier", SMALL, emulator_seed=pinned, valid_actions="off") as env:
        _, openings = jax.vmap(env.reset)(jax.random.split(jax.random.key(0), 6))
        assert (len(np.unique(openings.observation.tokens, axis=0)) > 1) == varies


def test_commands_and_actions(env, story):
    assert env.decode(env.encode(" Unlock door  with KEY")) == "unlock door with key"
    with pytest.raises(hexjax.UserError, match="no template"):
        env.encode("dance with wolves")
    state, _ = env.reset(jax.random.key(0))
    for action in ("north", [999, 0, 0], [0.5, 0, 0]):
        with pytest.raises(hexjax.UserError, match="an action is three"):
            env.step(state, action)
    with hexjax.TextEnv(story("zork1"), SMALL, valid_actions="off") as zork:
        for command in ("open mailbox", "take leaflet", "north", "put sword in case"):
            state, _ = zork.step(zork.reset(jax.random.key(0))[0], zork.encode(command))
            assert zork.decode(zork.encode(command)) == command


def interrupt(before, after):
    os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait(0.05)
    return 0


@pytest.mark.parametrize(
    ("reward", "error"),
    [(lambda before, after: 1 / 0, ZeroDivisionError), (interrupt, KeyboardInterrupt)],
)
def test_a_failure_on_the_host_surfaces_as_itself_and_leaves_no_worker(reward, error, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    workers = psutil.Process().children()
    with pytest.raises(error), hexjax.TextEnv("belfry", SMALL, reward=reward) as env:
        actions = jnp.array([env.encode("north")] * 1)
        jax.block_until_ready(jax.jit(lambda key: play(env, key, actions))(jax.random.key(0)))
    assert psutil.Process().children() == workers


@pytest.mark.slow
def test_collect_restarts_episodes_and_bootstraps_from_the_state_that_was_cut(env):
    agent, key = models.hex_rl(env.spec).clone(mask_dropout=0.0), jax.random.key(0)
    params = jax.jit(algorithms.A2C(agent).init)(key, env.encoder.blank()).params
    actor = algorithms.start(env, agent, jax.random.split(key, 2))
    _, batch = jax.jit(lambda: algorithms.collect(env, agent, params, actor, key, 12))()

    is_last = batch.terminated | batch.truncated
    assert batch.truncated[:-1].sum() > 1
    assert_array_equal(batch.inputs.is_first[1:], is_last[:-1])
    assert not batch.next_inputs.is_first.any()
    values = jax.jit(agent.apply)(params, batch.carry, batch.next_inputs)[1].value
    np.testing.assert_allclose(batch.next_values[batch.is_cut], values[batch.is_cut], atol=1e-5)


@pytest.mark.parametrize("kind", [algorithms.A2C, algorithms.PPO])
@pytest.mark.slow
def test_acting_and_learning_lower_for_accelerators(env, kind):
    algorithm = kind(models.hex_rl(env.spec))
    learner = jax.eval_shape(algorithm.init, jax.random.key(0), env.encoder.blank())

    def collect(params, key):
        actor = algorithms.start(env, algorithm.agent, jax.random.split(key, 2))
        return algorithms.collect(env, algorithm.agent, params, actor, key, 2)[1]

    def step(learner, batch):
        seen = jax.tree.map(lambda array: array[0], batch.inputs)
        acted = algorithms.act(
            algorithm.agent, learner.params, batch.carry, seen, batch.dropout_keys[0]
        )
        return acted[1], algorithm.update(learner, batch)

    batch = jax.eval_shape(collect, learner.params, jax.random.key(0))
    exported = jax.export.export(jax.jit(step), platforms=["cuda", "tpu"])(learner, batch)
    assert exported.platforms == ("cuda", "tpu")
    assert "callback" not in exported.mlir_module()


@pytest.mark.slow
def test_episodes_on_the_host_give_the_same_batch():
    with hexjax.TextEnv("belfry", SMALL, max_idle=3, valid_actions="exact") as env:
        agent, key = models.hex_rl(env.spec), jax.random.key(0)
        params = jax.jit(algorithms.A2C(agent).init)(key, env.encoder.blank()).params

        def batch(env):
            actor = algorithms.start(env, agent, jax.random.split(key, 2))
            played = algorithms.collect(env, agent, params, actor, key, 12)[1]
            return played.replace(dropout_keys=jax.random.key_data(played.dropout_keys))

        compiled, on_host = jax.device_get(jax.jit(lambda: batch(env))()), batch(env.host)
    assert compiled.truncated[:-1].any() and len(np.unique(compiled.actions)) > 5
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), compiled, on_host)


@pytest.mark.slow
def test_it_keeps_the_contract(env):
    assert hexjax.check_env(env, steps=12) is None


def test_the_encoder_of_another_story_is_refused(env):
    with pytest.raises(hexjax.UserError, match=r"courier does not know .* this agent's commands"):
        hexjax.TextEnv("courier", encoder=env.encoder)


_SHARDED = """key(0), 8))
    mesh, split = jax.sharding.Mesh(jax.devices(), "x"), jax.P("x")
    specs = {"in_specs": split, "out_specs": split, "check_vma": False}
    spread = jax.shard_map(jax.vmap(env.step), mesh=mesh, **specs)
    jax.block_until_ready(jax.jit(spread)(states, jnp.zeros((8, 3), int)))
"""
_BUSY_POLICY = """
import jax, jax.numpy as jnp, hexjax
with hexjax.TextEnv("belfry", valid_actions="off") as env:
    states, _ = jax.vmap(env.reset)(jax.random.split(jax.random.key(0), 8))
    slow = lambda x: jax.lax.fori_loop(0, 20, lambda _, x: jnp.tanh(x @ x), x)[:8, :3] > 9
    policy, step = jax.jit(lambda x: slow(x).astype(int)), jax.jit(jax.vmap(env.step))
    for _ in range(20):
        states, timesteps = step(states, policy(jnp.eye(256)))
    jax.block_until_ready(timesteps)
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("taskset"), reason="it needs taskset")
def test_one_cpu_is_enough():
    """A callback's large arguments would be copied by the one thread, which waits for it."""
    cpu = str(min(os.sched_getaffinity(0)))
    command = ["taskset", "-c", cpu, sys.executable, "-c", _BUSY_POLICY]
    assert subprocess.run(command, timeout=200).returncode == 0


@pytest.mark.slow
def test_it_can_be_sharded_over_as_many_devices_as_cores():
    command = [sys.executable, "-c", _BUSY_POLICY.replace("key(0), 8))", _SHARDED)]
    flags = f"{os.environ['XLA_FLAGS']} --xla_force_host_platform_device_count=2"
    assert (
        subprocess.run(command, env=os.environ | {"XLA_FLAGS": flags}, timeout=200).returncode == 0
    )
