"""One device, four devices, and two processes of two devices make the same run."""

import json

import jax
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree

import hexjax
from hexjax.algorithms import A2C, QLearning
from runjax import checkpoints, runs

pytestmark = pytest.mark.slow
SIZES = ["--environments=4", "--window=2", "--model.hidden-size=8", "--model.graph-size=4"]
STORY = ["belfry", *SIZES, "--max-idle=3", "--valid-actions=exact", "--model.max-tokens=48"]
GRAPH = [*STORY, "--workers=1", "--model.node-size=4", "--model.max-triples=16"]
# Eight updates to a window.
Q = ["--agent=tdqn", "--model.text-encoder=bags", "--q.steps-per-update=1", "--q.batch-size=8"]


def results(out, algorithm):
    """The metrics, the parameters, and Adam's running mean of the gradients."""
    trained = hexjax.load(out)
    fresh = jax.jit(algorithm(trained.agent).init)(jax.random.key(0), trained.encoder.blank())
    like = {"params": fresh.params, "optimiser": fresh.optimiser}
    run = runs.reading(out, "hexjax train")
    saved = checkpoints.load(run, like).arrays
    metrics = [line | {"seconds": 0, "steps_per_second": 0} for line in run.metrics()]
    return metrics, saved["params"], optax.tree.get(saved["optimiser"], "mu")


def assert_agree(found, expected, least_moved):
    def close(got, wanted):
        np.testing.assert_allclose(got, wanted, atol=1e-5, rtol=1e-5)

    metrics, params, gradients = expected
    jax.tree.map(close, (found[0], found[2]), (metrics, gradients))
    # Adam divides a gradient by its own size, so one that is zero but for rounding moves anywhere.
    is_moved = abs(ravel_pytree(gradients)[0]) > 1e-5
    assert is_moved.sum() > least_moved
    close(ravel_pytree(found[1])[0][is_moved], ravel_pytree(params)[0][is_moved])


@pytest.mark.parametrize(
    ("algorithm", "flags", "least_moved"),
    [
        (A2C, GRAPH, 1000),
        (QLearning, [*STORY, "--workers=1", *Q], 500),
        (QLearning, ["cooking-1", *SIZES, *Q], 500),
    ],
)
def test_two_processes_then_four_devices(on_hosts, tmp_path, algorithm, flags, least_moved):
    def train(out, steps, **job):
        on_hosts("hexjax", "train", *flags, f"--out={out}", f"--steps={steps}", **job)

    alone, spread = tmp_path / "alone", tmp_path / "spread"
    train(alone, 24, hosts=1, devices=1)
    train(spread, 16, hosts=2, devices=2)
    assert json.loads((spread / "summary.json").read_text())["env_steps"] == 16
    train(spread, 24, hosts=1, devices=4)
    assert_agree(results(spread, algorithm), results(alone, algorithm), least_moved)
