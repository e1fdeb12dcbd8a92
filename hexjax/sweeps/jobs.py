"""Many resumable jobs, as local processes or, through submitit, on Slurm.

submitit tells how a job went only by a pickle, which is unsafe to read in a stranger's folder.
So each job keeps a status file.
"""

import contextlib
import dataclasses
import json
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, TypeVar

import cloudpickle
import filelock

from runjax.devices import prepare_process, usable_cpus, visible_gpus
from runjax.errors import UserError
from runjax.files import locked, write_json
from runjax.loops import deferred_interrupts
from runjax.runs import source_commit
from runjax.settings import from_json, require_at_least, require_types
from runjax.timing import cpu_seconds

Item = TypeVar("Item")
_LOCAL_JOB = [sys.executable, "-c", "import pickle, sys; pickle.load(sys.stdin.buffer)()"]
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Cluster:
    """Where the runs go."""

    launcher: Literal["local", "slurm", "none"] = "local"
    """With none, nothing is started, and only the tables are written."""
    parallel: int = 0
    """The most runs at once. With 0, as many as the CPUs allow, or as Slurm does."""
    cpus: int = 1
    """For each run."""
    gpus: int = 0
    """For each run. With none, local runs keep to the CPU, though one at a time may use a TPU."""
    partition: str | None = None
    account: str | None = None
    minutes: int = 720
    """Slurm's time limit. A run that reaches it goes back into the queue, and resumes."""
    memory_gb: int = 8
    requeues: int = 20
    """How often a run may do that."""

    def __post_init__(self) -> None:
        require_types(self)
        require_at_least(self, 1, "cpus", "memory_gb")
        require_at_least(self, 0, "parallel", "gpus", "requeues")
        require_at_least(self, 5, "minutes")  # Slurm warns a job some minutes beforehand
        if self.launcher == "local" and (self.partition or self.account):
            raise UserError("a partition or account is Slurm's; add --launcher slurm")

    @property
    def slots(self) -> int:
        """How many local runs go at once."""
        return self.parallel or (1 if self.gpus else max(1, usable_cpus() // self.cpus))


@dataclasses.dataclass(frozen=True)
class Status:
    state: Literal["waiting", "queued", "running", "stopped", "failed", "done"] = "waiting"
    error: str | None = None
    """Of its last failure, until it is done."""
    log: str | None = None
    slurm_job: str | None = None
    commit: str | None = None
    cpu_seconds: float | None = None

    def __post_init__(self) -> None:
        require_types(self)


class Jobs:
    """The status files and logs in one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def status(self, name: str) -> Status:
        try:
            return from_json(Status, json.loads((self.folder / f"{name}.json").read_text()))
        except (OSError, ValueError, TypeError):
            return Status()

    def note(self, name: str, **fields: object) -> None:
        write_json(self.folder / f"{name}.json", vars(self.status(name)) | fields)

    def lock(self, name: str) -> filelock.BaseFileLock:
        return filelock.FileLock(self.folder / f".{name}.lock", timeout=0)

    def is_under_way(self, name: str) -> bool:
        """Whether a process or Slurm has the job. One that has vanished is marked as failed."""
        status = self.status(name)
        if status.state not in ("queued", "running", "stopped"):
            return False
        if status.slurm_job and _is_in_queue(status.slurm_job):
            return True
        with contextlib.suppress(filelock.Timeout), self.lock(name):
            if self.status(name).state in ("queued", "running"):
                self.note(name, state="failed", error="its process died; see its log")
            return False
        return True

    def claimed(self) -> contextlib.AbstractContextManager[object]:
        """Keeps other sweeps out of the folder."""
        (self.folder / "logs").mkdir(parents=True, exist_ok=True)
        in_use = f"another sweep is using {self.folder.parent}; wait"
        return locked(self.folder / ".sweep.lock", in_use)

    def run(self, work: Mapping[str, Callable[[], object]], cluster: Cluster) -> None:
        """Call it while `claimed`. Local jobs are waited for, and Slurm's are only submitted.

        Args:
            work: by name, functions that resume where they were.
        """
        names = [name for name in work if not self.is_under_way(name)]
        jobs = [_Job(self, name, cloudpickle.dumps(work[name])) for name in names]
        if jobs and cluster.launcher != "none":
            (self._submit if cluster.launcher == "slurm" else self._run_here)(jobs, cluster)

    def _submit(self, jobs: list["_Job"], cluster: Cluster) -> None:
        if not (shutil.which("sbatch") and shutil.which("srun")):
            raise UserError("sbatch and srun are not on PATH; run this on the cluster's login node")
        # Or importing it sets up logging, which closes all the program's own handlers.
        level = os.environ.setdefault("SUBMITIT_LOG_LEVEL", "NOCONFIG")
        import submitit

        if level == "NOCONFIG":
            del os.environ["SUBMITIT_LOG_LEVEL"]  # the jobs do need it
        executor = submitit.SlurmExecutor(self.folder / "logs", max_num_timeout=cluster.requeues)
        options = {
            "job_name": self.folder.parent.name,
            "partition": cluster.partition,
            "account": cluster.account,
            "time": cluster.minutes,
            "cpus_per_task": cluster.cpus,
            "gpus_per_node": cluster.gpus,
            "mem": f"{cluster.memory_gb}G",
            "array_parallelism": cluster.parallel,
            "additional_parameters": {"requeue": True},
        }
        executor.update_parameters(**{name: value for name, value in options.items() if value})
        try:
            submitted = executor.submit_array(jobs)
        except submitit.core.utils.FailedJobError as error:
            raise UserError(f"Slurm refused the sweep ({error}); check its options") from None
        for job, handle in zip(jobs, submitted, strict=True):
            log = f"logs/{handle.paths.stderr.name}"
            self.note(job.name, state="queued", slurm_job=handle.job_id, log=log)
        _log.info("submitted %s runs; the same command collects their results", len(jobs))

    def _run_here(self, jobs: list["_Job"], cluster: Cluster) -> None:
        """A thread for each slot takes them in turn."""
        waiting = iter(jobs)

        def serve(slot: int) -> None:
            variables = _enter_slot(slot, cluster)
            while not interrupted.is_set() and (job := next(waiting, None)):
                name, log = job.name, f"logs/{job.name}.log"
                self.note(name, state="queued", slurm_job=None, log=log)
                _log.info("%s: started", name)
                process = job.start(self.folder / log, variables)
                while process.poll() is None:
                    time.sleep(0.1)
                    if interrupted.is_set() and self.status(name).state == "running":
                        process.terminate()
                        process.wait()
                self.is_under_way(name)  # marks it as failed, if it died without a word
                status = self.status(name)
                _log.info("%s: %s%s", name, status.state, f": {status.error}" * bool(status.error))

        with deferred_interrupts() as interrupted, ThreadPoolExecutor(cluster.slots) as threads:
            list(threads.map(serve, range(cluster.slots)))


@dataclasses.dataclass(frozen=True)
class _Job:
    jobs: Jobs
    name: str
    work: bytes
    """Pickled apart, since loading a user's parts may start JAX before the process is ready."""

    def start(self, log: Path, env: Mapping[str, str]) -> subprocess.Popen[bytes]:
        """In a process on this machine."""
        with tempfile.TemporaryFile() as sent, log.open("ab") as output:
            cloudpickle.dump(self, sent)
            sent.seek(0)
            return subprocess.Popen(_LOCAL_JOB, stdin=sent, stdout=output, stderr=output, env=env)

    def __call__(self) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        prepare_process()
        with self.jobs.lock(self.name):
            before, outcome = self.jobs.status(self.name), dict[str, str | None](state="stopped")
            try:
                self.jobs.note(self.name, state="running", commit=source_commit())
                cloudpickle.loads(self.work)()
                outcome = {"state": "done", "error": None}
            except KeyboardInterrupt:
                pass
            except Exception as error:
                _log.exception("%s failed", self.name)
                outcome = {"state": "failed", "error": " ".join(str(error).split()) or repr(error)}
            finally:
                spent = round((before.cpu_seconds or 0) + cpu_seconds())
                self.jobs.note(self.name, **outcome, cpu_seconds=spent)
        if outcome["state"] == "stopped" and self.jobs.status(self.name).slurm_job:
            _requeue_if_preempted(os.environ["SLURM_JOB_ID"])

    def checkpoint(self) -> object:
        """submitit calls it at the time limit, and requeues what it returns."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def _enter_slot(slot: int, cluster: Cluster) -> dict[str, str]:
    """The variables of a slot's jobs. They inherit its CPUs from the thread that calls this."""
    # Ctrl-C must reach a job only as our SIGTERM, since a second signal would keep it from saving.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    if hasattr(os, "sched_getaffinity"):
        os.sched_setaffinity(0, _share(sorted(os.sched_getaffinity(0)), slot, cluster.cpus))
    gpus = _share(visible_gpus(), slot, cluster.gpus) if cluster.gpus else []
    if cluster.gpus and not gpus:
        raise UserError("no GPU was found; set CUDA_VISIBLE_DEVICES, or leave out --gpus")
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": ",".join(gpus)}
    if gpus:  # jobs may share one, of which each would otherwise take three quarters
        variables.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    elif cluster.slots > 1:  # a TPU serves only one process
        variables["JAX_PLATFORMS"] = "cpu"
    return variables


def _share(items: list[Item], slot: int, count: int) -> list[Item]:
    """A slot's `count` items; slots share them if there are too few."""
    return [items[(slot * count + place) % len(items)] for place in range(count) if items]


def _is_in_queue(job: str) -> bool:
    """submitit would ask `sacct`, which knows nothing on a cluster that keeps no accounts."""
    if not shutil.which("squeue"):
        return True  # away from the cluster, there is no telling
    asked = subprocess.run(["squeue", "-h", "-r", f"--jobs={job}"], capture_output=True, text=True)
    is_forgotten = "Invalid job id" in asked.stderr
    return bool(asked.stdout.strip()) or (asked.returncode != 0 and not is_forgotten)


def _requeue_if_preempted(job: str) -> None:
    """Slurm takes a job that ends on its signal for complete. `scancel` sends the same one."""
    shown = subprocess.run(["scontrol", "show", "job", job], capture_output=True, text=True)
    if re.search(r"\bPreemptTime=\d", shown.stdout):
        subprocess.run(["scontrol", "requeue", job])
