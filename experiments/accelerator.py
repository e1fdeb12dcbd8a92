"""Checks JAX's default device against the CPU, and times the learners on it at several sizes.

python experiments/accelerator.py [--game zork1]

It starts no further size after `--minutes`, so it ends in under ten on any device.
"""

import functools
import sys
import time
import timeit

import jax
import jax.numpy as jnp
import numpy as np
import optax
import tyro
from jax.flatten_util import ravel_pytree
from recording import record

import hexjax
import memjax
from hexjax import algorithms, models
from runjax.precision import at_precision

WINDOW, ENVIRONMENTS = 8, 16
TOLERANCE = 1e-3  # of the gradient's norm


def text_game_steps(game):
    """From a number of environments to (function, arguments, steps), for one window."""
    with hexjax.TextEnv(game) as env:
        agent, key = models.hex_rl(env.spec), jax.random.key(0)
        a2c = algorithms.A2C(agent)
        learner = jax.jit(a2c.init)(key, env.encoder.blank())
        actor = algorithms.start(env, agent, jax.random.split(key, ENVIRONMENTS))
        collect = functools.partial(algorithms.collect, env, agent, length=WINDOW)
        played = jax.block_until_ready(jax.jit(collect)(learner.params, actor, key)[1])

    def step(learner, batch):
        def act(carry, at):
            return algorithms.act(agent, learner.params, carry, at[0], at[1], at[1])[:2]

        actions = jax.lax.scan(act, batch.carry, (batch.inputs, batch.dropout_keys))[1]
        moved, _ = a2c.update(learner, batch)
        return optax.tree.get(moved.optimiser, "mu"), moved, actions

    def sized(size):
        own = jnp.arange(size) % ENVIRONMENTS
        batch = jax.tree.map(lambda array: array[:, own], played.replace(carry=None))
        return step, (learner, batch.replace(carry=agent.initial_carry(size))), WINDOW * size

    return sized


def cooking_steps():
    """The same for a whole training step of level 4: drawing games, playing and learning."""
    env = hexjax.Cooking(4)
    training = algorithms.Training(env, algorithms.A2C(models.hex_rl(env.spec)), WINDOW)

    def step(state):
        later = training.step(state)[0]
        return optax.tree.get(later.learner.optimiser, "mu"), later

    def sized(size):
        state = jax.jit(training.init, static_argnums=1)(jax.random.key(0), size)
        return step, (state,), WINDOW * size

    return sized


def dnc_steps():
    """The same for one Adam step at the Story Cloze shape, with feedback."""
    shape, adam = memjax.BenchConfig(), optax.adam(1e-4)
    dnc = memjax.DNC(1, shape.dnc(feedback=True))
    params = jax.jit(dnc.init)(jax.random.key(0), jnp.zeros((1, shape.width)))

    def step(params, moments, inputs):
        gradients = jax.grad(lambda params: jnp.square(dnc.apply(params, inputs)[0] - 1).mean())(
            params
        )
        changes, moments = adam.update(gradients, moments)
        return gradients, optax.apply_updates(params, changes), moments

    def sized(size):
        inputs = jax.random.normal(jax.random.key(1), (size, shape.steps, shape.width))
        return step, (params, adam.init(params), inputs), size

    return sized


def measure(step, arguments, count, is_checked):
    start, step = time.perf_counter(), at_precision(step)  # as the commands do
    compiled = jax.jit(step).lower(*arguments).compile()
    row = {"compile_seconds": time.perf_counter() - start}
    seconds = timeit.repeat(lambda: jax.block_until_ready(compiled(*arguments)), number=1, repeat=7)
    row["per_second"] = count / float(np.median(seconds[1:]))
    if is_checked:
        on_cpu = jax.jit(step)(*jax.device_put(arguments, jax.devices("cpu")[0]))
        ours, theirs = (np.asarray(ravel_pytree(r[0])[0]) for r in (compiled(*arguments), on_cpu))
        row["gradient_error"] = float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
    return row


def main(
    game: str = "zork1",
    environments: tuple[int, ...] = (16, 64, 256),
    games: tuple[int, ...] = (64, 1024, 4096),
    sequences: tuple[int, ...] = (1, 32, 256),
    minutes: float = 6.0,
) -> None:
    """Rates are game steps, or sequences, a second by the clock. A story's emulator is left out."""
    deadline, rows = time.monotonic() + 60 * minutes, []
    learners = {
        "cooking-4": (cooking_steps(), games),
        "hexjax": (text_game_steps(game), environments),
        "memjax": (dnc_steps(), sequences),
    }
    for rank in range(max(len(games), len(environments), len(sequences))):
        for name, (sized, sizes) in learners.items():
            if rank < len(sizes) and time.monotonic() < deadline:
                is_checked = rank == 0 and jax.default_backend() != "cpu"
                rows.append(
                    {"learner": name, "batch": sizes[rank]}
                    | measure(*sized(sizes[rank]), is_checked)
                )
                print(rows[-1], file=sys.stderr)
    record(f"accelerator_{jax.default_backend()}", game=game, rows=rows)
    if not all(row.get("gradient_error", 0) < TOLERANCE for row in rows):
        sys.exit("the device's gradients differ from the CPU's")


if __name__ == "__main__":
    tyro.cli(main)
