import functools
import os
import subprocess
import sys
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hexjax.envs.restarts import restart_if_over


class Ends(NamedTuple):
    terminated: jax.Array
    truncated: jax.Array


def reset(key):
    return {"key": key, "drawn": jax.random.bits(key, (2,))}, Ends(False, False)


def plainly(state, ends, key):
    is_over = ends.terminated | ends.truncated
    return jax.tree.map(functools.partial(jnp.where, is_over), reset(key), (state, ends))


def episodes(shape):
    old, new = (jax.random.split(jax.random.key(seed), shape) for seed in (0, 1))
    ends = Ends(*np.random.default_rng(0).random((2, *shape)) < 0.3)
    return {"key": old, "drawn": jnp.zeros((*shape, 2), jnp.uint32)}, ends, new


def over_time(restart):
    return lambda *rows: jax.lax.map(lambda row: jax.vmap(restart)(*row), rows)


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
@pytest.mark.parametrize(
    ("shape", "transform"),
    [
        ((21,), jax.vmap),
        ((3, 7), lambda f: jax.vmap(jax.vmap(f), 1, 1)),
        ((2, 3, 9), lambda f: jax.vmap(over_time(f))),
        ((21,), lambda f: lambda s, e, k: jax.vmap(f, (0, 0, None))(s, e, k[0])),
        ((21,), lambda f: lambda *rows: f(*jax.tree.map(lambda leaf: leaf[1], rows))),
    ],
)
@pytest.mark.slow
def test_it_equals_resetting_everywhere(monkeypatch, backend, shape, transform):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    restarts = functools.partial(restart_if_over, reset), plainly
    found, expected = (jax.jit(transform(restart))(*episodes(shape)) for restart in restarts)
    assert jax.tree.all(jax.tree.map(lambda a, b: (a == b).all(), found, expected))


def test_it_resets_only_the_episodes_that_are_over(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    calls, (state, ends, keys) = [], episodes((4, 8))

    def counted(key):
        jax.debug.callback(lambda _: calls.append(1), jax.random.key_data(key))
        return reset(key)

    jax.jit(jax.vmap(jax.vmap(functools.partial(restart_if_over, counted))))(state, ends, keys)
    jax.effects_barrier()
    assert len(calls) == np.sum(ends.terminated | ends.truncated) < 32


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_cooking_lowers_for_accelerators(monkeypatch, platform):
    from hexjax.worlds import Cooking

    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    env, keys = Cooking(), jax.random.split(jax.random.key(0), 32)

    def play(key):
        state, timestep = env.reset(key)
        return env.restart(*env.step(state, timestep.valid_actions[0]), key)

    text = jax.jit(jax.vmap(play)).trace(keys).lower(lowering_platforms=(platform,)).as_text()
    assert "stablehlo.while" in text and "callback" not in text


SHARDED = """
import jax, numpy as np
from hexjax.worlds import Cooking

env, keys = Cooking(4), jax.random.split(jax.random.key(0), 8)
is_over = np.array([1, 0, 1, 1, 0, 0, 0, 0], bool)
old, new = (jax.jit(jax.vmap(env.reset))(each) for each in (keys[::-1], keys))
rows, mesh = jax.P("rows"), jax.sharding.Mesh(jax.devices(), "rows")
restart = jax.shard_map(jax.vmap(env.restart), in_specs=rows, out_specs=rows, mesh=mesh)
found = jax.jit(restart)(old[0], old[1].replace(truncated=is_over), keys)
for leaf, kept, fresh in zip(*map(jax.tree.leaves, jax.device_get((found, old, new)))):
    assert (leaf[is_over] == fresh[is_over]).all() and (leaf[~is_over] == kept[~is_over]).all()
"""


@pytest.mark.slow
def test_cooking_restarts_on_several_devices():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", SHARDED], env=environment, check=True)
