"""Jobs that take no time, locally and against stand-ins for Slurm's commands."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from hexjax.sweeps.jobs import Cluster, Jobs
from runjax import UserError

# Run as a script, so that its functions are sent to the jobs whole.
DRIVER = """
import os, signal, sys, time
from pathlib import Path
from runjax.loops import deferred_interrupts
from hexjax.sweeps.jobs import Cluster, Jobs

folder = Path(sys.argv[1])

def fine():
    cpus = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    (folder / "devices").write_text(f"{cpus} {os.environ.get('JAX_PLATFORMS')}")

def gpu():
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    (folder / os.environ["CUDA_VISIBLE_DEVICES"]).touch()

other_gpu = gpu

def broken():
    raise ValueError("no such\\nthing")

def killed():
    os.kill(os.getpid(), signal.SIGKILL)

def long():
    if not (folder / "begun").exists():
        with deferred_interrupts() as interrupted:
            (folder / "begun").write_text(str(os.getpid()))
            interrupted.wait(300)
            time.sleep(0.5)
            (folder / "saved").touch()

slurm = Cluster("slurm", 3, 4, 1, "short", "lab", minutes=10)
work = {name: globals()[name] for name in sys.argv[3:]}
local = Cluster(parallel=2, gpus=int("GPU-" in os.environ.get("CUDA_VISIBLE_DEVICES", "")))
with Jobs(folder).claimed():
    Jobs(folder).run(work, slurm if sys.argv[2] == "slurm" else local)
"""


def drive(folder, launcher, *names):
    command = [sys.executable, "-c", DRIVER, folder, launcher, *names]
    return subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True)


def pid_of_the_long_job(folder, process):
    while not ((folder / "begun").exists() and (folder / "begun").read_text()):
        assert process.poll() is None
        time.sleep(0.05)
    return int((folder / "begun").read_text())


def test_a_failure_stops_no_other_job(tmp_path):
    assert drive(tmp_path, "local", "broken", "killed", "fine").wait(120) == 0
    broken, killed, fine = map(Jobs(tmp_path).status, ("broken", "killed", "fine"))
    assert (broken.state, broken.error) == ("failed", "no such thing")
    assert "Traceback" in (tmp_path / broken.log).read_text()
    assert (killed.state, "died" in killed.error) == ("failed", True)
    assert fine.state == "done"


def test_parallel_jobs_keep_to_their_cpu_and_off_a_tpu(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "tpu,cpu")
    assert drive(tmp_path, "local", "fine").wait(120) == 0
    assert (tmp_path / "devices").read_text() == "1 cpu"


def test_each_slot_gets_one_of_the_named_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-a,GPU-b")
    assert drive(tmp_path, "local", "gpu", "other_gpu").wait(120) == 0
    assert sorted(file.name for file in tmp_path.glob("GPU-*")) == ["GPU-a", "GPU-b"]


def test_ctrl_c_lets_jobs_save_and_the_next_sweep_goes_on(tmp_path):
    process, jobs = drive(tmp_path, "local", "long"), Jobs(tmp_path)
    pid = pid_of_the_long_job(tmp_path, process)
    assert jobs.is_under_way("long")
    with pytest.raises(UserError, match="another sweep"), jobs.claimed():
        pass
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    assert process.wait(120) != 0
    assert (tmp_path / "saved").exists()
    assert not psutil.pid_exists(pid)
    assert jobs.status("long").state == "stopped"
    assert drive(tmp_path, "local", "long").wait(120) == 0
    assert jobs.status("long").state == "done"


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    scripts = {
        "sbatch": f'cp "$1" {folder}/script; echo x >> {folder}/count; echo Submitted batch job 7',
        "squeue": f"cat {folder}/queue",
        "scontrol": f'[ "$1" = show ] && cat {folder}/job || echo "$@" > {folder}/control',
        "srun": f'while [ "$1" != {sys.executable} ]; do shift; done; exec "$@"',
    }
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    (folder / "queue").write_text("7 PENDING")
    (folder / "job").write_text("JobId=8 PreemptTime=None")
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder


def start_task(slurm):
    task = {"SLURM_JOB_ID": "8", "SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "0"}
    return subprocess.Popen(["bash", slurm / "script"], env=os.environ | task)


@pytest.mark.parametrize("preempted", ["2030-01-01T00:00:00", "None"])
@pytest.mark.slow
def test_a_preempted_job_saves_and_is_requeued_but_no_cancelled_one(tmp_path, slurm, preempted):
    (slurm / "job").write_text(f"JobId=8 PreemptEligibleTime=2030 PreemptTime={preempted}")
    folder = tmp_path / "jobs"
    assert drive(folder, "slurm", "long", "fine").wait(120) == 0
    assert "#SBATCH --requeue\n" in (slurm / "script").read_text()
    task = start_task(slurm)
    os.kill(pid_of_the_long_job(folder, task), signal.SIGTERM)
    task.wait(120)
    assert (folder / "saved").exists()
    requests = [file.read_text() for file in slurm.glob("control")]
    assert requests == ["requeue 8\n"] * (preempted != "None")


def test_slurm_gets_the_options_and_requeues_at_the_time_limit(tmp_path, slurm):
    jobs = Jobs(folder := tmp_path / "jobs")
    for _ in range(2):
        assert drive(folder, "slurm", "long", "fine").wait(120) == 0
    assert (slurm / "count").read_text() == "x\n"  # what is in the queue is not submitted again
    options = "partition=short account=lab gpus-per-node=1 cpus-per-task=4 time=10 array=0-1%2"
    assert all(f"#SBATCH --{o}\n" in (slurm / "script").read_text() for o in options.split())
    assert (jobs.status("fine").state, jobs.status("fine").slurm_job) == ("queued", "7_1")

    task = start_task(slurm)
    os.kill(pid_of_the_long_job(folder, task), signal.SIGUSR2)
    task.wait(120)
    assert (slurm / "control").read_text() == "requeue 7_0\n"
    assert jobs.is_under_way("long")
    assert start_task(slurm).wait(120) == 0
    assert jobs.status("long").state == "done"

    (slurm / "queue").write_text("")  # cancelled
    assert not jobs.is_under_way("fine")
    assert jobs.status("fine").state == "failed"
    assert drive(folder, "slurm", "fine").wait(120) == 0
    assert jobs.status("fine").state == "queued"
    assert "died" in jobs.status("fine").error


def test_a_refusal_by_slurm_is_one_message(tmp_path, slurm):
    (slurm / "sbatch").write_text("#!/bin/sh\necho invalid partition >&2; exit 1\n")
    with pytest.raises(UserError, match="invalid partition"):
        Jobs(tmp_path / "jobs").run({"a": print, "b": print}, Cluster("slurm"))
    with pytest.raises(UserError, match="--launcher slurm"):
        Cluster(partition="short")
