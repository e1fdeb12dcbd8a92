"""One device, four devices, and two processes of two devices make the same run."""

import json
import os
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import hexjax

SIZES = "embedding_size=4 hidden_size=8 node_size=4 graph_size=4 max_tokens=48 max_triples=16"
FLAGS = ["--environments=4", "--window=2", "--max-idle=3", "--valid-actions=exact", "--workers=1"]
FLAGS += [f"--model.{size}" for size in SIZES.split()]


def train(out, devices, steps, *flags):
    command = [
        sys.executable,
        "-m",
        "hexjax",
        "train",
        "belfry",
        f"--out={out}",
        f"--steps={steps}",
    ]
    options = f"--xla_force_host_platform_device_count={devices} --xla_backend_optimization_level=0"
    environment = os.environ | {
        "XLA_FLAGS": options,
        "JAX_PLATFORMS": "cpu",
        "no_proxy": "127.0.0.1",
    }
    return subprocess.Popen([*command, *FLAGS, *flags], env=environment, stdout=subprocess.DEVNULL)


def finish(*processes):
    try:
        assert [process.wait(timeout=600) for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.kill()


def train_on_two_hosts(out, steps):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    finish(*(train(out, 2, steps, f"--hosts=127.0.0.1:{port},2,{index}") for index in (0, 1)))


def results(out):
    """The metrics, the parameters, and Adam's running mean of the gradients."""
    from hexjax.learning.a2c import A2C
    from hexjax.learning.compiled import initial_learner
    from runjax import checkpoints, runs

    trained = hexjax.load(out)
    like = vars(initial_learner(A2C.of(trained.agent, trained.config.a2c), trained.encoder, None))
    run = runs.reading(out, "hexjax train")
    saved = checkpoints.load(run, like).arrays
    return list(run.metrics()), saved["params"], saved["optimiser"][1][0].mu


def assert_agree(out, expected):
    def close(got, wanted):
        np.testing.assert_allclose(got, wanted, atol=1e-5, rtol=1e-5)

    (metrics, params, gradients), found = expected, results(out)
    jax.tree.map(close, (found[0], found[2]), (metrics, gradients))
    # Adam divides a gradient by its own size, so one that is zero but for rounding moves anywhere.
    is_moved = abs(ravel_pytree(gradients)[0]) > 1e-5
    assert is_moved.sum() > 1000
    close(ravel_pytree(found[1])[0][is_moved], ravel_pytree(params)[0][is_moved])


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    finish(train(out, 1, 24))
    return results(out)


def test_two_processes_then_four_devices(alone, tmp_path):
    train_on_two_hosts(tmp_path, 16)
    assert json.loads((tmp_path / "summary.json").read_text())["env_steps"] == 16
    finish(train(tmp_path, 4, 24))
    assert_agree(tmp_path, alone)
