"""Joining other processes: JAX's own code with stand-ins for its sockets, and once on loopback."""

import os
import signal
import socket
import subprocess
import sys
from unittest import mock

import jax
import pytest
from jax._src import distributed

from runjax import UserError, hosts

SLURM = {"JOB_ID": "1", "STEP_NODELIST": "node[01-02]", "NTASKS": "4", "PROCID": "3"}
SLURM |= {"LOCALID": "1", "NODEID": "1", "STEP_TASKS_PER_NODE": "2(x2)"}
MPI = {"MCA_orte_hnp_uri": "4096.0;tcp://127.0.0.1:1", "COMM_WORLD_SIZE": "4"}
MPI |= {"COMM_WORLD_RANK": "3", "COMM_WORLD_LOCAL_RANK": "1", "COMM_WORLD_LOCAL_SIZE": "2"}


def srun(**changes):
    return {f"SLURM_{name}": value for name, value in (SLURM | changes).items()}


def mpirun(**changes):
    return {f"OMPI_{name}": value for name, value in (MPI | changes).items()}


@pytest.fixture
def join(monkeypatch, tmp_path):
    """Gives where JAX would listen, and the GPUs that it would use, on a node that has four."""
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a GPU-b GPU-c GPU-d\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setattr(distributed, "_jax", runtime := mock.Mock())
    monkeypatch.setattr(distributed, "config", config := mock.Mock())
    monkeypatch.setattr(jax.distributed, "initialize", distributed.State().initialize)
    monkeypatch.setattr(jax.config, "update", mock.Mock())

    def joined(flag, variables):
        with mock.patch.dict(os.environ, {"PATH": str(tmp_path), **variables}, clear=True):
            hosts.join(flag)
        service = runtime.get_distributed_runtime_service.call_args
        settings = dict(call.args for call in config.update.call_args_list)
        return service and service.args[0], settings.get("jax_cuda_visible_devices")

    return joined


@pytest.mark.parametrize(
    ("flag", "variables", "bound"),
    [
        ("auto", srun(PROCID="0"), "[::]:61441"),
        ("node01:7000,2,0", {}, "[::]:7000"),
        ("127.0.0.1:7000,2,0", {}, "127.0.0.1:7000"),
        ("localhost:7000,2,0", {}, "localhost:7000"),
        ("node01:7000,2,0", {"JAX_COORDINATOR_BIND_ADDRESS": "[::1]:7000"}, "[::1]:7000"),
    ],
)
def test_the_coordinator_never_binds_to_a_name_that_may_be_loopback(join, flag, variables, bound):
    assert join(flag, variables)[0] == bound


@pytest.mark.parametrize("flag", ["auto", "127.0.0.1:7000,4,3"])
@pytest.mark.parametrize(
    ("variables", "visible", "own"),
    [
        (srun(), None, "2,3"),
        (srun(STEP_TASKS_PER_NODE="3,1", LOCALID="0"), None, "0,1,2,3"),
        (srun(GPUS_ON_NODE="4"), "0,1,2,3", "2,3"),
        (srun(GPUS_ON_NODE="2"), "0,1", "1"),
        (srun(GPUS_ON_NODE="4"), "2,3", "0,1"),
        (srun(GPUS_PER_TASK="a100:2"), "0,1", "0,1"),
        (srun(GPUS_PER_TASK="1"), "0", "0"),
        (mpirun(), None, "2,3"),
        (mpirun(COMM_WORLD_LOCAL_RANK="0", COMM_WORLD_LOCAL_SIZE="1"), None, "0,1,2,3"),
        (mpirun() | srun(STEP_TASKS_PER_NODE="1(x2)", LOCALID="0"), None, "2,3"),
        (mpirun() | {"JAX_LOCAL_DEVICE_IDS": "3"}, None, "3"),
    ],
)
def test_a_process_uses_its_whole_share_of_the_gpus(join, flag, variables, visible, own):
    shown = {"CUDA_VISIBLE_DEVICES": visible} if visible else {}
    assert join(flag, variables | shown)[1] == own


@pytest.mark.parametrize("flag", ["auto", "node01,2,0", "node01:7000,2,2", "node01:7000"])
def test_a_mistake_says_what_to_give(join, flag):
    with pytest.raises(UserError, match="HOST:PORT,COUNT,INDEX"):
        join(flag, {})


@pytest.mark.slow
def test_sigterm_ends_a_process_that_has_joined_but_is_not_yet_training():
    with socket.create_server(("127.0.0.1", 0)) as free:
        flag = f"127.0.0.1:{free.getsockname()[1]},1,0"
    program = f"import os, time, runjax.hosts as hosts; hosts.join({flag!r})\n"
    program += "os.kill(os.getpid(), 15); time.sleep(5)"
    environment = os.environ | {"no_proxy": "127.0.0.1", "JAX_PLATFORMS": "cpu"}
    ended = subprocess.run([sys.executable, "-c", program], env=environment, timeout=300)
    assert ended.returncode == -signal.SIGTERM
